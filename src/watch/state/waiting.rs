//! The threads that left a CPU still wanting it, and why they wait.
//!
//! The kernel marks a switch as a preemption whenever the thread stays runnable. That is also so when the thread is
//! throttled, is moved to another CPU, or yields under SCHED_DEADLINE. The sign of these is a CPU that goes idle, which
//! it never does while a thread is ready to run there. Where other tasks keep it busy, `throttle_signs` decides.

use crate::{
    base::units::Nanos,
    sample::{
        Pid,
        trace::{Policy, Task, WatchSetup},
    },
    watch::{
        report::{GapKind, Throttle},
        schedule::{History, HoldUp, OpenGap, throttle_signs},
        tasks::{Process, Processes},
    },
};
use std::{collections::BTreeMap, sync::Arc};

#[derive(Debug, Clone, Default)]
pub struct Waiting {
    /// Those that were preempted since the CPU last idled.
    threads: BTreeMap<Pid, Arc<Task>>,
    /// Those that wanted the CPU when the figures began, and have not slept since. What they used before is not known.
    from_start: BTreeMap<Pid, Arc<Task>>,
    /// The search of `/proc` may have seen them want it as late as this.
    searched_until: Nanos,
    /// What real-time tasks may use of each period, if the kernel throttles them.
    real_time_share: Option<Nanos>,
    /// When the CPU last idled.
    pub busy_since: Nanos,
}

fn is_deadline(task: &Task) -> bool {
    matches!(task.scheduling.policy, Policy::Deadline { .. })
}

/// Whether a thread that leaves the CPU still runnable, with runtime to spare, has yielded it. Only these two kinds of
/// task can preempt a deadline thread.
pub fn has_yielded(task: &Task, successor: &Task) -> bool {
    is_deadline(task) && !is_deadline(successor) && !successor.is_migration_thread()
}

pub fn count_throttle(process: &mut Process, task: &Task) -> Throttle {
    let by = Throttle::of(task.scheduling.policy);
    *process.throttles.entry(by).or_default() += 1;
    if task.scheduling.quota.is_some() {
        process.quota.clone_from(&task.scheduling.quota);
    }
    by
}

pub fn throttle(processes: &mut Processes, task: &Arc<Task>, is_certain: bool) {
    let process = processes.get_or_add(task);
    let by = count_throttle(process, task);
    let thread = process.threads.get_or_add(task);
    thread.may_have_been_throttled = false;
    if let Some(gap) = &mut thread.gap {
        gap.hold_up = HoldUp::Throttled { by, is_certain };
    }
}

/// The thread has turned up on another CPU, which is explanation enough for this one's idling.
pub fn found_elsewhere(processes: &mut Processes, task: &Task) {
    let Some(thread) = processes.known_thread(task) else { return };
    let Some(gap) = &mut thread.gap else { return };
    thread.may_have_been_throttled &= is_deadline(task);
    match gap.hold_up {
        HoldUp::Throttled { is_certain: true, .. } => {}
        HoldUp::Throttled { by, is_certain: false } => {
            gap.hold_up = HoldUp::Migrated;
            processes.get_or_add(task).throttles.entry(by).and_modify(|count| *count -= 1);
        }
        _ => gap.hold_up = HoldUp::Migrated,
    }
}

impl Waiting {
    pub fn new(setup: &WatchSetup, searched_until: Nanos) -> Self {
        let real_time_share = setup.system.rt_throttle.map(|(runtime_us, _)| runtime_us.saturating_mul(1000));
        Self { real_time_share, searched_until, ..Self::default() }
    }

    pub fn add_from_start(&mut self, task: &Arc<Task>) {
        self.from_start.insert(task.tid, task.clone());
    }

    pub fn note_sleep(&mut self, task: &Task) {
        self.from_start.remove(&task.tid);
    }

    pub fn add(&mut self, task: &Arc<Task>) {
        self.threads.insert(task.tid, task.clone());
    }

    pub fn remove(&mut self, task: &Task) {
        self.threads.remove(&task.tid);
    }

    /// Finds out whether a preempted thread has been off the CPU until `at` only because it was throttled.
    pub fn explain_wait(&self, processes: &mut Processes, history: &History, task: &Arc<Task>, at: Nanos) {
        let Some(thread) = processes.known_thread(task) else { return };
        let Some(OpenGap { kind: GapKind::Preemption, hold_up: HoldUp::Tasks, since, is_from_before, .. }) = thread.gap
        else {
            return;
        };
        let wait = if is_from_before { since.max(self.searched_until) } else { since }..at;
        let is_from_start = self.from_start.contains_key(&task.tid);
        if throttle_signs::find(history, task, &wait).is_some()
            || (is_from_start && throttle_signs::fits_an_unseen_past(history, task, &wait))
        {
            throttle(processes, task, false);
        } else if is_from_start && throttle_signs::has_idled(history, &wait) {
            thread.may_have_been_throttled = true;
            // It waits for its next period. Like any first stop, this one is taken for a yield.
            if is_from_before && is_deadline(task) {
                thread.fall_asleep(since);
            }
        }
    }

    /// A report shows the waits that are still going on.
    pub fn explain_waits(&self, at: Nanos, processes: &mut Processes, history: &History) {
        for task in self.threads.values().chain(self.from_start.values()) {
            self.explain_wait(processes, history, task, at);
        }
    }

    /// Finds for each waiting thread why it does not get a CPU that has gone idle.
    pub fn explain_idle(&mut self, at: Nanos, processes: &mut Processes) {
        for task in std::mem::take(&mut self.threads).into_values() {
            let Some(thread) = processes.known_thread(&task) else { continue };
            thread.budget.trust_from(at);
            let Some(gap @ OpenGap { kind: GapKind::Preemption, .. }) = &mut thread.gap else { continue };
            let since = gap.since;
            let has_quota = task.scheduling.quota.is_some();
            match gap.hold_up {
                HoldUp::MigrationThread => gap.hold_up = HoldUp::Migrated,
                HoldUp::Migrated | HoldUp::Throttled { .. } => {}
                // It yielded, and another deadline thread happened to be next.
                HoldUp::Tasks if is_deadline(&task) => {
                    thread.budget.give_up();
                    thread.fall_asleep(since);
                }
                // It gave way to the idle task itself.
                HoldUp::Tasks if since == at => throttle(processes, &task, has_quota),
                // Other tasks ran first, and another CPU may have taken the thread meanwhile.
                HoldUp::Tasks if has_quota || self.may_have_used_real_time_share(&task, since) => {
                    throttle(processes, &task, false);
                }
                HoldUp::Tasks => {}
            }
        }
    }

    /// The CPU may have been busy before the watch began, so half the share is taken as enough.
    fn may_have_used_real_time_share(&self, task: &Task, until: Nanos) -> bool {
        matches!(task.scheduling.policy, Policy::RealTime { .. })
            && self.real_time_share.is_some_and(|share| until.saturating_sub(self.busy_since) >= share / 2)
    }
}
