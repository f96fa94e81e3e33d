//! The threads of one process on one CPU, in bounded memory.

use super::{
    activation::{Block, Latencies, Pacing},
    breakdown::Span,
    distribution::{Distribution, Starts},
    gaps::{GapKind, OpenGap},
    run_counts::{ActivationCounts, RunCounts},
    throttle::DeadlineBudget,
};
use crate::{
    base::units::Nanos,
    sample::{Pid, trace::Task},
};
use std::{cmp::Reverse, collections::HashMap, sync::Arc};

/// Threads beyond these keep their counts and extremes, but no histograms, which can take 50 KB each.
const MOST_WITH_HISTOGRAMS: usize = 4096;
/// Beyond these, living threads are forgotten, and the figures of their process are lower bounds.
pub const MOST_THREADS: usize = 100_000;
/// Exited threads that are kept for their periods.
const MOST_EXITED: usize = 32;
const MOST_STALLS: usize = 256;
/// A thread still switches for a moment after its exit record.
const EXIT_GRACE: Nanos = 100_000_000;

#[derive(Debug, Clone)]
pub struct Thread {
    pub task: Arc<Task>,
    /// Its process's runs have counted it as a task, under its present name.
    pub is_counted: bool,
    pub gap: Option<OpenGap>,
    pub exited: Option<Nanos>,
    /// An activation is a run that follows a sleep.
    pub activations: Starts,
    /// From an activation to the next sleep.
    pub run_lengths: Distribution,
    pub budget: DeadlineBudget,
    /// Made at its first wake-up, as most threads of a crowd have none.
    pub latencies: Option<Box<Latencies>>,
    pub pacing: Pacing,
    /// With `--counters`.
    pub counts: Option<Box<ActivationCounts>>,
    /// The times in its latest activation for which it was blocked or throttled.
    pub stalls: Vec<Span>,
    /// Where it is blocked, if it is and a tracepoint told.
    pub block: Option<Block>,
}

impl Thread {
    /// It is blocked with work still to do.
    pub fn is_held_up(&self) -> bool {
        self.block.as_ref().is_some_and(|block| self.pacing.is_unplanned(block))
    }

    /// When the activation in progress began.
    pub fn active_since(&self) -> Option<Nanos> {
        let is_asleep = self.gap.is_some_and(|gap| gap.kind == GapKind::Sleep) && !self.is_held_up();
        self.activations.last.filter(|_| self.exited.is_none() && !is_asleep)
    }

    pub fn activate(&mut self, at: Nanos) {
        self.activations.mark(at);
        self.stalls.clear();
        if let Some(counts) = &mut self.counts {
            counts.begin();
        }
    }

    /// A turn on the CPU without counts leaves its whole activation without.
    pub fn count_turn(&mut self, counts: Option<RunCounts>) {
        if self.counts.is_some() || (counts.is_some() && self.run_lengths.has_histogram()) {
            self.counts.get_or_insert_default().add_turn(counts.unwrap_or_default());
        }
    }

    pub fn add_stall(&mut self, stall: Span) {
        if self.stalls.len() < MOST_STALLS {
            self.stalls.push(stall);
        }
    }

    pub fn latencies(&mut self) -> &mut Latencies {
        let has_room = self.run_lengths.has_histogram();
        self.latencies.get_or_insert_with(|| {
            Box::new(if has_room { Latencies::default() } else { Latencies::without_histograms() })
        })
    }

    pub fn fall_asleep(&mut self, at: Nanos) {
        self.gap = Some(OpenGap::new(GapKind::Sleep, at));
        if let Some(activated) = self.activations.last
            && !self.is_held_up()
        {
            self.run_lengths.record(at.saturating_sub(activated));
            if let Some(counts) = &mut self.counts {
                counts.end();
            }
        }
    }

