//! Plain sentences about what a snapshot shows, each with its cause and remedy.

use super::{
    advice,
    inputs::Input,
    set::{GHZ, SMI},
    snapshot::Snapshot,
};
use crate::{
    base::text::counted,
    machine::CpuSet,
    sample::{Context, Denial},
};
use serde::Serialize;

/// Switching a group in and out costs a few microseconds of coverage even with no rival.
pub const FULL_COVERAGE: f64 = 0.999;
const BUSY_PCT: f64 = 50.0;
const BELOW_BASE: f64 = 0.95;
const SIBLING_BUSY_PCT: f64 = 5.0;
const STEAL_PCT: f64 = 5.0;
/// With less than this, one tick of the kernel's accounting is too large a share to judge by.
const JUDGEABLE_SECONDS: f64 = 0.09;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    pub id: &'static str,
    pub cpus: CpuSet,
    pub text: String,
}

impl Finding {
    /// It describes the machine or our rights, not something that happened.
    pub fn is_standing(&self) -> bool {
        matches!(self.id, "no_pmu" | "no_permission" | "no_descriptors")
    }
}

impl Context {
    /// Why the monitor runs in a reduced mode, if it does.
    pub fn shortcomings(&self) -> Vec<Finding> {
        let (access, cpus) = (&self.plan.access, CpuSet::default);
        let no_pmu = (!access.has_pmu).then(|| Finding {
            id: "no_pmu",
            cpus: cpus(),
            text: advice::no_pmu(&self.machine).into(),
        });
        let denied = access.denial.map(|denial| Finding {
            id: if matches!(denial, Denial::Descriptors { .. }) { "no_descriptors" } else { "no_permission" },
            cpus: cpus(),
            text: advice::denied(denial, self.plan.subject.counts_cpus()),
        });
        no_pmu.into_iter().chain(denied).collect()
    }
}

fn kernel_pct(snapshot: &Snapshot, cpu: usize, input: Input) -> Option<f64> {
    let interval =
        snapshot.units[cpu].input(Input::Interval).value().filter(|&interval| interval >= JUDGEABLE_SECONDS)?;
    Some(100.0 * snapshot.units[cpu].input(input).value()? / interval)
}

pub fn polls(snapshot: &Snapshot, cpu: usize) -> bool {
    let (unit, idle) = (&snapshot.units[cpu], kernel_pct(snapshot, cpu, Input::IdleSeconds));
    match unit.count(snapshot.evaluator.landmarks[unit.kind].reference) {
        Some(_) => snapshot.busy(cpu).value().zip(idle).is_some_and(|(unhalted, idle)| unhalted + idle >= 140.0),
        None => unit.cycles_while_idle && idle >= Some(40.0),
    }
}

fn is(cpus: &CpuSet) -> String {
    format!("{} {}", cpus.phrase(), if cpus.len() == 1 { "is" } else { "are" })
}

/// The shown CPUs for which `measure` gives something, and the one for which it gives most.
fn affected(snapshot: &Snapshot, measure: impl Fn(usize) -> Option<f64>) -> Option<(CpuSet, usize, f64)> {
    let cpus = &snapshot.context().machine.cpus;
    let found: Vec<_> = (0..cpus.len())
        .filter(|&cpu| snapshot.evaluator.rows[cpu].shown)
        .filter_map(|cpu| Some((cpu, measure(cpu)?)))
        .collect();
    let &(worst, most) = found.iter().rev().max_by(|a, b| a.1.total_cmp(&b.1))?;
    Some((found.iter().map(|(cpu, _)| cpus[*cpu].id).collect(), worst, most))
}

fn below_base(snapshot: &Snapshot) -> Option<Finding> {
    let Context { machine, settings, .. } = snapshot.context();
    let bases: Vec<_> = (0..machine.kinds.len()).map(|kind| snapshot.base_ghz(kind)).collect();
    let ghz = |cpu: usize| Some(snapshot.row(cpu)[GHZ]).filter(|ghz| !ghz.estimated)?.value();
    let (cpus, worst, shortfall) = affected(snapshot, |cpu| {
        let share = ghz(cpu)? / bases[machine.cpus[cpu].kind]?;
        (share < BELOW_BASE && snapshot.busy(cpu).value()? >= BUSY_PCT && !polls(snapshot, cpu)).then_some(1.0 - share)
    })?;
    let (id, clock, base) = (machine.cpus[worst].id, ghz(worst)?, bases[machine.cpus[worst].kind]?);
    let remedy = match settings.governor(id) {
        Some("performance") => {
            "Its governor is already performance, so look for a thermal or power limit, or a low scaling_max_freq."
                .into()
        }
        Some(governor) => format!("Its governor is {governor}: try 'cpupower -c {id} frequency-set -g performance'."),
        None => "Look at the firmware's or the host's power profile, and for a thermal limit.".into(),
    };
    let others = cpus.without(&CpuSet::one(id));
    let text = format!(
        "cpu{id} is {:.0}% busy at {clock:.2} GHz, {:.0}% below its base of {base:.2}: THREAD follows the real clock and REF a constant \
         one, so THREAD/REF is {:.2}. {remedy}{}",
        snapshot.busy(worst).value()?,
        100.0 * shortfall,
        clock * 1e9 / snapshot.tsc_hz(worst)?,
        if others.is_empty() { String::new() } else { format!(" {} also below base.", is(&others)) },
    );
    Some(Finding { id: "below_base_frequency", cpus, text })
}

