//! Adds up the traces of a watch, and reports on them.

use super::{
    judgement,
    report::Report,
    schedule::{Occupant, Slice},
    state::{CpuTotals, Cpus, InterruptTime, Progress},
};
use crate::{
    base::units::Nanos,
    sample::trace::{CpuRefresh, Event, Task, Trace, WatchSetup},
};
use std::sync::Arc;

#[derive(Debug, Clone)]
pub struct Watch {
    pub(super) progress: Progress,
    pub(super) cpus: Cpus,
    next_sequence: u64,
}

impl Watch {
    pub fn new(setup: Arc<WatchSetup>) -> Self {
        let totals_since = setup.limits.warmup.is_none().then_some(0);
        let cpus = Cpus::new(&setup);
        let mut watch =
            Self { cpus, progress: Progress { setup, totals_since, ..Progress::default() }, next_sequence: 0 };
        watch.match_occupants();
        watch
    }

    pub fn setup(&self) -> &Arc<WatchSetup> {
        &self.progress.setup
    }

    pub fn is_of(&self, setup: &WatchSetup) -> bool {
        self.setup().unix_time == setup.unix_time
    }

    pub fn has_ended(&self) -> bool {
        self.progress.ending.is_some()
    }

    /// With the warm-up.
    pub fn elapsed(&self) -> Nanos {
        self.progress.elapsed()
    }

    /// As the figures begin, only the threads that have a CPU are known to run.
    fn match_occupants(&mut self) {
        self.progress.unmatched = self.setup().limits.threads.clone();
        // With --thread, a process need have none of the workload's threads.
        let listed = self.setup().workload.listed();
        self.progress.unseen = if self.progress.unmatched.is_empty() { listed.to_vec() } else { Vec::new() };
        self.progress.has_run = false;
        for state in &self.cpus.states {
            if let Occupant::Task(task) = &state.occupancy.history.occupant {
                self.progress.note_running(task);
            }
        }
    }

    /// Forgets all figures, and counts time from `at`.
    fn restart(&mut self, at: Nanos) {
        self.match_occupants();
        let Self { progress, cpus, .. } = self;
        for chain in &mut cpus.chains {
            chain.restart(at, &cpus.states);
        }
        // What lost records hid of a thread stays unknown until the thread is seen again.
        let hides_a_thread = |loss| cpus.states.iter().any(|own| own.occupancy.has_thread_unseen_since(loss, at));
        let keeps_losses = progress.is_warming_up() && progress.last_loss.is_some_and(hides_a_thread);
        for (state, watched) in cpus.states.iter_mut().zip(&progress.setup.cpus) {
            let lost_records = if keeps_losses { state.occupancy.lost_records } else { 0 };
            state.occupancy = state.occupancy.restarted(&progress.setup, at);
            state.occupancy.lost_records = lost_records;
            state.totals = CpuTotals::new(watched);
            state.interrupts = InterruptTime::default();
            state.probe = state.probe.restarted(at);
        }
        cpus.wakeups.restart(at);
        if !keeps_losses {
            progress.lost_tracepoints = 0;
        }
        progress.until = 0;
        progress.refreshed_at = 0;
    }

    /// Forgets all that has happened, as if it had been a warm-up.
    pub(super) fn start_over(&mut self) {
        let skipped = self.elapsed();
        self.restart(self.progress.until);
        self.progress.skipped = Some(skipped);
    }

    /// Moves on to a time of a trace, and returns it as counted from the end of the warm-up.
    fn advance(&mut self, at: Nanos) -> Nanos {
        if let Some(warmup) = self.setup().limits.warmup.filter(|&end| self.progress.is_warming_up() && at >= end) {
            self.restart(warmup);
            self.progress.skipped = Some(warmup);
        }
        let at = at.saturating_sub(self.progress.skipped.unwrap_or(0));
        self.progress.until = self.progress.until.max(at);
        at
    }

    pub fn apply(&mut self, trace: Trace) {
        // A file may hold the same watch twice.
        if self.has_ended() {
            return;
        }
        // A trace that a recording lost hides switches just as a full ring does.
        if trace.sequence != self.next_sequence {
            self.progress.lacks_traces = true;
            self.cpus.log.lose_all(trace.events.first().map_or(trace.until, |event| event.at));
            self.cpus.forget_what_is_due();
            for state in &mut self.cpus.states {
                state.occupancy.lose(1);
            }
        }
        self.next_sequence = trace.sequence.wrapping_add(1);
        let tasks: Vec<Arc<Task>> = trace.tasks.into_iter().map(Arc::new).collect();
        let names: Vec<Arc<str>> = trace.names.into_iter().map(Arc::from).collect();
        for event in trace.events {
            let at = self.advance(event.at);
            self.cpus.apply(&mut self.progress, Event { at, ..event }, &tasks, &names);
        }
        self.advance(trace.until);
        self.cpus.review_supervisors(&self.progress.setup);
        self.refresh(&trace.refreshes, self.progress.until);
        self.cpus.follow_spikes(&self.progress);
        self.progress.ending = trace.ending;
        if self.has_ended() {
            // A start-up that has not ended is a run.
            for thread in self.cpus.states.iter_mut().flat_map(|state| state.occupancy.processes.all_threads_mut()) {
                thread.first_run = thread.first_run.or(thread.start_up.take());
            }
        }
    }

    fn refresh(&mut self, refreshes: &[CpuRefresh], until: Nanos) {
        let previous = self.progress.refreshed_at;
        for refresh in refreshes {
            let Some(state) = self.cpus.states.iter_mut().find(|state| state.cpu == refresh.cpu) else { continue };
            state.occupancy.confirm_by_accounting(until, refresh.ticks.unwrap_or_default());
            state.occupancy.end_slice(until);
            if self.progress.totals_since.is_some() {
                state.totals.absorb(refresh);
            }
            if refresh.ticks.is_some_and(|ticks| ticks.steal > 0) {
                state.occupancy.processes.note_steal(previous);
                state.interrupts.spikes.note_steal(previous);
                state.probe.spikes.note_steal(previous);
            }
            self.progress.refreshed_at = until;
        }
        if self.progress.skipped.is_some() && !refreshes.is_empty() {
            self.progress.totals_since.get_or_insert(until);
        }
    }

    /// The longest preemption or wake-up latency on any CPU in the latest refresh.
    pub fn latest_worst(&self) -> Nanos {
        let latest = self.cpus.states.iter().filter_map(|state| state.occupancy.timeline.slices.back());
        latest.map(|slice| slice.worst_delay).max().unwrap_or(0)
    }

    /// The timeline of each CPU of a report, oldest slice first.
    pub fn timelines(&self, report: &Report) -> Vec<Vec<Slice>> {
        let reported = self.cpus.states.iter().filter(|state| report.cpus.iter().any(|cpu| cpu.cpu == state.cpu));
        reported.map(|state| state.occupancy.timeline.slices.iter().copied().collect()).collect()
    }

    pub fn report(&self) -> Report {
        if !self.progress.is_warming_up() {
            return judgement::of(&self.progress, &self.cpus);
        }
        let mut blank = self.clone();
        blank.restart(self.progress.until);
        judgement::of(&blank.progress, &blank.cpus)
    }
}
