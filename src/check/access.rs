//! Whether there are counters, how many are really free, and who else wants them.

use super::{Check, Grade, bench::Bench};
use crate::{
    collect::perf::{Mode, Target},
    events::{Encoding, Modes},
    machine::CpuId,
    metrics::advice,
};

const GENERIC_CYCLES: u64 = 0;
const GENERIC_BRANCH_MISSES: u64 = 5;
const MOST_COUNTERS: usize = 32;

/// How many copies of an event that needs a general counter run as one group, and whether that group had to wait.
fn free_counters(bench: &Bench, cpu: CpuId) -> (usize, bool) {
    let pmu = bench.machine.kinds[bench.kind_of(cpu)].pmu.as_deref().and_then(|name| bench.machine.pmu(name));
    let extended = pmu.filter(|_| bench.machine.kinds.len() > 1).map_or(0, |pmu| u64::from(pmu.type_id) << 32);
    let run = |config: u64, copies: usize, mode| {
        let event = Encoding { config: [extended | config, 0, 0, 0], modes: Modes::User, ..Encoding::default() };
        let mut group = bench.perf.open(Target::Thread(0), &vec![&event; copies], mode).ok()?;
        // Long enough for a rival to take its turn.
        super::loops::chain(if mode == Mode::Counting { 500_000 } else { 1 });
        group.read().ok()
    };
    let Some(config) =
        [GENERIC_BRANCH_MISSES, GENERIC_CYCLES].into_iter().find(|&config| run(config, 1, Mode::Pinned).is_some())
    else {
        return (0, true);
    };
    let runs = |copies: &usize| run(config, *copies, Mode::Pinned).is_some_and(|counts| counts.running > 0);
    let free = (1..=MOST_COUNTERS).take_while(runs).count();
    (free, run(config, free.max(1), Mode::Counting).is_none_or(|counts| counts.coverage() < 0.99))
}

pub fn check(bench: &Bench) -> Vec<Check> {
    let (machine, cpus) = (bench.machine, bench.cpus());
    let plan = bench.plan(None, &[]);
    let obstacle = if plan.access.has_pmu {
        plan.access.denial.map(|denial| advice::denied(denial, false))
    } else {
        Some(advice::no_pmu(machine).into())
    };
    if let Some(text) = obstacle {
        return vec![Check::new("access", cpus, Grade::Warn, text)];
    }
    let is_privileged = bench.plan(Some(&cpus), &[]).access.denial.is_none();
    let of_kind = |cpu: CpuId| {
        let (kind, (free, is_contested)) =
            (&machine.kinds[bench.kind_of(cpu)], bench.alone(cpu, || free_counters(bench, cpu))?);
        let sentences = [
            Some(format!("The PMU is {}.", kind.pmu.as_deref().unwrap_or("not in sysfs"))),
            Some(
                kind.design()
                    .map_or("This model is unknown, so only architectural events are used.".into(), |design| {
                        format!("{} has {}.", design.title, design.counters)
                    }),
            ),
            (bench.root.value("proc/sys/kernel/nmi_watchdog") == Some(1))
                .then(|| "The NMI watchdog is on, and may hold one.".into()),
            is_contested.then(|| "Another program is using the counters, so counts may be scaled.".into()),
            machine
                .processor
                .virtualised
                .then(|| "A hypervisor provides the PMU, and may offer fewer counters or events.".into()),
            (!is_privileged).then(|| "This user may count only their own tasks: run with sudo for the rest.".into()),
        ];
        let grade = if is_contested || !is_privileged { Grade::Warn } else { Grade::Pass };
        let text = sentences.into_iter().flatten().collect::<Vec<String>>().join(" ");
        Some(Check::new("access", kind.cpus.intersection(&cpus), grade, text).with(None, free as f64, "counters free"))
    };
    bench.representatives().into_iter().filter_map(of_kind).collect()
}
