//! The threads that are due to run, and have not yet. A thread may run on another CPU than the one that it slept on,
//! so these belong to the whole watch.

use crate::{
    base::units::Nanos,
    machine::CpuId,
    sample::{
        Pid,
        trace::{Departure, Task, Waker},
    },
};
use std::{collections::HashMap, sync::Arc};

const MOST_PENDING: usize = 200_000;

#[derive(Debug, Clone, Default)]
pub struct Wakeup {
    pub task: Arc<Task>,
    /// Where it is to run.
    pub cpu: CpuId,
    pub due: Nanos,
    /// `None` while its timer has not fired.
    pub waking: Option<Waking>,
    pub waking_task: Option<Arc<Task>>,
    /// It was woken while it still had the CPU. Either that kept it from blocking, or it ends the next block at once.
    may_be_spent: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Waking {
    pub at: Nanos,
    pub on: CpuId,
    pub waker: Waker,
}

impl Wakeup {
    pub fn is_by_timer(&self) -> bool {
        self.waking.is_none_or(|waking| matches!(waking.waker, Waker::Timer { .. } | Waker::SoftTimer { .. }))
    }

    /// When it became runnable, as seen at `now`.
    pub fn woken_at(&self, now: Nanos) -> Nanos {
        self.waking.map_or(now, |waking| waking.at.min(now))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Wakeups(HashMap<Pid, Wakeup>);

impl Wakeups {
    /// Returns the one that it replaces.
    fn insert(&mut self, wakeup: Wakeup) -> Option<Wakeup> {
        // A thread that is left out wakes unmeasured, which keeps a limit from passing.
        if self.0.len() < MOST_PENDING { self.0.insert(wakeup.task.tid, wakeup) } else { None }
    }

    /// This and `leave` return an earlier wake-up that turns out to have kept the thread from blocking.
    pub fn wake(
        &mut self,
        task: &Arc<Task>,
        cpu: CpuId,
        waking: Waking,
        waking_task: Option<Arc<Task>>,
    ) -> Option<Wakeup> {
        let due = match waking.waker {
            Waker::Timer { delay } | Waker::SoftTimer { delay, .. } => waking.at.saturating_sub(delay),
            Waker::Task { .. } | Waker::Interrupt => waking.at,
        };
        self.insert(Wakeup { task: task.clone(), cpu, due, waking: Some(waking), waking_task, may_be_spent: false })
    }

    /// A thread leaves a CPU. `due` is the end of its sleep, if it sleeps by the clock.
    pub fn leave(&mut self, task: &Arc<Task>, cpu: CpuId, departure: Departure, due: Option<Nanos>) -> Option<Wakeup> {
        if departure != Departure::Blocked {
            return self.take(task);
        }
        if let Some(due) = due {
            return self.insert(Wakeup { task: task.clone(), cpu, due, ..Wakeup::default() });
        }
        self.0.get_mut(&task.tid)?.may_be_spent = true;
        None
    }

    pub fn take(&mut self, task: &Task) -> Option<Wakeup> {
        // This runs at every switch of a storm, in which nobody is woken.
        if self.0.is_empty() { None } else { self.0.remove(&task.tid) }
    }

    /// The thread has just been woken, and was due this long before.
    pub fn backdate(&mut self, task: &Task, delay: Nanos) {
        if let Some(wakeup) = self.0.get_mut(&task.tid) {
            wakeup.due = wakeup.due.saturating_sub(delay);
        }
    }

    pub fn move_to(&mut self, task: &Task, cpu: CpuId) {
        if let Some(wakeup) = self.0.get_mut(&task.tid) {
            wakeup.cpu = cpu;
        }
    }

    /// Time begins again at `at`. A thread that was due by then is due at once.
    pub fn restart(&mut self, at: Nanos) {
        for wakeup in self.0.values_mut() {
            wakeup.due = wakeup.due.saturating_sub(at);
            if let Some(waking) = &mut wakeup.waking {
                waking.at = waking.at.saturating_sub(at);
            }
        }
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn overdue_of(&self, task: &Task, now: Nanos) -> Option<&Wakeup> {
        self.0.get(&task.tid).filter(|wakeup| wakeup.due < now && !wakeup.may_be_spent)
    }

    /// Those that are surely late for a CPU, the longest wait first.
    pub fn overdue(&self, cpu: CpuId, now: Nanos) -> Vec<&Wakeup> {
        let is_overdue = |wakeup: &&Wakeup| wakeup.cpu == cpu && wakeup.due < now && !wakeup.may_be_spent;
        let mut overdue: Vec<&Wakeup> = self.0.values().filter(is_overdue).collect();
        overdue.sort_by_key(|wakeup| (wakeup.due, wakeup.task.tid));
        overdue
    }
}
