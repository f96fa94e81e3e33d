//! The other tasks that had a part in a spike.

use super::{
    chain::{End, Link, MOST_RIVALS, Trail},
    log::{Rival, SchedulerLog},
};
use crate::{
    base::units::Nanos,
    machine::CpuId,
    sample::{Pid, trace::Task},
    watch::report::{Cause, Length, Part, SpikeKind},
};
use std::ops::Range;

#[derive(Debug, Clone, Default)]
pub struct Parties {
    /// Those that had the thread's own CPU, the longest first.
    pub rivals: Vec<Rival>,
    pub trail: Option<Trail>,
    /// Those of them all that have exited since.
    pub exited: Vec<Pid>,
}

impl Parties {
    /// `time` includes the warm-up.
    pub fn of(log: &SchedulerLog, kind: SpikeKind, task: &Task, cpu: CpuId, time: &Range<Nanos>) -> Self {
        let mut rivals = Rival::totals(log.runs(cpu, time));
        rivals.retain(|rival| rival.task.tid != task.tid);
        rivals.truncate(MOST_RIVALS);
        let trail = match kind {
            SpikeKind::Run | SpikeKind::Wait => Trail::of(log, task, cpu, time),
            // Once it is due, a thread is blocked only until its timer or its interrupt has been handled.
            SpikeKind::Latency => Trail::of(log, task, cpu, time).filter(|trail| !trail.steps.is_empty()),
            _ => None,
        };
        Self { rivals, trail, exited: Vec::new() }
    }

    /// The spike's thread, its wakers in their order, each followed by its rivals, and then its own rivals. Each comes once.
    pub fn tasks<'a>(&'a self, thread: &'a Task) -> Vec<&'a Task> {
        let mut all = vec![thread];
        for step in self.trail.iter().flat_map(|trail| &trail.steps) {
            all.push(&step.task);
            all.extend(step.rivals.iter().map(|rival| &*rival.task));
        }
        all.extend(self.rivals.iter().map(|rival| &*rival.task));
        let mut tasks: Vec<&Task> = Vec::new();
        for task in all {
            if tasks.iter().all(|known| known.tid != task.tid) {
                tasks.push(task);
            }
        }
        tasks
    }

    pub fn note_exits(&mut self, log: &SchedulerLog, thread: &Task) {
        let tids = self.tasks(thread).into_iter().map(|task| task.tid);
        let exited: Vec<Pid> = tids.filter(|&tid| log.has_just_exited(tid) && !self.exited.contains(&tid)).collect();
        self.exited.extend(exited);
    }

    /// A latency's first part is the delay of its timer or interrupt. This gives to other tasks the time for which they
    /// kept the kernel's thread from handling it.
    pub fn reassign_delay(&self, cpu: CpuId, parts: &mut Vec<Part>) {
        let Some(trail) = self.trail.as_ref().filter(|trail| trail.end == End::Preempted) else { return };
        let (Some(first), Some(last)) = (trail.steps.first(), trail.steps.last()) else { return };
        // The CPU's own history has done this for a timer that fires there.
        if first.link == Link::Timer && first.cpu == cpu {
            return;
        }
        let is_delay = |part: &Part| part.cause == Cause::Timer || part.name == first.task.name;
        let Some(index) = parts.iter().position(is_delay) else { return };
        let mut more: Vec<Part> = Vec::new();
        for rival in last.rivals.iter().filter(|rival| rival.is_exact) {
            let time = rival.time.min(parts[index].us.0);
            parts[index].us.0 -= time;
            let name = format!("{} on cpu{}", rival.task.name, rival.cpu);
            match more.iter_mut().find(|part| part.name == name) {
                Some(part) => part.us.0 += time,
                None => more.push(Part { cause: Cause::Task, name, us: Length(time) }),
            }
        }
        parts.splice(index + 1..index + 1, more);
        parts.retain(|part| part.us.0 > 0);
    }
}
