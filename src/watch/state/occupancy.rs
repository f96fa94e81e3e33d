//! Who had one CPU when, followed switch by switch.

use super::{
    returns::Returns,
    waiting::{self, Waiting},
};
use crate::{
    base::units::Nanos,
    sample::{
        Ticks,
        trace::{Departure, Task, ThreadFigure, WatchSetup, WatchedCpu},
    },
    watch::{
        distribution::{Distribution, Starts},
        report::GapKind,
        schedule::{History, HoldUp, Occupant, OpenGap, Runs, Timeline, UNSEEN, Wakeup},
        tasks::{Block, MOST_WITH_HISTOGRAMS, Origin, ProcessKey, Processes, RunCounts, Thread},
    },
};
use std::{collections::HashMap, sync::Arc};

const MOST_NAMES: usize = 256;
/// One tick can be left over from before the start.
const FEWEST_IDLE_TICKS: u64 = 2;

#[derive(Debug, Clone, Default)]
pub struct Occupancy {
    in_pid_namespace: bool,
    /// With `--max-run`, a run counts even if no activation begins it or no sleep ends it. Without, a thread that spins
    /// has no runs.
    run_limit: Option<Nanos>,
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
        let mut asleep = Vec::new();
        for sleeper in &cpu.asleep {
            let mut thread = Thread::new(Arc::new(sleeper.task.clone()), asleep.len() < MOST_WITH_HISTOGRAMS);
            thread.origin = Some(Origin { wakeups: sleeper.wakeups, may_hide_run: true, ..Origin::default() });
            thread.gap = Some(OpenGap::new(GapKind::Sleep, setup.searched_until));
            asleep.push(thread);
        }
        Self::beginning_with(setup, cpu.runnable.iter().cloned().map(Arc::new).collect(), asleep, setup.searched_until)
    }

    /// The first of `runnable` has the CPU. `known` are the threads of which more is known than that they want it.
    fn beginning_with(setup: &WatchSetup, runnable: Vec<Arc<Task>>, known: Vec<Thread>, searched_until: Nanos) -> Self {
        let mut occupancy = Self {
            in_pid_namespace: setup.in_pid_namespace,
            run_limit: setup.limits.tightest(ThreadFigure::Run, None),
            presumed_until: Some(searched_until),
            runnable,
            waiting: Waiting::new(setup, searched_until),
            history: History::new(&setup.system),
            processes: Processes::new(setup, known),
            ..Self::default()
        };
        occupancy.presume(searched_until);
        occupancy
    }

    fn presume(&mut self, searched_until: Nanos) {
        let runnable = self.runnable.clone();
        // The default task is the idle one.
        self.restart_with(&runnable.first().cloned().unwrap_or_default());
        for waiting in runnable.iter().skip(1) {
            self.find_waiting(waiting, 0, searched_until);
        }
    }

    /// One with no figures, in which all that is open begins at 0. `now` is the time so far.
    pub fn restarted(&self, setup: &WatchSetup, now: Nanos) -> Self {
        let occupant = if let Occupant::Task(task) = &self.history.occupant { task.clone() } else { Arc::default() };
        let workload = self.processes.workload(now);
        let mut runnable = vec![occupant];
        let mut known = Vec::new();
        let mut hold_ups = Vec::new();
        for thread in self.processes.all_threads() {
            if thread.exited.is_some() || (thread.gap.is_none() && !self.history.occupant.is(&thread.task)) {
                continue;
            }
            if let Some(gap) = thread.gap.filter(|gap| gap.kind == GapKind::Preemption) {
                runnable.push(thread.task.clone());
                hold_ups.push((&thread.task, gap.hold_up));
            }
            if self.processes.may_be_workload(&thread.task) {
                known.push(thread.restarted(self.run_limit.is_some()));
            }
        }
        let is_unsure = self.is_presumed() || matches!(self.history.occupant, Occupant::Unknown);
        let mut restarted = Self::beginning_with(setup, runnable, known, 0);
        restarted.presumed_until = is_unsure.then_some(0);
        restarted.blocking.clone_from(&self.blocking);
        for (task, hold_up) in hold_ups {
            if let HoldUp::Throttled { is_certain, .. } = hold_up {
                waiting::throttle(&mut restarted.processes, task, is_certain);
            } else if let Some(gap) = &mut restarted.processes.thread(task).gap {
                gap.hold_up = hold_up;
            }
        }
        // The workload stays a candidate even if it never runs again.
        if let Some(thread) = workload.and_then(|process| process.threads.iter().find(|own| own.exited.is_none())) {
            restarted.processes.get_or_add(&thread.task).real_time_rank = workload.and_then(|own| own.real_time_rank);
        }
        restarted
    }

    /// Whether a thread of the workload has not been seen since a time.
    pub fn has_thread_unseen_since(&self, since: Nanos, now: Nanos) -> bool {
        let workload = self.processes.workload(now).map_or(ProcessKey::Named, |process| process.key);
        let threads = self.processes.all_threads().filter(|thread| ProcessKey::of(&thread.task) == workload);
        let mut absent = threads.filter(|thread| thread.exited.is_none() && !self.history.occupant.is(&thread.task));
        absent.any(|thread| thread.gap.is_none_or(|gap| gap.since <= since))
    }

    /// Several tasks wanted the CPU at the start, and no record has shown which of them has it.
    pub fn is_occupant_a_guess(&self) -> bool {
        self.is_presumed() && self.runnable.len() > 1
    }

    /// The task wanted the CPU when the figures began, and has been at work since `since` at the latest.
    fn find_runnable(&mut self, task: &Arc<Task>, since: Nanos) -> &mut Thread {
        self.waiting.add_from_start(task);
        let thread = self.processes.thread(task);
        let origin = thread.origin.get_or_insert_default();
        origin.may_hide_run = false;
        thread.first_run = thread.first_run.or(self.run_limit.map(|_| since));
        thread
    }

    fn find_waiting(&mut self, task: &Arc<Task>, since: Nanos, searched_until: Nanos) {
        let gap = OpenGap { is_from_before: true, ..OpenGap::new(GapKind::Preemption, since) };
        self.find_runnable(task, searched_until).gap.get_or_insert(gap);
    }

    /// A thread's new name may take it into the workload, or out. It is then followed as another thread.
    pub fn rename(&mut self, at: Nanos, task: &Arc<Task>) {
        let before = Task { chosen: !task.chosen, ..Task::clone(task) };
        let Some(gap) = self.processes.known_thread(&before).map(|thread| thread.gap) else { return };
        let process = self.processes.get_or_add(&before);
        if let Some(thread) = process.threads.get(task.tid).filter(|thread| before.chosen && thread.is_established()) {
            process.departed = Some(thread.task.name.clone());
        }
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
        self.processes.note_exit(&before);
        let thread = self.processes.thread(task);
        thread.gap = gap;
        thread.first_seen = Some(at);
        thread.start_up = self.run_limit.filter(|_| gap.is_none_or(|gap| gap.kind != GapKind::Sleep)).map(|_| at);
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

    /// The first record names who really had the CPU, and overrules the search of /proc.
    fn confirm_occupant(&mut self, at: Nanos, from: &Arc<Task>) {
        if let Some(searched_until) = self.presumed_until.take()
            && (at < searched_until || !self.history.occupant.is(from))
        {
            self.restart_with(from);
            // A switch during the search leaves open what the search saw, so a wait is sure only from its end.
            self.restore_waits(if at < searched_until { searched_until } else { 0 }, searched_until, from);
        }
    }

    /// A throttled thread looks in `/proc` like one that runs. With no switch, only the CPU's idle time shows it.
    pub fn confirm_by_accounting(&mut self, at: Nanos, ticks: Ticks) {
        let has_idled = ticks.idle >= FEWEST_IDLE_TICKS && ticks.busy_share() < Some(0.5);
        if has_idled && matches!(self.history.occupant, Occupant::Task(_)) {
            self.confirm_occupant(at, &Arc::default());
        }
    }

    /// A task that turns up elsewhere before any record here never had this CPU, though `/proc` showed it here.
    fn rule_out(&mut self, at: Nanos, task: &Arc<Task>) {
        let Some(searched_until) = self.presumed_until else { return };
        let Some(place) = self.runnable.iter().position(|own| own.tid == task.tid) else { return };
        let found = self.runnable.remove(place);
        self.presume(searched_until);
        // The search may have seen it after this.
        if at >= searched_until {
            self.find_waiting(&found, 0, searched_until);
        }
    }

    /// The thread has got another watched CPU. It is returned if it is to be followed there.
    pub fn hand_over(&mut self, at: Nanos, task: &Arc<Task>) -> Option<Thread> {
        self.rule_out(at, task);
        if !task.chosen || self.history.occupant.is(task) {
            self.returns().resume_elsewhere(task, Some(at));
            return None;
        }
        self.preempted.take_if(|preempted| preempted.tid == task.tid);
        self.returns().hand_over(task, at)
    }

    /// Call before the switch `from` another task `to` a thread that last ran on another watched CPU.
    pub fn take_over(&mut self, at: Nanos, from: &Arc<Task>, to: &Arc<Task>, thread: Option<Thread>) {
        self.confirm_occupant(at.max(self.credited_until), from);
        if self.processes.may_be_workload(to) {
            let process = self.processes.get_or_add(to);
            process.migrations += 1;
            if let Some(thread) = thread.map(|thread| thread.arrived(at)) {
                process.threads.insert(thread);
            }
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
        self.confirm_occupant(at, from);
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
            // Until a whole run has been counted, a yield looks like the end of its runtime.
            thread.may_have_been_throttled = thread.origin.is_some() && !thread.budget.is_known;
            thread.budget.give_up();
            let since = thread.run_start();
            thread.fall_asleep(at);
            let task = task.clone();
            self.returns().offer_run(since, at, &task);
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
            self.find_runnable(occupant, 0).gap = None;
            self.processes.get_or_add(occupant).held = self.timeline.start;
        }
    }

    /// The other tasks that `/proc` showed as runnable have still been waiting, whoever had the CPU.
    fn restore_waits(&mut self, since: Nanos, searched_until: Nanos, occupant: &Task) {
        let runnable = std::mem::take(&mut self.runnable);
        for task in runnable.iter().filter(|task| task.tid != occupant.tid) {
            self.find_waiting(task, since, searched_until);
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
                        self.returns().end_last_run(at, &task);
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
            let since = thread.run_start().filter(|_| !thread.is_held_up());
            thread.fall_asleep(at);
            self.returns().offer_run(since, at, &task);
        } else {
            thread.gap = Some(OpenGap::new(GapKind::Preemption, at));
            if is_out_of_runtime {
                waiting::throttle(&mut self.processes, &task, true);
            }
            self.preempted = Some(task);
        }
    }

    pub fn returns(&mut self) -> Returns<'_> {
        let Self { processes, history, waiting, run_limit, presumed_until, .. } = self;
        Returns { processes, history, waiting, run_limit: *run_limit, is_presumed: presumed_until.is_some() }
    }

    fn arrive(&mut self, at: Nanos, task: &Arc<Task>, cannot_be_idle: bool, wakeup: Option<Wakeup>) {
        if task.tid != 0 {
            let known = self.processes.known_thread(task).filter(|thread| !thread.is_gone(at));
            let is_new = known.is_none();
            let was_elsewhere = known.and_then(|thread| thread.gap).is_some_and(|gap| gap.hold_up == HoldUp::Migrated);
            if is_new {
                self.processes.make_room(at, task);
            } else if was_elsewhere {
                self.returns().leave_watch(task, None);
            }
            let woke = self.returns().end_absence(at, task, wakeup);
            let thread = self.processes.thread(task);
            if is_new && thread.origin.is_none() {
                thread.first_seen = Some(at);
            }
            if is_new && !woke && thread.origin.is_none() {
                thread.start_up = self.run_limit.map(|_| at);
            }
            if (woke || is_new) && !task.chosen {
                self.mark_start(at, &task.name);
            }
        }
        self.set_occupant(at, task, cannot_be_idle);
    }

    fn mark_start(&mut self, at: Nanos, name: &str) {
        if let Some(starts) = self.starts_by_name.get_mut(name) {
            starts.mark(at);
        } else if self.starts_by_name.len() < MOST_NAMES {
            self.starts_by_name.entry(name.to_owned()).or_default().mark(at);
        }
    }

    /// Nothing that was in progress can be trusted across a hole in the records.
    pub fn lose(&mut self, records: u64) {
        self.lost_records = self.lost_records.saturating_add(records.max(1));
        self.leave(self.credited_until, None, Departure::Unrecorded);
        self.presumed_until = None;
        self.preempted = None;
        self.blocking = None;
        self.processes.all_threads_mut().for_each(Thread::forget_progress);
        for starts in self.starts_by_name.values_mut() {
            starts.last = None;
        }
    }

    pub fn end_slice(&mut self, until: Nanos) {
        self.credit(until);
        self.waiting.explain_waits(until, &mut self.processes, &self.history);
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
