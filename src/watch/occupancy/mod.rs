//! Who had one CPU when, followed switch by switch.

mod returns;

use super::{
    activation::Block,
    distribution::{Distribution, Starts},
    explanation,
    gaps::{GapKind, HoldUp, OpenGap},
    history::{History, Occupant},
    process::ProcessKey,
    processes::Processes,
    run_counts::RunCounts,
    runs::{Runs, UNSEEN},
    spike_report::SpikeKind,
    spikes::Spike,
    timeline::Timeline,
    waiting::{self, Waiting},
    wakeups::Wakeup,
};
use crate::{
    base::units::Nanos,
    sample::trace::{Departure, Task, WatchSetup, WatchedCpu, Workload},
};
use std::{collections::HashMap, sync::Arc};

#[derive(Debug, Clone)]
pub struct Occupancy {
    in_pid_namespace: bool,
    /// Until the first record, the occupant is only what `/proc` said, in a search that ended at this time.
    presumed_until: Option<Nanos>,
    /// The tasks that wanted the CPU in that search.
    runnable: Vec<Arc<Task>>,
    /// The time up to this has been given to the occupants.
    credited_until: Nanos,
    /// The thread that the occupant preempted.
    preempted: Option<Arc<Task>>,
    /// A task that was preempted while exiting comes back without an id.
    exiting: Option<Arc<Task>>,
    waiting: Waiting,
    /// Where the occupant is about to block.
    pub blocking: Option<Block>,
    /// What it has counted, as sampled just before it leaves.
    pub counted: Option<RunCounts>,
    pub history: History,
    pub processes: Processes,
    /// By name, so that a series of short-lived tasks has a period too.
    pub starts_by_name: HashMap<String, Starts>,
    pub idle: Distribution,
    /// Time that was either idle or an unseen task's.
    pub unexplained: Nanos,
    pub lost_records: u64,
    pub timeline: Timeline,
}

impl Occupancy {
    pub fn new(setup: &WatchSetup, cpu: &WatchedCpu) -> Self {
        let runnable: Vec<Arc<Task>> = cpu.runnable.iter().cloned().map(Arc::new).collect();
        let mut occupancy = Self {
            in_pid_namespace: setup.in_pid_namespace,
            presumed_until: Some(setup.searched_until),
            runnable: runnable.clone(),
            credited_until: 0,
            preempted: None,
            exiting: None,
            waiting: Waiting::new(setup),
            blocking: None,
            counted: None,
            history: History::default(),
            processes: Processes::new(setup.workload != Workload::Longest),
            starts_by_name: HashMap::new(),
            idle: Distribution::default(),
            unexplained: 0,
            lost_records: 0,
            timeline: Timeline::default(),
        };
        // The default task is the idle one.
        occupancy.set_occupant(0, &runnable.first().cloned().unwrap_or_default(), false);
        for waiting in runnable.iter().skip(1) {
            occupancy.processes.thread(waiting).gap = Some(OpenGap::new(GapKind::Preemption, 0));
        }
        occupancy
    }

    /// One that begins now, and knows only who has the CPU and who waits for it.
    pub fn restarted(&self, setup: &WatchSetup) -> Self {
        let occupant =
            if let Occupant::Task(task) = &self.history.occupant { Task::clone(task) } else { Task::default() };
        let mut runnable = Vec::new();
        for thread in self.processes.iter().flat_map(|process| process.threads.iter()) {
            if thread.exited.is_none() && thread.gap.is_some_and(|gap| gap.kind == GapKind::Preemption) {
                runnable.push(Task::clone(&thread.task));
            }
        }
        runnable.insert(0, occupant);
        let is_unsure = self.is_presumed() || matches!(self.history.occupant, Occupant::Unknown);
        Self {
            presumed_until: is_unsure.then_some(0),
            ..Self::new(setup, &WatchedCpu { runnable, ..WatchedCpu::default() })
        }
    }

    /// A thread's new name may take it into the workload, or out. It is then followed as another thread.
    pub fn rename(&mut self, at: Nanos, task: &Arc<Task>) {
        let before = Task { chosen: !task.chosen, ..Task::clone(task) };
        let Some(gap) = self.processes.known_thread(&before).map(|thread| thread.gap) else { return };
        let has_cpu = self.history.occupant.is(task);
        let at = at.max(self.credited_until);
        if has_cpu {
            self.leave(at, None, Departure::Unrecorded);
            self.preempted = None;
            self.presumed_until = None;
        } else if self.preempted.as_ref().is_some_and(|preempted| preempted.tid == task.tid) {
            self.preempted = Some(task.clone());
        }
        self.waiting.remove(task);
        self.processes.get_or_add(&before).threads.retire(task.tid);
        self.processes.thread(task).gap = gap;
        if has_cpu {
            self.set_occupant(at, task, false);
        }
    }

