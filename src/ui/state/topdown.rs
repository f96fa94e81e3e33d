//! The levels of top-down, which Enter and Esc move between.

use crate::metrics::Snapshot;

/// In the order in which the bar stacks them. Each part of level 1 is two of level 2.
const LEVEL_1: [&str; 4] = ["retiring_pct", "bad_speculation_pct", "frontend_bound_pct", "backend_bound_pct"];
const LEVEL_2: [&str; 8] = [
    "light_ops_pct",
    "heavy_ops_pct",
    "mispredict_pct",
    "machine_clears_pct",
    "fetch_latency_pct",
    "fetch_bandwidth_pct",
    "memory_bound_pct",
    "core_bound_pct",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    One,
    Two,
}

impl Level {
    /// The deepest whose figures are all among the columns.
    pub fn shown(snapshot: &Snapshot) -> Option<Self> {
        let evaluator = &snapshot.evaluator;
        let has_column = |key: &&str| evaluator.column_of(key).is_some_and(|metric| evaluator.is_available(metric));
        [Self::Two, Self::One].into_iter().find(|level| level.keys().iter().all(has_column))
    }

    pub fn preset(self) -> &'static str {
        match self {
            Self::One => "topdown",
            Self::Two => "topdown2",
        }
    }

    /// Whether the processor has a level below this one.
    pub fn has_next(self, snapshot: &Snapshot) -> bool {
        self == Self::One && snapshot.context().machine.has_topdown_level_2()
    }

    pub fn keys(self) -> &'static [&'static str] {
        match self {
            Self::One => &LEVEL_1,
            Self::Two => &LEVEL_2,
        }
    }

    /// A replay cannot change what was counted, so it has no keys to mention.
    pub fn heading(self, snapshot: &Snapshot, is_live: bool) -> &'static str {
        match self {
            Self::One if is_live && self.has_next(snapshot) => " slots; Enter goes down",
            Self::Two if is_live => " slots; Esc goes up",
            _ => " pipeline slots",
        }
    }
}
