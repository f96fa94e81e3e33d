//! Counts against what a loop is known to do.

use super::{
    Check, Grade, MOST_RETRIED,
    bench::{Bench, Counted, Probe},
    loops::{self, INSTRUCTIONS, Maze, OPERATIONS},
};
use crate::{
    collect::{CpuCounters, isolation::boot_parameter},
    machine::{CpuId, CpuSet},
    sample::Reason,
};
use std::time::{Duration, Instant};

/// Ten million instructions, beside which those of reading the counters vanish.
const PASSES: u64 = 100_000;
const REFERENCES: [&str; 3] = ["ref_cycles", "mperf", "p0_cycles"];
const LOADS: usize = 200_000;

fn skipped(id: &'static str, cpu: CpuId, reason: Reason) -> Check {
    Check::on(id, cpu, Grade::Skipped, reason.sentence())
}

/// Measures until it passes. Counts that had to be scaled prove nothing, so they never fail.
fn judge(
    id: &'static str,
    cpu: CpuId,
    probe: &mut Probe,
    event: &str,
    mut work: impl FnMut(),
    grade: impl Fn(f64, &Counted) -> Check,
) -> Check {
    if let Some(reason) = probe.lacks(event) {
        return skipped(id, cpu, reason);
    }
    Check::best_of(|| {
        let counted = probe.count(&mut work);
        match counted.of(event).map(|count| grade(count, &counted)) {
            Ok(check) if check.status != Grade::Pass && counted.is_scaled() => Check {
                status: Grade::Warn,
                text: "Another program took turns on the counters, so the count is scaled. Try again without it."
                    .into(),
                ..check
            },
            Ok(check) => check,
            Err(reason) => skipped(id, cpu, reason),
        }
    })
}

pub fn grade_instructions(cpu: CpuId, count: f64) -> Check {
    let expected = PASSES as f64 * INSTRUCTIONS;
    let (grade, text) = match Grade::by_error((count / expected - 1.0).abs(), 0.001, 0.001) {
        Grade::Pass => (Grade::Pass, "A loop of known length counts within 0.1%."),
        grade => (
            grade,
            "A loop of known length is miscounted by more than 0.1%. The PMU is usually emulated or badly virtualised: trust no IPC here.",
        ),
    };
    Check::on("instructions", cpu, grade, text).with(expected, count, "instructions")
}

pub fn grade_cycles(cpu: CpuId, count: f64) -> Check {
    let latency = count / (PASSES as f64 * OPERATIONS);
    // Noise only ever adds cycles.
    let grade = Grade::by_error((latency - 1.0).abs(), 0.03, if latency > 1.0 { 1.0 } else { 0.03 });
    let text = match grade {
        Grade::Pass => "A chain of dependent adds takes one cycle for each.",
        Grade::Warn => "A chain of dependent adds ran slowly. A busy sibling, here or on the host, usually does that.",
        _ => {
            "A chain of dependent adds does not take one cycle for each: the counter does not follow the real clock, as under emulation."
        }
    };
    Check::on("cycles", cpu, grade, text).with(1.0, latency, "cycles per add")
}

pub fn grade_uops(cpu: CpuId, per_instruction: f64, unit: &str) -> Check {
    let as_two = (2.0 * OPERATIONS + 2.0) / INSTRUCTIONS;
    let expected = if unit == "unfused" { as_two } else { 1.0 };
    let grade = Grade::by_error((per_instruction / expected - 1.0).abs(), 0.05, 0.05);
    let text = match grade {
        _ if cfg!(target_arch = "aarch64") && grade == Grade::Pass => "A loop of loads gives one uop for each.",
        Grade::Pass if expected == 1.0 => "A load fused with its add counts as one uop.",
        Grade::Pass => "A load fused with its add counts as two uops.",
        _ if (per_instruction / as_two - 1.0).abs() < 0.05 => {
            "A load fused with its add counts as two uops, where one was expected: uops per instruction reads high here."
        }
        _ => {
            "A known mix does not give the uops that it should: the event counts something else here, or a hypervisor filters it."
        }
    };
    Check::on("uops", cpu, grade, text).with(expected, per_instruction, "uops per instruction")
}

