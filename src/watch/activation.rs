//! Tells the sleep that ends a thread's activation from a block in the middle of one, and keeps its latencies.

use super::{distribution::Distribution, wakeups::Wakeup};
use crate::{base::units::Nanos, sample::trace::Wait};
use std::sync::Arc;

/// A thread is paced by a timer once that has woken it this often, and for one in this many of its wake-ups.
const PACED_AFTER: u64 = 3;

/// Where a thread blocked.
#[derive(Debug, Clone)]
pub struct Block {
    pub wait: Wait,
    /// Empty if it is unknown.
    pub function: Arc<str>,
    /// When a sleep by the clock is to end.
    pub due: Option<Nanos>,
}

impl Block {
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

/// Learns where a thread that is paced by a timer waits for its next period.
#[derive(Debug, Clone, Default)]
pub struct Pacing {
    function: Option<Arc<str>>,
    timer_wakeups: u64,
    wakeups: u64,
}

impl Pacing {
    pub fn learn(&mut self, block: &Block, is_by_timer: bool) {
        self.wakeups += 1;
        if !is_by_timer {
            return;
        }
        if self.function.as_ref() == Some(&block.function) {
            self.timer_wakeups += 1;
        } else if !self.is_paced() {
            *self = Self { function: Some(block.function.clone()), timer_wakeups: 1, wakeups: 1 };
        }
    }

    fn is_paced(&self) -> bool {
        self.timer_wakeups >= PACED_AFTER && self.timer_wakeups * PACED_AFTER >= self.wakeups
    }

    /// Whether the thread still has work to do when it blocks like this.
    pub fn is_unplanned(&self, block: &Block) -> bool {
        block.wait.is_involuntary()
            || block.wait == Wait::PiFutex
            || (self.is_paced() && self.function.as_ref() != Some(&block.function))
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
    pub fn without_histograms() -> Self {
        let none = Distribution::without_histogram;
        Self { whole: none(), timer: none(), thread: none() }
    }

    pub fn record(&mut self, wakeup: &Wakeup, until: Nanos) {
        let woken = wakeup.woken_at(until);
        self.whole.record(until.saturating_sub(wakeup.due));
        if wakeup.is_by_timer() {
            self.timer.record(woken.saturating_sub(wakeup.due));
        }
        self.thread.record(until - woken);
    }
}
