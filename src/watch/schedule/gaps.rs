//! A gap is a stretch of time for which a thread was off the CPU.

use crate::{
    base::units::Nanos,
    watch::{
        distribution::Distribution,
        report::{GapKind, Throttle},
    },
};

const WORST_KEPT: usize = 5;

/// A gap whose thread has not run again.
#[derive(Debug, Clone, Copy)]
pub struct OpenGap {
    pub kind: GapKind,
    pub since: Nanos,
    /// When the task that took over left the CPU again.
    pub successor_left: Option<Nanos>,
    pub hold_up: HoldUp,
    /// The thread was found waiting at the start. No record tells whether it had been preempted or woken, so the wait
    /// counts as both a preemption and a latency.
    pub is_from_before: bool,
}

/// What keeps a preempted thread off the CPU.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HoldUp {
    /// Other tasks, as far as is known.
    Tasks,
    /// The migration thread took over, which may or may not have come to move this thread.
    MigrationThread,
    /// The CPU then idled, so it did move the thread.
    Migrated,
    /// Unless it is certain, the thread may yet turn out to have gone to another CPU.
    Throttled { by: Throttle, is_certain: bool },
}

impl OpenGap {
    pub fn new(kind: GapKind, since: Nanos) -> Self {
        Self { kind, since, successor_left: None, hold_up: HoldUp::Tasks, is_from_before: false }
    }

    pub fn length(&self, until: Nanos) -> Nanos {
        until.saturating_sub(self.since)
    }
}

#[derive(Debug, Clone)]
pub struct Gap {
    pub kind: GapKind,
    pub since: Nanos,
    pub length: Nanos,
    pub cause: String,
    /// The search for its waker has been made.
    pub is_followed: bool,
}

/// The gaps of one kind that have ended.
#[derive(Debug, Clone, Default)]
pub struct ClosedGaps {
    pub lengths: Distribution,
    /// Longest first.
    pub worst: Vec<Gap>,
}

impl ClosedGaps {
    /// Finding a cause takes a search, so `cause` is called only for a gap that is among the worst.
    pub fn record(&mut self, gap: &OpenGap, until: Nanos, cause: impl FnOnce() -> String) {
        let length = gap.length(until);
        self.lengths.record(length);
        let rank = self.worst.partition_point(|known| known.length >= length);
        if rank < WORST_KEPT {
            self.worst
                .insert(rank, Gap { kind: gap.kind, since: gap.since, length, cause: cause(), is_followed: false });
            self.worst.truncate(WORST_KEPT);
        }
    }
}
