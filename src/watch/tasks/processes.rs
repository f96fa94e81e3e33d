//! The processes that ran on one CPU. Unless the user named a workload, any of them may turn out to be it.

use super::{
    choice,
    process::{Process, ProcessKey},
    thread::Thread,
    threads::Threads,
};
use crate::{
    base::units::Nanos,
    sample::trace::{Task, WatchSetup, Workload},
    watch::{schedule::RunsByName, spikes::Spikes},
};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

const MOST_PROCESSES: usize = 256;

#[derive(Debug, Clone, Default)]
pub struct Processes {
    workload_is_named: bool,
    threads_are_named: bool,
    /// The named workload is to be seen wherever it runs.
    pub are_followed: bool,
    /// The selectors of the threads that a limit names.
    singled_out: Arc<[String]>,
    by_key: HashMap<ProcessKey, Process>,
    /// The threads that were there when the figures began. Each joins its process when that is first seen.
    initial: HashMap<ProcessKey, Vec<Thread>>,
    /// Living processes that were dropped for room, and could yet come back as the workload.
    evicted: HashSet<ProcessKey>,
    /// The runs of tasks that are not followed one by one.
    pub other_runs: RunsByName,
}

impl Processes {
    pub fn new(setup: &WatchSetup, threads: Vec<Thread>) -> Self {
        let mut initial: HashMap<ProcessKey, Vec<Thread>> = HashMap::new();
        for thread in threads {
            initial.entry(ProcessKey::of(&thread.task)).or_default().push(thread);
        }
        let mut processes = Self {
            workload_is_named: setup.workload != Workload::Longest,
            threads_are_named: !setup.limits.threads.is_empty(),
            are_followed: setup.limits.follows_workload,
            singled_out: setup.limits.singled_out().into(),
            initial,
            ..Self::default()
        };
        processes.clear();
        processes
    }

    pub fn iter(&self) -> impl Iterator<Item = &Process> {
        self.by_key.values()
    }

    /// With those whose process has not been seen.
    pub fn all_threads(&self) -> impl Iterator<Item = &Thread> {
        let unseen = self.initial.iter().filter(|(key, _)| !self.by_key.contains_key(key));
        self.iter().flat_map(|process| process.threads.iter()).chain(unseen.flat_map(|(_, threads)| threads))
    }

    pub fn clear(&mut self) {
        self.by_key.clear();
        // A thread that the user named or follows is judged even if nothing of its process ever runs.
        if (self.threads_are_named || self.are_followed) && self.initial.contains_key(&ProcessKey::Named) {
            self.get_or_add(&Task { chosen: true, ..Task::default() });
        }
    }

    pub fn get_or_add(&mut self, task: &Task) -> &mut Process {
        let key = ProcessKey::of(task);
        self.by_key.entry(key).or_insert_with(|| {
            let initial = self.initial.get(&key).map(Vec::as_slice).unwrap_or_default();
            let threads = Threads::new(self.threads_are_named && task.chosen, self.singled_out.clone(), initial);
            let spikes = Spikes::new(self.singled_out.clone());
            Process { key, threads, spikes, is_incomplete: self.evicted.remove(&key), ..Process::default() }
        })
    }

    pub fn thread(&mut self, task: &Arc<Task>) -> &mut Thread {
        let process = self.get_or_add(task);
        process.note_policy(task);
        process.threads.get_or_add(task)
    }

    pub fn known_thread(&mut self, task: &Task) -> Option<&mut Thread> {
        self.by_key.get_mut(&ProcessKey::of(task))?.threads.get_mut(task.tid)
    }

    pub fn find_thread(&self, task: &Task) -> Option<&Thread> {
        self.by_key.get(&ProcessKey::of(task))?.threads.get(task.tid)
    }

    pub fn named_mut(&mut self) -> Option<&mut Process> {
        self.by_key.get_mut(&ProcessKey::Named)
    }

    /// Takes out a thread that goes on elsewhere, even if it has not run here since the start.
    pub fn remove(&mut self, task: &Task) -> Option<Thread> {
        let key = ProcessKey::of(task);
        let initial = self.initial.get_mut(&key).and_then(|threads| {
            let index = threads.iter().position(|thread| thread.task.tid == task.tid)?;
            Some(threads.swap_remove(index))
        });
        match self.by_key.get_mut(&key) {
            Some(process) => process.threads.remove(task.tid),
            None => initial,
        }
    }

    pub fn may_be_workload(&self, task: &Task) -> bool {
        task.chosen || !self.workload_is_named
    }

    pub fn workload(&self, now: Nanos) -> Option<&Process> {
        if self.workload_is_named {
            self.by_key.get(&ProcessKey::Named)
        } else {
            choice::real_time(self.iter(), now).or_else(|| choice::longest(self.iter()))
        }
    }

    pub fn workload_mut(&mut self, now: Nanos) -> Option<&mut Process> {
        let key = self.workload(now)?.key;
        self.by_key.get_mut(&key)
    }

    pub fn all_threads_mut(&mut self) -> impl Iterator<Item = &mut Thread> {
        let known = self.by_key.values_mut().flat_map(|process| process.threads.living_mut());
        known.chain(self.initial.values_mut().flatten())
    }

    pub fn note_steal(&mut self, since: Nanos) {
        for process in self.by_key.values_mut() {
            process.spikes.note_steal(since);
        }
    }

    pub fn end_slice(&mut self, now: Nanos) {
        for process in self.by_key.values_mut() {
            process.held_in_slice = 0;
            process.worst_in_slice = 0;
            process.prune(now);
        }
    }

    /// The exit of a main thread is taken as the end of its process.
    pub fn note_exit(&mut self, task: &Task) {
        if let Some(threads) = self.initial.get_mut(&ProcessKey::of(task)) {
            threads.retain(|thread| thread.task.tid != task.tid);
        }
        if task.tid == task.pid {
            self.evicted.remove(&ProcessKey::of(task));
        }
    }

    /// Keeps memory bounded before a thread is added.
    pub fn make_room(&mut self, now: Nanos, newcomer: &Task) {
        if let Some(process) = self.by_key.get_mut(&ProcessKey::of(newcomer)) {
            // The newcomer may have the id of a thread that is gone.
            process.threads.retire(newcomer.tid);
            if process.threads.needs_pruning() {
                process.prune(now);
            }
        }
        if self.by_key.len() < MOST_PROCESSES {
            return;
        }
        // Those least likely to become the workload go: the dead first, then the ordinary ones that ran least.
        let workload = self.workload(now).map(|process| process.key);
        let mut others: Vec<&Process> = self.iter().filter(|process| Some(process.key) != workload).collect();
        others.sort_by_cached_key(|process| {
            (process.is_alive(), process.real_time_rank.is_some(), process.held, process.key)
        });
        let evicted: Vec<ProcessKey> = others.iter().take(MOST_PROCESSES / 2).map(|process| process.key).collect();
        for key in evicted {
            if let Some(process) = self.by_key.remove(&key) {
                self.other_runs.absorb(&process.runs);
                self.initial.remove(&key);
                if !self.workload_is_named && process.is_alive() {
                    self.evicted.insert(key);
                }
            }
        }
    }
}
