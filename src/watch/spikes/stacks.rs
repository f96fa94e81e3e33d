//! Picks the stacks that belong to a spike.

use crate::{
    base::units::Nanos,
    sample::{Pid, trace::Departure},
    watch::{
        report::{SpikeKind, SpikeStack, StackOccasion, TaskStack},
        schedule::{History, Occupant, Stack},
    },
};
use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
    sync::Arc,
};

#[derive(Debug, Clone, Default)]
pub struct PickedStacks {
    holder: Option<Stack>,
    blocked: Option<Stack>,
}

/// Of the task that had the CPU longest: where timers found it most often, or else where it left the CPU.
fn of_holder(history: &History, time: &Range<Nanos>, left_out: Option<Pid>) -> Option<Stack> {
    let mut held = BTreeMap::<Pid, Nanos>::new();
    for run in history.runs_in(time) {
        if let Occupant::Task(task) = &run.occupant
            && Some(task.tid) != left_out
        {
            *held.entry(task.tid).or_default() += run.end.min(time.end).saturating_sub(run.start.max(time.start));
        }
    }
    let (&holder, _) = held.iter().max_by_key(|(_, time)| **time)?;
    let stacks = || history.stacks.of_task(holder, time.clone());
    let at_timers = || stacks().filter(|stack| stack.departure.is_none());
    let mut counts = HashMap::<&str, u64>::new();
    for stack in at_timers() {
        *counts.entry(&stack.kernel).or_default() += 1;
    }
    at_timers().max_by_key(|stack| counts.get(&*stack.kernel)).or(stacks().next_back()).cloned()
}

/// The block that kept a thread off the CPU longest. The sleep that ends a run lies beyond it.
fn of_longest_block(history: &History, tid: Pid, time: &Range<Nanos>) -> Option<Stack> {
    let mut runs = history.runs_in(time);
    runs.retain(|run| matches!(&run.occupant, Occupant::Task(task) if task.tid == tid));
    let mut blocks = Vec::new();
    for stack in history.stacks.of_task(tid, time.clone()).filter(|stack| stack.departure == Some(Departure::Blocked)) {
        let next = runs.partition_point(|run| run.start <= stack.at);
        let left = runs[..next].last().map_or(stack.at, |run| run.end);
        blocks.push((runs.get(next).map_or(time.end, |run| run.start).saturating_sub(left), stack));
    }
    let (_, stack) = blocks.into_iter().filter(|(length, _)| *length > 0).max_by_key(|(length, _)| *length)?;
    Some(stack.clone())
}

impl PickedStacks {
    /// `None` if no stacks are taken.
    pub fn of_spike(history: &History, kind: SpikeKind, tid: Pid, time: &Range<Nanos>) -> Option<Self> {
        if history.stacks.is_empty() {
            return None;
        }
        let blocked = match kind {
            SpikeKind::Run => of_longest_block(history, tid, time),
            SpikeKind::Latency => {
                let last = history.stacks.of_task(tid, 0..time.start).next_back();
                last.filter(|stack| stack.departure == Some(Departure::Blocked)).cloned()
            }
            _ => None,
        };
        // In a run, the thread's own work may be what took the time.
        Some(Self { holder: of_holder(history, time, (kind != SpikeKind::Run).then_some(tid)), blocked })
    }

    /// `user_stacks` has the lines of each by its id.
    pub fn report(&self, user_stacks: &HashMap<u32, Arc<str>>) -> SpikeStack {
        let lines = |text: &Arc<str>| text.lines().map(String::from).collect();
        let report = |stack: &Stack| TaskStack {
            task: stack.task.name.clone(),
            tid: stack.task.tid,
            taken_at: match stack.departure {
                None => StackOccasion::Timer,
                Some(Departure::Blocked) => StackOccasion::Block,
                Some(_) => StackOccasion::Preemption,
            },
            kernel: lines(&stack.kernel),
            user: stack.user.and_then(|id| user_stacks.get(&id)).map(lines).unwrap_or_default(),
        };
        SpikeStack { holder: self.holder.as_ref().map(report), blocked: self.blocked.as_ref().map(report) }
    }
}
