//! What to do for a task that wanted a CPU which others had: move them, or let it run ahead of them.

use super::{
    case::{Case, names_of},
    remedy::Remedy,
};
use crate::{
    base::{
        text::listed,
        units::{Nanos, SECOND},
    },
    machine::{CpuId, CpuSet},
    sample::trace::{Policy, Probe, Scheduling, Task},
    watch::trail::Rival,
};

/// The kernel's own most urgent threads have 99.
const HIGHEST_PRIORITY: u32 = 98;

/// A real-time task that runs for longer would starve the kernel's threads on a housekeeping CPU.
const LONGEST_MOVABLE_RUN: Nanos = SECOND * 9 / 10;

/// A task, and those that had its CPU.
pub struct Contest<'a> {
    pub case: &'a Case<'a>,
    pub task: &'a Task,
    /// With a real-time priority it would still leave the kernel's threads their turns.
    pub leaves_room: bool,
    /// The longest first.
    pub rivals: &'a [Rival],
    /// The one that is to blame.
    pub worst: &'a Rival,
}

/// Has the interrupt delivered to other CPUs than `cpu`, if the kernel allows that.
pub fn reroute(case: &Case, irq: u32, cpu: CpuId) -> Option<Remedy> {
    // Which interrupts can be moved is known only of a watched CPU.
    let watched = case.setup.cpus.iter().find(|watched| watched.cpu == cpu)?;
    let others = case.housekeeping_without(cpu).filter(|_| !watched.fixed_irqs.contains(&irq))?;
    let command = format!("echo {others} > /proc/irq/{irq}/smp_affinity_list");
    Some(Remedy::run(&format!("Route IRQ {irq} away from cpu{cpu}"), command))
}