fn reference_when_busy(cpu: CpuId, probe: &mut Probe) -> Check {
    let event = REFERENCES.into_iter().find(|event| probe.lacks(event).is_none()).unwrap_or(REFERENCES[0]);
    let (started, first_tick) = (Instant::now(), loops::tsc());
    judge(
        "reference",
        cpu,
        probe,
        event,
        || loops::chain(PASSES),
        |count, counted| {
            let own_rate = || {
                loops::tsc()
                    .zip(first_tick)
                    .map_or(f64::NAN, |(last, first)| last.wrapping_sub(first) as f64 / started.elapsed().as_secs_f64())
            };
            let share = count / counted.of("tsc").unwrap_or_else(|_| own_rate() * counted.seconds());
            // Time that the host steals, and the kernel's time for a user who cannot count it, only lower it.
            let grade = Grade::by_error((share - 1.0).abs(), 0.03, if share < 1.0 { 0.8 } else { 0.03 });
            let text = match grade {
                Grade::Pass => "On a busy CPU, REF runs at the TSC rate.",
                Grade::Warn => "On a busy CPU, REF lags the TSC. Thermal throttling or a busy host usually does that.",
                _ => {
                    "On a busy CPU, REF does not run at the TSC rate, so busy and GHz are wrong here. A virtual PMU is the usual cause."
                }
            };
            Check::on("reference", cpu, grade, text).with(1.0, share, "of the TSC rate")
        },
    )
}

pub fn on_each_cpu(bench: &Bench) -> Vec<Check> {
    let plan = bench.plan(
        None,
        &[
            &[&["instructions:u", "cycles:u"]],
            &[&["uops:u"]],
            &[&["ref_cycles"], &["mperf"], &["p0_cycles"]],
            &[&["tsc"]],
        ],
    );
    let on_cpu = |cpu| {
        let (probe, chain) = (&mut bench.probe(&plan, cpu), || loops::chain(PASSES));
        let unit = probe.unit("uops:u").unwrap_or_default();
        let cycles = match bench.machine.kinds[bench.kind_of(cpu)].design.as_deref() {
            Some("netburst") => {
                Check::on("cycles", cpu, Grade::Skipped, "Pentium 4's adds take half a cycle or a whole one, by model.")
            }
            _ => judge("cycles", cpu, probe, "cycles:u", chain, |count, _| grade_cycles(cpu, count)),
        };
        [
            judge("instructions", cpu, probe, "instructions:u", chain, |count, _| grade_instructions(cpu, count)),
            cycles,
            judge(
                "uops",
                cpu,
                probe,
                "uops:u",
                || loops::load_and_add(PASSES),
                |count, _| grade_uops(cpu, count / (PASSES as f64 * INSTRUCTIONS), unit),
            ),
            reference_when_busy(cpu, probe),
        ]
    };
    let mut results = bench.on_each(on_cpu);
    // The other CPUs' loops are noise too, so a doubtful CPU gets a turn alone.
    let doubtful = results
        .iter_mut()
        .filter(|(_, checks)| checks.iter().any(|check| matches!(check.status, Grade::Warn | Grade::Fail)));
    for (cpu, checks) in doubtful.take(MOST_RETRIED) {
        if let Some(again) = bench.alone(*cpu, || on_cpu(*cpu)) {
            checks
                .iter_mut()
                .zip(again)
                .filter(|(first, _)| first.status != Grade::Pass)
                .for_each(|(first, second)| *first = second);
        }
    }
    results.into_iter().flat_map(|(_, checks)| checks).collect()
}

