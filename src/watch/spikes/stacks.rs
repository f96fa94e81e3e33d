//! Picks the stacks that belong to a spike.

use super::breakdown::Span;
use crate::{
    base::units::Nanos,
    sample::{
        Pid,
        trace::{Departure, Task},
    },
    watch::{
        report::{Cause, SpikeKind, SpikeStack, StackOccasion, TaskStack},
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
fn of_holder(history: &History, kind: SpikeKind, thread: Pid, time: &Range<Nanos>) -> Option<Stack> {
    let mut held = BTreeMap::<Pid, Nanos>::new();
    for run in history.runs_in(time) {
        // In a run, the thread's own work may be what took the time.
        if let Occupant::Task(task) = &run.occupant
            && (task.tid != thread || kind == SpikeKind::Run)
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
    // The thread itself leaves in the sleep that ends its run, which says nothing of its work.
    let at_departure = stacks().next_back().filter(|_| holder != thread);
    at_timers().max_by_key(|stack| counts.get(&*stack.kernel)).or(at_departure).cloned()
}

/// Where a thread blocked, if that is the last thing that it did in this time.
fn of_last_block(history: &History, tid: Pid, time: Range<Nanos>) -> Option<Stack> {
    history.stacks.of_task(tid, time).next_back().filter(|stack| stack.departure == Some(Departure::Blocked)).cloned()
}

impl PickedStacks {
    /// `None` if no stacks are taken. `stalls` are those of a run.
    pub fn of_spike(
        history: &History,
        kind: SpikeKind,
        tid: Pid,
        time: &Range<Nanos>,
        stalls: &[Span],
    ) -> Option<Self> {
        if history.stacks.is_empty() {
            return None;
        }
        let blocked = match kind {
            SpikeKind::Run => {
                let blocks = stalls.iter().filter(|stall| stall.cause == Cause::Blocked);
                let longest = blocks.max_by_key(|block| block.time.end.saturating_sub(block.time.start));
                longest.and_then(|block| of_last_block(history, tid, time.start..block.time.start))
            }
            SpikeKind::Latency => of_last_block(history, tid, 0..time.start),
            _ => None,
        };
        Some(Self { holder: of_holder(history, kind, tid, time), blocked })
    }

    /// `user_stacks` has the lines of each by its id. A task can have had the CPU merely because the thread was blocked.
    pub fn report(&self, user_stacks: &HashMap<u32, Arc<str>>, had_a_part: impl Fn(&Task) -> bool) -> SpikeStack {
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
        let holder = self.holder.as_ref().filter(|stack| had_a_part(&stack.task));
        SpikeStack { holder: holder.map(report), blocked: self.blocked.as_ref().map(report) }
    }
}
