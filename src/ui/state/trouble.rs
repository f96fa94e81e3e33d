//! Which rows, figures and processes the findings point at. Only what is more than a notice is drawn in warm colours.

use crate::{
    findings::{Finding, Severity},
    metrics::{Row, Scope},
    sample::Pid,
    ui::model::{FROM_OUTSIDE, Model},
};
use std::cmp::Reverse;

/// Stands before whatever a finding points at, so that colour is not the only signal.
pub const MARK: &str = "!";

/// A finding about more than this share of the CPUs is about the machine. To mark them all would hide any other fault.
const MOST_MARKED_SHARE: f64 = 0.75;
/// So few marks hide nothing.
const ALWAYS_MARKED: usize = 4;

/// The metrics in which each finding shows, the clearest first.
const EVIDENCE: &[(&str, &[&str])] = &[
    ("below_base_frequency", &["ghz"]),
    ("thermal_throttle", &["ghz", "celsius", "package_celsius", "thermal_throttles"]),
    ("power_limit", &["ghz", "watts"]),
    ("frequency_cap", &["ghz", "max_ghz"]),
    ("slow_core", &["ghz"]),
    ("memory_bound", &["ipc", "cache_mpki", "backend_bound_pct", "memory_bound_pct"]),
    ("frontend_bound", &["ipc", "frontend_bound_pct"]),
    ("bad_speculation", &["ipc", "branch_mpki", "bad_speculation_pct"]),
    ("sibling_busy", &["smt_pct"]),
    ("smt_contention", &["ipc", "smt_pct"]),
    ("memory_pressure", &["memory_pressure_pct"]),
    ("io_pressure", &["io_pressure_pct"]),
    ("irq_storm", &["irq_per_s"]),
    ("smi", &["smi"]),
    ("steal", &["steal_pct"]),
    ("cpu_saturated", &["cpu_pressure_pct", "runnable", "load1"]),
];

/// The notices that mark their rows, in a calm colour.
const ABOUT_PROGRAMS: [&str; 3] = ["memory_bound", "frontend_bound", "bad_speculation"];

pub struct Trouble<'a> {
    /// The findings that are more than notices, the worst first.
    pub findings: Vec<&'a Finding>,
    /// The same, and then the notices that mark their rows.
    marking: Vec<&'a Finding>,
    /// Of one finding's CPUs.
    most_marked: usize,
}

/// The keys of the metrics in which it shows.
pub fn evidence(finding: &Finding) -> &'static [&'static str] {
    EVIDENCE.iter().find(|(id, _)| *id == finding.id).map_or(&[], |(_, keys)| keys)
}

impl<'a> Trouble<'a> {
    pub fn of(model: &'a Model) -> Self {
        let mut findings: Vec<_> = model.findings().filter(|finding| finding.severity > Severity::Notice).collect();
        findings.sort_by_key(|finding| Reverse(finding.severity));
        let shown = model.snapshot.as_ref().map_or(0, |snapshot| snapshot.context().plan.shown.len());
        let mut marking = findings.clone();
        marking.extend(model.findings().filter(|finding| ABOUT_PROGRAMS.contains(&finding.id)));
        Self { findings, marking, most_marked: ALWAYS_MARKED.max((MOST_MARKED_SHARE * shown as f64) as usize) }
    }

    fn is_of_machine(&self, finding: &Finding) -> bool {
        finding.cpus.len() > self.most_marked
    }

    /// A core has the trouble of either thread. A wider row has only that of all its CPUs, or of the machine.
    fn concerns(&self, finding: &Finding, row: &Row) -> bool {
        match row.scope {
            Scope::Cpu(_) | Scope::Core(_) => row.cpus.overlaps(&finding.cpus),
            Scope::System if self.is_of_machine(finding) => true,
            _ => row.cpus.iter().all(|cpu| finding.cpus.contains(cpu)),
        }
    }

    /// The worst one that marks the row.
    pub fn finding_of(&self, row: &Row) -> Option<&'a Finding> {
        let marks = |finding: &&Finding| row.scope == Scope::System || !self.is_of_machine(finding);
        self.marking.iter().copied().filter(marks).find(|finding| self.concerns(finding, row))
    }

    fn worst(&self, is_meant: impl Fn(&Finding) -> bool) -> Option<Severity> {
        self.marking.iter().find(|finding| is_meant(finding)).map(|finding| finding.severity)
    }

    pub fn of_row(&self, row: &Row) -> Option<Severity> {
        self.finding_of(row).map(|finding| finding.severity)
    }

    pub fn of_figure(&self, row: &Row, key: &str) -> Option<Severity> {
        let is_of_no_cpu = |finding: &Finding| finding.cpus.is_empty() && row.scope == Scope::System;
        self.worst(|finding| evidence(finding).contains(&key) && (self.concerns(finding, row) || is_of_no_cpu(finding)))
    }

    /// One that merely ran while the firmware or the hypervisor took its CPU is not at fault.
    pub fn of_process(&self, pid: Pid) -> Option<Severity> {
        let names_it = |finding: &Finding| finding.tasks.iter().any(|task| task.pid == pid);
        self.worst(|finding| !FROM_OUTSIDE.contains(&finding.id) && names_it(finding))
    }
}
