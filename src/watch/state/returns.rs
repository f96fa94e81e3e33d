//! How a thread's gap or run ends: it gets this CPU back, sleeps, turns up on another CPU, or exits.

use super::{
    arrival,
    waiting::{self, Waiting},
};
use crate::{
    base::units::Nanos,
    sample::trace::Task,
    watch::{
        report::{GapKind, SpikeKind},
        schedule::{History, HoldUp, Wakeup},
        spikes::{Spike, explanation},
        tasks::{Processes, Thread},
    },
};
use std::sync::Arc;

/// The parts of a CPU's occupancy that an ending changes or reads.
pub struct Returns<'a> {
    pub processes: &'a mut Processes,
    pub waiting: &'a mut Waiting,
    pub history: &'a History,
    pub run_limit: Option<Nanos>,
    pub is_presumed: bool,
}

impl Returns<'_> {
    /// Ends the gap of a thread that gets the CPU. Returns whether it woke.
    pub fn end_absence(&mut self, at: Nanos, task: &Arc<Task>, wakeup: Option<Wakeup>) -> bool {
        let thread = self.processes.thread(task);
        // The search of /proc saw it at some later time than the start, and its records say more.
        let was_woken = wakeup.as_ref().is_some_and(|wakeup| wakeup.waking.is_some());
        thread
            .gap
            .take_if(|gap| if gap.kind == GapKind::Sleep { at < gap.since } else { gap.is_from_before && was_woken });
        thread.first_run = thread.first_run.map(|since| since.min(at));
        let mut gap = thread.gap;
        if gap.is_some_and(|gap| gap.kind == GapKind::Preemption) {
            self.waiting.explain_wait(self.processes, self.history, task, at);
            gap = self.processes.thread(task).gap;
        }
        if gap.map_or(wakeup.is_none(), |gap| gap.kind == GapKind::Preemption) {
            self.close_gap(task, Some(at));
            self.wake_unblocked(wakeup, Some(at));
            return false;
        }
        self.waiting.note_sleep(task);
        arrival::wake(self.processes, self.history, task, wakeup, at);
        true
    }

    /// A thread's timer can fire before the thread has blocked, as when it is preempted on its way to sleep. It is
    /// late all the same: until it `resumed`, or if it had the CPU, until the timer fired.
    pub fn wake_unblocked(&mut self, wakeup: Option<Wakeup>, resumed: Option<Nanos>) {
        if let Some(wakeup) = wakeup.filter(Wakeup::is_by_timer)
            && let Some(waking) = wakeup.waking
            && self.processes.may_be_workload(&wakeup.task)
            && self.processes.known_thread(&wakeup.task).is_some()
        {
            let process = self.processes.get_or_add(&wakeup.task);
            arrival::record_latency(process, &wakeup, resumed.unwrap_or(waking.at), self.history);
        }
    }

    /// Without a time, the thread left for another CPU at some point: its wait here is known only up to the end of
    /// the run that displaced it.
    fn close_gap(&mut self, task: &Task, until: Option<Nanos>) -> Option<GapKind> {
        self.waiting.remove(task);
        let thread = self.processes.known_thread(task)?;
        let gap = thread.gap.take()?;
        // It ran during the search of /proc, which is why that found it runnable.
        if until.is_some_and(|until| until < gap.since) && gap.kind == GapKind::Preemption {
            return None;
        }
        let until = until.or(gap.successor_left).unwrap_or(gap.since);
        thread.note_gap(&gap, until);
        if let Some(stall) = explanation::throttled_time(&gap, until) {
            thread.add_stall(stall);
        }
        if self.processes.may_be_workload(task) {
            let process = self.processes.get_or_add(task);
            process.record_gap(&gap, until, || self.history.cause(&gap, until));
            if gap.kind == GapKind::Preemption {
                let explain = || explanation::of_preemption(self.history, &Arc::new(task.clone()), &gap, until);
                process.spikes.offer_of(task, SpikeKind::Preemption, gap.length(until), explain);
            }
        }
        Some(gap.kind)
    }

    /// The thread has gone to another CPU. `at` is when it ran there, if that CPU is watched too.
    pub fn resume_elsewhere(&mut self, task: &Task, at: Option<Nanos>) {
        waiting::found_elsewhere(self.processes, task);
        if self.processes.known_thread(task).is_some_and(|thread| thread.active_since().is_some()) {
            self.processes.get_or_add(task).unmeasured_runs += 1;
        }
        if let Some(kind) = self.close_gap(task, at)
            && let Some(thread) = self.processes.known_thread(task)
        {
            // This period ends there. The next one here would span its activations on the other CPU.
            if let Some(at) = at.filter(|_| kind == GapKind::Sleep && !thread.is_held_up() && thread.wakeups > 1) {
                thread.activations.mark(at);
            }
            thread.forget_progress();
        }
    }

    /// Gives up a thread that has got another watched CPU. A wait for this CPU ends here, and a sleep ends there.
    pub fn hand_over(&mut self, task: &Task, at: Nanos) -> Option<Thread> {
        let gap = self.processes.known_thread(task).and_then(|thread| thread.gap);
        if gap.is_some_and(|gap| gap.kind == GapKind::Preemption) {
            waiting::found_elsewhere(self.processes, task);
            self.close_gap(task, Some(at));
        }
        let mut thread = self.processes.remove(task)?;
        if let Some(since) = thread.active_since() {
            thread.add_time_elsewhere(explanation::spans(self.history, &thread.task, since.max(thread.arrived_at)..at));
        }
        Some(thread)
    }

    /// The thread has gone to a CPU that is not watched. `at` is when, if that is known.
    pub fn leave_watch(&mut self, task: &Task, at: Option<Nanos>) {
        let Some(gap) = self.processes.known_thread(task).and_then(|thread| thread.gap) else { return };
        let must_stay = self.processes.are_followed && task.chosen;
        let process = self.processes.get_or_add(task);
        // A helper may move itself away as it starts. Any other thread takes its figures with it.
        let was_displaced = gap.kind == GapKind::Preemption && gap.hold_up == HoldUp::Tasks;
        if process.departed.is_none()
            && let Some(thread) = process.threads.get(task.tid)
            && (process.threads.are_named()
                || must_stay
                || was_displaced
                || (thread.is_established() && !thread.only_supervises(process.threads.peers())))
        {
            process.departed = Some(task.name.clone());
        }
        self.resume_elsewhere(task, at);
    }

    pub fn end_last_run(&mut self, at: Nanos, task: &Task) {
        let Some(thread) = self.processes.known_thread(task).filter(|thread| thread.exited.is_none()) else { return };
        let since = thread.active_since().or(thread.start_up.take());
        thread.exited = Some(at);
        // An exit takes time of its own, so only a limit makes this run a figure or a spike.
        let Some(limit) = self.run_limit else { return };
        thread.last_run = since.map(|since| at.saturating_sub(since));
        if thread.last_run > Some(limit) {
            self.offer_run(since, at, &Arc::new(task.clone()));
        }
    }

    /// The thread has just ended a run that began at `since`, if it was in one.
    pub fn offer_run(&mut self, since: Option<Nanos>, at: Nanos, task: &Arc<Task>) {
        if !self.processes.may_be_workload(task) {
            return;
        }
        let process = self.processes.get_or_add(task);
        if let Some(thread) = process.threads.get(task.tid)
            && let Some(since) = since
        {
            let explain = || Spike {
                counters: thread.counts.as_ref().and_then(|counts| counts.latest()),
                ..explanation::of_run(self.history, task, since..at, &thread.stalls)
            };
            process.spikes.offer_of(task, SpikeKind::Run, at.saturating_sub(since), explain);
        }
    }

    pub fn exit(&mut self, at: Nanos, task: &Task) {
        self.processes.note_exit(task);
        let Some(thread) = self.processes.known_thread(task) else { return };
        // A thread with an open gap has exited on another CPU. If it was waiting here, it was moved at some point.
        let kind = thread.gap.map(|gap| gap.kind);
        if kind == Some(GapKind::Preemption) && thread.exited.is_none() && !self.is_presumed {
            self.leave_watch(task, None);
        }
        self.end_last_run(at, task);
        self.close_gap(task, (kind == Some(GapKind::Sleep)).then_some(at));
    }
}
