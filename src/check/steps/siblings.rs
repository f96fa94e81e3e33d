//! Whether the threads that the kernel calls siblings behave like siblings.

use crate::{
    check::{
        loops,
        report::{Check, CheckId, Grade},
        runner::Runner,
    },
    collect::CpuCounters,
    machine::{CpuId, CpuSet},
    sample::{Plan, Reading, Reason},
};
use std::time::{Duration, Instant};

/// Of each sort of pair; a larger machine is sampled evenly.
const MOST_PAIRS: usize = 8;
const WINDOW: Duration = Duration::from_millis(15);
/// True siblings come close to 2, and separate cores that share only a power budget stay near 1.
const SHARED_SLOWDOWN: f64 = 1.4;
const PASSES: u64 = 200_000;

#[derive(Clone, Copy)]
struct Pair {
    /// The CPU whose work is measured.
    worker: CpuId,
    other: CpuId,
}

impl Pair {
    fn cpus(self) -> CpuSet {
        vec![self.worker, self.other].into()
    }
}

fn sampled<T: Copy>(items: &[T]) -> Vec<T> {
    items.iter().copied().step_by(items.len().div_ceil(MOST_PAIRS).max(1)).collect()
}

fn sibling_pairs(runner: &Runner) -> Vec<Pair> {
    let second_threads = runner.nth_threads(1);
    let mut pairs = Vec::new();
    for worker in runner.nth_threads(0).iter() {
        if let Some(other) = runner.machine.siblings(worker).intersection(&second_threads).first() {
            pairs.push(Pair { worker, other });
        }
    }
    sampled(&pairs)
}

/// The first CPU, paired with CPUs that are said to be on other cores.
fn separate_pairs(runner: &Runner) -> Vec<Pair> {
    let cpus: Vec<_> = runner.cpus().iter().collect();
    let Some(&worker) = cpus.first() else { return Vec::new() };
    let mut others = sampled(&cpus);
    // A hidden sibling is usually the next CPU, or the one half-way along.
    others.extend(cpus.get(1));
    others.extend(cpus.get(cpus.len() / 2));
    let others = CpuSet::from(others).without(&runner.machine.siblings(worker)).without(&CpuSet::one(worker));
    others.iter().map(|other| Pair { worker, other }).collect()
}

pub fn grade_contention(cpus: CpuSet, slowdown: f64, are_siblings: bool) -> Check {
    let slow_each_other = slowdown >= SHARED_SLOWDOWN;
    // Timing alone, on a machine that may be busy, is never grounds for a failure.
    let grade = if slow_each_other == are_siblings { Grade::Pass } else { Grade::Warn };
    let text = match grade {
        Grade::Pass if are_siblings => "Declared siblings slow each other, as threads of one core do.",
        Grade::Pass => "CPUs of different cores do not slow each other.",
        _ if are_siblings => {
            "Declared siblings do not slow each other. A guest's topology is often made up: then per-core figures mean \
             nothing."
        }
        _ => {
            "CPUs of different cores slow each other like siblings. A guest's CPUs are often threads of one host core."
        }
    };
    let expected = if are_siblings { 2.0 } else { 1.0 };
    Check::new(CheckId::Siblings, cpus, grade, text).with(expected, slowdown, "times slower in a pair")
}

/// How many times slower the worker multiplies while the other CPU does too.
fn slowdown(runner: &Runner, pair: Pair) -> Option<f64> {
    let rate_among = |running: &CpuSet| {
        let end = Instant::now() + WINDOW;
        runner.together(running, |_| loops::rate_until(loops::multiply, end, 0.5)).remove(&pair.worker)
    };
    Some(rate_among(&CpuSet::one(pair.worker))? / rate_among(&pair.cpus())?)
}

pub fn contention(runner: &Runner) -> Vec<Check> {
    let check = |pair: Pair, are_siblings| {
        Check::best_of(|| match slowdown(runner, pair) {
            Some(slowdown) => grade_contention(pair.cpus(), slowdown, are_siblings),
            None => Check::new(CheckId::Siblings, pair.cpus(), Grade::Skipped, "The loop did not finish in time."),
        })
    };
    let mut checks: Vec<_> = sibling_pairs(runner).into_iter().map(|pair| check(pair, true)).collect();
    checks.extend(separate_pairs(runner).into_iter().map(|pair| check(pair, false)));
    if checks.is_empty() {
        checks.push(Check::new(CheckId::Siblings, runner.cpus(), Grade::Skipped, "It needs two CPUs."));
    }
    checks
}

