//! The worst few delays of each kind.

use crate::{
    base::units::Nanos,
    sample::trace::Task,
    watch::report::{Part, RunCounters, SpikeEvent, SpikeKind},
};
use std::{collections::BTreeMap, ops::Range, sync::Arc};

pub const WORST_KEPT: usize = 10;

#[derive(Debug, Clone, Default)]
pub struct Spike {
    pub kind: SpikeKind,
    pub task: Arc<Task>,
    pub time: Range<Nanos>,
    pub parts: Vec<Part>,
    pub events: Vec<SpikeEvent>,
    pub counters: Option<RunCounters>,
    pub is_open: bool,
    /// The host took time from this CPU in the refresh that holds it.
    pub is_near_steal: bool,
    /// The SMIs in the runs that it overlaps, where they are counted at each switch.
    pub smis: u64,
}

impl Spike {
    pub fn length(&self) -> Nanos {
        self.time.end.saturating_sub(self.time.start)
    }
}

/// Longest first.
#[derive(Debug, Clone, Default)]
pub struct Spikes(BTreeMap<SpikeKind, Vec<Spike>>);

impl Spikes {
    /// Explaining takes a search, so `explain` is called only for a delay that is among the worst.
    pub fn offer(&mut self, kind: SpikeKind, length: Nanos, explain: impl FnOnce() -> Spike) {
        let worst = self.0.entry(kind).or_default();
        if length == 0 || worst.get(WORST_KEPT - 1).is_some_and(|last| last.length() >= length) {
            return;
        }
        worst.insert(worst.partition_point(|known| known.length() >= length), explain());
        worst.truncate(WORST_KEPT);
    }

    pub fn withdraw(&mut self, kind: SpikeKind, is_wrong: impl Fn(&Spike) -> bool) {
        self.0.entry(kind).or_default().retain(|spike| !is_wrong(spike));
    }

    pub fn iter(&self) -> impl Iterator<Item = &Spike> {
        self.0.values().flatten()
    }

    pub fn note_steal(&mut self, since: Nanos) {
        for spike in self.0.values_mut().flatten().filter(|spike| spike.time.end >= since) {
            spike.is_near_steal = true;
        }
    }
}
