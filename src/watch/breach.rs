//! Decides when `--stop-on-breach` ends a watch.

use super::{
    report::{Limit, LimitResult, Outcome},
    traces::Watch,
};
use crate::base::units::{Nanos, SECOND};

/// For a spike to end. A thread that is starved for good has none.
const PATIENCE: Nanos = 5 * SECOND;

#[derive(Debug, Default)]
pub struct BreachStop {
    first_seen: Option<Nanos>,
}

impl BreachStop {
    /// Call after each trace.
    pub fn is_due(&mut self, watch: &Watch) -> bool {
        let report = watch.report();
        // A rate over the whole watch may yet come down.
        let is_broken = |limit: &&LimitResult| limit.status == Outcome::Fail && limit.limit != Limit::IrqRate;
        // A run that seemed too long may have turned out to hold the thread's usual sleep.
        if !report.limits.iter().any(|limit| is_broken(&limit)) {
            self.first_seen = None;
        }
        let mut is_open = false;
        for limit in report.limits.iter().filter(is_broken) {
            self.first_seen.get_or_insert(watch.elapsed());
            let mut spikes = report.cpus.iter().filter(|cpu| cpu.cpu == limit.cpu).flat_map(|cpu| &cpu.spikes);
            let worst = spikes.find(|spike| limit.limit.spike_kind().is_none() || limit.bounds(spike));
            is_open |= worst.is_some_and(|spike| spike.open);
        }
        self.first_seen.is_some_and(|since| !is_open || watch.elapsed() >= since + PATIENCE)
    }
}