/// What both CPUs of a pair counted while the worker ran a loop.
struct PairCounts<'a> {
    pair: Pair,
    plan: &'a Plan,
    readings: Vec<Reading>,
}

impl PairCounts<'_> {
    fn of(&self, cpu: CpuId, name: &str) -> Option<f64> {
        let ((_, group, _), reading) = self.plan.placements().zip(&self.readings).find(|((.., own), _)| *own == cpu)?;
        group.scaled(reading.as_ref().ok()?, name)
    }

    fn check_leak(&self) -> Option<Check> {
        let own = self.of(self.pair.worker, "instructions:u")?;
        Some(grade_leak(self.pair.cpus(), own, self.of(self.pair.other, "instructions:u")?))
    }

    fn check_active_cycles(&self) -> Option<Check> {
        let Pair { worker, other } = self.pair;
        // Newer cores share the core's cycles out between its threads, and older ones show them whole to each.
        let active = match self.of(worker, "distributed_cycles") {
            Some(own_part) => own_part + self.of(other, "distributed_cycles")?,
            None => self.of(other, "core_cycles")?,
        };
        let own = self.of(worker, "cycles").filter(|&cycles| cycles > 0.0)?;
        Some(grade_active(self.pair.cpus(), active / own))
    }
}

fn counts_of_pair(runner: &Runner, pair: Pair) -> [Check; 2] {
    let needs: &[&[&[&str]]] = &[&[&["instructions:u", "cycles"]], &[&["distributed_cycles"], &["core_cycles"]]];
    let plan = runner.plan(Some(&pair.cpus()), needs);
    let mut counters = CpuCounters::open(runner.perf, &plan);
    let mut check = |event: &str, grade: fn(&PairCounts) -> Option<Check>| {
        let is_planned = plan.groups.iter().any(|group| group.position(event).is_some());
        let reason = if is_planned { Reason::NotCounted } else { plan.why_absent(runner.kind_of(pair.worker), event) };
        Check::best_of(|| {
            // A read gives the change since the read before it.
            counters.read();
            let has_run = runner.alone(pair.worker, || loops::add_chain(PASSES)).is_some();
            let readings = if has_run { counters.read() } else { Vec::new() };
            grade(&PairCounts { pair, plan: &plan, readings })
                .unwrap_or_else(|| Check::new(CheckId::SiblingCounts, pair.cpus(), Grade::Skipped, reason.sentence()))
        })
    };
    [check("instructions:u", |counts| counts.check_leak()), check("core_cycles", |counts| counts.check_active_cycles())]
}

pub fn counts(runner: &Runner) -> Vec<Check> {
    let pairs = sibling_pairs(runner);
    if pairs.is_empty() {
        let text = "No two of these CPUs share a core.";
        return vec![Check::new(CheckId::SiblingCounts, runner.cpus(), Grade::Skipped, text)];
    }
    pairs.into_iter().flat_map(|pair| counts_of_pair(runner, pair)).collect()
}

/// `own` and `sibling` are the instructions that the two threads counted.
pub fn grade_leak(cpus: CpuSet, own: f64, sibling: f64) -> Check {
    let loop_length = PASSES as f64 * loops::INSTRUCTIONS;
    let share = sibling / loop_length;
    let check = |grade, text: &str| {
        Check::new(CheckId::SiblingCounts, cpus, grade, text).with(0.0, share, "of the loop on the sibling")
    };
    if own < 0.9 * loop_length {
        let text = "The CPU that ran the loop did not count it: its counters belong to another CPU, or are not real.";
        check(Grade::Fail, text)
    } else if share < 0.1 {
        check(Grade::Pass, "Work on one thread is not counted on its sibling.")
    } else if (sibling / own - 1.0).abs() < 0.001 {
        check(Grade::Fail, "Both threads count the same work, so every sum over siblings is doubled.")
    } else {
        check(Grade::Warn, "The sibling was busy with work of its own, so a leak could not be ruled out.")
    }
}

fn grade_active(cpus: CpuSet, share: f64) -> Check {
    // The sibling's own work only adds to it.
    let grade = if share >= 0.9 { Grade::Pass } else { Grade::Fail };
    let text = match grade {
        Grade::Pass => "Core-active cycles see the work of either thread.",
        _ => {
            "Core-active cycles miss a thread's work: these CPUs are not one core, or the event is not passed through."
        }
    };
    Check::new(CheckId::SiblingCounts, cpus, grade, text).with(1.0, share, "of the working thread's cycles")
}
