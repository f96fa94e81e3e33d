//! How fast each CPU runs under load.

use super::{ATTEMPTS, Check, Grade, MOST_RETRIED, bench::Bench, loops};
use crate::machine::{CpuId, CpuSet, Kind};
use std::time::{Duration, Instant};

/// Some 50 microseconds, so that most slices escape every interrupt.
const SLICE_PASSES: u64 = 1500;
/// Governors take a while to raise the clock.
const WARM_UP: Duration = Duration::from_millis(60);
const MEASURE: Duration = Duration::from_millis(20);

/// Operations a second, in slices up to `until`; `rank` picks among them, from 0 for the slowest to 1.
pub fn pace(work: fn(u64), until: Instant, rank: f64) -> f64 {
    let mut rates = Vec::new();
    while rates.len() < 5 || Instant::now() < until {
        let started = Instant::now();
        work(SLICE_PASSES);
        rates.push(SLICE_PASSES as f64 * loops::OPERATIONS / started.elapsed().as_secs_f64().max(1e-9));
    }
    rates.sort_by(f64::total_cmp);
    rates[((rates.len() - 1) as f64 * rank) as usize]
}

fn timed_ghz(warm_up: Duration) -> f64 {
    pace(loops::chain, Instant::now() + warm_up + MEASURE, 0.9) / 1e9
}

fn tsc_ghz() -> Option<f64> {
    let (first, started) = (loops::tsc()?, Instant::now());
    std::thread::sleep(MEASURE);
    Some(loops::tsc()?.wrapping_sub(first) as f64 / started.elapsed().as_secs_f64() / 1e9)
}

pub fn grade_frequency(cpus: CpuSet, load: &str, ghz: f64, kind: &Kind, tsc: Option<f64>, method: &str) -> Check {
    let (base, max) = (kind.base_khz.map(|khz| khz as f64 / 1e6).or(tsc), kind.max_khz.map(|khz| khz as f64 / 1e6));
    let range = [("base", base), ("maximum", max)]
        .into_iter()
        .filter_map(|(name, ghz)| Some(format!(", {name} {:.2}", ghz?)))
        .collect::<String>();
    let (grade, remark) = match (base, max) {
        (None, None) => (Grade::Warn, " The machine states no clock to hold it against."),
        _ if ghz < 0.9 * base.or(max.map(|max| 0.6 * max)).unwrap_or(0.0) => (
            Grade::Warn,
            " That is low: look at the governor, the power limit, the cooling and, in a guest, the host's load.",
        ),
        (_, Some(max)) if ghz > 1.1 * max => {
            (Grade::Warn, " That is above the stated maximum, which may leave out turbo.")
        }
        _ => (Grade::Pass, ""),
    };
    Check::new("frequency", cpus, grade, format!("With {load} busy, by {method}{range}.{remark}")).with(
        base.or(max),
        ghz,
        "GHz",
    )
}

pub fn frequency(bench: &Bench) -> Vec<Check> {
    let (plan, tsc) = (bench.plan(None, &[&[&["cycles"]], &[&["tsc"]]]), tsc_ghz());
    let measure = |cpus: &CpuSet| {
        // All keep going until the last has been measured.
        let end = Instant::now() + WARM_UP + MEASURE + Duration::from_micros(200) * cpus.len() as u32;
        bench.together(cpus, |cpu| {
            let mut probe = bench.probe(&plan, cpu);
            pace(loops::chain, end - MEASURE, 0.0);
            let mut timed = 0.0;
            let counted = probe.count(|| timed = pace(loops::chain, end, 0.9) / 1e9);
            let per_second = |name| counted.of(name).ok().map(|count| count / counted.seconds() / 1e9);
            match per_second("cycles") {
                Some(ghz) => (ghz, per_second("tsc").or(tsc), "counted cycles"),
                None => (timed, tsc, "timing a chain of adds"),
            }
        })
    };
    let graded = |load: &str, cpus: &CpuSet, kind: &Kind| {
        Check::best_of(|| {
            let mut results: Vec<_> = measure(cpus)
                .into_iter()
                .filter(|(cpu, _)| kind.cpus.contains(*cpu))
                .map(|(_, result)| result)
                .collect();
            results.sort_by(|a, b| a.0.total_cmp(&b.0));
            match results.get(results.len() / 2) {
                Some(&(ghz, tsc, method)) => {
                    grade_frequency(cpus.intersection(&kind.cpus), load, ghz, kind, tsc, method)
                }
                None => Check::new("frequency", cpus.clone(), Grade::Skipped, "The loop did not finish in time."),
            }
        })
    };
    let mut checks = Vec::new();
    for cpu in bench.representatives() {
        let (kind, all) = (&bench.machine.kinds[bench.kind_of(cpu)], bench.nth_threads(0));
        checks.push(graded("one core", &CpuSet::one(cpu), kind));
        checks.extend((all.len() > 1).then(|| graded("all cores", &all, kind)));
    }
    checks
}

pub fn grade_outlier(cpu: CpuId, ghz: f64, usual: f64, is_guest: bool) -> Check {
    // A guest cannot tell a slow CPU from a busy host.
    let grade = Grade::by_error(1.0 - ghz / usual, 0.15, if is_guest { 1.0 } else { 0.4 });
    let text = match grade {
        Grade::Pass => "As fast as the others of its kind.",
        _ => {
            "Slower than the others of its kind, also when retried: look at its governor, its frequency limits and its cooling, or in a guest at the host."
        }
    };
    Check::on("outliers", cpu, grade, text).with(usual, ghz, "GHz")
}

pub fn outliers(bench: &Bench) -> Vec<Check> {
    let (speeds, mut checks, mut retried) = (bench.on_each(|_| timed_ghz(WARM_UP)), Vec::new(), 0);
    for kind in &bench.machine.kinds {
        let mut own: Vec<_> = speeds.iter().copied().filter(|(cpu, _)| kind.cpus.contains(*cpu)).collect();
        own.sort_by(|a, b| a.1.total_cmp(&b.1));
        if let [(only, _)] = own[..] {
            checks.push(Check::on(
                "outliers",
                only,
                Grade::Skipped,
                "There is no other CPU of its kind to compare it with.",
            ));
            continue;
        }
        for &(cpu, mut ghz) in &own {
            let grade = |ghz| grade_outlier(cpu, ghz, own[own.len() / 2].1, bench.machine.processor.virtualised);
            let is_slow = grade(ghz).status != Grade::Pass;
            retried += usize::from(is_slow);
            if is_slow && retried > MOST_RETRIED {
                checks.push(Check {
                    status: Grade::Warn,
                    text: "Slower than the others of its kind, like too many to retry: the machine may be busy.".into(),
                    ..grade(ghz)
                });
                continue;
            }
            for _ in (0..ATTEMPTS).filter(|_| is_slow) {
                ghz = ghz.max(bench.alone(cpu, || timed_ghz(WARM_UP)).unwrap_or(0.0));
            }
            checks.push(grade(ghz));
        }
    }
    checks
}