impl Contest<'_> {
    pub fn remedy(&self) -> Remedy {
        let (rival, cpu) = (&self.worst.task, self.worst.cpu);
        let [name, other] = names_of([self.task, rival]);
        if rival.is_migration_thread() {
            return Remedy::new(format!(
                "The kernel stopped cpu{cpu} to move a task or to patch itself. Change no affinity, CPU state or \
                 tracing while {name} runs."
            ));
        }
        let (removal, promotion) = (self.removal(), self.promotion());
        // A move gains little if the task can follow its rival, or if a crowd has more rivals in store.
        let is_crowd = self.notable().count() > 1;
        let could_follow = self.task.scheduling.affinity.as_ref().is_some_and(|cpus| cpus.len() > 1);
        let counts_intruders = self.case.setup.limits.intrusions.is_some() && cpu == self.case.cpu;
        let remedy = if counts_intruders || !(rival.scheduling.is_real_time() || could_follow || is_crowd) {
            Remedy::either(removal, promotion)
        } else if rival.scheduling.is_real_time() && rival.irq().is_none() {
            // It would hold up the kernel's threads wherever it went.
            promotion.or(removal)
        } else {
            Remedy::either(promotion, removal)
        };
        if self.case.is_ours(rival) {
            return self.against_pmctop(remedy);
        }
        let remedy = remedy.unwrap_or_else(|| self.last_resort());
        if self.task.scheduling.outranks(&rival.scheduling) {
            return remedy.after(&format!("{name} outranks {other} already, so no priority helps."));
        }
        remedy
    }

    /// The watch itself caused this delay.
    fn against_pmctop(&self, otherwise: Option<Remedy>) -> Remedy {
        let Rival { task: rival, cpu, .. } = self.worst;
        let mut reason = format!("{} is part of the watch, and ends with it.", rival.name);
        if self.case.all_watched().contains(*cpu) {
            reason += " To keep it away, name the workload's CPUs with -C, and leave one out for pmctop.";
        }
        otherwise.map_or(Remedy::new(&reason), |remedy| remedy.after(&reason))
    }

    /// The rivals that took a tenth of the worst one's time, or more.
    fn notable(&self) -> impl Iterator<Item = &Rival> {
        self.rivals.iter().filter(|rival| rival.time >= self.worst.time / 10)
    }

    fn promotion(&self) -> Option<Remedy> {
        let Task { tid, scheduling, .. } = self.task;
        let rival = &self.worst.task;
        let [name, other] = names_of([self.task, rival]);
        // The next such work may go to another kworker, and any other work to this one.
        let can_rise = self.leaves_room
            && !self.task.is_kworker()
            && (self.task.chosen || !self.case.is_ours(self.task))
            && matches!(scheduling.policy, Policy::Normal | Policy::RealTime { .. });
        let can_be_outranked = |task: &&Task| match task.scheduling.policy {
            Policy::Normal => !self.case.must_not_be_outranked(task),
            Policy::RealTime { priority } => priority < HIGHEST_PRIORITY && !self.case.must_not_be_outranked(task),
            Policy::Deadline { .. } | Policy::Unknown => false,
        };
        if !can_rise || !can_be_outranked(&&**rival) || scheduling.outranks(&rival.scheduling) {
            return None;
        }
        let priority = self
            .notable()
            .map(|own| &*own.task)
            .filter(can_be_outranked)
            .filter_map(|task| task.scheduling.priority())
            .max()?
            + 1;
        let (flag, policy) = if scheduling.policy_name() == Some("rr") { ('r', "RR") } else { ('f', "FIFO") };
        let action = format!("Let {name} run ahead of {other}");
        if let Some(probe) = self.case.setup.probe.filter(|_| self.task.chosen) {
            let ticks = matches!(probe, Probe::Tick { .. });
            return ticks.then(|| Remedy::new(format!("{action}: give --probe-priority {priority}.")));
        }
        Some(if self.case.is_gone(self.task) {
            Remedy::new(format!(
                "{action}: give it SCHED_{policy} {priority}, as 'chrt -{flag} {priority} PROGRAM' does for a program that sets no \
                 priority itself."
            ))
        } else {
            Remedy::run(&action, format!("chrt -{flag} -p {priority} {tid}"))
        })
    }

    fn removal(&self) -> Option<Remedy> {
        let Rival { task: rival, cpu, .. } = self.worst;
        if let Some(irq) = rival.irq() {
            return reroute(self.case, irq, *cpu);
        }
        let others = self.case.housekeeping_without(*cpu)?;
        if rival.is_unbound_kworker() {
            let allowed = self.case.setup.system.workqueues.as_ref().filter(|cpus| cpus.contains(*cpu))?;
            let command =
                format!("echo {} > /sys/devices/virtual/workqueue/cpumask", within(allowed, others).to_mask());
            return Some(Remedy::run(&format!("Keep unbound kernel work off cpu{cpu}"), command));
        }
        if !self.is_movable(self.worst) {
            return None;
        }
        let (mut names, mut commands) = (Vec::new(), Vec::new());
        for Rival { task, .. } in self.notable().filter(|own| self.is_movable(own) && !self.case.is_gone(&own.task)) {
            let Scheduling { cpuset, affinity, .. } = &task.scheduling;
            let cpus = [cpuset, affinity].into_iter().flatten().fold(others.clone(), |cpus, own| within(own, cpus));
            commands.push(format!("taskset -p -c {cpus} {}", task.tid));
            if !names.contains(&&task.name) {
                names.push(&task.name);
            }
        }
        let name = &rival.name;
        Some(if names.contains(&name) {
            let mut action = format!("Move {} off cpu{cpu}", listed(names, "and"));
            if let Some(cpus) = self.cpus_apart_from(&others) {
                action += &format!(", and keep {} on {}", self.task.name, cpus.phrase());
                if !self.case.is_gone(self.task) {
                    commands.push(format!("taskset -p -c {cpus} {}", self.task.tid));
                }
            }
            Remedy::run(&action, commands.join("; "))
        } else {
            Remedy::new(format!("Start {name} on other CPUs than cpu{cpu}, as 'taskset -c {others} PROGRAM' does."))
        })
    }

    /// Where the task must stay, if it could otherwise meet its rivals again on the CPUs that they go to.
    fn cpus_apart_from(&self, others: &CpuSet) -> Option<CpuSet> {
        let Scheduling { affinity, policy, .. } = &self.task.scheduling;
        let can_be_bound = !self.task.is_bound_to_cpu() && !matches!(policy, Policy::Deadline { .. });
        let allowed = affinity.as_ref().filter(|cpus| can_be_bound && cpus.overlaps(others))?;
        // Through a lock that inherits, the spike's thread competes on a CPU that is its holder's.
        let waited_there = self.task.tid != self.case.thread().tid || self.worst.cpu == self.case.cpu;
        let is_taken = self.case.pinned.contains(self.worst.cpu);
        (waited_there && !is_taken && allowed.contains(self.worst.cpu)).then(|| CpuSet::one(self.worst.cpu))
    }

    fn is_movable(&self, Rival { task, cpu, time, .. }: &Rival) -> bool {
        let is_allowed = match task.scheduling.policy {
            // The kernel refuses to narrow its affinity.
            Policy::Deadline { .. } => false,
            Policy::RealTime { .. } => *time <= LONGEST_MOVABLE_RUN,
            Policy::Normal | Policy::Unknown => true,
        };
        let must_stay_watched = task.chosen && self.case.all_watched().contains(*cpu);
        let is_fixed = task.is_bound_to_cpu() || self.case.is_ours(task) || self.is_confined(task);
        is_allowed && !is_fixed && !must_stay_watched && *cpu == self.worst.cpu
    }

    /// Whether its cpuset has none of the CPUs that it would be sent to. The kernel then refuses the move.
    fn is_confined(&self, task: &Task) -> bool {
        let others = self.case.housekeeping_without(self.worst.cpu);
        task.scheduling.cpuset.as_ref().zip(others).is_some_and(|(own, others)| !own.overlaps(&others))
    }

    /// Neither a move nor a priority is to be had.
    fn last_resort(&self) -> Remedy {
        let Rival { task: rival, cpu, .. } = self.worst;
        let [name, other] = names_of([self.task, rival]);
        let mut text = if rival.is_bound_to_cpu() {
            format!("The kernel ties {other} to cpu{cpu}, so find what gives it work there.")
        } else if matches!(rival.scheduling.policy, Policy::Deadline { .. }) {
            format!("{other} runs under SCHED_DEADLINE, ahead of every priority. Give it a cpuset without cpu{cpu}.")
        } else if !rival.chosen && self.is_confined(rival) {
            format!("taskset cannot move {other} out of its cpuset. Give it a cpuset without cpu{cpu}.")
        } else if self.case.setup.probe.is_some() && self.case.housekeeping_without(*cpu).is_none() {
            format!("Probe fewer CPUs, and keep {other} on the rest.")
        } else {
            format!("Give {name} and {other} a CPU each, or make {other} do less.")
        };
        if !self.leaves_room && !self.task.scheduling.outranks(&rival.scheduling) {
            text +=
                &format!(" {name} was seen to sleep too little for a higher priority, which would starve the kernel.");
        }
        Remedy::new(text)
    }
}

/// Those of `others` that are allowed already, so that the advice widens nothing that it need not.
fn within(allowed: &CpuSet, others: CpuSet) -> CpuSet {
    if allowed.overlaps(&others) { allowed.intersection(&others) } else { others }
}
