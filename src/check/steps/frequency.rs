//! The clock under load, against the clocks that the machine states.

use super::measure::ThreadCounters;
use crate::{
    check::{
        loops::{self, MEASURE, TscTimer, WARM_UP},
        report::{Check, CheckId, Grade},
        runner::Runner,
    },
    machine::{Cpu, CpuSet, Kind, Machine},
    sample::Plan,
};
use std::time::{Duration, Instant};

/// What one CPU's clock was found to be.
struct Clock<'a> {
    cpu: &'a Cpu,
    ghz: f64,
    /// Stands in for the base clock where the machine states none.
    tsc_ghz: Option<f64>,
    method: &'static str,
}

/// `load` says in words how many cores were busy.
fn grade(cpus: CpuSet, load: &str, clock: &Clock, machine: &Machine) -> Check {
    let (base, max) = (machine.base_ghz(clock.cpu, clock.tsc_ghz), clock.cpu.rating.max_ghz());
    let mut text = format!("With {load} busy, by {}", clock.method);
    if let Some(base) = base {
        text += &format!(", base {base:.2}");
    }
    if let Some(max) = max {
        text += &format!(", maximum {max:.2}");
    }
    text += ".";
    // A base clock is seldom under 60 % of the maximum.
    let warning = match base.or(max.map(|max| 0.6 * max)) {
        None => " The machine states no clock to hold it against.",
        Some(base) if clock.ghz < 0.9 * base => {
            " That is low: look at the governor, the power limit, the cooling and, in a guest, the host's load."
        }
        Some(_) if max.is_some_and(|max| clock.ghz > 1.1 * max) => {
            " That is above the stated maximum, which may leave out turbo."
        }
        Some(_) => "",
    };
    let grade = if warning.is_empty() { Grade::Pass } else { Grade::Warn };
    Check::new(CheckId::Frequency, cpus, grade, text + warning).with(base.or(max), clock.ghz, "GHz")
}

/// Keeps the calling thread's CPU busy until `end`, and measures the last part of that.
fn measure_until<'a>(cpu: &'a Cpu, counters: &mut ThreadCounters, end: Instant, tsc_ghz: Option<f64>) -> Clock<'a> {
    loops::timed_ghz(end - MEASURE);
    let mut timed_ghz = 0.0;
    if let Some(measurement) = counters.count(|| timed_ghz = loops::timed_ghz(end))
        && let Ok(cycles) = measurement.of("cycles")
    {
        let ghz = |count: f64| count / measurement.seconds() / 1e9;
        return Clock {
            cpu,
            ghz: ghz(cycles),
            tsc_ghz: measurement.of("tsc").ok().map(ghz).or(tsc_ghz),
            method: "counted cycles",
        };
    }
    Clock { cpu, ghz: timed_ghz, tsc_ghz, method: "timing a chain of adds" }
}

/// The median clock of one kind of core while all of `busy` are.
fn median_clock<'a>(
    runner: &Runner<'a>,
    plan: &Plan,
    busy: &CpuSet,
    kind: &Kind,
    tsc_ghz: Option<f64>,
) -> Option<Clock<'a>> {
    // Starting many threads takes a while, and all must keep going until the last has been measured.
    let end = Instant::now() + WARM_UP + MEASURE + Duration::from_micros(200) * busy.len() as u32;
    let mut clocks = runner.together(busy, |cpu| {
        Some(measure_until(runner.machine.cpu(cpu)?, &mut ThreadCounters::open(runner, plan, cpu), end, tsc_ghz))
    });
    clocks.retain(|cpu, _| kind.cpus.contains(*cpu));
    let mut clocks: Vec<_> = clocks.into_values().flatten().collect();
    clocks.sort_by(|a, b| a.ghz.total_cmp(&b.ghz));
    let middle = clocks.len() / 2;
    clocks.into_iter().nth(middle)
}

pub fn check(runner: &Runner) -> Vec<Check> {
    let plan = runner.plan(None, &[&[&["cycles"]], &[&["tsc"]]]);
    let timer = TscTimer::start();
    std::thread::sleep(MEASURE);
    let tsc_ghz = timer.ticks_per_second().map(|rate| rate / 1e9);
    let under_load = |load: &str, busy: &CpuSet, kind: &Kind| {
        Check::best_of(|| match median_clock(runner, &plan, busy, kind, tsc_ghz) {
            Some(clock) => grade(busy.intersection(&kind.cpus), load, &clock, runner.machine),
            None => Check::new(CheckId::Frequency, busy.clone(), Grade::Skipped, "The loop did not finish in time."),
        })
    };
    let mut checks = Vec::new();
    for cpu in runner.first_of_each_kind() {
        let kind = &runner.machine.kinds[runner.kind_of(cpu)];
        checks.push(under_load("one core", &CpuSet::one(cpu), kind));
        let all_cores = runner.nth_threads(0);
        if all_cores.len() > 1 {
            checks.push(under_load("all cores", &all_cores, kind));
        }
    }
    checks
}
