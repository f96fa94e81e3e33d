//! The state of a watch, which is the sum of its traces so far.

use super::{
    activation::Block,
    history::{HandlerRun, Mark},
    interrupt_time::InterruptTime,
    occupancy::Occupancy,
    run_counts::RunCounts,
    timeline::Slice,
    totals::CpuTotals,
    wakeups::{Wakeups, Waking},
};
use crate::{
    base::units::Nanos,
    machine::CpuId,
    sample::{
        Pid,
        trace::{Ending, Event, EventKind, Task, Trace, Waker, WatchSetup, selector},
    },
};
use std::{collections::HashMap, sync::Arc};

/// Tasks that exit on a CPU we do not follow would otherwise be remembered for ever.
const MOST_LAST_CPUS: usize = 65_536;

#[derive(Debug, Clone)]
pub struct CpuState {
    pub cpu: CpuId,
    pub occupancy: Occupancy,
    pub totals: CpuTotals,
    pub interrupts: InterruptTime,
    pub was_offline: bool,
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
        for watched in &setup.cpus {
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
            last_cpus: HashMap::new(),
            wakeups: Wakeups::default(),
            lost_tracepoints: 0,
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
        for (state, watched) in self.cpus.iter_mut().zip(&self.setup.cpus) {
            state.occupancy = state.occupancy.restarted(&self.setup);
            state.totals = CpuTotals::new(watched);
            state.interrupts = InterruptTime::default();
        }
        self.wakeups.restart(at);
        self.lost_tracepoints = 0;
        self.until = 0;
        self.refreshed_at = 0;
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
    }

