//! The rules that turn a snapshot into findings. Each has a file with its id, its thresholds and its sentence.

mod bad_speculation;
mod busy_cpu;
mod clock;
mod counters_held;
mod cpu_saturated;
mod culprits;
mod frontend_bound;
mod idle_polling;
mod implausible;
mod irq_storm;
mod memory_bound;
mod multiplexed;
pub mod needs;
pub mod peers;
#[cfg(test)]
mod pipeline_tests;
mod quota_throttle;
mod reduced_mode;
#[cfg(test)]
mod saturation_tests;
mod sibling_busy;
mod smi;
mod steal;
mod survey;
mod tracker;

use super::{finding::Finding, snapshot::Snapshot};
pub(super) use clock::Diagnosis;
pub use clock::Triage;
use clock::below_base;
use survey::{Affected, Symptom};
pub use tracker::FindingTracker;

enum Rule {
    /// For an event, or a fact about the figures of one interval.
    Instant(fn(&Snapshot) -> Option<Finding>),
    /// For a state, which is reported only on the CPUs where it lasts.
    Lasting {
        /// Judges one interval alone.
        symptoms: fn(&Snapshot) -> Vec<Symptom>,
        /// Words the finding for the CPUs where the symptom has lasted. The worst of them shows it in this interval.
        describe: fn(&Snapshot, &Affected) -> Option<Finding>,
    },
}

/// In the order in which their findings are shown. Where two rules give one id, the first stands.
const RULES: &[Rule] = &[
    Rule::Instant(implausible::check),
    clock::thermal_throttle::RULE,
    clock::power_limit::RULE,
    clock::frequency_cap::RULE,
    clock::slow_core::RULE,
    clock::thermal_throttle::NOTICE,
    clock::power_limit::NOTICE,
    clock::slow_core::NOTICE,
    Rule::Instant(below_base::check),
    quota_throttle::RULE,
    cpu_saturated::RULE,
    irq_storm::RULE,
    Rule::Instant(sibling_busy::check),
    Rule::Instant(idle_polling::check),
    Rule::Instant(smi::check),
    Rule::Instant(steal::check),
    memory_bound::RULE,
    frontend_bound::RULE,
    bad_speculation::RULE,
    Rule::Instant(multiplexed::check),
    Rule::Instant(counters_held::check),
];

impl Snapshot {
    /// A snapshot that no `FindingTracker` made is judged as a stream of one interval.
    pub fn findings(&self) -> &[Finding] {
        self.findings.get_or_init(|| FindingTracker::default().findings(self))
    }

    /// Whether every CPU of the row is unhalted while the kernel calls it idle.
    pub fn is_polling(&self, row: usize) -> bool {
        self.evaluator.rows[row].members.iter().all(|&cpu| idle_polling::polls(self, cpu))
    }
}
