//! What the counters counted in each activation of a thread, and in its typical one.

use crate::{
    base::units::Nanos,
    watch::{distribution::Distribution, report::RunCounters},
};

/// A distribution holds whole numbers, so a ratio is kept in millionths.
const MILLION: f64 = 1e6;

/// `None` for an event that was not counted all the time.
#[derive(Debug, Clone, Copy, Default)]
pub struct RunCounts {
    pub instructions: Option<u64>,
    pub cycles: Option<u64>,
    pub cache_misses: Option<u64>,
    pub page_faults: Option<u64>,
    pub on_cpu: Nanos,
}

impl RunCounts {
    fn plus(self, more: Self) -> Self {
        let sum = |a: Option<u64>, b: Option<u64>| a?.checked_add(b?);
        Self {
            instructions: sum(self.instructions, more.instructions),
            cycles: sum(self.cycles, more.cycles),
            cache_misses: sum(self.cache_misses, more.cache_misses),
            page_faults: sum(self.page_faults, more.page_faults),
            on_cpu: self.on_cpu.saturating_add(more.on_cpu),
        }
    }

    fn figures(self) -> Option<RunCounters> {
        // No thread runs without cycles or instructions: a zero is from a virtual PMU that counts nothing.
        let instructions = self.instructions.filter(|&count| count > 0);
        let cycles = self.cycles.filter(|&count| count > 0);
        let ratio = |count: Option<u64>, per: Option<u64>| Some(count? as f64 / per.filter(|&per| per > 0)? as f64);
        let figures = RunCounters {
            instructions,
            ipc: ratio(instructions, cycles),
            ghz: ratio(cycles, Some(self.on_cpu)),
            cache_mpki: ratio(self.cache_misses, instructions).map(|share| 1000.0 * share),
            page_faults: self.page_faults,
        };
        (figures != RunCounters::default()).then_some(figures)
    }
}

#[derive(Debug, Clone, Default)]
pub struct ActivationCounts {
    /// Of the latest activation, over all its turns on the CPU.
    latest: Option<RunCounts>,
    instructions: Distribution,
    ipc: Distribution,
    ghz: Distribution,
    cache_mpki: Distribution,
    page_faults: Distribution,
}

impl ActivationCounts {
    pub fn begin(&mut self) {
        self.latest = None;
    }

    pub fn add_turn(&mut self, counts: RunCounts) {
        self.latest = Some(self.latest.map_or(counts, |earlier| earlier.plus(counts)));
    }

    pub fn latest(&self) -> Option<RunCounters> {
        self.latest?.figures()
    }

    pub fn end(&mut self) {
        let Some(figures) = self.latest() else { return };
        let millionths = |ratio: Option<f64>| ratio.map(|ratio| (ratio * MILLION) as u64);
        for (distribution, value) in [
            (&mut self.instructions, figures.instructions),
            (&mut self.ipc, millionths(figures.ipc)),
            (&mut self.ghz, millionths(figures.ghz)),
            (&mut self.cache_mpki, millionths(figures.cache_mpki)),
            (&mut self.page_faults, figures.page_faults),
        ] {
            if let Some(value) = value {
                distribution.record(value);
            }
        }
    }

    /// The median of each figure.
    pub fn typical(&self) -> Option<RunCounters> {
        let median = |values: &Distribution| (values.count > 0).then(|| values.quantile(0.5));
        let ratio = |values: &Distribution| median(values).map(|millionths| millionths as f64 / MILLION);
        let figures = RunCounters {
            instructions: median(&self.instructions),
            ipc: ratio(&self.ipc),
            ghz: ratio(&self.ghz),
            cache_mpki: ratio(&self.cache_mpki),
            page_faults: median(&self.page_faults),
        };
        (figures != RunCounters::default()).then_some(figures)
    }
}
