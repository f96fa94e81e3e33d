//! Loops with known answers, and what it means when the answer differs.

mod access;
mod bench;
mod clocks;
mod counting;
mod loops;
mod siblings;
#[cfg(test)]
mod tests;

use crate::{
    base::error::{Status, unmeasurable},
    collect::perf::Perf,
    events::{Catalog, VendorEvents},
    machine::{CpuId, CpuSet, Machine, SysDir},
};
use anyhow::Result;
use bench::Bench;
use serde::Serialize;

/// A disturbed measurement is repeated, and the best of these stands.
const ATTEMPTS: usize = 3;
/// CPUs that are tried again one at a time, which on a large machine would take too long for all.
const MOST_RETRIED: usize = 8;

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

    fn by_error(error: f64, pass: f64, warn: f64) -> Self {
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
    pub id: &'static str,
    pub cpus: CpuSet,
    pub status: Grade,
    pub expected: Option<f64>,
    /// Of several CPUs, the one furthest from `expected`.
    pub measured: Option<f64>,
    pub unit: &'static str,
    pub text: String,
}

impl Check {
    fn new(id: &'static str, cpus: CpuSet, status: Grade, text: impl Into<String>) -> Self {
        Self { id, cpus, status, expected: None, measured: None, unit: "", text: text.into() }
    }

    fn on(id: &'static str, cpu: CpuId, status: Grade, text: impl Into<String>) -> Self {
        Self::new(id, CpuSet::one(cpu), status, text)
    }

    fn with(self, expected: impl Into<Option<f64>>, measured: f64, unit: &'static str) -> Self {
        Self { expected: expected.into(), measured: Some(measured), unit, ..self }
    }

    fn error(&self) -> f64 {
        self.expected.zip(self.measured).map_or(0.0, |(expected, measured)| (measured - expected).abs())
    }

    /// Stops at the first pass.
    fn best_of(mut attempt: impl FnMut() -> Self) -> Self {
        let mut best = attempt();
        for _ in 1..ATTEMPTS {
            if best.status != Grade::Pass {
                best = std::cmp::min_by(best, attempt(), |a, b| {
                    a.status.cmp(&b.status).then(a.error().total_cmp(&b.error()))
                });
            }
        }
        best
    }
}

/// One line for all the CPUs of which the same can be said.
fn merge(checks: Vec<Check>) -> Vec<Check> {
    const ORDER: [&str; 10] = [
        "access",
        "instructions",
        "cycles",
        "reference",
        "frequency",
        "uops",
        "sibling_counts",
        "siblings",
        "cache",
        "outliers",
    ];
    let mut merged: Vec<Check> = Vec::new();
    for check in checks {
        match merged
            .iter_mut()
            .find(|known| (known.id, known.status, &known.text) == (check.id, check.status, &check.text))
        {
            Some(known) if check.error() > known.error() => {
                *known = Check { cpus: known.cpus.union(&check.cpus), ..check }
            }
            Some(known) => known.cpus = known.cpus.union(&check.cpus),
            None => merged.push(check),
        }
    }
    merged.sort_by_key(|check| ORDER.iter().position(|id| *id == check.id));
    merged
}

#[derive(Debug)]
pub struct Checkup {
    pub processor: String,
    pub checks: Vec<Check>,
}

impl Checkup {
    pub fn status(&self) -> Status {
        let counted = self.checks.iter().any(|check| check.id == "instructions" && check.status != Grade::Skipped);
        match self.checks.iter().any(|check| check.status == Grade::Fail) {
            true => Status::FAILED,
            false if counted => Status::FINE,
            false => Status::UNMEASURABLE,
        }
    }
}

/// `progress` gets the share that is done and what comes next.
pub fn run(
    perf: &dyn Perf,
    root: &SysDir,
    machine: &Machine,
    cpus: CpuSet,
    mut progress: impl FnMut(f64, &str),
) -> Result<Checkup> {
    if !loops::SUPPORTED {
        return Err(unmeasurable("check has loops for x86-64 and aarch64 only"));
    }
    let catalog = Catalog::for_machine(machine, &VendorEvents::default());
    let bench = Bench::new(perf, root, machine, &catalog, cpus);
    type Step = fn(&Bench) -> Vec<Check>;
    let steps: [(&str, Step); 8] = [
        ("access", access::check),
        ("instructions, cycles and uops", counting::on_each_cpu),
        ("reference", counting::reference_when_idle),
        ("frequency", clocks::frequency),
        ("sibling_counts", siblings::counts),
        ("siblings", siblings::contention),
        ("cache", counting::cache),
        ("outliers", clocks::outliers),
    ];
    let mut checks = Vec::new();
    for (done, (name, step)) in steps.into_iter().enumerate() {
        progress(done as f64 / steps.len() as f64, name);
        checks.extend(step(&bench));
    }
    checks.extend(bench.unreached());
    Ok(Checkup { processor: machine.title(), checks: merge(checks) })
}
