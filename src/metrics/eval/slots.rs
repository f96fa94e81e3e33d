//! Where each value stands in the flat list that a CPU or task has: the inputs, then every counter of the plan.

use crate::{metrics::define::inputs::Input, sample::Plan};
use std::ops::Range;

#[derive(Debug)]
pub struct Slots {
    /// The slot of each group's first counter, and at the end the slot after the last counter.
    group_starts: Vec<usize>,
}

impl Slots {
    pub fn new(plan: &Plan) -> Self {
        let mut group_starts = vec![Input::ALL.len()];
        for (index, group) in plan.groups.iter().enumerate() {
            group_starts.push(group_starts[index] + group.counters.len());
        }
        Self { group_starts }
    }

    pub fn len(&self) -> usize {
        self.group_starts[self.group_starts.len() - 1]
    }

    pub fn of_group(&self, group: usize) -> Range<usize> {
        self.group_starts[group]..self.group_starts[group + 1]
    }

    /// The group whose counter has this slot, if it is a counter's.
    pub fn group_at(&self, slot: usize) -> Option<usize> {
        let following = self.group_starts.partition_point(|&start| start <= slot);
        if following == 0 || following == self.group_starts.len() { None } else { Some(following - 1) }
    }
}
