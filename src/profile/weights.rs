//! What one function's samples add up to, and the ratios that follow.

use super::sample::Sample;

/// With this many samples of each event, two ratios in three are within 14 % of the truth.
const LEAST_SAMPLES: f64 = 100.0;

#[derive(Debug, Clone, Copy, Default)]
pub struct Weight {
    pub samples: u64,
    pub events: f64,
    squares: f64,
}

impl Weight {
    fn merge(&mut self, other: Self) {
        self.samples += other.samples;
        self.events += other.events;
        self.squares += other.squares;
    }

    /// An event starts with a burst of samples that weigh next to nothing. So this asks how many samples of equal
    /// weight would be as precise (Kish's effective sample size).
    fn is_enough(self) -> bool {
        self.events > 0.0 && self.events * self.events >= LEAST_SAMPLES * self.squares
    }

    fn per(self, other: Self) -> Option<f64> {
        (self.is_enough() && other.is_enough()).then(|| self.events / other.events)
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Weights {
    pub share: Weight,
    cycles: Weight,
    instructions: Weight,
    misses: Weight,
}

impl Weights {
    pub fn of(sample: &Sample) -> Self {
        let events = sample.weight as f64;
        let weight = |has_role| match has_role {
            true => Weight { samples: 1, events, squares: events * events },
            false => Weight::default(),
        };
        let roles = sample.roles;
        Self {
            share: weight(roles.share),
            cycles: weight(roles.cycles),
            instructions: weight(roles.instructions),
            misses: weight(roles.misses),
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.share.merge(other.share);
        self.cycles.merge(other.cycles);
        self.instructions.merge(other.instructions);
        self.misses.merge(other.misses);
    }

    pub fn samples(&self) -> u64 {
        self.share.samples + self.cycles.samples + self.instructions.samples + self.misses.samples
    }

    pub fn ipc(&self) -> Option<f64> {
        self.instructions.per(self.cycles)
    }

    pub fn mpki(&self) -> Option<f64> {
        Some(1000.0 * self.misses.per(self.instructions)?)
    }
}
