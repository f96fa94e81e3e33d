//! A profile as it is shown, in any format and on the screen.

use super::{calls::Calls, frame::Site, settings::Settings, tree::Tree};
use crate::base::units::Nanos;
use std::{collections::HashMap, sync::Arc};

#[derive(Debug, Clone)]
pub struct Row {
    pub site: Site,
    pub samples: u64,
    pub share_pct: f64,
    /// Both are estimates, and absent where the samples are too few.
    pub ipc: Option<f64>,
    pub mpki: Option<f64>,
}

/// What happened beside the samples that the rows hold.
#[derive(Debug, Clone, Copy, Default)]
pub struct Incidents {
    /// Records that the kernel dropped, since a ring was full.
    pub lost: u64,
    /// How often the kernel paused an event, since its samples came too fast.
    pub throttled: u64,
    /// Samples of idle CPUs.
    pub idle: u64,
    /// The samples of every event and task, each of which took an interrupt.
    pub interrupts: u64,
}

impl Incidents {
    pub fn merge(&mut self, other: Self) {
        self.lost += other.lost;
        self.throttled += other.throttled;
        self.idle += other.idle;
        self.interrupts += other.interrupts;
    }
}

#[derive(Debug)]
pub struct Report {
    pub settings: Arc<Settings>,
    pub elapsed: Nanos,
    /// Of the event that the shares are of.
    pub samples: u64,
    pub incidents: Incidents,
    /// The largest share first.
    pub rows: Vec<Row>,
    pub tree: Tree,
    /// What a reader must know to judge it, in sentences.
    pub notes: Vec<String>,
    /// The note on stacks that are cut short, which only matters where stacks are shown.
    pub cut_stacks: Option<String>,
    pub(super) calls: HashMap<Site, Calls>,
}

impl Report {
    /// None without stacks, or if no stack has the function.
    pub fn calls_of(&self, site: &Site) -> Option<&Calls> {
        self.calls.get(site)
    }

    /// The function's share with all that it calls.
    pub fn total_pct(&self, site: &Site) -> Option<f64> {
        Some(self.tree.share_pct(self.calls_of(site)?.total))
    }
}
