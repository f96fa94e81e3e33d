//! What one task was doing in a time, on whichever CPU.

use super::log::{Change, Entry, Lock, SchedulerLog};
use crate::{
    base::units::Nanos,
    machine::CpuId,
    sample::{Pid, trace::Departure},
};
use std::ops::Range;

#[derive(Debug, Clone, Copy)]
pub enum State<'a> {
    Running,
    /// It wanted the CPU.
    Runnable,
    /// Without a waking, it may have been runnable for some of the time.
    Blocked {
        lock: Option<Lock>,
        waking: Option<&'a Entry>,
    },
    /// The log does not cover its CPU.
    Untraced,
}

#[derive(Debug, Clone)]
pub struct Stretch<'a> {
    pub time: Range<Nanos>,
    pub cpu: CpuId,
    pub state: State<'a>,
}

impl Stretch<'_> {
    pub fn length(&self) -> Nanos {
        self.time.end.saturating_sub(self.time.start)
    }
}

/// Off its CPU, and not known to want it.
const ABSENT: State = State::Blocked { lock: None, waking: None };

struct Activity<'a> {
    log: &'a SchedulerLog,
    tid: Pid,
    whole: Range<Nanos>,
    stretches: Vec<Stretch<'a>>,
    /// What the entries so far say of the task, and since when.
    state: State<'a>,
    cpu: CpuId,
    since: Nanos,
}

impl<'a> Activity<'a> {
    /// The task has been in `state` up to `until`. That is sure only as far back as the log covers the CPU.
    fn close(&mut self, until: Nanos, cpu: CpuId, state: State<'a>) {
        let known_from = self.log.known_since(self.tid, cpu, until).map_or(until, |since| since.max(self.since));
        for (time, state) in [(self.since..known_from, State::Untraced), (known_from..until, state)] {
            let time = time.start.max(self.whole.start)..time.end.min(self.whole.end);
            if !time.is_empty() {
                self.stretches.push(Stretch { time, cpu, state });
            }
        }
        (self.since, self.cpu) = (until, cpu);
    }

    /// Whether the log has every switch of the task from its last entry to `at`.
    fn is_unbroken(&self, cpu: CpuId, at: Nanos) -> bool {
        cpu == self.cpu && self.log.known_since(self.tid, cpu, at).is_some_and(|since| since <= self.since)
    }

    fn add(&mut self, entry: &'a Entry) {
        let &Entry { at, cpu, .. } = entry;
        let is_unbroken = self.is_unbroken(cpu, at);
        match (&entry.change, self.state) {
            (Change::Switch { from, departure, lock, .. }, _) if from.tid == self.tid => {
                self.close(at, cpu, State::Running);
                self.state = match departure {
                    Departure::Preempted => State::Runnable,
                    Departure::Blocked => State::Blocked { lock: *lock, waking: None },
                    Departure::Unrecorded => ABSENT,
                };
            }
            (Change::Switch { .. }, state) => {
                if cpu != self.cpu && self.since > 0 {
                    self.close(at, self.cpu, if self.is_unbroken(self.cpu, at) { ABSENT } else { State::Untraced });
                }
                self.close(at, cpu, if is_unbroken { state } else { ABSENT });
                self.state = State::Running;
            }
            // It was woken before it had blocked.
            (Change::Woken { .. }, State::Running | State::Runnable) if is_unbroken => {}
            (Change::Woken { .. }, state) => {
                let lock = if let State::Blocked { lock, .. } = state { lock } else { None };
                self.close(at, cpu, State::Blocked { lock, waking: Some(entry) });
                self.state = State::Runnable;
            }
            (Change::Migrated { to, .. }, state) => {
                self.close(at, cpu, if is_unbroken { state } else { ABSENT });
                (self.state, self.cpu) = (State::Runnable, *to);
            }
        }
    }
}

/// `cpu` is where the task was at the end. If the time ends as it wakes another, `waking` is that entry.
pub fn of<'a>(
    log: &'a SchedulerLog,
    tid: Pid,
    cpu: CpuId,
    time: &Range<Nanos>,
    waking: Option<&Entry>,
) -> Vec<Stretch<'a>> {
    let mut activity = Activity { log, tid, whole: time.clone(), stretches: Vec::new(), state: ABSENT, cpu, since: 0 };
    for entry in log.about(tid, time).into_iter().filter(|entry| waking.is_none_or(|last| entry.order < last.order)) {
        activity.add(entry);
    }
    activity.close(time.end, cpu, if waking.is_some() { State::Running } else { activity.state });
    activity.stretches
}
