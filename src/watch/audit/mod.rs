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

pub fn of(setup: &WatchSetup, reports: &[CpuReport]) -> Vec<Finding> {
    let all: CpuSet = reports.iter().map(|seen| seen.cpu).collect();
    let mut findings = Vec::new();
    for (watched, seen) in setup.cpus.iter().filter(|watched| all.contains(watched.cpu)).zip(reports) {
        let case = Case { cpu: watched.cpu, system: &setup.system, watched, seen, all: &all };
        for &(id, rule) in RULES {
            if let Some(text) = rule(&case) {
                findings.push(Finding::new(id, Severity::Warning, CpuSet::one(watched.cpu), text));
            }
        }
    }
    findings
}
