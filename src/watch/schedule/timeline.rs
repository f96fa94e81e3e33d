//! How a CPU's time was shared in each of the latest refreshes.

use crate::base::units::Nanos;
use std::collections::VecDeque;

const MOST_SLICES: usize = 400;

/// One refresh of the timeline.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Slice {
    pub length: Nanos,
    pub workload: Nanos,
    pub intruders: Nanos,
    pub idle: Nanos,
    /// The longest preemption or wake-up latency.
    pub worst_delay: Nanos,
}

#[derive(Debug, Clone, Default)]
pub struct Timeline {
    /// Oldest first.
    pub slices: VecDeque<Slice>,
    /// When the slice in progress began.
    pub start: Nanos,
    /// The time of all tasks in that slice. Which of them is the workload is known only at its end.
    pub busy: Nanos,
    pub idle: Nanos,
}

impl Timeline {
    pub fn end_slice(&mut self, until: Nanos, workload: Nanos, worst_delay: Nanos) {
        if self.slices.len() == MOST_SLICES {
            self.slices.pop_front();
        }
        self.slices.push_back(Slice {
            length: until.saturating_sub(self.start),
            workload,
            intruders: self.busy.saturating_sub(workload),
            idle: self.idle,
            worst_delay,
        });
        self.start = until;
        self.clear_slice();
    }

    pub fn clear_slice(&mut self) {
        self.busy = 0;
        self.idle = 0;
    }
}
