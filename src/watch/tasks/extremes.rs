//! The worst figures of some threads, to which what was open at its start, an exit or its end belongs.

use crate::{
    base::units::Nanos,
    sample::trace::{Task, ThreadFigure},
};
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

#[derive(Debug, Clone)]
pub struct Exit {
    pub at: Nanos,
    pub task: Arc<Task>,
}

/// `None` where there was none.
#[derive(Debug, Clone, Default)]
pub struct Extremes {
    pub period: Option<Nanos>,
    pub run: Option<Nanos>,
    pub latency: Option<Nanos>,
    pub preemption: Option<Nanos>,
    pub missed: Option<u64>,
    /// A thread that may be periodic, and whose missed cycles could not be counted.
    pub uncounted: Option<Arc<Task>>,
    pub first_exit: Option<Exit>,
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
    pub fn figure(&self, figure: ThreadFigure) -> Option<u64> {
        match figure {
            ThreadFigure::Latency => self.latency,
            ThreadFigure::Run => self.run,
            ThreadFigure::Period => self.period,
            ThreadFigure::Preemption => self.preemption,
            ThreadFigure::Missed => self.missed,
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.period = self.period.max(other.period);
        self.run = self.run.max(other.run);
        self.latency = self.latency.max(other.latency);
        self.preemption = self.preemption.max(other.preemption);
        self.missed = self.missed.max(other.missed);
        self.uncounted = self.uncounted.take().into_iter().chain(other.uncounted).min_by_key(|task| task.tid);
        let exits = self.first_exit.take().into_iter().chain(other.first_exit);
        self.first_exit = exits.min_by_key(|exit| (exit.at, exit.task.tid));
        self.possible_period = longer(self.possible_period.take(), other.possible_period);
        self.possible_run = longer(self.possible_run.take(), other.possible_run);
        self.joined_run = longer(self.joined_run.take(), other.joined_run);
    }
}
