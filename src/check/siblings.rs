//! Whether the threads that the kernel calls siblings behave like siblings.

use super::{Check, Grade, bench::Bench, clocks::pace, loops};
use crate::{
    collect::CpuCounters,
    machine::{CpuId, CpuSet},
    sample::Reason,
};
use std::time::{Duration, Instant};

/// Of each sort of pair; a larger machine is sampled evenly.
const MOST_PAIRS: usize = 8;
const WINDOW: Duration = Duration::from_millis(15);
/// True siblings come close to 2, and separate cores that share only a power budget stay near 1.
const SHARED_SLOWDOWN: f64 = 1.4;
const PASSES: u64 = 200_000;

/// A CPU's count of an event in one measurement.
type CountOf<'a> = &'a dyn Fn(CpuId, &str) -> Option<f64>;

fn sampled<T: Copy>(items: &[T]) -> Vec<T> {
    items.iter().copied().step_by(items.len().div_ceil(MOST_PAIRS).max(1)).collect()
}

fn declared_pairs(bench: &Bench) -> Vec<(CpuId, CpuId)> {
    let seconds = bench.nth_threads(1);
    sampled(
        &bench
            .nth_threads(0)
            .iter()
            .filter_map(|cpu| Some((cpu, bench.machine.siblings(cpu).intersection(&seconds).first()?)))
            .collect::<Vec<_>>(),
    )
}

fn both((first, second): (CpuId, CpuId)) -> CpuSet {
    vec![first, second].into()
}

pub fn grade_contention(cpus: CpuSet, slowdown: f64, declared: bool) -> Check {
    // Timing alone, on a machine that may be busy, is never grounds for a failure.
    let (grade, text) = match (declared, slowdown >= SHARED_SLOWDOWN) {
        (true, true) => (Grade::Pass, "Declared siblings slow each other, as threads of one core do."),
        (false, false) => (Grade::Pass, "CPUs of different cores do not slow each other."),
        (true, false) => (
            Grade::Warn,
            "Declared siblings do not slow each other. A guest's topology is often made up: then per-core figures mean nothing.",
        ),
        (false, true) => (
            Grade::Warn,
            "CPUs of different cores slow each other like siblings. A guest's CPUs are often threads of one host core.",
        ),
    };
    Check::new("siblings", cpus, grade, text).with(if declared { 2.0 } else { 1.0 }, slowdown, "times slower in a pair")
}

pub fn contention(bench: &Bench) -> Vec<Check> {
    let rate_of = |cpu: CpuId, running: &CpuSet| {
        let end = Instant::now() + WINDOW;
        bench
            .together(running, |_| pace(loops::saturate, end, 0.5))
            .into_iter()
            .find(|(own, _)| *own == cpu)
            .map(|(_, rate)| rate)
    };
    let test = |pair: (CpuId, CpuId), declared| {
        Check::best_of(|| match rate_of(pair.0, &CpuSet::one(pair.0)).zip(rate_of(pair.0, &both(pair))) {
            Some((alone, paired)) => grade_contention(both(pair), alone / paired, declared),
            None => Check::new("siblings", both(pair), Grade::Skipped, "The loop did not finish in time."),
        })
    };
    // A hidden sibling is usually the next CPU, or the one half-way along; the sample has both.
    let cpus: Vec<_> = bench.cpus().iter().collect();
    let partners: CpuSet = sampled(&cpus)
        .into_iter()
        .chain([1, cpus.len() / 2].into_iter().filter_map(|index| cpus.get(index).copied()))
        .collect();
    let strangers = cpus.first().into_iter().flat_map(|&first| {
        partners
            .without(&bench.machine.siblings(first))
            .iter()
            .filter(|&other| other != first)
            .map(|other| (first, other))
            .collect::<Vec<_>>()
    });
    let checks: Vec<_> = declared_pairs(bench)
        .into_iter()
        .map(|pair| test(pair, true))
        .chain(strangers.map(|pair| test(pair, false)))
        .collect();
    if checks.is_empty() {
        vec![Check::new("siblings", bench.cpus(), Grade::Skipped, "It needs two CPUs.")]
    } else {
        checks
    }
}

pub fn counts(bench: &Bench) -> Vec<Check> {
    const ID: &str = "sibling_counts";
    let pairs = declared_pairs(bench);
    if pairs.is_empty() {
        return vec![Check::new(ID, bench.cpus(), Grade::Skipped, "No two of these CPUs share a core.")];
    }
    let mut checks = Vec::new();
    for pair @ (worker, sibling) in pairs {
        let plan = bench
            .plan(Some(&both(pair)), &[&[&["instructions:u", "cycles"]], &[&["distributed_cycles"], &["core_cycles"]]]);
        let mut counters = CpuCounters::open(bench.perf, &plan);
        let mut measure = |grade: &dyn Fn(CountOf) -> Option<Check>, lacking: Reason| {
            Check::best_of(|| {
                counters.read();
                let readings =
                    bench.alone(worker, || loops::chain(PASSES)).map(|()| counters.read()).unwrap_or_default();
                let count = |cpu, name: &str| {
                    plan.placements()
                        .zip(&readings)
                        .find(|((.., own), _)| *own == cpu)
                        .and_then(|((_, group, _), reading)| group.scaled(reading.as_ref().ok()?, name))
                };
                grade(&count).unwrap_or_else(|| Check::new(ID, both(pair), Grade::Skipped, lacking.sentence()))
            })
        };
        let why = |name| {
            if plan.groups.iter().any(|group| group.position(name).is_some()) {
                Reason::NotCounted
            } else {
                plan.why_absent(bench.kind_of(worker), name)
            }
        };
        checks.push(measure(
            &|count| Some(grade_leak(both(pair), count(worker, "instructions:u")?, count(sibling, "instructions:u")?)),
            why("instructions:u"),
        ));
        let active = |count: CountOf| {
            let shared_out = count(worker, "distributed_cycles")
                .zip(count(sibling, "distributed_cycles"))
                .map(|(own, other)| own + other);
            Some(grade_active(
                both(pair),
                shared_out.or(count(sibling, "core_cycles"))?
                    / count(worker, "cycles").filter(|&cycles| cycles > 0.0)?,
            ))
        };
        checks.push(measure(&active, why("core_cycles")));
    }
    checks
}

pub fn grade_leak(cpus: CpuSet, own: f64, sibling: f64) -> Check {
    let loop_length = PASSES as f64 * loops::INSTRUCTIONS;
    let (grade, text) = match sibling / loop_length {
        _ if own < 0.9 * loop_length => (
            Grade::Fail,
            "The CPU that ran the loop did not count it: its counters belong to another CPU, or are not real.",
        ),
        ..0.1 => (Grade::Pass, "Work on one thread is not counted on its sibling."),
        _ if (sibling / own - 1.0).abs() < 0.001 => {
            (Grade::Fail, "Both threads count the same work, so every sum over siblings is doubled.")
        }
        _ => (Grade::Warn, "The sibling was busy with work of its own, so a leak could not be ruled out."),
    };
    Check::new("sibling_counts", cpus, grade, text).with(0.0, sibling / loop_length, "of the loop on the sibling")
}

fn grade_active(cpus: CpuSet, share: f64) -> Check {
    // The sibling's own work only adds to it.
    let (grade, text) = match share {
        0.9.. => (Grade::Pass, "Core-active cycles see the work of either thread."),
        _ => (
            Grade::Fail,
            "Core-active cycles miss a thread's work: these CPUs are not one core, or the event is not passed through.",
        ),
    };
    Check::new("sibling_counts", cpus, grade, text).with(1.0, share, "of the working thread's cycles")
}
