//! Tells whether a runnable thread was throttled while it waited. The kernel writes no record of that.

use super::history::{History, Occupant};
use crate::{
    base::units::{Nanos, SECOND},
    sample::trace::{Policy, Task, Throttled},
    watch::report::Throttle,
};
use std::ops::Range;

/// The way out of an idle state is shorter than this.
const SHORTEST: Nanos = SECOND / 1000;
/// An ordinary task's turn on the CPU is usually shorter than this.
const LONGER_THAN_A_TURN: Nanos = SECOND / 200;

/// What a CPU ran in some time, as far as its history reaches.
#[derive(Default)]
struct Usage {
    idle: Nanos,
    ordinary: Nanos,
    real_time: Nanos,
    all: Nanos,
}

fn usage(history: &History, time: &Range<Nanos>) -> Usage {
    let mut usage = Usage::default();
    for run in history.runs_in(time) {
        let length = run.end.min(time.end).saturating_sub(run.start.max(time.start));
        usage.all += length;
        match &run.occupant {
            Occupant::Idle => usage.idle += length,
            Occupant::Task(task) => match task.scheduling.policy {
                Policy::Normal => usage.ordinary += length,
                Policy::RealTime { .. } | Policy::Deadline { .. } => usage.real_time += length,
                Policy::Unknown => {}
            },
            Occupant::Unseen { .. } | Occupant::Unknown => {}
        }
    }
    usage
}

/// Behind other ordinary tasks, only its length tells a stop from a wait for a turn.
fn is_like_a_stop(length: Nanos, throttled: Throttled, period: Nanos) -> bool {
    let typical = (throttled.time / throttled.count.max(1)).min(period);
    length >= LONGER_THAN_A_TURN.max(typical / 2) && length / 2 <= throttled.time
}

fn was_quota(history: &History, task: &Task, wait: &Range<Nanos>) -> Option<bool> {
    let (throttled, period) = (task.scheduling.throttled?, task.scheduling.quota.as_ref()?.period);
    let seen = usage(history, wait);
    let has_sign = seen.idle >= SHORTEST || is_like_a_stop(wait.end - wait.start, throttled, period);
    // It would have waited for a real-time task anyway.
    Some(has_sign && 2 * seen.real_time < seen.all)
}

/// Neither the idle task nor an ordinary one runs ahead of a real-time thread that may run.
fn was_passed_over(history: &History, wait: &Range<Nanos>) -> bool {
    let seen = usage(history, wait);
    seen.idle + seen.ordinary >= SHORTEST.max(seen.all / 2)
}

fn was_real_time_share(history: &History, wait: &Range<Nanos>) -> Option<bool> {
    let share = history.real_time_share?;
    if !was_passed_over(history, wait) {
        return Some(false);
    }
    let before = usage(history, &(wait.start.saturating_sub(share)..wait.start));
    // The history of a CPU that switches often covers only the end of that time.
    Some(wait.start >= share / 2 && 2 * before.real_time > before.all)
}

/// For longer than it takes a CPU to wake.
pub fn has_idled(history: &History, wait: &Range<Nanos>) -> bool {
    wait.end.saturating_sub(wait.start) >= SHORTEST && usage(history, wait).idle >= SHORTEST
}

/// Whether a wait looks like throttling, if the thread may have used up its allowance before the watch began.
pub fn fits_an_unseen_past(history: &History, task: &Task, wait: &Range<Nanos>) -> bool {
    match task.scheduling.policy {
        Policy::Normal => task.scheduling.quota.is_some() && has_idled(history, wait),
        Policy::RealTime { .. } => history.real_time_share.is_some() && was_passed_over(history, wait),
        // A deadline thread that has yielded waits in the same way.
        Policy::Deadline { .. } | Policy::Unknown => false,
    }
}

pub fn find(history: &History, task: &Task, wait: &Range<Nanos>) -> Option<Throttle> {
    if wait.end.saturating_sub(wait.start) < SHORTEST {
        return None;
    }
    let was_throttled = match task.scheduling.policy {
        Policy::Normal => was_quota(history, task, wait)?,
        Policy::RealTime { .. } => was_real_time_share(history, wait)?,
        // A deadline thread's own budget is followed run by run.
        Policy::Deadline { .. } | Policy::Unknown => false,
    };
    was_throttled.then(|| Throttle::of(task.scheduling.policy))
}
