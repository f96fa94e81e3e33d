//! The state of a watch, which is the sum of its traces so far.

mod events;

use super::{
    history::Occupant, interrupt_time::InterruptTime, occupancy::Occupancy, timeline::Slice, totals::CpuTotals,
    wakeups::Wakeups,
};
use crate::{
    base::units::Nanos,
    machine::CpuId,
    sample::{
        Pid,
        trace::{Ending, Event, Task, Trace, WatchSetup, selector},
    },
};
use std::{collections::HashMap, sync::Arc};

#[derive(Debug, Clone)]
pub struct CpuState {
    pub cpu: CpuId,
    pub occupancy: Occupancy,
    pub totals: CpuTotals,
    pub interrupts: InterruptTime,
    pub was_offline: bool,
}

/// The exit of a thread that `--thread` names.
#[derive(Debug, Clone, PartialEq)]
pub struct Death {
    pub name: String,
    /// With the warm-up.
    pub at: Nanos,
}

#[derive(Debug, Clone)]
pub struct Watch {
    pub(super) setup: Arc<WatchSetup>,
    /// In the order of `WatchSetup::cpus`.
    pub(super) cpus: Vec<CpuState>,
    /// With several watched CPUs, the index of the one on which each thread last ran.
    last_cpus: HashMap<Pid, usize>,
    pub(super) wakeups: Wakeups,
    pub(super) lost_tracepoints: u64,
    last_loss: Option<Nanos>,
    pub(super) first_death: Option<Death>,
    next_sequence: u64,
    pub(super) lacks_traces: bool,
    /// The warm-up, once it has passed. The other times here count from its end.
    pub(super) skipped: Option<Nanos>,
    /// Where the totals begin. It is `None` until the refresh that ends the warm-up.
    pub(super) totals_since: Option<Nanos>,
    /// The selectors of `--thread` whose thread has not run.
    pub(super) unmatched: Vec<String>,
    pub(super) until: Nanos,
    /// The time of the last refresh, which is as far as the totals reach.
    pub(super) refreshed_at: Nanos,
    pub(super) ending: Option<Ending>,
}

fn strike_matched(selectors: &mut Vec<String>, task: &Task) {
    if task.chosen {
        selectors.retain(|own| !selector::matches_thread(own, task));
    }
}

impl Watch {
    pub fn new(setup: Arc<WatchSetup>) -> Self {
        let mut cpus = Vec::new();
        let mut last_cpus = HashMap::new();
        for watched in &setup.cpus {
            let asleep = watched.asleep.iter().map(|sleeper| &sleeper.task);
            last_cpus.extend(watched.runnable.iter().chain(asleep).map(|task| (task.tid, cpus.len())));
            let occupancy = Occupancy::new(&setup, watched);
            let totals = CpuTotals::new(watched);
            cpus.push(CpuState {
                cpu: watched.cpu,
                occupancy,
                totals,
                interrupts: InterruptTime::default(),
                was_offline: false,
            });
        }
        let mut unmatched = setup.limits.threads.clone();
        for occupant in setup.cpus.iter().filter_map(|watched| watched.runnable.first()) {
            strike_matched(&mut unmatched, occupant);
        }
        Self {
            skipped: None,
            totals_since: if setup.limits.warmup.is_some() { None } else { Some(0) },
            unmatched,
            setup,
            cpus,
            last_cpus,
            wakeups: Wakeups::default(),
            lost_tracepoints: 0,
            last_loss: None,
            first_death: None,
            next_sequence: 0,
            lacks_traces: false,
            until: 0,
            refreshed_at: 0,
            ending: None,
        }
    }

    pub fn setup(&self) -> &Arc<WatchSetup> {
        &self.setup
    }

    pub fn is_of(&self, setup: &WatchSetup) -> bool {
        self.setup.unix_time == setup.unix_time
    }

    pub fn has_ended(&self) -> bool {
        self.ending.is_some()
    }

    /// With the warm-up.
    pub fn elapsed(&self) -> Nanos {
        self.until + self.skipped.unwrap_or(0)
    }

    /// The wall clock at the end of the warm-up.
    pub(super) fn started(&self) -> Nanos {
        self.setup.unix_time.saturating_add(self.skipped.unwrap_or(0))
    }

    pub(super) fn is_warming_up(&self) -> bool {
        self.setup.limits.warmup.is_some() && self.skipped.is_none()
    }

