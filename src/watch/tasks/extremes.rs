//! The longest period and run of a workload, to which what was open at its start, an exit or its end belongs.

use crate::{base::units::Nanos, sample::trace::Task};
use std::sync::Arc;

/// What is known of a thread that was there when the figures began: at the start, or at the end of the warm-up.
#[derive(Debug, Clone, Copy, Default)]
pub struct Origin {
    /// How often it had woken in its life. `None` if that is unknown.
    pub wakeups: Option<u64>,
    pub was_regular: bool,
    /// It was blocked, and no record tells whether in the middle of a run.
    pub may_hide_run: bool,
    /// Its first activation since, or where the records of it break off.
    pub silent_until: Option<Nanos>,
}

/// A time for which a thread did not wake. It may have been stuck, or have had nothing to do.
#[derive(Debug, Clone, PartialEq)]
pub struct Silence {
    pub length: Nanos,
    pub task: Arc<Task>,
}

/// `None` where there was none.
#[derive(Debug, Clone, Default)]
pub struct Extremes {
    pub period: Option<Nanos>,
    pub run: Option<Nanos>,
    pub possible_period: Option<Silence>,
    pub possible_run: Option<Silence>,
    /// Several runs that may have been one, of a thread whose usual waiting place is unknown.
    pub joined_run: Option<Silence>,
}

fn longer(a: Option<Silence>, b: Option<Silence>) -> Option<Silence> {
    // The id decides a tie, since a replay must name the same thread.
    a.into_iter().chain(b).max_by_key(|silence| (silence.length, silence.task.tid))
}

impl Extremes {
    pub fn absorb(&mut self, other: Self) {
        self.period = self.period.max(other.period);
        self.run = self.run.max(other.run);
        self.possible_period = longer(self.possible_period.take(), other.possible_period);
        self.possible_run = longer(self.possible_run.take(), other.possible_run);
        self.joined_run = longer(self.joined_run.take(), other.joined_run);
    }
}
