//! Lengths of time, kept in bounded memory however many arrive.

use crate::base::units::Nanos;
use std::{collections::BTreeMap, ops::Range};

/// Lengths that agree in this many leading bits share a bucket, which is then 0.2 % wide at most.
const SIGNIFICANT_BITS: u32 = 10;

/// A sparse log-linear histogram. A dense one takes tens of kilobytes when made, and a storm of short-lived tasks
/// makes thousands each second.
#[derive(Debug, Clone, Default)]
pub struct Distribution {
    /// By lower bound.
    buckets: BTreeMap<Nanos, u64>,
    lacks_histogram: bool,
    pub count: u64,
    pub total: Nanos,
    pub min: Nanos,
    pub max: Nanos,
}

fn bucket_width(length: Nanos) -> Nanos {
    1 << (Nanos::BITS - length.leading_zeros()).saturating_sub(SIGNIFICANT_BITS)
}

impl Distribution {
    /// Without a histogram, it keeps only the count, the total and the extremes.
    pub fn new(has_histogram: bool) -> Self {
        Self { lacks_histogram: !has_histogram, ..Self::default() }
    }

    pub fn has_histogram(&self) -> bool {
        !self.lacks_histogram
    }

    pub fn clear(&mut self) {
        *self = Self { lacks_histogram: self.lacks_histogram, ..Self::default() };
    }

    pub fn record(&mut self, length: Nanos) {
        if self.has_histogram() {
            *self.buckets.entry(length & !(bucket_width(length) - 1)).or_default() += 1;
        }
        self.min = if self.count == 0 { length } else { self.min.min(length) };
        self.max = self.max.max(length);
        self.count += 1;
        self.total = self.total.saturating_add(length);
    }

    /// Rounded up within its bucket, so that it never understates.
    pub fn quantile(&self, share: f64) -> Nanos {
        let rank = (share * self.count as f64).ceil() as u64;
        let mut seen = 0;
        for (&low, &count) in &self.buckets {
            seen += count;
            if seen >= rank {
                return (low | (bucket_width(low) - 1)).min(self.max);
            }
        }
        0
    }

    fn middle_of_bucket(&self, low: Nanos) -> Nanos {
        (low + bucket_width(low) / 2).clamp(self.min, self.max)
    }

    /// How many lengths lie below each of some rising edges and not below the one before, and then how many are left.
    pub fn counts_between(&self, edges: &[Nanos]) -> Vec<u64> {
        let mut counts = vec![0; edges.len() + 1];
        for (&low, &count) in &self.buckets {
            counts[edges.partition_point(|&edge| edge <= self.middle_of_bucket(low))] += count;
        }
        counts
    }

    /// The mean of the lengths in a range, each taken to lie in the middle of its bucket, and their count.
    fn mean_within(&self, range: Range<Nanos>) -> (f64, u64) {
        let (mut total, mut found) = (0.0, 0);
        for (&low, &count) in &self.buckets {
            let middle = self.middle_of_bucket(low);
            if range.contains(&middle) {
                found += count;
                total += middle as f64 * count as f64;
            }
        }
        (total / found as f64, found)
    }
}

/// The starts of something that recurs, and the times between them.
#[derive(Debug, Clone, Default)]
pub struct Starts {
    pub last: Option<Nanos>,
    pub intervals: Distribution,
}

impl Starts {
    pub fn mark(&mut self, at: Nanos) {
        if let Some(last) = self.last.replace(at) {
            self.intervals.record(at.saturating_sub(last));
        }
    }

    /// Whether they come at a steady pace, however roughly.
    pub fn are_regular(&self) -> bool {
        self.intervals.count >= 4 && self.intervals.quantile(0.75) / 2 <= self.intervals.quantile(0.25)
    }

    /// The mean of the usual intervals, if most are alike. One late start lengthens an interval and shortens the
    /// next, so the mean is far steadier than the median.
    pub fn period(&self) -> Option<Nanos> {
        let median = self.intervals.quantile(0.5);
        let (mean, usual) = self.intervals.mean_within(median - median / 8..median.saturating_add(median / 8));
        let are_most_alike = usual >= 3 && 10 * usual >= 7 * self.intervals.count;
        are_most_alike.then_some(mean as Nanos)
    }
}
