//! Which rows, figures and processes the findings point at. These alone are drawn in warm colours.

use super::{model::Model, theme::Theme};
use crate::{
    metrics::{Finding, Row, Scope, Severity},
    sample::Pid,
};
use ratatui::style::Style;
use std::cmp::Reverse;

/// Stands before whatever a finding points at, so that colour is not the only signal.
pub const MARK: char = '!';

/// The metrics in which each finding shows.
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
    ("irq_storm", &["irq_per_s"]),
    ("smi", &["smi"]),
    ("steal", &["steal_pct"]),
    ("cpu_saturated", &["load1", "runnable", "cpu_pressure_pct"]),
];

/// The findings that are more than notices, the worst first.
pub struct Trouble<'a> {
    pub findings: Vec<&'a Finding>,
}

/// A core has the trouble of either thread. A wider row has only that of all its CPUs.
fn concerns(finding: &Finding, row: &Row) -> bool {
    match row.scope {
        Scope::Cpu(_) | Scope::Core(_) => row.cpus.overlaps(&finding.cpus),
        _ => row.cpus.iter().all(|cpu| finding.cpus.contains(cpu)),
    }
}

fn shows_in(finding: &Finding, key: &str) -> bool {
    EVIDENCE.iter().any(|(id, keys)| *id == finding.id && keys.contains(&key))
}

impl<'a> Trouble<'a> {
    pub fn of(model: &'a Model) -> Self {
        let mut findings: Vec<_> = model.findings().filter(|finding| finding.severity > Severity::Notice).collect();
        findings.sort_by_key(|finding| Reverse(finding.severity));
        Self { findings }
    }

    fn worst(&self, is_meant: impl Fn(&Finding) -> bool) -> Option<Severity> {
        self.findings.iter().find(|finding| is_meant(finding)).map(|finding| finding.severity)
    }

    pub fn of_row(&self, row: &Row) -> Option<Severity> {
        self.worst(|finding| concerns(finding, row))
    }

    pub fn of_figure(&self, row: &Row, key: &str) -> Option<Severity> {
        self.worst(|finding| shows_in(finding, key) && concerns(finding, row))
    }

    pub fn of_process(&self, pid: Pid) -> Option<Severity> {
        self.worst(|finding| finding.tasks.iter().any(|task| task.pid == pid))
    }
}

impl Theme {
    pub fn severity(&self, severity: Severity) -> Style {
        match severity {
            Severity::Notice => self.accent(),
            Severity::Warning => self.warn().patch(Self::BOLD),
            Severity::Critical => self.bad().patch(Self::BOLD),
        }
    }

    /// `calm`, unless there is trouble.
    pub fn trouble_or(&self, trouble: Option<Severity>, calm: Style) -> Style {
        trouble.map_or(calm, |severity| self.severity(severity))
    }
}
