//! Whether the cache miss event counts loads that must miss, and no others.

use super::measure::ThreadCounters;
use crate::{
    check::{
        loops::PointerChase,
        report::{Check, CheckId, Grade},
        runner::Runner,
    },
    collect::process,
    machine::CpuId,
    sample::Plan,
};

const EVENT: &str = "cache_misses:u";
const LOADS: usize = 200_000;
const BYTES_INSIDE: usize = 8 << 10;
const FEWEST_BYTES_BEYOND: usize = 16 << 20;
const MOST_BYTES_BEYOND: usize = 512 << 20;
const ASSUMED_CACHE_KIB: u64 = 32 << 10;

/// `may_fit` says that the buffer is not far larger than the cache.
fn grade_beyond(cpu: CpuId, misses: f64, may_fit: bool) -> Check {
    let check = |grade, text: &str| Check::on(CheckId::Cache, cpu, grade, text).with(1.0, misses, "misses per load");
    // Walks of the page tables miss too.
    if (0.7..=2.5).contains(&misses) {
        check(Grade::Pass, "A chase far beyond the cache misses about once for each load.")
    } else if (0.2..5.0).contains(&misses) || may_fit {
        let text = "A chase beyond the cache misses less or more than once for each load: the cache may be larger \
                    than reported.";
        check(Grade::Warn, text)
    } else {
        let text = "A chase far beyond the cache does not miss once for each load: the event counts something else \
                    here, or nothing.";
        check(Grade::Fail, text)
    }
}

fn grade_inside(cpu: CpuId, misses: f64) -> Check {
    let grade = Grade::by_error(misses, 0.02, 0.3);
    let text = match grade {
        Grade::Pass => "A chase inside the cache does not miss.",
        _ => "A chase inside the cache misses: a sibling is evicting it, or the event counts something else.",
    };
    Check::on(CheckId::Cache, cpu, grade, text).with(0.0, misses, "misses per load")
}

fn too_little_memory(cpu: CpuId) -> Check {
    Check::on(CheckId::Cache, cpu, Grade::Skipped, "There is not enough memory for a buffer beyond the cache.")
}

/// `grade` gets the misses for each load.
fn chase(counters: &mut ThreadCounters, bytes: usize, grade: impl Fn(f64) -> Check) -> Check {
    let Some(mut chase) = PointerChase::new(bytes) else { return too_little_memory(counters.cpu) };
    // A small buffer has to be loaded before it stops missing.
    chase.follow(LOADS / 10);
    counters.check(CheckId::Cache, EVENT, || chase.follow(LOADS), |count, _| grade(count / LOADS as f64))
}

/// The size of the cache whose misses the event counts. Its unit, such as `L2` or `L1D`, gives the level.
fn cache_bytes(runner: &Runner, counters: &ThreadCounters) -> usize {
    let level = counters.unit(EVENT).and_then(|unit| unit.get(1..2)?.parse().ok()).unwrap_or(u8::MAX);
    let caches = runner.machine.caches.iter().filter(|cache| cache.cpus.contains(counters.cpu) && cache.level <= level);
    caches.filter_map(|cache| cache.size_kib).max().unwrap_or(ASSUMED_CACHE_KIB) as usize * 1024
}

fn on_cpu(runner: &Runner, plan: &Plan, cpu: CpuId) -> Vec<Check> {
    let mut counters = ThreadCounters::open(runner, plan, cpu);
    if let Some(reason) = counters.why_missing(EVENT) {
        return vec![Check::on(CheckId::Cache, cpu, Grade::Skipped, reason.sentence())];
    }
    let cache = cache_bytes(runner, &counters);
    let beyond = (8 * cache).next_power_of_two().clamp(FEWEST_BYTES_BEYOND, MOST_BYTES_BEYOND);
    // In a cgroup the allocation succeeds, and touching it gets the process killed.
    let fits = beyond as u64 <= process::available_memory(runner.root) / 2;
    vec![
        if fits {
            chase(&mut counters, beyond, |misses| grade_beyond(cpu, misses, beyond < 4 * cache))
        } else {
            too_little_memory(cpu)
        },
        chase(&mut counters, BYTES_INSIDE, |misses| grade_inside(cpu, misses)),
    ]
}

pub fn check(runner: &Runner) -> Vec<Check> {
    let plan = runner.plan(None, &[&[&[EVENT]]]);
    let mut checks = Vec::new();
    for cpu in runner.first_of_each_kind() {
        checks.extend(runner.alone(cpu, || on_cpu(runner, &plan, cpu)).unwrap_or_default());
    }
    checks
}
