//! Whether any CPU is slower than the CPUs that are built like it.

use super::{
    figures::PartFigures,
    loops::{self, MEASURE, WARM_UP},
    report::{ATTEMPTS, Check, CheckId, Grade, MOST_RETRIED},
    runner::Runner,
};
use crate::{
    machine::{CpuId, Machine, SysDir},
    metrics::Figure,
};
use std::{collections::BTreeMap, time::Instant};

/// The files in a CPU's folder that say how fast it is built to run. None of them follows a limit that was set on one
/// CPU, so a capped CPU is still held against its peers. On AMD only `highest_perf` may tell compact cores from full
/// ones, since the kernel can derive one `cpuinfo_max_freq` for both.
const RATING_FILES: [&str; 3] = ["cpufreq/cpuinfo_max_freq", "cpu_capacity", "acpi_cppc/highest_perf"];
/// Favoured cores are rated a few percent above their peers.
const LIKE_RATING: f64 = 0.9;

/// What tells cores apart that have one model number and one PMU, such as E-cores and low-power E-cores, or Zen 5 and
/// Zen 5c.
struct CoreBuild {
    kind: usize,
    /// The size in KiB of each of its unified caches, by level.
    caches: BTreeMap<u8, Option<u64>>,
    ratings: [Option<f64>; RATING_FILES.len()],
}

impl CoreBuild {
    fn read(root: &SysDir, machine: &Machine, cpu: CpuId) -> Self {
        let caches = machine.caches.iter().filter(|cache| cache.level > 1 && cache.cpus.contains(cpu));
        Self {
            kind: machine.cpu(cpu).map_or(0, |cpu| cpu.kind),
            caches: caches.map(|cache| (cache.level, cache.size_kib)).collect(),
            ratings: RATING_FILES.map(|file| root.cpu_dir(cpu).value(file).filter(|&rating| rating > 0.0)),
        }
    }

    fn is_like(&self, other: &Self) -> bool {
        let are_close = |pair: (&Option<f64>, &Option<f64>)| match pair {
            (Some(own), Some(other)) => own.min(*other) >= LIKE_RATING * own.max(*other),
            _ => true,
        };
        self.kind == other.kind && self.caches == other.caches && self.ratings.iter().zip(&other.ratings).all(are_close)
    }
}

/// For each CPU, the median speed of the CPUs like it. A CPU with no like on another core is left out.
pub fn usual_speeds(root: &SysDir, machine: &Machine, speeds: &BTreeMap<CpuId, f64>) -> BTreeMap<CpuId, f64> {
    let builds: BTreeMap<_, _> = speeds.keys().map(|&cpu| (cpu, CoreBuild::read(root, machine, cpu))).collect();
    let mut usual = BTreeMap::new();
    for (&cpu, build) in &builds {
        let peers: Vec<_> = builds.iter().filter(|(_, other)| build.is_like(other)).map(|(&peer, _)| peer).collect();
        // Siblings have one clock, so they say nothing about each other.
        let siblings = machine.siblings(cpu);
        if peers.iter().any(|&peer| peer != cpu && !siblings.contains(peer)) {
            let mut peer_speeds: Vec<_> = peers.iter().map(|peer| speeds[peer]).collect();
            peer_speeds.sort_by(f64::total_cmp);
            usual.insert(cpu, peer_speeds[peer_speeds.len() / 2]);
        }
    }
    usual
}

pub fn grade_outlier(cpu: CpuId, ghz: f64, usual: f64, is_guest: bool) -> Check {
    // A guest cannot tell a slow CPU from a busy host, or from a smaller core of the host.
    let grade = Grade::by_error(1.0 - ghz / usual, 0.15, if is_guest { 1.0 } else { 0.4 });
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
    let usual = usual_speeds(runner.root, runner.machine, &speeds);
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
