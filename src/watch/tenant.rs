//! What one process did on one CPU. Any of them may turn out to be the workload.

use super::distribution::{Cadence, Distribution};
use crate::{
    base::units::Nanos,
    sample::{Pid, trace::Task},
};
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

const WORST_KEPT: usize = 5;
const MOST_NAMES: usize = 512;
const MOST_THREADS: usize = 4096;
/// Exited threads that are kept for their periods.
const MOST_DEPARTED: usize = 32;
/// A thread still switches for a moment after its exit record.
const EXIT_GRACE: Nanos = 100_000_000;
pub const OTHER_NAMES: &str = "(other names)";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GapKind {
    Preemption,
    Sleep,
}

#[derive(Debug, Clone, Copy)]
pub struct OpenGap {
    pub kind: GapKind,
    pub since: Nanos,
    /// When the task that took over left again.
    pub relieved: Option<Nanos>,
}

#[derive(Debug, Clone)]
pub struct Gap {
    pub kind: GapKind,
    pub since: Nanos,
    pub length: Nanos,
    pub cause: String,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Runs {
    pub tasks: u64,
    pub runs: u64,
    pub total: Nanos,
    pub longest: Nanos,
}

impl Runs {
    pub fn one(length: Nanos, is_new_task: bool) -> Self {
        Self { tasks: is_new_task.into(), runs: 1, total: length, longest: length }
    }
}

/// Runs by task name; names beyond a limit share one entry.
#[derive(Debug, Clone, Default)]
pub struct Ledger(pub BTreeMap<String, Runs>);

impl Ledger {
    pub fn add(&mut self, name: &str, more: Runs) {
        let runs = match (self.0.len(), self.0.get_mut(name)) {
            (_, Some(runs)) => runs,
            (MOST_NAMES.., None) => self.0.entry(OTHER_NAMES.into()).or_default(),
            (_, None) => self.0.entry(name.into()).or_default(),
        };
        *runs = Runs {
            tasks: runs.tasks + more.tasks,
            runs: runs.runs + more.runs,
            total: runs.total.saturating_add(more.total),
            longest: runs.longest.max(more.longest),
        };
    }

    pub fn absorb(&mut self, other: &Self) {
        other.0.iter().for_each(|(name, runs)| self.add(name, *runs));
    }
}

#[derive(Debug)]
pub struct Thread {
    pub task: Arc<Task>,
    /// The ledger has counted it as a task under its present name.
    pub counted: bool,
    pub gap: Option<OpenGap>,
    pub exited: Option<Nanos>,
    pub activations: Cadence,
    /// From an activation to the next sleep.
    pub run_lengths: Distribution,
}

#[derive(Debug, Default)]
pub struct Tenant {
    pub held: Nanos,
    pub ledger: Ledger,
    pub threads: HashMap<Pid, Thread>,
    pub preemptions: Distribution,
    pub sleeps: Distribution,
    pub throttles: u64,
    pub worst_preemptions: Vec<Gap>,
    pub worst_sleeps: Vec<Gap>,
    pub held_in_slice: Nanos,
    pub worst_in_slice: Nanos,
}

impl Tenant {
    pub fn thread(&mut self, task: &Arc<Task>) -> &mut Thread {
        self.threads.entry(task.tid).or_insert_with(|| Thread {
            task: task.clone(),
            counted: false,
            gap: None,
            exited: None,
            activations: Cadence::default(),
            run_lengths: Distribution::default(),
        })
    }

    /// `cause` is asked only for a gap that is among the worst.
    pub fn record(&mut self, gap: OpenGap, until: Nanos, cause: impl FnOnce() -> String) {
        let length = until.saturating_sub(gap.since);
        let (lengths, worst) = match gap.kind {
            GapKind::Preemption => (&mut self.preemptions, &mut self.worst_preemptions),
            GapKind::Sleep => (&mut self.sleeps, &mut self.worst_sleeps),
        };
        lengths.record(length);
        let place = worst.partition_point(|known| known.length >= length);
        if place < WORST_KEPT {
            worst.insert(place, Gap { kind: gap.kind, since: gap.since, length, cause: cause() });
            worst.truncate(WORST_KEPT);
        }
        if gap.kind == GapKind::Preemption {
            self.worst_in_slice = self.worst_in_slice.max(length);
        }
    }

    pub fn open_gaps(&self) -> impl Iterator<Item = OpenGap> {
        self.threads.values().filter(|thread| thread.exited.is_none()).filter_map(|thread| thread.gap)
    }

    pub fn is_alive(&self) -> bool {
        self.threads.values().any(|thread| thread.exited.is_none())
    }

    /// Forgets threads that are gone, and the longest asleep if there are too many.
    pub fn prune(&mut self, now: Nanos) {
        let is_gone = |thread: &Thread| thread.exited.is_some_and(|at| now.saturating_sub(at) > EXIT_GRACE);
        let mut gone: Vec<_> = self
            .threads
            .values()
            .filter(|thread| is_gone(thread))
            .map(|thread| (thread.activations.intervals.count, thread.task.tid))
            .collect();
        gone.sort_unstable_by(|a, b| b.cmp(a));
        let kept = gone.iter().take(MOST_DEPARTED).filter(|(periods, _)| *periods > 0).count();
        for (_, tid) in &gone[kept..] {
            self.threads.remove(tid);
        }
        if self.threads.len() > MOST_THREADS {
            let mut ages: Vec<_> = self
                .threads
                .values()
                .filter_map(|thread| Some((thread.exited.or(thread.gap.map(|gap| gap.since))?, thread.task.tid)))
                .collect();
            ages.sort_unstable();
            for (_, tid) in ages.iter().take(MOST_THREADS / 2) {
                let gap =
                    self.threads.remove(tid).filter(|thread| thread.exited.is_none()).and_then(|thread| thread.gap);
                gap.into_iter().for_each(|gap| self.record(gap, now, || "still away".into()));
            }
        }
    }

    pub fn is_crowded(&self) -> bool {
        self.threads.len() > MOST_THREADS
    }
}
