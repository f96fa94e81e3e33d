//! Divides one CPU's time and counts among the tasks that ran there, from its group's totals at every switch.

use super::names::TaskNames;
use crate::{
    base::units::Nanos,
    collect::{
        perf::parse_group_bytes,
        ring::{RingRecord, TaskId},
    },
    machine::CpuId,
    sample::{Counts, Pid, TaskSample, trace::Task},
};
use std::collections::HashMap;

/// For each CPU and interval. It bounds the memory that a storm of forks can take.
pub const MOST_TASKS: usize = 16_384;
const IDLE_TASK: Pid = 0;

/// What one thread did on this CPU in this interval.
#[derive(Debug)]
pub struct TaskUsage {
    pub pid: Pid,
    /// A time at which it had the CPU, in its first slice.
    pub first_seen: Nanos,
    pub run_time: Nanos,
    pub switches: u64,
    pub counts: Counts,
}

impl TaskUsage {
    pub fn new(pid: Pid, first_seen: Nanos, group_size: usize) -> Self {
        // Of full length even if no slice is ever counted, so that it can be added to its process's counts.
        Self {
            pid,
            first_seen,
            run_time: 0,
            switches: 0,
            counts: Counts { values: vec![0; group_size], ..Counts::default() },
        }
    }

    /// `None` if it holds the slices of an earlier task with the same id.
    pub fn into_sample(self, tid: Pid, cpu: CpuId, group: usize, names: &mut TaskNames) -> Option<TaskSample> {
        let Self { pid, first_seen, run_time, switches, counts } = self;
        if names.fork_of(tid).is_some_and(|fork| fork.at > first_seen) {
            return None;
        }
        Some(TaskSample {
            pid,
            tid,
            name: names.name(TaskId { pid, tid }).to_owned(),
            process_name: names.of_process(pid).to_owned(),
            cpu,
            run_time,
            switches,
            switches_unknown: false,
            readings: vec![(group, Ok(counts))],
        })
    }
}

#[derive(Debug)]
pub struct CpuTasks {
    /// The task on the CPU; unknown after records were lost.
    current: Option<TaskId>,
    /// Up to when time has been credited.
    credited_until: Nanos,
    /// The time of the record or the read that is being followed.
    latest: Nanos,
    /// The group's totals when the current task's slice began; none if a switch came without them.
    baseline: Option<Counts>,
    /// The kernel writes the totals just ahead of the switch.
    has_closing_totals: bool,
    group_size: usize,
    /// By thread id.
    pub tasks: HashMap<Pid, TaskUsage>,
    pub incomplete: bool,
}

impl CpuTasks {
    pub fn new(current: TaskId, start: Nanos, baseline: Counts) -> Self {
        Self {
            current: Some(current),
            credited_until: start,
            latest: start,
            group_size: baseline.values.len(),
            baseline: Some(baseline),
            has_closing_totals: false,
            tasks: HashMap::new(),
            incomplete: false,
        }
    }

    fn usage_of(&mut self, task: TaskId) -> Option<&mut TaskUsage> {
        // A task that is exiting has lost its id, and is the one that was switched in.
        let task = if task.tid == Task::EXITING { self.current? } else { task };
        if task.tid == IDLE_TASK || task.tid == Task::EXITING {
            return None;
        }
        if self.tasks.len() >= MOST_TASKS && !self.tasks.contains_key(&task.tid) {
            self.incomplete = true;
            return None;
        }
        Some(self.tasks.entry(task.tid).or_insert_with(|| TaskUsage::new(task.pid, self.latest, self.group_size)))
    }

    fn credit_counts(&mut self, task: TaskId, totals: Counts) {
        let slice = self.baseline.as_ref().and_then(|baseline| totals.since(baseline));
        self.baseline = Some(totals);
        // If the group was off the PMU for part of the slice, it may have missed a switch too.
        if let Some(slice) = slice
            && slice.running == slice.enabled
            && let Some(usage) = self.usage_of(task)
        {
            usage.counts.absorb(&slice);
        }
    }

    fn credit_time(&mut self, task: TaskId, until: Nanos) {
        let length = if self.current.is_some() { until.saturating_sub(self.credited_until) } else { 0 };
        self.credited_until = self.credited_until.max(until);
        if let Some(usage) = self.usage_of(task) {
            usage.run_time += length;
        }
    }

    /// Nothing is credited from here to the next switch.
    pub fn lose_track(&mut self) {
        self.current = None;
        self.baseline = None;
        self.incomplete = true;
    }

    pub fn follow(&mut self, at: Nanos, record: &RingRecord) {
        self.latest = at;
        match record {
            RingRecord::Sample { task, body } => {
                if let Some(totals) = parse_group_bytes(body) {
                    self.credit_counts(*task, totals);
                    self.has_closing_totals = true;
                }
            }
            RingRecord::Switch { from, to, .. } => {
                self.credit_time(*from, at);
                if let Some(usage) = self.usage_of(*from) {
                    usage.switches += 1;
                }
                if !self.has_closing_totals {
                    self.baseline = None;
                }
                self.has_closing_totals = false;
                self.current = Some(*to);
            }
            RingRecord::Lost(_) => self.lose_track(),
            _ => {}
        }
    }

    /// Credits the task that is still running with `totals`, which the CPU's own read, begun at `read_at`, gave.
    pub fn end_interval(&mut self, now: Nanos, totals: &Counts, read_at: Nanos) {
        self.latest = now;
        let Some(current) = self.current else {
            // Whatever has run since the loss is missing from this interval too.
            self.incomplete = true;
            return;
        };
        // A switch that came after the read has credited those counts already.
        let has_switched_since = self.credited_until > read_at
            || self.has_closing_totals
            || self.baseline.as_ref().is_some_and(|baseline| baseline.enabled > totals.enabled);
        if !has_switched_since {
            self.credit_counts(current, totals.clone());
        }
        self.credit_time(current, now);
    }
}
