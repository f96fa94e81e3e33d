//! How far a watch has come, and what it has missed on the way.

use crate::{
    base::units::{Nanos, timestamp},
    sample::trace::{Ending, ListedProcess, Task, WatchSetup, selector},
};
use std::{collections::HashMap, sync::Arc};

/// The exit of a thread that `--thread` names, or of one of several processes.
#[derive(Debug, Clone, PartialEq)]
pub struct Death {
    pub name: String,
    /// With the warm-up.
    pub at: Nanos,
}

#[derive(Debug, Clone, Default)]
pub struct Progress {
    pub setup: Arc<WatchSetup>,
    pub lost_tracepoints: u64,
    pub last_loss: Option<Nanos>,
    pub first_death: Option<Death>,
    pub lacks_traces: bool,
    /// The warm-up, once it has passed. The other times here count from its end.
    pub skipped: Option<Nanos>,
    /// Where the totals begin. It is `None` until the refresh that ends the warm-up.
    pub totals_since: Option<Nanos>,
    /// The selectors of `--thread` whose thread has not run.
    pub unmatched: Vec<String>,
    /// Those of several processes of which no thread has run.
    pub unseen: Vec<ListedProcess>,
    /// The named workload has run on some watched CPU.
    pub has_run: bool,
    pub until: Nanos,
    /// The time of the last refresh, which is as far as the totals reach.
    pub refreshed_at: Nanos,
    pub ending: Option<Ending>,
    /// The functions of each stack in a program, by its id.
    pub user_stacks: HashMap<u32, Arc<str>>,
}

impl Progress {
    /// With the warm-up.
    pub fn elapsed(&self) -> Nanos {
        self.until + self.skipped.unwrap_or(0)
    }

    /// The wall clock at a time that counts from the end of the warm-up.
    pub fn timestamp(&self, at: Nanos) -> String {
        timestamp(self.setup.unix_time.saturating_add(self.skipped.unwrap_or(0)).saturating_add(at))
    }

    pub fn is_warming_up(&self) -> bool {
        self.setup.limits.warmup.is_some() && self.skipped.is_none()
    }

    pub fn note_running(&mut self, task: &Task) {
        self.unseen.retain(|process| process.pid != task.pid);
        if task.chosen {
            self.has_run = true;
            self.unmatched.retain(|own| !selector::matches_thread(own, task));
        }
    }
}
