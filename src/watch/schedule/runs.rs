//! How often and for how long tasks ran, by name.

use crate::base::units::Nanos;
use std::collections::BTreeMap;

const MOST_NAMES: usize = 512;
const OTHER_NAMES: &str = "(other names)";
/// The name of every task that the kernel does not identify to us.
pub const UNSEEN: &str = "(outside this pid namespace)";

#[derive(Debug, Clone, Copy, Default)]
pub struct Runs {
    pub tasks: u64,
    pub runs: u64,
    pub total: Nanos,
    pub longest: Nanos,
}

impl Runs {
    pub fn one(length: Nanos, is_new_task: bool) -> Self {
        Self { tasks: is_new_task.into(), runs: 1, total: length, longest: length }
    }

    fn absorb(&mut self, other: Self) {
        self.tasks += other.tasks;
        self.runs += other.runs;
        self.total = self.total.saturating_add(other.total);
        self.longest = self.longest.max(other.longest);
    }
}

/// Names beyond a limit share one entry.
#[derive(Debug, Clone, Default)]
pub struct RunsByName(pub BTreeMap<String, Runs>);

impl RunsByName {
    pub fn add(&mut self, name: &str, more: Runs) {
        // This runs at every switch, so a name that is known is not copied.
        if let Some(runs) = self.0.get_mut(name) {
            runs.absorb(more);
        } else {
            let name = if self.0.len() < MOST_NAMES { name } else { OTHER_NAMES };
            self.0.entry(name.to_owned()).or_default().absorb(more);
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        for (name, runs) in &other.0 {
            self.add(name, *runs);
        }
    }
}