pub fn reference_when_idle(bench: &Bench) -> Vec<Check> {
    let cpus = bench.cpus();
    let plan = bench.plan(Some(&cpus), &[&[&["ref_cycles", "tsc"], &["mperf", "tsc"], &["p0_cycles", "tsc"]]]);
    if plan.groups.is_empty() {
        // Without a reference event, the busy half has already said so.
        let text = "Seeing REF stop on an idle CPU needs system-wide counting: run with sudo.";
        return Vec::from_iter(
            (plan.access.has_pmu && plan.access.denial.is_some())
                .then(|| Check::new("reference", cpus, Grade::Skipped, text)),
        );
    }
    let mut counters = CpuCounters::open(bench.perf, &plan);
    let polls = boot_parameter(bench.root, "idle").is_some_and(|idle| idle == "poll");
    vec![Check::best_of(|| {
        std::thread::sleep(Duration::from_millis(50));
        let share = |((_, group, cpu), reading): ((_, &crate::sample::Group, CpuId), crate::sample::Reading)| {
            let counts = reading.ok()?;
            Some((
                cpu,
                REFERENCES.into_iter().find_map(|name| group.scaled(&counts, name))? / group.scaled(&counts, "tsc")?,
            ))
        };
        let Some((cpu, awake)) =
            plan.placements().zip(counters.read()).filter_map(share).min_by(|a, b| a.1.total_cmp(&b.1))
        else {
            return Check::new("reference", CpuSet::default(), Grade::Skipped, Reason::NotCounted.sentence());
        };
        let (grade, expected, text) = match awake {
            ..0.5 => (Grade::Pass, 0.0, "On the idlest CPU, REF stops."),
            _ if polls => (Grade::Pass, 1.0, "REF keeps running on idle CPUs, as it should with idle=poll."),
            _ => (
                Grade::Warn,
                0.0,
                "REF stops on no CPU. Either all are busy, or idle polls because something holds /dev/cpu_dma_latency at 0.",
            ),
        };
        Check::on("reference", cpu, grade, text).with(expected, awake, "of the TSC rate")
    })]
}

fn chase(cpu: CpuId, probe: &mut Probe, bytes: usize, grade: impl Fn(f64) -> Check) -> Check {
    let Some(mut maze) = Maze::new(bytes) else {
        return Check::on("cache", cpu, Grade::Skipped, "There is not enough memory for a buffer beyond the cache.");
    };
    maze.chase(LOADS / 10);
    judge("cache", cpu, probe, "cache_misses:u", || maze.chase(LOADS), |count, _| grade(count / LOADS as f64))
}

pub fn cache(bench: &Bench) -> Vec<Check> {
    const SMALL: usize = 8 << 10;
    const LARGEST: usize = 512 << 20;
    let plan = bench.plan(None, &[&[&["cache_misses:u"]]]);
    let on_cpu = |cpu: CpuId| {
        let probe = &mut bench.probe(&plan, cpu);
        if let Some(reason) = probe.lacks("cache_misses:u") {
            return vec![skipped("cache", cpu, reason)];
        }
        // Only the cache that the event watches has to be outgrown.
        let level = probe.unit("cache_misses:u").and_then(|unit| unit.get(1..2)?.parse().ok()).unwrap_or(u8::MAX);
        let caches = bench.machine.caches.iter().filter(|cache| cache.cpus.contains(cpu) && cache.level <= level);
        let size = caches.filter_map(|cache| cache.size_kib).max().unwrap_or(32 << 10) as usize * 1024;
        let bytes = (8 * size).next_power_of_two().clamp(16 << 20, LARGEST);
        let beyond = chase(cpu, probe, bytes, |misses| {
            // Walks of the page tables miss too.
            let (grade, text) = match misses {
                0.7..=2.5 => (Grade::Pass, "A chase far beyond the cache misses about once for each load."),
                _ if (0.2..5.0).contains(&misses) || bytes < 4 * size => (
                    Grade::Warn,
                    "A chase beyond the cache misses less or more than once for each load: the cache may be larger than reported.",
                ),
                _ => (
                    Grade::Fail,
                    "A chase far beyond the cache does not miss once for each load: the event counts something else here, or nothing.",
                ),
            };
            Check::on("cache", cpu, grade, text).with(1.0, misses, "misses per load")
        });
        let inside = chase(cpu, probe, SMALL, |misses| {
            let grade = Grade::by_error(misses, 0.02, 0.3);
            let text = if grade == Grade::Pass {
                "A chase inside the cache does not miss."
            } else {
                "A chase inside the cache misses: a sibling is evicting it, or the event counts something else."
            };
            Check::on("cache", cpu, grade, text).with(0.0, misses, "misses per load")
        });
        vec![beyond, inside]
    };
    bench.representatives().into_iter().flat_map(|cpu| bench.alone(cpu, || on_cpu(cpu)).unwrap_or_default()).collect()
}
