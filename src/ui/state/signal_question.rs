//! The question that comes before a signal.

use super::direction::Direction;
use crate::{base::units::Nanos, sample::Pid};
use nix::sys::signal::Signal::{self, *};

/// The first is offered first.
const SIGNALS: [Signal; 9] = [SIGTERM, SIGKILL, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGCONT, SIGUSR1, SIGUSR2];

/// It keeps the process that was selected when it was asked, whatever the list does meanwhile.
#[derive(Debug, Clone, PartialEq)]
pub struct SignalQuestion {
    pub pid: Pid,
    pub started: Nanos,
    /// Such as `db (7) of postgres`.
    pub process: String,
    choice: usize,
}

impl SignalQuestion {
    pub fn new(pid: Pid, started: Nanos, process: String) -> Self {
        Self { pid, started, process, choice: 0 }
    }

    pub fn signal(&self) -> Signal {
        SIGNALS[self.choice]
    }

    pub fn with_next_signal(self, direction: Direction) -> Self {
        Self { choice: direction.cycle(self.choice, SIGNALS.len()), ..self }
    }
}
