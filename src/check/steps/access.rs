//! Whether there are counters, how many are really free, and who else wants them.

use crate::{
    check::{
        loops,
        report::{Check, CheckId, Grade},
        runner::Runner,
    },
    collect::perf::{Mode, Target},
    events::{Encoding, Modes},
    findings::advice,
    machine::CpuId,
    sample::Counts,
};

const GENERIC_CYCLES: u64 = 0;
const GENERIC_BRANCH_MISSES: u64 = 5;
const MOST_COUNTERS: usize = 32;
/// Long enough for another program's group to take its turn.
const PASSES_FOR_A_TURN: u64 = 500_000;

struct FreeCounters {
    /// How many copies of an event that needs a general counter run as one group.
    count: usize,
    /// That group had to take turns with another program's.
    is_contested: bool,
}

/// Counts copies of one generic event as a group on the calling thread, which is bound to `cpu`.
fn count_copies(runner: &Runner, cpu: CpuId, event: u64, copies: usize, mode: Mode) -> Option<Counts> {
    let machine = runner.machine;
    let mut config = event;
    // Where there are several core PMUs, a generic event names its own in the upper half.
    if machine.pmus.iter().filter(|pmu| pmu.is_core()).count() > 1
        && let Some(pmu) = machine.kinds[runner.kind_of(cpu)].pmu.as_deref().and_then(|name| machine.pmu(name))
    {
        config |= u64::from(pmu.type_id) << 32;
    }
    let encoding = Encoding { config: [config, 0, 0, 0], modes: Modes::User, ..Encoding::default() };
    let mut group = runner.perf.open(Target::Thread(0), &vec![&encoding; copies], mode).ok()?;
    loops::add_chain(if mode == Mode::Counting { PASSES_FOR_A_TURN } else { 1 });
    group.read().ok()
}

fn free_counters(runner: &Runner, cpu: CpuId) -> FreeCounters {
    let count = |event, copies, mode| count_copies(runner, cpu, event, copies, mode);
    // No PMU has a fixed counter for branch misses, but an emulated one may lack the event.
    let events = [GENERIC_BRANCH_MISSES, GENERIC_CYCLES];
    let Some(event) = events.into_iter().find(|&event| count(event, 1, Mode::Pinned).is_some()) else {
        return FreeCounters { count: 0, is_contested: true };
    };
    let mut free = 0;
    while free < MOST_COUNTERS && count(event, free + 1, Mode::Pinned).is_some_and(|counts| counts.running > 0) {
        free += 1;
    }
    let is_contested = count(event, free.max(1), Mode::Counting).is_none_or(|counts| counts.coverage() < 0.99);
    FreeCounters { count: free, is_contested }
}

fn describe(runner: &Runner, cpu: CpuId, free: &FreeCounters, is_privileged: bool) -> Check {
    let kind = &runner.machine.kinds[runner.kind_of(cpu)];
    let mut text = format!("The PMU is {}.", kind.pmu.as_deref().unwrap_or("not in sysfs"));
    match kind.design() {
        Some(design) => text += &format!(" {} has {}.", design.title, design.counters),
        None => text += " This model is unknown, so only architectural events are used.",
    }
    if runner.root.value("proc/sys/kernel/nmi_watchdog") == Some(1) {
        text += " The NMI watchdog is on, and may hold one.";
    }
    if free.is_contested {
        text += " Another program is using the counters, so counts may be scaled.";
    }
    if runner.machine.processor.virtualised {
        text += " A hypervisor provides the PMU, and may offer fewer counters or events.";
    }
    if !is_privileged {
        text += " This user may count only their own tasks: run with sudo for the rest.";
    }
    let grade = if free.is_contested || !is_privileged { Grade::Warn } else { Grade::Pass };
    let cpus = kind.cpus.intersection(&runner.cpus());
    Check::new(CheckId::Access, cpus, grade, text).with(None, free.count as f64, "counters free")
}

pub fn check(runner: &Runner) -> Vec<Check> {
    let cpus = runner.cpus();
    let access = runner.plan(None, &[]).access;
    if access.lacks_pmu() {
        return vec![Check::new(CheckId::Access, cpus, Grade::Warn, advice::no_pmu(runner.machine))];
    }
    if let Some(denial) = access.denial {
        return vec![Check::new(CheckId::Access, cpus, Grade::Warn, advice::denied(denial, false))];
    }
    let is_privileged = runner.plan(Some(&cpus), &[]).access.denial.is_none();
    let mut checks = Vec::new();
    for cpu in runner.first_of_each_kind() {
        if let Some(free) = runner.alone(cpu, || free_counters(runner, cpu)) {
            checks.push(describe(runner, cpu, &free, is_privileged));
        }
    }
    checks
}