    pub fn is_gone(&self, now: Nanos) -> bool {
        self.exited.is_some_and(|at| now.saturating_sub(at) > EXIT_GRACE)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Threads {
    by_id: HashMap<Pid, Thread>,
    /// Apart from the others, since their ids may be in use again.
    exited: Vec<Thread>,
    /// How many were left by the last pruning.
    pruned_to: usize,
    longest_retired_run: Nanos,
}

impl Threads {
    pub fn iter(&self) -> impl Iterator<Item = &Thread> {
        self.by_id.values().chain(&self.exited)
    }

    pub fn get(&self, tid: Pid) -> Option<&Thread> {
        self.by_id.get(&tid)
    }

    pub fn get_mut(&mut self, tid: Pid) -> Option<&mut Thread> {
        self.by_id.get_mut(&tid)
    }

    pub fn get_or_add(&mut self, task: &Arc<Task>) -> &mut Thread {
        let has_room = self.by_id.len() < MOST_WITH_HISTOGRAMS;
        let distribution = || if has_room { Distribution::default() } else { Distribution::without_histogram() };
        self.by_id.entry(task.tid).or_insert_with(|| Thread {
            task: task.clone(),
            is_counted: false,
            gap: None,
            exited: None,
            activations: Starts { last: None, intervals: distribution() },
            run_lengths: distribution(),
            budget: DeadlineBudget::default(),
            latencies: None,
            pacing: Pacing::default(),
            block: None,
            counts: None,
            stalls: Vec::new(),
        })
    }

    pub fn open_gaps(&self) -> impl Iterator<Item = &OpenGap> {
        self.iter().filter(|thread| thread.exited.is_none()).filter_map(|thread| thread.gap.as_ref())
    }

    /// The longest activation, with those in progress as far as they have come. `None` if there was none.
    pub fn longest_run(&self, now: Nanos) -> Option<Nanos> {
        let mut longest = self.longest_retired_run;
        for thread in self.iter() {
            let open = thread.active_since().map_or(0, |since| now.saturating_sub(since));
            longest = longest.max(thread.run_lengths.max).max(open);
        }
        (longest > 0).then_some(longest)
    }

    /// After a loss of records, nothing that was in progress can be trusted.
    pub fn forget_progress(&mut self) {
        for thread in self.by_id.values_mut() {
            thread.gap = None;
            thread.block = None;
            thread.activations.last = None;
        }
    }

    /// Pruning looks at every thread, so between refreshes it waits until their number has doubled.
    pub fn needs_pruning(&self) -> bool {
        self.by_id.len() > (2 * self.pruned_to).clamp(MOST_WITH_HISTOGRAMS / 2, MOST_THREADS)
    }

    /// Stops following a thread. It stays listed if it is among the busiest, or has the longest period of all.
    pub fn retire(&mut self, tid: Pid) {
        let Some(mut thread) = self.by_id.remove(&tid) else { return };
        // Whatever was open will never be seen to end.
        thread.exited.get_or_insert(0);
        self.longest_retired_run = self.longest_retired_run.max(thread.run_lengths.max);
        if thread.activations.intervals.count == 0 {
            return;
        }
        self.exited.push(thread);
        if self.exited.len() > MOST_EXITED {
            self.exited.sort_by_key(|thread| Reverse(thread.activations.intervals.max));
            // The first, with the longest period, keeps its place.
            self.exited[1..].sort_by_key(|thread| Reverse(thread.activations.intervals.count));
            self.exited.truncate(MOST_EXITED);
        }
    }

    /// Retires the threads that are gone. If too many are left, it also retires the half that has been away longest,
    /// and returns their open gaps.
    pub fn prune(&mut self, now: Nanos) -> Vec<OpenGap> {
        // Sorted, since a replay must keep the same threads, and a hash map has a new order in each run.
        let mut gone: Vec<Pid> = self.by_id.values().filter(|own| own.is_gone(now)).map(|own| own.task.tid).collect();
        gone.sort_unstable();
        for tid in gone {
            self.retire(tid);
        }
        let mut gaps = Vec::new();
        if self.by_id.len() > MOST_THREADS {
            let mut by_age: Vec<&Thread> = self.by_id.values().collect();
            by_age.sort_by_key(|thread| (thread.gap.as_ref().map_or(now, |gap| gap.since), thread.task.tid));
            let oldest: Vec<Pid> = by_age.iter().take(MOST_THREADS / 2).map(|thread| thread.task.tid).collect();
            for tid in oldest {
                if let Some(thread) = self.by_id.get_mut(&tid) {
                    gaps.extend(thread.gap.take());
                    thread.exited = Some(now);
                }
                self.retire(tid);
            }
        }
        self.pruned_to = self.by_id.len();
        gaps
    }
}
