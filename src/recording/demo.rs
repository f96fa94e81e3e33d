//! The recordings that are built in. `lab/demos/make` records them on the emulated chips.

use super::read::Source;
use clap::ValueEnum;
use flate2::read::GzDecoder;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Demo {
    /// A core reaches its thermal limit, and slows down
    HotCore,
    /// A database in a container waits for memory
    MemoryBound,
    /// A real-time loop wakes up late
    Spike,
    /// A busy machine on which nothing is wrong
    Healthy,
}

impl Demo {
    pub fn title(self) -> &'static str {
        match self {
            Self::HotCore => "a hot core",
            Self::MemoryBound => "a memory-bound container",
            Self::Spike => "a real-time spike",
            Self::Healthy => "a healthy machine",
        }
    }

    fn gzipped(self) -> &'static [u8] {
        match self {
            Self::HotCore => include_bytes!("../../assets/demos/hot-core.pmc.gz"),
            Self::MemoryBound => include_bytes!("../../assets/demos/memory-bound.pmc.gz"),
            Self::Spike => include_bytes!("../../assets/demos/spike.pmc.gz"),
            Self::Healthy => include_bytes!("../../assets/demos/healthy.pmc.gz"),
        }
    }

    /// After the last comes the first.
    pub fn next(self) -> Self {
        let all = Self::value_variants();
        all[(self as usize + 1) % all.len()]
    }

    pub fn source(self) -> Source {
        Source { name: "the demo".into(), bytes: Box::new(GzDecoder::new(self.gzipped())), offset: 0, file: None }
    }
}
