//! The result of one check, and of all of them.

use super::figures::PartFigures;
use crate::{
    base::error::Status,
    machine::{CpuId, CpuSet, HostIdentity},
    metrics::history::History,
};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// A disturbed measurement is repeated, and the best of these stands.
pub const ATTEMPTS: usize = 3;
/// CPUs that are tried again one at a time, which on a large machine would take too long for all.
pub const MOST_RETRIED: usize = 8;

/// Which check it is. They are printed in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::AsRefStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Grade {
    Pass,
    Warn,
    Fail,
    /// A grade that only a newer pmctop knows is no evidence either.
    #[serde(other)]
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check<Id = CheckId> {
    pub id: Id,
    pub cpus: CpuSet,
    pub status: Grade,
    pub expected: Option<f64>,
    /// Of several CPUs, the one furthest from `expected`, or else the highest.
    pub measured: Option<f64>,
    #[serde(default)]
    pub unit: Cow<'static, str>,
    pub text: String,
}

impl Check {
    pub(super) fn new(id: CheckId, cpus: CpuSet, status: Grade, text: impl Into<String>) -> Self {
        Self { id, cpus, status, expected: None, measured: None, unit: "".into(), text: text.into() }
    }

    pub(super) fn on(id: CheckId, cpu: CpuId, status: Grade, text: impl Into<String>) -> Self {
        Self::new(id, CpuSet::one(cpu), status, text)
    }

    pub(super) fn with(self, expected: impl Into<Option<f64>>, measured: f64, unit: &'static str) -> Self {
        Self { expected: expected.into(), measured: Some(measured), unit: unit.into(), ..self }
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

/// One that is read back has text for its ids, since a newer pmctop may have more checks.
#[derive(Debug, Serialize, Deserialize)]
pub struct CheckReport<Id = CheckId> {
    pub processor: String,
    pub checks: Vec<Check<Id>>,
    #[serde(default)]
    pub host: HostIdentity,
    /// The host's name as `check --hosts` was given it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked_as: Option<String>,
    #[serde(default)]
    pub cores: Vec<PartFigures>,
    /// These three are for a soak.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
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
        Self {
            processor,
            checks: lines,
            host: HostIdentity::default(),
            asked_as: None,
            cores: Vec::new(),
            packages: Vec::new(),
            soak: None,
            history: None,
        }
    }
}

impl<Id: AsRef<str>> CheckReport<Id> {
    /// A soak must have run both its loops on every CPU, to the end. The short checks must have tried some counter.
    pub fn lack_of_evidence(&self) -> Option<&'static str> {
        let ran = |id: CheckId| {
            let checks = self.checks.iter().filter(|check| check.id.as_ref() == id.as_ref());
            Vec::from_iter(checks.map(|check| check.status != Grade::Skipped))
        };
        let ran_everywhere = |id| ran(id).contains(&true) && !ran(id).contains(&false);
        match self.soak {
            Some(soak) if !soak.complete => Some("the soak was interrupted"),
            Some(_) if ran_everywhere(CheckId::Compute) && ran_everywhere(CheckId::Memory) => None,
            Some(_) => Some("a load of the soak could not run on some CPU"),
            None if ran(CheckId::Instructions).contains(&true) => None,
            None => Some("no counter could be checked"),
        }
    }

    pub fn status(&self) -> Status {
        if self.checks.iter().any(|check| check.status == Grade::Fail) {
            Status::FAILED
        } else if self.lack_of_evidence().is_none() {
            Status::FINE
        } else {
            Status::UNMEASURABLE
        }
    }
}
