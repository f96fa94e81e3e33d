//! The threads of one process on one CPU, in bounded memory.

use super::{
    extremes::Extremes,
    thread::{Peers, Thread},
};
use crate::{
    base::units::Nanos,
    sample::{
        Pid,
        trace::{Task, selector},
    },
    watch::schedule::OpenGap,
};
use std::{cmp::Reverse, collections::HashMap, sync::Arc};

/// Threads beyond these keep their counts and extremes, but no histograms, which can take 50 KB each.
pub const MOST_WITH_HISTOGRAMS: usize = 4096;
/// Beyond these, living threads are forgotten, and the figures of their process are lower bounds.
pub const MOST_THREADS: usize = 100_000;
/// Exited threads that are kept for their periods.
const MOST_EXITED: usize = 32;

#[derive(Debug, Clone, Default)]
pub struct Threads {
    by_id: HashMap<Pid, Thread>,
    /// Apart from the others, since their ids may be in use again.
    exited: Vec<Thread>,
    /// How many were left by the last pruning.
    pruned_to: usize,
    retired: Extremes,
    /// The selectors of the threads that a limit names.
    singled_out: Arc<[String]>,
    /// By the index of such a selector.
    retired_by_selector: HashMap<usize, Extremes>,
    /// As of the last pruning.
    peers: Peers,
}

impl Threads {
    pub fn new(are_named: bool, singled_out: Arc<[String]>, threads: &[Thread]) -> Self {
        let by_id = threads.iter().map(|thread| (thread.task.tid, thread.clone())).collect();
        Self { by_id, singled_out, peers: Peers { are_named, most_wakeups: 0 }, ..Self::default() }
    }

    pub fn are_named(&self) -> bool {
        self.peers.are_named
    }

    pub fn peers(&self) -> Peers {
        let most_wakeups = self.iter().map(|thread| thread.wakeups).fold(self.peers.most_wakeups, u64::max);
        Peers { most_wakeups, ..self.peers }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Thread> {
        self.by_id.values().chain(&self.exited)
    }

    pub fn living_mut(&mut self) -> impl Iterator<Item = &mut Thread> {
        self.by_id.values_mut()
    }

    pub fn get(&self, tid: Pid) -> Option<&Thread> {
        self.by_id.get(&tid)
    }

    pub fn get_mut(&mut self, tid: Pid) -> Option<&mut Thread> {
        self.by_id.get_mut(&tid)
    }

    pub fn get_or_add(&mut self, task: &Arc<Task>) -> &mut Thread {
        let has_room = self.by_id.len() < MOST_WITH_HISTOGRAMS;
        self.by_id.entry(task.tid).or_insert_with(|| Thread::new(task.clone(), has_room))
    }

    pub fn remove(&mut self, tid: Pid) -> Option<Thread> {
        self.by_id.remove(&tid)
    }

    /// Takes a thread from another CPU, in place of any that had its id.
    pub fn insert(&mut self, thread: Thread) {
        self.retire(thread.task.tid);
        self.by_id.insert(thread.task.tid, thread);
    }

    pub fn note_wakeups_elsewhere(&mut self, most_wakeups: u64) {
        self.peers.most_wakeups = self.peers.most_wakeups.max(most_wakeups);
    }

    pub fn open_gaps(&self) -> impl Iterator<Item = &OpenGap> {
        self.iter().filter(|thread| thread.exited.is_none()).filter_map(|thread| thread.gap.as_ref())
    }

    pub fn extremes(&self, now: Nanos) -> Extremes {
        let peers = self.peers();
        let mut extremes = self.retired.clone();
        for thread in self.by_id.values() {
            extremes.absorb(thread.extremes(peers, now));
        }
        extremes
    }

    /// Of the threads that a limit names. They are expected to work, like those of `--thread`.
    pub fn extremes_of(&self, selector: &str, now: Nanos) -> Extremes {
        let peers = Peers { are_named: true, ..self.peers() };
        let index = self.singled_out.iter().position(|own| own == selector);
        let mut extremes = index.and_then(|index| self.retired_by_selector.get(&index)).cloned().unwrap_or_default();
        for thread in self.by_id.values().filter(|thread| selector::matches_thread(selector, &thread.task)) {
            extremes.absorb(thread.extremes(peers, now));
        }
        extremes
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
        thread.gap = None;
        self.retired.absorb(thread.extremes(self.peers, Nanos::MAX));
        for (index, selector) in self.singled_out.iter().enumerate() {
            if selector::matches_thread(selector, &thread.task) {
                let extremes = thread.extremes(Peers { are_named: true, ..self.peers }, Nanos::MAX);
                self.retired_by_selector.entry(index).or_default().absorb(extremes);
            }
        }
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
        self.peers = self.peers();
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
