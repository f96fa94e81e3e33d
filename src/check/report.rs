//! The result of one check, and of all of them.

use super::figures::PartFigures;
use crate::{
    base::error::Status,
    machine::{CpuId, CpuSet, HostIdentity},
    metrics::history::History,
};
use serde::{Deserialize, Serialize};

/// A disturbed measurement is repeated, and the best of these stands.
pub const ATTEMPTS: usize = 3;
/// CPUs that are tried again one at a time, which on a large machine would take too long for all.
pub const MOST_RETRIED: usize = 8;

/// Which check it is. They are printed in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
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
    Compute,
    Memory,
    Sustained,
    Thermal,
    MachineChecks,
    Edac,
}

/// The best comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Grade {
    Pass,
    Warn,
    Fail,
    Skipped,
}

impl Grade {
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
    /// Of several CPUs, the one furthest from `expected`, or else the highest.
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
            (None, Some(measured)) if self.id == CheckId::Thermal => measured,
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

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct SoakLength {
    pub planned_s: f64,
    pub duration_s: f64,
    /// It was not interrupted.
    pub complete: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct CheckReport {
    pub processor: String,
    pub checks: Vec<Check>,
    pub host: HostIdentity,
    pub cores: Vec<PartFigures>,
    /// These three are for a soak.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<PartFigures>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soak: Option<SoakLength>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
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

    /// A soak must have run both its loops on every CPU, to the end. The short checks must have tried some counter.
    fn has_evidence(&self) -> bool {
        let ran =
            |id| self.checks.iter().filter(move |check| check.id == id).map(|check| check.status != Grade::Skipped);
        match self.soak {
            Some(soak) => soak.complete && ran(CheckId::Compute).chain(ran(CheckId::Memory)).all(|has_run| has_run),
            None => ran(CheckId::Instructions).any(|has_run| has_run),
        }
    }

    pub fn status(&self) -> Status {
        if self.checks.iter().any(|check| check.status == Grade::Fail) {
            Status::FAILED
        } else if self.has_evidence() {
            Status::FINE
        } else {
            Status::UNMEASURABLE
        }
    }
}