    /// An event is skipped if it names a CPU that is not watched, or a task that its trace does not list.
    fn apply_event(&mut self, event: Event, tasks: &[Arc<Task>], names: &[Arc<str>]) {
        let name_at = |index: u32| names.get(index as usize).cloned().unwrap_or_default();
        let task_at = |index: u32| tasks.get(index as usize);
        match (event.what, self.index_of(event.cpu)) {
            (EventKind::Switch { from, to, departure }, Some(index)) => {
                if let Some(from) = task_at(from)
                    && let Some(to) = task_at(to)
                {
                    strike_matched(&mut self.unmatched, to);
                    self.follow_migration(event.at, index, from, to);
                    let occupancy = &mut self.cpus[index].occupancy;
                    let due = occupancy.blocking.as_ref().and_then(|block| block.due);
                    let spent = self.wakeups.leave(from, event.cpu, departure, due);
                    occupancy.wake_unblocked(spent, None);
                    occupancy.switch(event.at, from, to, departure, self.wakeups.take(to));
                }
            }
            // A thread can exit on any CPU, watched or not.
            (EventKind::Exit { task }, _) => {
                if let Some(task) = task_at(task) {
                    self.last_cpus.remove(&task.tid);
                    if let Some(spent) = self.wakeups.take(task)
                        && let Some(index) = self.index_of(spent.cpu)
                    {
                        self.cpus[index].occupancy.wake_unblocked(Some(spent), None);
                    }
                    for state in &mut self.cpus {
                        state.occupancy.exit(event.at, task);
                    }
                }
            }
            (EventKind::Moved { task }, Some(index)) => {
                if let Some(task) = task_at(task) {
                    self.cpus[index].occupancy.resume_elsewhere(task, None);
                }
            }
            (EventKind::Lost { records }, Some(index)) => {
                self.wakeups.clear();
                self.cpus[index].occupancy.lose(records);
            }
            (EventKind::Offline, Some(index)) => {
                self.wakeups.clear();
                self.cpus[index].was_offline = true;
                self.cpus[index].occupancy.lose(1);
            }
            (EventKind::Woken { task, on, waker }, Some(index)) => {
                if let Some(task) = task_at(task) {
                    let waking_task = if let Waker::Task { task } = waker { task_at(task).cloned() } else { None };
                    let spent = self.wakeups.wake(task, event.cpu, Waking { at: event.at, on, waker }, waking_task);
                    let occupancy = &mut self.cpus[index].occupancy;
                    occupancy.wake_unblocked(spent, None);
                    // Another CPU can wake a thread that is half-way off its own.
                    if let Some(block) = occupancy.blocking.as_mut().filter(|_| occupancy.history.occupant.is(task)) {
                        block.due = None;
                    }
                }
            }
            (EventKind::Blocking { wait, function, due_in }, Some(index)) => {
                let due = due_in.map(|time| event.at.saturating_add(time));
                self.cpus[index].occupancy.blocking = Some(Block { wait, function: name_at(function), due });
            }
            (EventKind::Migrated { task, to }, Some(_)) => match task_at(task) {
                Some(task) if self.index_of(to).is_some() => self.wakeups.move_to(task, to),
                // No record will tell when it runs there.
                Some(task) => _ = self.wakeups.take(task),
                None => {}
            },
            (EventKind::WorkStarted { function }, Some(index)) => {
                self.cpus[index].occupancy.history.mark(event.at, Mark::Work { function: name_at(function) });
            }
            (EventKind::Called { sender, on, function }, Some(index)) => {
                let call = Mark::Call { sender: sender.and_then(task_at).cloned(), on, function: name_at(function) };
                self.cpus[index].occupancy.history.mark(event.at, call);
            }
            (EventKind::Renamed { task }, _) => {
                let Some(task) = task_at(task) else { return };
                for state in &mut self.cpus {
                    state.occupancy.rename(event.at, task);
                    if state.occupancy.history.occupant.is(task) {
                        strike_matched(&mut self.unmatched, task);
                    }
                }
            }
            (EventKind::Handled { name, length, is_softirq }, Some(index)) => {
                let run =
                    HandlerRun { name: name_at(name), time: event.at.saturating_sub(length)..event.at, is_softirq };
                let CpuState { interrupts, occupancy, .. } = &mut self.cpus[index];
                interrupts.add(run, occupancy);
            }
            (EventKind::Counted { instructions, cycles, cache_misses, page_faults }, Some(index)) => {
                self.cpus[index].occupancy.counted =
                    Some(RunCounts { instructions, cycles, cache_misses, page_faults, on_cpu: 0 });
            }
            (EventKind::Smis { count }, Some(index)) => {
                self.cpus[index].occupancy.history.mark(event.at, Mark::Smis { count })
            }
            (EventKind::TracepointsLost { records }, _) => {
                self.lost_tracepoints = self.lost_tracepoints.saturating_add(records.max(1));
                self.wakeups.clear();
            }
            _ => {}
        }
    }

    /// A thread that starts to run on one watched CPU ends its gap on the one that it came from.
    fn follow_migration(&mut self, at: Nanos, index: usize, from: &Task, to: &Task) {
        if self.cpus.len() == 1 {
            return;
        }
        if self.last_cpus.len() >= MOST_LAST_CPUS {
            self.last_cpus.clear();
        }
        self.last_cpus.insert(from.tid, index);
        // Every CPU has an idle task, and all of them have the id 0.
        if to.tid != 0
            && let Some(earlier) = self.last_cpus.insert(to.tid, index)
            && earlier != index
        {
            self.cpus[earlier].occupancy.resume_elsewhere(to, Some(at));
        }
    }

    /// The longest preemption on any CPU in the latest refresh.
    pub fn latest_worst(&self) -> Nanos {
        let latest = self.cpus.iter().filter_map(|state| state.occupancy.timeline.slices.back());
        latest.map(|slice| slice.worst_preemption).max().unwrap_or(0)
    }

    /// The timeline of each watched CPU, oldest slice first.
    pub fn timelines(&self) -> Vec<Vec<Slice>> {
        self.cpus.iter().map(|state| state.occupancy.timeline.slices.iter().copied().collect()).collect()
    }
}
