//! The short checks, in the order in which they run.

mod access;
mod cache;
mod counting;
mod frequency;
mod measure;
mod outliers;
mod reference;
mod siblings;
#[cfg(test)]
mod tests;

use super::{
    report::{self, Check, CheckReport},
    runner::Runner,
};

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

pub fn run(runner: &Runner, mut progress: impl FnMut(f64, &str)) -> CheckReport {
    let mut checks = Vec::new();
    for (done, step) in STEPS.iter().enumerate() {
        progress(done as f64 / STEPS.len() as f64, step.name);
        checks.extend((step.run)(runner));
    }
    checks.extend(report::skipped_on(runner.unreached()));
    let cores = outliers::core_clocks(runner.machine, &checks);
    CheckReport { cores, ..CheckReport::new(runner.machine.title(), checks) }
}
