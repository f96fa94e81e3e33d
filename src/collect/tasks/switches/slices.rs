//! Divides one CPU's counts among its tasks, from the totals that its group writes as each task leaves.
//!
//! The kernel's switch records would also name the task that comes. But while any CPU has those on, every CPU pays a
//! little at each switch, and turning them on or off interrupts every CPU.

use crate::{
    base::units::Nanos,
    collect::perf::{
        parse_group_bytes,
        ring::{RingRecord, TaskId},
    },
    sample::{Counts, Pid, trace::Task},
};
use std::collections::HashMap;

/// For each CPU and interval. It bounds the memory that a storm of forks can take.
const MOST_TASKS: usize = 16_384;

/// What one thread did on this CPU in this interval.
#[derive(Debug, Default)]
pub struct TaskUsage {
    pub pid: Pid,
    /// When its first slice ended, or the timer first found it.
    pub first_seen: Nanos,
    pub switches: u64,
    /// Their time is that of its slices.
    pub counts: Counts,
    /// The times that the timer found it running outside those slices.
    pub timer_samples: u64,
}

/// The group's totals at the moment when a slice began.
#[derive(Debug)]
struct Boundary {
    at: Nanos,
    values: Vec<u64>,
}

#[derive(Debug)]
pub struct Slices {
    /// The place of `context_switches` in the group.
    switches_place: usize,
    /// Unknown while the group writes nothing.
    start: Option<Boundary>,
    /// How long the group had waited for the counters, by the last record.
    waited: Nanos,
    /// It has lost its id by the time of its last switch.
    exiting: TaskId,
    /// Whom the timer has found running since the open slice began, and when.
    timer_samples: Vec<(Nanos, TaskId)>,
    /// By thread id.
    pub tasks: HashMap<Pid, TaskUsage>,
}

impl Slices {
    pub fn new(switches_place: usize) -> Self {
        Self {
            switches_place,
            start: None,
            waited: 0,
            exiting: TaskId::default(),
            timer_samples: Vec::new(),
            tasks: HashMap::new(),
        }
    }

    pub fn resume(&mut self, at: Nanos, totals: Counts) {
        self.keep_timer_samples();
        self.waited = totals.enabled.saturating_sub(totals.running);
        self.start = Some(Boundary { at, values: totals.values });
    }

    pub fn pause(&mut self) {
        self.start = None;
    }

    /// When the slice that no switch has ended yet began.
    pub fn open_since(&self) -> Option<Nanos> {
        self.start.as_ref().map(|start| start.at)
    }

    /// `None` for the idle task, a task without an id, and one too many.
    fn usage(&mut self, task: TaskId, at: Nanos) -> Option<&mut TaskUsage> {
        let has_room = self.tasks.len() < MOST_TASKS || self.tasks.contains_key(&task.tid);
        if task.tid == 0 || task.tid == Task::EXITING || !has_room {
            return None;
        }
        Some(self.tasks.entry(task.tid).or_insert(TaskUsage { pid: task.pid, first_seen: at, ..TaskUsage::default() }))
    }

    /// For when no slice is to hold their time.
    fn keep_timer_samples(&mut self) {
        for (at, task) in std::mem::take(&mut self.timer_samples) {
            if let Some(usage) = self.usage(task, at) {
                usage.timer_samples += 1;
            }
        }
    }

    pub fn take_tasks(&mut self) -> HashMap<Pid, TaskUsage> {
        self.keep_timer_samples();
        std::mem::take(&mut self.tasks)
    }

    pub fn follow(&mut self, at: Nanos, record: &RingRecord) {
        match record {
            RingRecord::Exited(task) => self.exiting = *task,
            RingRecord::Sample { task, body } if body.is_empty() => {
                self.timer_samples.push((at, if task.tid == Task::EXITING { self.exiting } else { *task }));
            }
            RingRecord::Sample { task, body } => {
                let Some(totals) = parse_group_bytes(body) else { return };
                let task = if task.tid == Task::EXITING { std::mem::take(&mut self.exiting) } else { *task };
                let waited = totals.enabled.saturating_sub(totals.running);
                let waited_since = waited.saturating_sub(std::mem::replace(&mut self.waited, waited));
                if let Some(usage) = self.end_slice(task, at, &totals.values, waited_since) {
                    usage.switches += 1;
                }
            }
            _ => {}
        }
    }

    /// Gives the open slice to `task`, unless it may hold the work of others too. `waited` is the time within it for
    /// which the group was off the counters.
    pub fn end_slice(&mut self, task: TaskId, at: Nanos, totals: &[u64], waited: Nanos) -> Option<&mut TaskUsage> {
        let start = self.start.as_mut()?;
        let length = at.saturating_sub(std::mem::replace(&mut start.at, at));
        // A record also holds the count of the event that wrote it, which is no part of the group's plan.
        let change =
            start.values.iter_mut().zip(totals).map(|(then, &now)| now.checked_sub(std::mem::replace(then, now)));
        let values: Vec<u64> = Vec::from_iter(change).into_iter().collect::<Option<_>>()?;
        let missed_a_switch = *values.get(self.switches_place)? > 1 || waited > length / 100;
        if missed_a_switch {
            self.keep_timer_samples();
            return None;
        }
        self.timer_samples.clear();
        let usage = self.usage(task, at)?;
        usage.counts.absorb(&Counts { enabled: length, running: length, values });
        Some(usage)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_goes_to_the_task_that_left_or_to_nobody() {
        let id = |tid| TaskId { pid: tid, tid };
        // The group is instructions and switches, and the third value is the sampling event's own.
        let leaves = |tid, instructions: u64, switches: u64, waited: u64| RingRecord::Sample {
            task: id(tid),
            body: [3, 1000, 1000 - waited, instructions, switches, switches].map(u64::to_ne_bytes).concat(),
        };
        let mut slices = Slices::new(1);
        slices.resume(0, Counts { values: vec![0, 0], ..Counts::default() });
        for (at, record) in [
            (10, leaves(1, 100, 1, 0)),
            (20, leaves(0, 110, 2, 0)),
            (25, RingRecord::Sample { task: id(2), body: Vec::new() }),
            // A record is missing before this one, and the group waited for its turn before the next.
            (30, leaves(2, 500, 4, 0)),
            (40, leaves(3, 600, 5, 6)),
            // The slice holds this sample's time.
            (42, RingRecord::Sample { task: id(4), body: Vec::new() }),
            (45, RingRecord::Exited(id(4))),
            (50, leaves(Task::EXITING, 630, 6, 6)),
        ] {
            slices.follow(at, &record);
        }
        slices.end_slice(id(1), 90, &[1030, 6], 0);
        let mut tasks = Vec::from_iter(
            slices
                .tasks
                .iter()
                .map(|(tid, usage)| (*tid, usage.counts.enabled, &usage.counts.values[..], usage.timer_samples)),
        );
        tasks.sort();
        assert_eq!(tasks, [(1, 50, &[500, 1][..], 0), (2, 0, &[], 1), (4, 10, &[30, 1], 0)]);
    }
}
