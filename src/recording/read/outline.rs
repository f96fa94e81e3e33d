//! What the two ends of a file say of it. That is enough to place it in a folder's timeline.

use super::{
    indexed::Recording,
    input::Source,
    scanner::{Found, Scanner},
};
use crate::{
    base::units::Nanos,
    recording::format::{frame::FrameKind, stored},
    sample::{Period, SeriesFile},
};
use anyhow::{Context as _, Result};
use std::{fs::File, path::Path, sync::Arc};

/// The search for the last sample begins this far from the end.
const TAIL_BYTES: u64 = 64 << 10;

#[derive(Debug, Clone, PartialEq)]
pub struct Outline {
    /// Those of its first and its last sample.
    pub first: Period,
    pub last: Period,
    pub series: Option<SeriesFile>,
    /// Its name, which earlier releases did not record.
    pub host: Option<String>,
}

impl Outline {
    pub fn read(path: &Path) -> Result<Self> {
        let source = Source::open(path)?;
        let name = source.name.clone();
        let no_sample = || format!("{name} holds no whole sample");
        let Some(file) = source.file else {
            // It is gzipped, so its end cannot be read alone.
            return Self::of(&mut Recording::new(source)?).with_context(no_sample);
        };
        let mut scanner = Scanner::new(source.bytes, source.offset);
        let mut provenance = None;
        let first = loop {
            let Found::Frame(frame) = scanner.next().context(name.clone())?.with_context(no_sample)? else { continue };
            if frame.header.kind == FrameKind::Context && provenance.is_none() {
                provenance = stored::provenance(&frame);
            } else if let Some(period) = stored::period(&frame) {
                break period;
            }
        };
        let stored::Provenance { series, host } = provenance.unwrap_or_default();
        let last = last_period(Arc::new(file)).unwrap_or(first);
        Ok(Self { first, last, series, host: host.map(|host| host.name) })
    }

    /// `None` if it has no sample.
    pub fn of(recording: &mut Recording) -> Option<Self> {
        let mut periods = (0..recording.len()).filter_map(|index| recording.period(index));
        let first = periods.next()?;
        let last = periods.next_back().unwrap_or(first);
        let context = recording.sample(0).map(|(context, _)| context);
        let host = context.as_ref().and_then(|context| Some(context.host.as_ref()?.name.clone()));
        Some(Self { first, last, series: context.and_then(|context| context.series.clone()), host })
    }

    pub fn period(&self) -> Period {
        Period { from: self.first.from, to: self.last.to }
    }

    /// What a folder's files are sorted by.
    pub fn order(&self) -> Nanos {
        self.series.as_ref().map_or(self.first.to, |series| series.order)
    }
}

fn last_period(file: Arc<File>) -> Option<Period> {
    let size = file.metadata().ok()?.len();
    let mut tail = TAIL_BYTES;
    loop {
        let offset = size.saturating_sub(tail);
        let mut scanner = Scanner::resuming(file.clone(), offset);
        let mut last = None;
        while let Ok(Some(found)) = scanner.next() {
            if let Found::Frame(frame) = found {
                last = stored::period(&frame).or(last);
            }
        }
        if last.is_some() || offset == 0 {
            return last;
        }
        tail *= 4;
    }
}