fn sibling_busy(snapshot: &Snapshot) -> Option<Finding> {
    let machine = &snapshot.context().machine;
    let reserved = machine.reserved();
    let busiest_sibling = |cpu: usize| {
        let siblings = machine.siblings(machine.cpus[cpu].id);
        let busy = |id| Some((id, snapshot.busy(machine.index_of(id)?).value()?));
        siblings.iter().filter_map(busy).max_by(|a, b| a.1.total_cmp(&b.1))
    };
    let (cpus, worst, busy) = affected(snapshot, |cpu| {
        reserved
            .contains(machine.cpus[cpu].id)
            .then(|| busiest_sibling(cpu))?
            .map(|(_, busy)| busy)
            .filter(|&busy| busy > SIBLING_BUSY_PCT)
    })?;
    let (id, sibling) = (machine.cpus[worst].id, busiest_sibling(worst)?.0);
    let text = format!(
        "cpu{id} is isolated, but its sibling cpu{sibling} is {busy:.0}% busy and takes part of the core and its caches. Keep the sibling \
         idle, or take it offline: 'echo 0 > /sys/devices/system/cpu/cpu{sibling}/online'."
    );
    Some(Finding { id: "sibling_busy", cpus, text })
}

fn idle_polling(snapshot: &Snapshot) -> Option<Finding> {
    let (cpus, ..) = affected(snapshot, |cpu| polls(snapshot, cpu).then_some(0.0))?;
    let cause = match snapshot.context().settings.idle_polls {
        true => "the kernel was booted with idle=poll",
        false => "something holds /dev/cpu_dma_latency at 0, or the idle driver polls",
    };
    let text = format!(
        "{} unhalted while the kernel counts idle time, because {cause}. Busy and the ratios there describe the idle loop: go by \
         user and system time, or let idle CPUs halt.",
        is(&cpus)
    );
    Some(Finding { id: "idle_polling", cpus, text })
}

fn smi(snapshot: &Snapshot) -> Option<Finding> {
    let (cpus, _, count) = affected(snapshot, |cpu| snapshot.row(cpu)[SMI].value().filter(|&count| count >= 0.5))?;
    let text = format!(
        "Firmware stopped the CPUs for {} (SMI), unseen by the kernel. Turn off legacy USB, power capping and memory error \
         polling in the firmware's settings.",
        counted(count.round() as u64, "system management interrupt")
    );
    Some(Finding { id: "smi", cpus, text })
}

fn steal(snapshot: &Snapshot) -> Option<Finding> {
    let noticeable =
        |cpu: usize| snapshot.units[cpu].input(Input::StealSeconds).value().is_some_and(|seconds| seconds > 0.015);
    let (cpus, _, most) = affected(snapshot, |cpu| {
        kernel_pct(snapshot, cpu, Input::StealSeconds).filter(|&pct| pct >= STEAL_PCT && noticeable(cpu))
    })?;
    let text = format!(
        "The hypervisor took up to {most:.0}% of the time of {}: the host is overcommitted or caps this guest. Pin the virtual CPUs \
         to host cores, or use a dedicated instance.",
        cpus.phrase()
    );
    Some(Finding { id: "steal", cpus, text })
}

fn multiplexed(snapshot: &Snapshot) -> Option<Finding> {
    let (cpus, worst, waited) = affected(snapshot, |cpu| {
        snapshot.coverage(cpu).filter(|&share| share < FULL_COVERAGE).map(|share| 1.0 - share)
    })?;
    let kind = Some(snapshot.units[worst].kind);
    let own_groups =
        snapshot.context().plan.groups.iter().filter(|group| group.kind == kind && group.uses_hardware()).count();
    let cause = match own_groups {
        1 => "another program, such as perf, is using the counters. Stop it for exact counts",
        _ => "there are more events than counters. Ask for fewer to get exact counts",
    };
    let text = format!(
        "On {} a group ran for only {:.0}% of the interval, so its counts are scaled up: {cause}.",
        cpus.phrase(),
        100.0 * (1.0 - waited)
    );
    Some(Finding { id: "multiplexed", cpus, text })
}

fn implausible(snapshot: &Snapshot) -> Option<Finding> {
    let (cpus, ..) = affected(snapshot, |cpu| snapshot.units[cpu].implausible.then_some(0.0))?;
    let text = format!(
        "Counts on {} contradict each other or the kernel's busy time, and are withheld. A hypervisor's virtual PMU is the usual \
         cause: 'pmctop check' tests it.",
        cpus.phrase()
    );
    Some(Finding { id: "implausible_counts", cpus, text })
}

pub fn of(snapshot: &Snapshot) -> Vec<Finding> {
    let rules = [implausible, below_base, sibling_busy, idle_polling, smi, steal, multiplexed];
    let mut findings = snapshot.context().shortcomings();
    findings.extend(rules.into_iter().filter_map(|rule| rule(snapshot)));
    findings
}
