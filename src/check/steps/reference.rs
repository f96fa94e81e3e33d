//! Whether the reference counter runs at the TSC's rate on a busy CPU, and stops on an idle one.

use super::measure::ThreadCounters;
use crate::{
    check::{
        loops::{self, PASSES, TscTimer},
        report::{Check, CheckId, Grade},
        runner::Runner,
    },
    collect::{CpuCounters, system::isolation::boot_parameter},
    machine::{CpuId, CpuSet},
    sample::{Plan, Reason},
};
use std::time::Duration;

/// Each ticks at the TSC's rate while its CPU is awake. The first that a core has is used.
const EVENTS: [&str; 3] = ["ref_cycles", "mperf", "p0_cycles"];

/// `share` is the reference count over the TSC's, and `name` the vendor's for that counter.
fn grade_busy(cpu: CpuId, share: f64, name: &str) -> Check {
    // Time that the host steals, and the kernel's time for a user who cannot count it, only lower it.
    let grade = Grade::by_error((share - 1.0).abs(), 0.03, if share < 1.0 { 0.8 } else { 0.03 });
    let behaviour = match grade {
        Grade::Pass => "runs at the TSC rate.",
        Grade::Warn => "lags the TSC. Thermal throttling or a busy host usually does that.",
        _ => "does not run at the TSC rate, so busy and GHz are wrong here. A virtual PMU is the usual cause.",
    };
    let text = format!("On a busy CPU, {name} {behaviour}");
    Check::on(CheckId::Reference, cpu, grade, text).with(1.0, share, "of the TSC rate")
}

fn counter_name(runner: &Runner) -> &'static str {
    runner.machine.processor.vendor.clock_names().reference
}

pub fn when_busy(runner: &Runner, counters: &mut ThreadCounters) -> Check {
    let event = EVENTS.into_iter().find(|event| counters.why_missing(event).is_none()).unwrap_or(EVENTS[0]);
    let cpu = counters.cpu;
    let timer = TscTimer::start();
    counters.check(
        CheckId::Reference,
        event,
        || loops::add_chain(PASSES),
        |count, measurement| {
            // Counting the TSC needs kernel mode, but any user can read it.
            let by_reading = |_| timer.ticks_per_second().unwrap_or(f64::NAN) * measurement.seconds();
            grade_busy(cpu, count / measurement.of("tsc").unwrap_or_else(by_reading), counter_name(runner))
        },
    )
}

struct AwakeShare {
    cpu: CpuId,
    share: f64,
}

fn idlest(plan: &Plan, counters: &mut CpuCounters) -> Option<AwakeShare> {
    let mut shares = Vec::new();
    for ((_, group, cpu), reading) in plan.placements().zip(counters.read()) {
        if let Ok(counts) = reading
            && let Some(reference) = EVENTS.into_iter().find_map(|name| group.scaled(&counts, name))
            && let Some(tsc) = group.scaled(&counts, "tsc")
        {
            shares.push(AwakeShare { cpu, share: reference / tsc });
        }
    }
    shares.into_iter().min_by(|a, b| a.share.total_cmp(&b.share))
}

fn grade_idle(idlest: &AwakeShare, idle_polls: bool, name: &str) -> Check {
    let check = |grade, expected: f64, text: String| {
        Check::on(CheckId::Reference, idlest.cpu, grade, text).with(expected, idlest.share, "of the TSC rate")
    };
    if idlest.share < 0.5 {
        check(Grade::Pass, 0.0, format!("On the idlest CPU, {name} stops."))
    } else if idle_polls {
        check(Grade::Pass, 1.0, format!("{name} keeps running on idle CPUs, as it should with idle=poll."))
    } else {
        let text = format!(
            "{name} stops on no CPU. Either all are busy, or idle polls because something holds \
             /dev/cpu_dma_latency at 0."
        );
        check(Grade::Warn, 0.0, text)
    }
}

pub fn when_idle(runner: &Runner) -> Vec<Check> {
    let cpus = runner.cpus();
    let name = counter_name(runner);
    let plan = runner.plan(Some(&cpus), &[&[&["ref_cycles", "tsc"], &["mperf", "tsc"], &["p0_cycles", "tsc"]]]);
    if plan.groups.is_empty() {
        if plan.access.has_pmu && plan.access.denial.is_some() {
            let text = format!("Seeing {name} stop on an idle CPU needs system-wide counting: run with sudo.");
            return vec![Check::new(CheckId::Reference, cpus, Grade::Skipped, text)];
        }
        // There is no reference event, and `when_busy` has already said so.
        return Vec::new();
    }
    let mut counters = CpuCounters::open(runner.perf, &plan);
    let idle_polls = boot_parameter(runner.root, "idle").is_some_and(|idle| idle == "poll");
    vec![Check::best_of(|| {
        std::thread::sleep(Duration::from_millis(50));
        match idlest(&plan, &mut counters) {
            Some(idlest) => grade_idle(&idlest, idle_polls, name),
            None => Check::new(CheckId::Reference, CpuSet::default(), Grade::Skipped, Reason::NotCounted.sentence()),
        }
    })]
}
