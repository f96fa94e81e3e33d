//! What the audit's rules know about one watched CPU.

use crate::{
    base::text::counted,
    machine::{CpuId, CpuSet},
    sample::trace::{SystemIsolation, WatchedCpu},
    watch::report::CpuReport,
};

pub struct Case<'a> {
    pub cpu: CpuId,
    pub system: &'a SystemIsolation,
    pub watched: &'a WatchedCpu,
    pub seen: &'a CpuReport,
    /// Every watched CPU that is to be the workload's, since one boot parameter or mask must cover them all.
    pub all: &'a CpuSet,
    /// Those on which a workload that is followed ran without being pinned.
    pub shared: &'a CpuSet,
}

/// ` Seen: 3 runs of kworker threads.`, or nothing.
pub fn evidence(count: u64, noun: &str, what: &str) -> String {
    if count == 0 { String::new() } else { format!(" Seen: {}{what}.", counted(count, noun)) }
}

impl Case<'_> {
    /// The CPUs that are watched, isolated or nohz_full.
    pub fn set_aside(&self) -> CpuSet {
        self.all.union(&self.system.isolated).union(&self.system.nohz_full)
    }

    /// The CPUs that can take the system's own work, if there are any.
    pub fn housekeeping(&self) -> Option<CpuSet> {
        let cpus = self.system.online.without(&self.set_aside());
        [cpus.without(&self.system.workload_pins), cpus].into_iter().find(|cpus| !cpus.is_empty())
    }

    /// How often intruders whose name starts with `prefix` ran.
    pub fn runs_of(&self, prefix: &str) -> u64 {
        let matching = self.seen.intruders.iter().filter(|intruder| intruder.name.starts_with(prefix));
        matching.map(|intruder| intruder.runs).fold(0, u64::saturating_add)
    }

    /// How many interrupts came from the sources whose name `matches`.
    pub fn interrupts(&self, matches: impl Fn(&str) -> bool) -> u64 {
        let matching = self.seen.interrupts.iter().filter(|source| matches(&source.name));
        matching.map(|source| source.count).fold(0, u64::saturating_add)
    }
}
