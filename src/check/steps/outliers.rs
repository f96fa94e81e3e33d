//! Whether any CPU is slower than the CPUs that are built like it.

use crate::{
    check::{
        figures::PartFigures,
        loops::{self, MEASURE, WARM_UP},
        report::{ATTEMPTS, Check, CheckId, Grade, MOST_RETRIED},
        runner::Runner,
    },
    findings::peers::{
        Peers,
        margins::{FAR_BEHIND, LAGGING},
    },
    machine::{CpuId, Machine},
    metrics::Figure,
};
use std::time::Instant;

pub fn grade_outlier(cpu: CpuId, ghz: f64, usual: f64, is_guest: bool) -> Check {
    // A guest cannot tell a slow CPU from a busy host, or from a smaller core of the host.
    let grade = match LAGGING.is_exceeded(ghz, usual) {
        true if !is_guest && FAR_BEHIND.is_exceeded(ghz, usual) => Grade::Fail,
        true => Grade::Warn,
        false => Grade::Pass,
    };
    let text = match grade {
        Grade::Pass => "As fast as the others of its kind.",
        _ => {
            "Slower than the others of its kind, also when retried: look at its governor, its frequency limits and its \
             cooling, or in a guest at the host."
        }
    };
    Check::on(CheckId::Outliers, cpu, grade, text).with(usual, ghz, "GHz")
}

pub fn check(runner: &Runner) -> Vec<Check> {
    let measure = || loops::timed_ghz(Instant::now() + WARM_UP + MEASURE);
    let speeds = runner.on_each(|_| measure());
    let usual = Peers::of(runner.machine).usual(&speeds);
    let mut checks = Vec::new();
    let mut retried = 0;
    // The slowest get the retries.
    let mut slowest_first: Vec<_> = speeds.into_iter().collect();
    slowest_first.sort_by(|(_, a), (_, b)| a.total_cmp(b));
    for (cpu, mut ghz) in slowest_first {
        let Some(&usual) = usual.get(&cpu) else {
            let text = "There is no other CPU of its kind to compare it with.";
            checks.push(Check::on(CheckId::Outliers, cpu, Grade::Skipped, text));
            continue;
        };
        let grade = |ghz| grade_outlier(cpu, ghz, usual, runner.machine.processor.virtualised);
        let mut check = grade(ghz);
        if check.status != Grade::Pass && retried == MOST_RETRIED {
            check.status = Grade::Warn;
            check.text = "Slower than the others of its kind, like too many to retry: the machine may be busy.".into();
        } else if check.status != Grade::Pass {
            retried += 1;
            for _ in 0..ATTEMPTS {
                ghz = ghz.max(runner.alone(cpu, measure).unwrap_or(0.0));
            }
            check = grade(ghz);
        }
        checks.push(check);
    }
    checks
}

/// The clock of each core that `check` timed, from checks that are not merged yet.
pub fn core_clocks(machine: &Machine, checks: &[Check]) -> Vec<PartFigures> {
    let mut cores = Vec::new();
    for (id, core) in machine.cores.iter().enumerate() {
        let own = checks.iter().filter(|check| check.id == CheckId::Outliers && check.cpus.overlaps(&core.cpus));
        if let Some(ghz) = own.filter_map(|check| check.measured).reduce(f64::max) {
            let mut figures = PartFigures::of_core(machine, id, core.cpus.clone());
            figures.set("ghz", Figure::exact(ghz));
            cores.push(figures);
        }
    }
    cores
}
