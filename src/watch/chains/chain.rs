//! One chain, with its figures and its worst cycles.

use super::{
    explanation::ChainSpike,
    stages::{Cycle, Outcome, Stage, Stages},
    steps::{Action, Schedule, Step},
};
use crate::{
    base::units::Nanos,
    sample::trace::{Task, WatchSetup, Workload, selector},
    watch::{distribution::Distribution, schedule::Wakeup, spikes::WORST_KEPT, trail::SchedulerLog},
};
use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

const MOST_DEFERRED: usize = 1024;

#[derive(Debug, Clone)]
pub struct Chain {
    /// A selector for each stage.
    pub threads: Vec<String>,
    /// With no workload named, a stage may be of any process.
    takes_any_task: bool,
    stages: Stages,
    /// Steps wait here, with the index of their stage, until each stage's usual place is known. A wait in a start-up
    /// or within a run would otherwise be taken for the end of a run.
    deferred: VecDeque<(usize, Step)>,
    knows_place: Vec<bool>,
    lengths: Distribution,
    /// The ends of the cycles that finished last, by when they were due. One goes on if its stage wakes the next again.
    latest: BTreeMap<Nanos, Nanos>,
    /// The longest first.
    worst: Vec<ChainSpike>,
    /// The longest cycle that was not seen to finish.
    unfinished: Option<ChainSpike>,
}

/// What a chain has shown so far.
pub struct ChainFigures {
    pub lengths: Distribution,
    pub spikes: Vec<ChainSpike>,
    pub stages: Vec<Stage>,
    /// Some cycle went through every stage.
    pub has_finished: bool,
}

impl Chain {
    pub fn new(setup: &WatchSetup, threads: &[String]) -> Self {
        let mut chain = Self {
            threads: threads.to_vec(),
            takes_any_task: setup.workload == Workload::Longest,
            stages: Stages(vec![Stage::default(); threads.len()]),
            deferred: VecDeque::new(),
            knows_place: vec![false; threads.len()],
            lengths: Distribution::default(),
            latest: BTreeMap::new(),
            worst: Vec::new(),
            unfinished: None,
        };
        for watched in &setup.cpus {
            if let Some(task) = watched.runnable.iter().find(|task| chain.stage_of(task) == Some(0)) {
                let task = Arc::new(task.clone());
                let step = Step { at: 0, cpu: watched.cpu, task, action: Action::Resumes, stalls: Vec::new() };
                chain.stages.find_running(&step);
            }
        }
        chain
    }

    pub fn stage_of(&self, task: &Task) -> Option<usize> {
        let may_be_stage = task.chosen || self.takes_any_task;
        self.threads.iter().position(|own| may_be_stage && selector::matches_thread(own, task))
    }

    pub fn add(&mut self, step: &Step, schedule: &dyn Schedule) {
        let Some(index) = self.stage_of(&step.task) else { return };
        self.knows_place[index] |= schedule.thread(&step.task).is_some_and(|thread| thread.places.cycles().is_some());
        self.deferred.push_back((index, step.clone()));
        // What was learnt of a thread is dropped soon after its exit.
        let must_wait = self.knows_place.contains(&false) && !matches!(step.action, Action::Exits);
        self.catch_up(if must_wait { MOST_DEFERRED } else { 0 }, schedule);
    }

    fn catch_up(&mut self, most_left: usize, schedule: &dyn Schedule) {
        while self.deferred.len() > most_left
            && let Some((index, step)) = self.deferred.pop_front()
        {
            match self.stages.take(index, &step, schedule) {
                Some(Outcome::Finished(cycles)) => self.finish(&cycles, step.at, schedule),
                Some(Outcome::Abandoned(cycle)) => self.note_unfinished(&cycle, step.at, false, schedule),
                None => {}
            }
        }
    }

    fn finish(&mut self, cycles: &[Cycle], at: Nanos, schedule: &dyn Schedule) {
        let Some(earliest) = cycles.first().filter(|cycle| cycle.due < at) else { return };
        let finished = cycles.iter().map(|cycle| (cycle.due, at)).collect();
        for (due, end) in std::mem::replace(&mut self.latest, finished) {
            if !self.latest.contains_key(&due) {
                self.lengths.record(end.saturating_sub(due));
            }
        }
        self.worst.retain(|spike| spike.whole.time.start != earliest.due);
        let rank = self.worst.partition_point(|spike| spike.whole.length() >= at - earliest.due);
        if rank < WORST_KEPT
            && let Some(spike) = ChainSpike::of(earliest, at, schedule)
        {
            self.worst.insert(rank, spike);
            self.worst.truncate(WORST_KEPT);
        }
    }

    fn note_unfinished(&mut self, cycle: &Cycle, until: Nanos, is_open: bool, schedule: &dyn Schedule) {
        let longest = self.unfinished.as_ref().map_or(0, |spike| spike.whole.length());
        if until.saturating_sub(cycle.due) > longest
            && let Some(mut spike) = ChainSpike::of(cycle, until, schedule)
        {
            spike.whole.is_open = is_open;
            self.unfinished = Some(spike);
        }
    }

    pub fn lose(&mut self, schedule: &dyn Schedule) {
        self.catch_up(0, schedule);
        self.stages.forget_cycles();
    }

    /// Forgets all figures, and counts time from `at`.
    pub fn restart(&mut self, at: Nanos, schedule: &dyn Schedule) {
        self.catch_up(0, schedule);
        self.stages.restart(at);
        self.lengths.clear();
        self.latest.clear();
        self.worst.clear();
        self.unfinished = None;
    }

    /// The log's times are `warmup` ahead.
    pub fn follow_spikes(&mut self, log: &SchedulerLog, warmup: Nanos) {
        for spike in self.worst.iter_mut().chain(&mut self.unfinished) {
            spike.follow(log, warmup);
        }
    }

    /// A cycle that has not finished counts as far as it has come, once it is the longest.
    pub fn figures<'a>(
        &self,
        now: Nanos,
        schedule: &dyn Schedule,
        overdue: impl Fn(&Task) -> Option<&'a Wakeup>,
    ) -> ChainFigures {
        let mut chain = self.clone();
        chain.catch_up(0, schedule);
        if let Some(cycle) = chain.stages.earliest_open(now, overdue) {
            chain.note_unfinished(&cycle, now, true, schedule);
        }
        let Self { mut lengths, worst: mut spikes, stages: Stages(stages), latest, unfinished, .. } = chain;
        for (due, end) in latest {
            lengths.record(end.saturating_sub(due));
        }
        let has_finished = lengths.count > 0;
        // A stage that has never woken may be one that spins, and has done its part unseen.
        let have_all_woken = stages.iter().all(|stage| stage.thread.is_some());
        if let Some(spike) = unfinished.filter(|spike| have_all_woken && spike.whole.length() > lengths.max) {
            lengths.record(spike.whole.length());
            spikes.insert(0, spike);
            spikes.truncate(WORST_KEPT);
        }
        ChainFigures { lengths, spikes, stages, has_finished }
    }
}
