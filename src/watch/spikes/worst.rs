//! The worst few delays of each kind.

use super::stacks::PickedStacks;
use crate::{
    base::units::Nanos,
    machine::CpuId,
    sample::trace::{Task, selector},
    watch::{
        report::{Cause, Length, Part, RunCounters, SpikeEvent, SpikeKind},
        trail::{Parties, SchedulerLog},
    },
};
use std::{collections::BTreeMap, ops::Range, sync::Arc};

pub const WORST_KEPT: usize = 10;

#[derive(Debug, Clone, Default)]
pub struct Spike {
    pub kind: SpikeKind,
    pub task: Arc<Task>,
    pub time: Range<Nanos>,
    pub parts: Vec<Part>,
    pub events: Vec<SpikeEvent>,
    pub counters: Option<RunCounters>,
    pub is_open: bool,
    pub stacks: Option<PickedStacks>,
    /// The host took time from this CPU in the refresh that holds it.
    pub is_near_steal: bool,
    /// The SMIs in the runs that it overlaps, where they are counted at each switch.
    pub smis: u64,
    /// `None` until the end of the trace in which the spike ends.
    pub parties: Option<Parties>,
}

impl Spike {
    /// The spike that a sleep is, if the task that ended it was preempted for most of it. The log's times are `warmup`
    /// ahead.
    pub fn of_wait(log: &SchedulerLog, cpu: CpuId, time: Range<Nanos>, warmup: Nanos) -> Option<Self> {
        let task = log.blocked_at(cpu, time.start.saturating_add(warmup))?.clone();
        let mut spike = Self { kind: SpikeKind::Wait, task, time, ..Self::default() };
        spike.parts.push(Part { cause: Cause::Blocked, name: "its waker".into(), us: Length(spike.length()) });
        spike.follow(log, cpu, warmup);
        let (waker, _) = spike.parties.as_ref()?.trail.as_ref()?.preemption()?;
        (waker.runnable > spike.length() / 2).then_some(spike)
    }

    pub fn length(&self) -> Nanos {
        self.time.end.saturating_sub(self.time.start)
    }

    /// Whether the task is its thread, has a part of its time, or is on its trail.
    pub fn involves(&self, task: &Task) -> bool {
        let has_part =
            |part: &Part| matches!(part.cause, Cause::Task | Cause::Own) && part.name.starts_with(&task.name);
        let steps = self.parties.iter().flat_map(|parties| &parties.trail).flat_map(|trail| &trail.steps);
        let mut on_trail = steps.flat_map(|step| step.rivals.iter().map(|rival| &rival.task).chain([&step.task]));
        task.tid == self.task.tid || self.parts.iter().any(has_part) || on_trail.any(|own| own.tid == task.tid)
    }

    /// Its time from the start of the watch.
    pub fn time_with(&self, warmup: Nanos) -> Range<Nanos> {
        self.time.start.saturating_add(warmup)..self.time.end.saturating_add(warmup)
    }

    /// Finds its parties if it has none, and notes those that have exited. The log's times are `warmup` ahead.
    pub fn follow(&mut self, log: &SchedulerLog, cpu: CpuId, warmup: Nanos) {
        let time = self.time_with(warmup);
        let parties = self.parties.get_or_insert_with(|| {
            let parties = Parties::of(log, self.kind, &self.task, cpu, &time);
            if self.kind == SpikeKind::Latency {
                parties.reassign_delay(cpu, &mut self.parts);
            }
            parties
        });
        parties.note_exits(log, &self.task);
    }
}

#[derive(Debug, Clone, Default)]
pub struct Spikes {
    /// The selectors of the threads that a limit names. Another thread's longer delays must not crowd theirs out.
    singled_out: Arc<[String]>,
    /// By kind and by the selector's index, the longest first.
    worst: BTreeMap<(SpikeKind, Option<usize>), Vec<Spike>>,
}

impl Spikes {
    pub fn new(singled_out: Arc<[String]>) -> Self {
        Self { singled_out, worst: BTreeMap::new() }
    }

    /// For a delay of one of the workload's threads.
    pub fn offer_of(&mut self, task: &Task, kind: SpikeKind, length: Nanos, explain: impl FnOnce() -> Spike) {
        let selector = self.singled_out.iter().position(|own| selector::matches_thread(own, task));
        keep_if_worst(self.worst.entry((kind, selector)).or_default(), length, explain);
    }

    /// Explaining takes a search, so `explain` is called only for a delay that is among the worst.
    pub fn offer(&mut self, kind: SpikeKind, length: Nanos, explain: impl FnOnce() -> Spike) {
        keep_if_worst(self.worst.entry((kind, None)).or_default(), length, explain);
    }

    pub fn withdraw(&mut self, kind: SpikeKind, is_wrong: impl Fn(&Spike) -> bool) {
        for worst in self.worst.values_mut() {
            worst.retain(|spike| spike.kind != kind || !is_wrong(spike));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Spike> {
        self.worst.values().flatten()
    }

    pub fn follow(&mut self, log: &SchedulerLog, cpu: CpuId, warmup: Nanos) {
        for spike in self.worst.values_mut().flatten() {
            spike.follow(log, cpu, warmup);
        }
    }

    pub fn note_steal(&mut self, since: Nanos) {
        for spike in self.worst.values_mut().flatten().filter(|spike| spike.time.end >= since) {
            spike.is_near_steal = true;
        }
    }
}

fn keep_if_worst(worst: &mut Vec<Spike>, length: Nanos, explain: impl FnOnce() -> Spike) {
    if length == 0 || worst.get(WORST_KEPT - 1).is_some_and(|last| last.length() >= length) {
        return;
    }
    worst.insert(worst.partition_point(|known| known.length() >= length), explain());
    worst.truncate(WORST_KEPT);
}
