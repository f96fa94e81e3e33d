//! The times of which the log has every switch: of a CPU, or of one thread there.

use crate::base::units::Nanos;
use std::{collections::VecDeque, ops::Range};

const MOST_KEPT: usize = 64;

/// Oldest first. While the switches are recorded, the last has no end.
#[derive(Debug, Clone, Default)]
pub struct Coverage(VecDeque<Range<Nanos>>);

impl Coverage {
    pub fn begin(&mut self, at: Nanos) {
        if self.0.len() == MOST_KEPT {
            self.0.pop_front();
        }
        self.0.push_back(at..Nanos::MAX);
    }

    pub fn end(&mut self, at: Nanos) {
        if let Some(time) = self.0.back_mut().filter(|time| time.end == Nanos::MAX) {
            time.end = at;
        }
    }

    pub fn is_open(&self) -> bool {
        self.0.back().is_some_and(|time| time.end == Nanos::MAX)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Since when it has been unbroken at a time.
    pub fn since(&self, at: Nanos) -> Option<Nanos> {
        self.0.iter().find(|time| time.start <= at && at <= time.end).map(|time| time.start)
    }
}