    /// No switch has been seen, so the occupant is only presumed.
    pub fn is_presumed(&self) -> bool {
        self.presumed_until.is_some()
    }

    fn set_occupant(&mut self, at: Nanos, task: &Arc<Task>, cannot_be_idle: bool) {
        self.history.since = at;
        self.history.occupant = match task.tid {
            0 if self.in_pid_namespace => Occupant::Unseen { cannot_be_idle },
            0 => Occupant::Idle,
            _ => {
                self.processes.thread(task);
                Occupant::Task(task.clone())
            }
        };
    }

    /// Gives the occupant the time that has passed.
    fn credit(&mut self, until: Nanos) {
        let length = until.saturating_sub(self.credited_until);
        self.credited_until += length;
        match &self.history.occupant {
            Occupant::Idle => self.timeline.idle += length,
            Occupant::Unseen { cannot_be_idle: true } => self.timeline.busy += length,
            Occupant::Task(task) => {
                let process = self.processes.get_or_add(task);
                process.held += length;
                process.held_in_slice += length;
                self.timeline.busy += length;
            }
            Occupant::Unseen { .. } | Occupant::Unknown => {}
        }
    }

    /// `wakeup` is that of the task that gets the CPU.
    pub fn switch(
        &mut self,
        at: Nanos,
        from: &Arc<Task>,
        to: &Arc<Task>,
        departure: Departure,
        wakeup: Option<Wakeup>,
    ) {
        let at = at.max(self.credited_until);
        // The first record names who really had the CPU, and overrules the search of /proc.
        if let Some(searched_until) = self.presumed_until.take()
            && (at < searched_until || !self.history.occupant.is(from))
        {
            self.restart_with(from);
            // A switch during the search leaves open what the search saw, so a wait is sure only from its end.
            self.restore_waits(if at < searched_until { searched_until } else { 0 }, from, to);
        }
        // Some runs write no record of their own, and show only in their neighbours'.
        if !self.history.occupant.is(from) {
            self.leave(at, None, Departure::Unrecorded);
            self.arrive(at, from, false, None);
        }
        let exiting = if to.tid == Task::EXITING { self.exiting.take() } else { None };
        let to = exiting.as_ref().unwrap_or(to);
        self.leave(at, Some(from), departure);
        let has_yielded = departure == Departure::Preempted && self.explain_preemption(at, to);
        // The idle task preempts nobody, and does not follow itself.
        let cannot_be_idle = match departure {
            Departure::Preempted => !has_yielded,
            Departure::Unrecorded => from.tid == 0,
            Departure::Blocked => false,
        };
        self.blocking = None;
        self.arrive(at, to, cannot_be_idle, wakeup);
        if matches!(self.history.occupant, Occupant::Idle) {
            self.waiting.explain_idle(at, &mut self.processes);
        }
    }

    /// Notes what its successor says about a thread that has just been preempted. Returns whether it yielded instead.
    fn explain_preemption(&mut self, at: Nanos, successor: &Task) -> bool {
        let Some(task) = &self.preempted else { return false };
        let thread = self.processes.thread(task);
        let Some(gap @ OpenGap { hold_up: HoldUp::Tasks, .. }) = &mut thread.gap else { return false };
        self.waiting.add(task);
        if waiting::has_yielded(task, successor) {
            thread.budget.give_up();
            thread.fall_asleep(at);
            self.offer_run(at, &task.clone());
            return true;
        }
        if successor.is_migration_thread() {
            gap.hold_up = HoldUp::MigrationThread;
        }
        false
    }

    /// Takes it that `occupant` has had the CPU since the start.
    fn restart_with(&mut self, occupant: &Arc<Task>) {
        self.processes.clear();
        self.timeline.clear_slice();
        self.credited_until = self.timeline.start;
        self.set_occupant(0, occupant, false);
        if occupant.tid != 0 {
            self.processes.get_or_add(occupant).held = self.timeline.start;
        }
    }

    /// The other tasks that `/proc` showed as runnable have still been waiting, whoever had the CPU.
    fn restore_waits(&mut self, since: Nanos, occupant: &Task, successor: &Task) {
        let runnable = std::mem::take(&mut self.runnable);
        for task in runnable.iter().filter(|task| task.tid != occupant.tid) {
            // Of a lone one, no event would tell that it has left for another CPU.
            if runnable.len() > 1 || task.tid == successor.tid {
                self.processes.thread(task).gap = Some(OpenGap::new(GapKind::Preemption, since));
            }
        }
    }

