//! Where a thread blocks, and how late it wakes.

use crate::{
    base::units::Nanos,
    sample::trace::{Wait, WaitCall, Waker},
    watch::{distribution::Distribution, report::Cause, schedule::Wakeup, spikes::Span},
};
use std::{ops::Range, sync::Arc};

/// Where a thread blocked.
#[derive(Debug, Clone)]
pub struct Block {
    pub wait: Wait,
    /// Empty if it is unknown.
    pub function: Arc<str>,
    /// When a sleep by the clock is to end.
    pub due: Option<Nanos>,
    pub call: Option<WaitCall>,
}

impl Block {
    /// A SCHED_DEADLINE thread that yields sleeps until its next period.
    pub fn of_yield() -> Self {
        Self { wait: Wait::Clock, function: "sched_yield".into(), due: None, call: None }
    }

    /// A sleep for a length of time, and not until a point in time.
    pub fn is_delay(&self) -> bool {
        self.wait == Wait::Clock && self.call.is_some_and(|call| call.object.is_none())
    }

    /// Nothing tells whether it is a wait for a mutex.
    pub fn may_hide_lock(&self) -> bool {
        self.call.is_none() && (self.wait == Wait::Futex || self.function.is_empty())
    }

    /// Completes "it waited for ...".
    pub fn describe(&self) -> String {
        let what = match self.wait {
            Wait::Clock => "a timer",
            Wait::Futex | Wait::PiFutex => "a futex",
            Wait::PageFault => "a page fault",
            Wait::Io => "I/O",
            Wait::Kernel => "the kernel",
            Wait::Other => "an event",
        };
        if self.function.is_empty() { what.into() } else { format!("{what} ({})", self.function) }
    }
}

/// A block, and the time that it took.
#[derive(Debug, Clone)]
pub struct Stall {
    pub time: Range<Nanos>,
    pub block: Block,
}

impl Stall {
    pub fn length(&self) -> Nanos {
        self.time.end.saturating_sub(self.time.start)
    }

    /// When the cycle was due that ends this wait, if one does.
    pub fn cycle_due(&self, wakeup: Option<&Wakeup>) -> Option<Nanos> {
        let Some(wakeup) = wakeup else { return Some(self.time.end) };
        // A thread that is catching up asks for a time in the past, and the kernel may still let it block.
        let is_behind = wakeup.is_by_timer() && wakeup.due <= self.time.start;
        let is_by_task = wakeup.waking.is_some_and(|waking| matches!(waking.waker, Waker::Task { .. }));
        let is_signal = is_by_task && self.block.wait == Wait::Clock;
        (!is_behind && !is_signal).then_some(wakeup.due)
    }

    pub fn span(&self) -> Span {
        Span { time: self.time.clone(), cause: Cause::Blocked, name: self.block.describe() }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Latencies {
    /// From when the thread was due until it ran.
    pub whole: Distribution,
    /// From a timer's expiry until it woke the thread.
    pub timer: Distribution,
    /// From the waking until the thread ran.
    pub thread: Distribution,
}

impl Latencies {
    pub fn record(&mut self, wakeup: &Wakeup, until: Nanos) {
        let woken = wakeup.woken_at(until);
        self.whole.record(until.saturating_sub(wakeup.due));
        if wakeup.is_by_timer() {
            self.timer.record(woken.saturating_sub(wakeup.due));
        }
        self.thread.record(until - woken);
    }
}
