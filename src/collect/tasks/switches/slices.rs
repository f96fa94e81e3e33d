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
    /// When its first slice ended.
    pub first_seen: Nanos,
    pub switches: u64,
    /// Their time is that of its slices.
    pub counts: Counts,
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
    /// By thread id.
    pub tasks: HashMap<Pid, TaskUsage>,
}

impl Slices {
    pub fn new(switches_place: usize) -> Self {
        Self { switches_place, start: None, waited: 0, exiting: TaskId::default(), tasks: HashMap::new() }
    }

    pub fn resume(&mut self, at: Nanos, totals: Counts) {
        self.start = Some(Boundary { at, values: totals.values });
    }

    pub fn pause(&mut self) {
        self.start = None;
    }

    /// When the slice that no switch has ended yet began.
    pub fn open_since(&self) -> Option<Nanos> {
        self.start.as_ref().map(|start| start.at)
    }

    pub fn follow(&mut self, at: Nanos, record: &RingRecord) {
        match record {
            RingRecord::Exited(task) => self.exiting = *task,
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
        let is_idle = task.tid == 0;
        if missed_a_switch || is_idle || (self.tasks.len() >= MOST_TASKS && !self.tasks.contains_key(&task.tid)) {
            return None;
        }
        let usage = self.tasks.entry(task.tid).or_insert_with(|| {
            let counts = Counts { values: vec![0; values.len()], ..Counts::default() };
            TaskUsage { pid: task.pid, first_seen: at, switches: 0, counts }
        });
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
            // A record is missing before this one, and the group waited for its turn before the next.
            (30, leaves(2, 500, 4, 0)),
            (40, leaves(3, 600, 5, 6)),
            (45, RingRecord::Exited(id(4))),
            (50, leaves(Task::EXITING, 630, 6, 6)),
        ] {
            slices.follow(at, &record);
        }
        slices.end_slice(id(1), 90, &[1030, 6], 0);
        let mut tasks = Vec::from_iter(
            slices.tasks.iter().map(|(tid, usage)| (*tid, usage.counts.enabled, &usage.counts.values[..])),
        );
        tasks.sort();
        assert_eq!(tasks, [(1, 50, &[500, 1][..]), (4, 10, &[30, 1])]);
    }
}
