//! The mean and spread of a figure over several runs.

use super::noise::{self, Noise};
use crate::metrics::{Figure, registry::Rollup, roll_up};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub min: f64,
    pub max: f64,
    /// The sample standard deviation.
    pub stddev: f64,
    /// How many independent runs they are worth, given that each resembles the one before. The first release has none.
    pub effective_runs: Option<f64>,
}

impl Spread {
    /// Of the mean of this many runs.
    pub fn noise(&self, runs: u32) -> Option<Noise> {
        Noise::of_spread(self.stddev, runs.into(), self.effective_runs.unwrap_or(runs.into()))
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Average {
    /// It has the marks of every run, and is partial if some run has no value.
    pub mean: Figure,
    /// Absent unless several runs have a value.
    pub spread: Option<Spread>,
}

impl Average {
    pub fn of(runs: &[Figure]) -> Self {
        let mean = roll_up(Rollup::Mean, runs.iter().copied());
        let values: Vec<f64> = runs.iter().filter_map(|figure| figure.value()).collect();
        let Some(centre) = mean.value().filter(|_| values.len() > 1) else { return Self { mean, spread: None } };
        let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
        let spread = Spread {
            min: values.iter().copied().fold(f64::INFINITY, f64::min),
            max: values.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            stddev: (squares / (values.len() - 1) as f64).sqrt(),
            effective_runs: Some(noise::effective_count(&values)),
        };
        Self { mean, spread: Some(spread) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{metrics::Mark, sample::Reason};

    #[test]
    fn a_mean_says_that_it_lacks_a_run() {
        let average = Average::of(&[Figure::exact(1.0), Figure::absent(Reason::NotCounted), Figure::exact(3.0)]);
        assert_eq!(average.mean.value(), Some(2.0));
        assert_eq!(average.mean.marks(), [Mark::Partial]);
        assert_eq!(average.spread, Some(Spread { min: 1.0, max: 3.0, stddev: 2f64.sqrt(), effective_runs: Some(2.0) }));
        assert_eq!(Average::of(&[Figure::exact(1.0)]).spread, None);
    }
}