    /// Forgets all figures, and counts time from `at`.
    pub(super) fn restart(&mut self, at: Nanos) {
        // What lost records hid of a thread stays unknown until the thread is seen again.
        let hides_a_thread = |at_loss| self.cpus.iter().any(|own| own.occupancy.has_thread_unseen_since(at_loss, at));
        let keeps_losses = self.is_warming_up() && self.last_loss.is_some_and(hides_a_thread);
        self.unmatched.clone_from(&self.setup.limits.threads);
        for (state, watched) in self.cpus.iter_mut().zip(&self.setup.cpus) {
            if let Occupant::Task(task) = &state.occupancy.history.occupant {
                strike_matched(&mut self.unmatched, task);
            }
            let lost_records = if keeps_losses { state.occupancy.lost_records } else { 0 };
            state.occupancy = state.occupancy.restarted(&self.setup, at);
            state.occupancy.lost_records = lost_records;
            state.totals = CpuTotals::new(watched);
            state.interrupts = InterruptTime::default();
        }
        self.wakeups.restart(at);
        if !keeps_losses {
            self.lost_tracepoints = 0;
        }
        self.until = 0;
        self.refreshed_at = 0;
    }

    /// Forgets all that has happened, as if it had been a warm-up.
    pub(super) fn start_over(&mut self) {
        let skipped = self.elapsed();
        self.restart(self.until);
        self.skipped = Some(skipped);
    }

    /// Moves on to a time of a trace, and returns it as counted from the end of the warm-up.
    fn advance(&mut self, at: Nanos) -> Nanos {
        if let Some(warmup) = self.setup.limits.warmup.filter(|&warmup| self.skipped.is_none() && at >= warmup) {
            self.restart(warmup);
            self.skipped = Some(warmup);
        }
        let at = at.saturating_sub(self.skipped.unwrap_or(0));
        self.until = self.until.max(at);
        at
    }

    fn index_of(&self, cpu: CpuId) -> Option<usize> {
        self.cpus.iter().position(|state| state.cpu == cpu)
    }

    pub fn apply(&mut self, trace: Trace) {
        // A file may hold the same watch twice.
        if self.has_ended() {
            return;
        }
        // A trace that a recording lost hides switches just as a full ring does.
        if trace.sequence != self.next_sequence {
            self.lacks_traces = true;
            self.wakeups.clear();
            for state in &mut self.cpus {
                state.occupancy.lose(1);
            }
        }
        self.next_sequence = trace.sequence.wrapping_add(1);
        let tasks: Vec<Arc<Task>> = trace.tasks.into_iter().map(Arc::new).collect();
        let names: Vec<Arc<str>> = trace.names.into_iter().map(Arc::from).collect();
        for event in trace.events {
            let at = self.advance(event.at);
            self.apply_event(Event { at, ..event }, &tasks, &names);
        }
        self.advance(trace.until);
        let previous_refresh = self.refreshed_at;
        for refresh in &trace.refreshes {
            if let Some(index) = self.index_of(refresh.cpu) {
                self.cpus[index].occupancy.end_slice(self.until);
                if self.totals_since.is_some() {
                    self.cpus[index].totals.absorb(refresh);
                }
                if refresh.ticks.is_some_and(|ticks| ticks.steal > 0) {
                    self.cpus[index].occupancy.processes.note_steal(previous_refresh);
                    self.cpus[index].interrupts.spikes.note_steal(previous_refresh);
                }
                self.refreshed_at = self.until;
            }
        }
        if self.skipped.is_some() && !trace.refreshes.is_empty() {
            self.totals_since.get_or_insert(self.until);
        }
        self.ending = trace.ending;
        if self.has_ended() {
            for state in &mut self.cpus {
                state.occupancy.processes.end_start_ups();
            }
        }
    }

    /// The longest preemption or wake-up latency on any CPU in the latest refresh.
    pub fn latest_worst(&self) -> Nanos {
        let latest = self.cpus.iter().filter_map(|state| state.occupancy.timeline.slices.back());
        latest.map(|slice| slice.worst_delay).max().unwrap_or(0)
    }

    /// The timeline of each watched CPU, oldest slice first.
    pub fn timelines(&self) -> Vec<Vec<Slice>> {
        self.cpus.iter().map(|state| state.occupancy.timeline.slices.iter().copied().collect()).collect()
    }
}