    /// Ends the occupant's run. `recorded` is the occupant as the record has it, if there is a record.
    fn leave(&mut self, at: Nanos, recorded: Option<&Arc<Task>>, departure: Departure) {
        self.credit(at);
        if let Some(preempted) = self.preempted.take()
            && let Some(gap) = &mut self.processes.thread(&preempted).gap
        {
            gap.successor_left = Some(at);
        }
        let length = at - self.history.since;
        match self.history.occupant.clone() {
            Occupant::Idle => {
                self.idle.record(length);
                self.waiting.busy_since = at;
            }
            // The idle task never blocks.
            Occupant::Unseen { cannot_be_idle } if cannot_be_idle || departure == Departure::Blocked => {
                self.processes.other_runs.add(UNSEEN, Runs::one(length, false));
            }
            Occupant::Unseen { .. } => self.unexplained += length,
            Occupant::Task(mut task) => {
                if let Some(recorded) = recorded {
                    if recorded.tid == Task::EXITING {
                        self.processes.thread(&task).exited.get_or_insert(at);
                    } else if ProcessKey::of(recorded) == ProcessKey::of(&task) {
                        // The task may have changed its name during the run.
                        task = recorded.clone();
                        self.history.occupant = Occupant::Task(task.clone());
                    }
                }
                self.end_task_run(at, length, task, departure);
            }
            Occupant::Unknown => {}
        }
        self.counted = None;
        self.history.end_run(at);
    }

    fn end_task_run(&mut self, at: Nanos, length: Nanos, task: Arc<Task>, departure: Departure) {
        let process = self.processes.get_or_add(&task);
        process.note_policy(&task);
        let thread = process.threads.get_or_add(&task);
        let is_new_task = !thread.is_counted || thread.task.name != task.name;
        process.runs.add(&task.name, Runs::one(length, is_new_task));
        thread.is_counted = true;
        thread.task = task.clone();
        thread.count_turn(self.counted.map(|counts| RunCounts { on_cpu: length, ..counts }));

        let is_out_of_runtime = thread.budget.spend(at - length, at, task.scheduling.policy);
        if thread.exited.is_some() {
            // An exit is no gap.
            thread.gap = None;
            if departure != Departure::Blocked {
                self.exiting = Some(task);
            }
        } else if departure == Departure::Blocked {
            thread.block = self.blocking.take();
            thread.fall_asleep(at);
            self.offer_run(at, &task);
        } else {
            thread.gap = Some(OpenGap::new(GapKind::Preemption, at));
            if is_out_of_runtime {
                waiting::throttle(&mut self.processes, &task, true);
            }
            self.preempted = Some(task);
        }
    }

    /// The thread has just blocked or yielded, which may have ended a long run.
    fn offer_run(&mut self, at: Nanos, task: &Arc<Task>) {
        if !self.processes.may_be_workload(task) {
            return;
        }
        let process = self.processes.get_or_add(task);
        if let Some(thread) = process.threads.get(task.tid).filter(|thread| !thread.is_held_up())
            && let Some(since) = thread.activations.last
        {
            let explain = || Spike {
                counters: thread.counts.as_ref().and_then(|counts| counts.latest()),
                ..explanation::of_run(&self.history, task, since..at, &thread.stalls)
            };
            process.spikes.offer(SpikeKind::Run, at.saturating_sub(since), explain);
        }
    }

    /// Nothing that was in progress can be trusted across a hole in the records.
    pub fn lose(&mut self, records: u64) {
        self.lost_records = self.lost_records.saturating_add(records.max(1));
        self.leave(self.credited_until, None, Departure::Unrecorded);
        self.presumed_until = None;
        self.preempted = None;
        self.blocking = None;
        self.processes.forget_progress();
        for starts in self.starts_by_name.values_mut() {
            starts.last = None;
        }
    }

    pub fn end_slice(&mut self, until: Nanos) {
        self.credit(until);
        match self.processes.workload(until) {
            Some(workload) => {
                let waits = workload.open_gaps(GapKind::Preemption).map(|gap| gap.length(until));
                self.timeline.end_slice(until, workload.held_in_slice, waits.fold(workload.worst_in_slice, Nanos::max));
            }
            None => self.timeline.end_slice(until, 0, 0),
        }
        self.processes.end_slice(until);
    }
}
