//! Loops with known answers, and what it means when the answer differs.

mod access;
mod cache;
mod counting;
mod figures;
mod frequency;
mod loops;
mod measure;
mod outliers;
mod reference;
mod report;
mod runner;
mod siblings;
pub mod soak;
#[cfg(test)]
mod tests;

pub use figures::PartFigures;
pub use report::{Check, CheckReport, Grade, SoakLength};

use crate::{
    base::error::unmeasurable,
    collect::perf::Perf,
    events::{Catalog, VendorEvents},
    machine::{CpuSet, HostIdentity, Machine, SysDir},
};
use anyhow::Result;
use runner::Runner;
use soak::Soak;

struct Step {
    name: &'static str,
    run: fn(&Runner) -> Vec<Check>,
}

const STEPS: [Step; 8] = [
    Step { name: "access", run: access::check },
    Step { name: "instructions, cycles and uops", run: counting::on_each_cpu },
    Step { name: "reference", run: reference::when_idle },
    Step { name: "frequency", run: frequency::check },
    Step { name: "sibling_counts", run: siblings::counts },
    Step { name: "siblings", run: siblings::contention },
    Step { name: "cache", run: cache::check },
    Step { name: "outliers", run: outliers::check },
];

fn run_steps(runner: &Runner, mut progress: impl FnMut(f64, &str)) -> CheckReport {
    let mut checks = Vec::new();
    for (done, step) in STEPS.iter().enumerate() {
        progress(done as f64 / STEPS.len() as f64, step.name);
        checks.extend((step.run)(runner));
    }
    checks.extend(report::skipped_on(runner.unreached()));
    let cores = outliers::core_clocks(runner.machine, &checks);
    CheckReport { cores, ..CheckReport::new(runner.machine.title(), checks) }
}

/// A `soak` takes the place of the short checks. `progress` gets the share that is done and what comes next.
pub fn run(
    perf: &dyn Perf,
    root: &SysDir,
    machine: &Machine,
    cpus: CpuSet,
    soak: Option<Soak>,
    mut progress: impl FnMut(f64, &str),
) -> Result<CheckReport> {
    if !loops::SUPPORTED {
        return Err(unmeasurable("check has loops for x86-64 and aarch64 only"));
    }
    let host = HostIdentity::with_tuning(root, machine, &machine.reserved().without(&cpus));
    let catalog = Catalog::for_machine(machine, &VendorEvents::default());
    let runner = Runner::new(perf, root, machine, &catalog, cpus);
    let report = match soak {
        Some(soak) => soak.run(&runner, &mut progress)?,
        None => run_steps(&runner, progress),
    };
    Ok(CheckReport { host, ..report })
}
