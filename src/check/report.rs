//! The result of one check, and of all of them.

use super::figures::PartFigures;
use crate::{
    base::error::Status,
    machine::{CpuId, CpuSet, HostIdentity},
};
use serde::Serialize;

/// A disturbed measurement is repeated, and the best of these stands.
pub const ATTEMPTS: usize = 3;
/// CPUs that are tried again one at a time, which on a large machine would take too long for all.
pub const MOST_RETRIED: usize = 8;

/// Which check it is. They are printed in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckId {
    Access,
    Instructions,
    Cycles,
    Reference,
    Frequency,
    Uops,
    SiblingCounts,
    Siblings,
    Cache,
    Outliers,
}

impl CheckId {
    pub fn word(self) -> &'static str {
        match self {
            Self::Access => "access",
            Self::Instructions => "instructions",
            Self::Cycles => "cycles",
            Self::Reference => "reference",
            Self::Frequency => "frequency",
            Self::Uops => "uops",
            Self::SiblingCounts => "sibling_counts",
            Self::Siblings => "siblings",
            Self::Cache => "cache",
            Self::Outliers => "outliers",
        }
    }
}

/// The best comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Pass,
    Warn,
    Fail,
    Skipped,
}

impl Grade {
    pub fn word(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Warn => "warn",
            Self::Fail => "fail",
            Self::Skipped => "skipped",
        }
    }

    /// `pass` and `warn` are the largest errors that get those grades.
    pub(super) fn by_error(error: f64, pass: f64, warn: f64) -> Self {
        if error <= pass {
            Self::Pass
        } else if error <= warn {
            Self::Warn
        } else {
            Self::Fail
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Check {
    pub id: CheckId,
    pub cpus: CpuSet,
    pub status: Grade,
    pub expected: Option<f64>,
    /// Of several CPUs, the one furthest from `expected`.
    pub measured: Option<f64>,
    pub unit: &'static str,
    pub text: String,
}

impl Check {
    pub(super) fn new(id: CheckId, cpus: CpuSet, status: Grade, text: impl Into<String>) -> Self {
        Self { id, cpus, status, expected: None, measured: None, unit: "", text: text.into() }
    }

    pub(super) fn on(id: CheckId, cpu: CpuId, status: Grade, text: impl Into<String>) -> Self {
        Self::new(id, CpuSet::one(cpu), status, text)
    }

    pub(super) fn with(self, expected: impl Into<Option<f64>>, measured: f64, unit: &'static str) -> Self {
        Self { expected: expected.into(), measured: Some(measured), unit, ..self }
    }

    fn error(&self) -> f64 {
        match (self.expected, self.measured) {
            (Some(expected), Some(measured)) => (measured - expected).abs(),
            _ => 0.0,
        }
    }

    /// Stops at the first pass.
    pub(super) fn best_of(mut attempt: impl FnMut() -> Self) -> Self {
        let mut best = attempt();
        for _ in 1..ATTEMPTS {
            if best.status == Grade::Pass {
                break;
            }
            let next = attempt();
            if next.status < best.status || (next.status == best.status && next.error() < best.error()) {
                best = next;
            }
        }
        best
    }
}

/// What is said of CPUs that never ran our thread.
pub fn skipped_on(cpus: CpuSet) -> Vec<Check> {
    use CheckId::{Cache, Cycles, Frequency, Instructions, Outliers, Reference, Uops};
    if cpus.is_empty() {
        return Vec::new();
    }
    let text = "The check was not given this CPU in time: a real-time task holds it, or a cpuset excludes it.";
    let ids = [Instructions, Cycles, Reference, Frequency, Uops, Cache, Outliers];
    ids.map(|id| Check::new(id, cpus.clone(), Grade::Skipped, text)).into()
}

#[derive(Debug, Default)]
pub struct CheckReport {
    pub processor: String,
    pub checks: Vec<Check>,
    pub host: HostIdentity,
    pub cores: Vec<PartFigures>,
}

impl CheckReport {
    /// Makes one line for all the CPUs of which the same can be said, with the figures of the worst.
    pub(super) fn new(processor: String, checks: Vec<Check>) -> Self {
        let mut lines: Vec<Check> = Vec::new();
        for check in checks {
            let says_the_same =
                |line: &&mut Check| line.id == check.id && line.status == check.status && line.text == check.text;
            let Some(line) = lines.iter_mut().find(says_the_same) else {
                lines.push(check);
                continue;
            };
            let cpus = line.cpus.union(&check.cpus);
            if check.error() > line.error() {
                *line = check;
            }
            line.cpus = cpus;
        }
        lines.sort_by_key(|line| line.id);
        Self { processor, checks: lines, ..Self::default() }
    }

    pub fn status(&self) -> Status {
        let was_counted = |check: &Check| check.id == CheckId::Instructions && check.status != Grade::Skipped;
        if self.checks.iter().any(|check| check.status == Grade::Fail) {
            Status::FAILED
        } else if self.checks.iter().any(was_counted) {
            Status::FINE
        } else {
            Status::UNMEASURABLE
        }
    }
}
