//! What keeps a CPU from being isolated, tied to what the watch saw, with the fix. It only advises, and never
//! something that cannot work or that would harm the workload.

mod boot;
mod case;
mod interrupts;
mod processor;
mod scheduling;
#[cfg(test)]
mod tests;

use super::report::CpuReport;
use crate::{
    findings::{Finding, Severity},
    machine::CpuSet,
    sample::trace::WatchSetup,
};
use case::Case;

/// Gives the finding's text, if there is one.
type Rule = fn(&Case) -> Option<String>;

/// These move the system's work to other CPUs, which helps only a workload that stays on its own.
const NEED_PINNING: &[&str] = &[
    "not_isolated",
    "no_nohz_full",
    "no_rcu_nocbs",
    "irq_affinity",
    "workqueue_affinity",
    "fair_server",
    "nmi_watchdog",
];

const RULES: &[(&str, Rule)] = &[
    ("not_isolated", boot::not_isolated),
    ("no_nohz_full", boot::tick),
    ("no_rcu_nocbs", boot::rcu_callbacks),
    ("irq_affinity", interrupts::movable_irqs),
    ("managed_irq", interrupts::managed_irqs),
    ("workqueue_affinity", scheduling::workqueue_affinity),
    ("sibling_busy", processor::sibling_busy),
    ("governor", processor::governor),
    ("deep_idle", processor::deep_idle),
    ("rt_throttling", scheduling::rt_throttling),
    ("quota_throttle", scheduling::quota_throttle),
    ("deadline_overrun", scheduling::deadline_overrun),
    ("fair_server", scheduling::fair_server),
    ("nmi_watchdog", interrupts::nmi_watchdog),
    ("smi", interrupts::smi),
    ("steal", processor::steal),
];

/// `pinned` are the CPUs to which a thread of the workload is pinned.
pub fn of(setup: &WatchSetup, reports: &[CpuReport], pinned: &CpuSet) -> Vec<Finding> {
    let system = &setup.system;
    let reported: CpuSet = reports.iter().map(|seen| seen.cpu).collect();
    let mut shared = CpuSet::default();
    if setup.limits.follows_workload {
        shared = reported.without(pinned).without(&system.isolated).without(&system.nohz_full);
    }
    let all = reported.without(&shared);
    let mut findings = Vec::new();
    if !shared.is_empty() {
        let text = format!(
            "The workload shares {} with the system. Pin its urgent threads with taskset, and the next audit says how to \
             clear their CPUs.",
            shared.phrase()
        );
        findings.push(Finding::new("not_pinned", Severity::Warning, shared.clone(), text));
    }
    for (watched, seen) in setup.cpus.iter().filter(|watched| reported.contains(watched.cpu)).zip(reports) {
        let case = Case { cpu: watched.cpu, system, watched, seen, all: &all, shared: &shared };
        for &(id, rule) in RULES.iter().filter(|(id, _)| !shared.contains(case.cpu) || !NEED_PINNING.contains(id)) {
            if let Some(text) = rule(&case) {
                findings.push(Finding::new(id, Severity::Warning, CpuSet::one(watched.cpu), text));
            }
        }
    }
    findings
}
