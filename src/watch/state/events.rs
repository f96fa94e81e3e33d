//! Hands each event of a trace to the part of the state that follows it.

use super::{CpuState, Death, Watch, strike_matched};
use crate::{
    base::units::Nanos,
    sample::trace::{Event, EventKind, Task, Waker},
    watch::{
        activation::Block,
        history::{HandlerRun, Mark},
        run_counts::RunCounts,
        wakeups::Waking,
    },
};
use std::sync::Arc;

/// Tasks that exit on a CPU we do not follow would otherwise be remembered for ever.
const MOST_LAST_CPUS: usize = 65_536;

impl Watch {
    /// An event is skipped if it names a CPU that is not watched, or a task that its trace does not list.
    pub(super) fn apply_event(&mut self, event: Event, tasks: &[Arc<Task>], names: &[Arc<str>]) {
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
                    let at = event.at + self.skipped.unwrap_or(0);
                    for state in &mut self.cpus {
                        let is_named = task.chosen && !self.setup.limits.threads.is_empty();
                        if is_named && state.occupancy.processes.known_thread(task).is_some() {
                            self.first_death.get_or_insert_with(|| Death { name: task.name.clone(), at });
                        }
                        state.occupancy.exit(event.at, task);
                    }
                }
            }
            (EventKind::Moved { task }, Some(index)) => {
                if let Some(task) = task_at(task) {
                    self.cpus[index].occupancy.leave_watch(task, None);
                }
            }
            (EventKind::Lost { records }, Some(index)) => {
                self.last_loss = Some(event.at);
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
            (EventKind::Blocking { wait, function, due_in, call }, Some(index)) => {
                let due = due_in.map(|time| event.at.saturating_add(time));
                self.cpus[index].occupancy.blocking = Some(Block { wait, function: name_at(function), due, call });
            }
            (EventKind::Migrated { task, to }, Some(index)) => match task_at(task) {
                Some(task) if self.index_of(to).is_some() => self.wakeups.move_to(task, to),
                // No record will tell when it runs there.
                Some(task) => {
                    self.wakeups.take(task);
                    self.cpus[index].occupancy.leave_watch(task, Some(event.at));
                }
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
                self.last_loss = Some(event.at);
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
}
