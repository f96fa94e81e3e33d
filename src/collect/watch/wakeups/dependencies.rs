//! The tasks on which the workload depends: those that wake it, those that wake these, and so on.

use crate::{
    base::units::{Nanos, SECOND},
    machine::CpuId,
    sample::Pid,
};
use std::{cmp::Reverse, collections::HashMap};

/// From the workload to the farthest task that counts.
const MOST_STEPS: u32 = 4;
/// A task counts for this long after a waking, or for twice its longest pause between two, within the longest time.
const SHORTEST_LIFETIME: Nanos = 5 * SECOND;
const LONGEST_LIFETIME: Nanos = 600 * SECOND;
const MOST_REMEMBERED: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Dependency {
    pub tid: Pid,
    pub cpu: CpuId,
    /// 1 for a task that wakes the workload itself.
    pub steps: u32,
}

struct Known {
    dependency: Dependency,
    last_seen: Nanos,
    lifetime: Nanos,
}

impl Known {
    fn holds_at(&self, now: Nanos) -> bool {
        now.saturating_sub(self.last_seen) <= self.lifetime
    }
}

/// Each number of steps has a lifetime of its own, so that two tasks which wake each other do not count for ever.
#[derive(Default)]
pub struct Dependencies(HashMap<Pid, Vec<Known>>);

impl Dependencies {
    pub fn note(&mut self, at: Nanos, dependency: Dependency) {
        let is_full = self.0.len() >= MOST_REMEMBERED && !self.0.contains_key(&dependency.tid);
        if dependency.steps > MOST_STEPS || is_full {
            return;
        }
        let of_task = self.0.entry(dependency.tid).or_default();
        match of_task.iter_mut().find(|known| known.dependency == dependency) {
            Some(known) => {
                let pause = at.saturating_sub(known.last_seen);
                known.lifetime = pause.saturating_mul(2).clamp(known.lifetime, LONGEST_LIFETIME);
                known.last_seen = at;
            }
            None => of_task.push(Known { dependency, last_seen: at, lifetime: SHORTEST_LIFETIME }),
        }
    }

    /// How far a task is from the workload, if that depends on it.
    pub fn steps_to(&self, tid: Pid, now: Nanos) -> Option<u32> {
        self.0.get(&tid)?.iter().filter(|known| known.holds_at(now)).map(|known| known.dependency.steps).min()
    }

    /// The nearest first, and of those the latest.
    pub fn current(&mut self, now: Nanos, exists: impl Fn(Pid) -> bool) -> Vec<Dependency> {
        let is_crowded = self.0.len() > MOST_REMEMBERED / 2;
        self.0.retain(|&tid, of_task| {
            of_task.retain(|known| known.holds_at(now) || (!is_crowded && now < known.last_seen + LONGEST_LIFETIME));
            !of_task.is_empty() && exists(tid)
        });
        let mut current: Vec<&Known> = self.0.values().flatten().filter(|known| known.holds_at(now)).collect();
        current.sort_by_key(|known| (known.dependency.steps, Reverse(known.last_seen)));
        current.into_iter().map(|known| known.dependency).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WAKER: Dependency = Dependency { tid: 7, cpu: 1, steps: 1 };

    #[test]
    fn a_waker_counts_until_it_exits_or_falls_silent_and_a_rare_one_for_longer() {
        let mut all = Dependencies::default();
        all.note(0, WAKER);
        assert_eq!(all.current(5 * SECOND, |_| true), [WAKER]);
        assert_eq!(all.current(6 * SECOND, |_| true), []);
        all.note(60 * SECOND, WAKER);
        assert_eq!([180, 181].map(|second| all.steps_to(7, second * SECOND)), [Some(1), None]);
        assert_eq!(all.current(61 * SECOND, |_| false), []);
    }

    #[test]
    fn two_tasks_that_wake_each_other_lapse_once_they_leave_the_workload_alone() {
        let mut all = Dependencies::default();
        all.note(0, WAKER);
        for now in (0..60).map(|second| second * SECOND) {
            for (woken, tid) in [(7, 8), (8, 7)] {
                if let Some(steps) = all.steps_to(woken, now) {
                    all.note(now, Dependency { tid, cpu: 1, steps: steps + 1 });
                }
            }
            assert_eq!(all.current(now, |_| true).is_empty(), now > 20 * SECOND, "{now}");
        }
    }
}
