//! Lengths of time, kept in bounded memory however many arrive.

use crate::base::units::Nanos;
use std::collections::BTreeMap;

/// Lengths that agree in this many leading bits share a bucket, which is then 0.2 % wide at most.
const SIGNIFICANT_BITS: u32 = 10;

/// A sparse log-linear histogram. A dense one takes tens of kilobytes when made, and a storm of short-lived tasks
/// makes thousands each second.
#[derive(Debug, Clone, Default)]
pub struct Distribution {
    /// By lower bound.
    buckets: BTreeMap<Nanos, u64>,
    pub count: u64,
    pub total: Nanos,
    pub min: Nanos,
    pub max: Nanos,
}

fn bucket_width(length: Nanos) -> Nanos {
    1 << (Nanos::BITS - length.leading_zeros()).saturating_sub(SIGNIFICANT_BITS)
}

impl Distribution {
    pub fn record(&mut self, length: Nanos) {
        *self.buckets.entry(length & !(bucket_width(length) - 1)).or_default() += 1;
        self.min = if self.count == 0 { length } else { self.min.min(length) };
        self.max = self.max.max(length);
        self.count += 1;
        self.total = self.total.saturating_add(length);
    }

    /// Rounded up within its bucket, so that it never understates.
    pub fn quantile(&self, share: f64) -> Nanos {
        let (rank, mut seen) = ((share * self.count as f64).ceil() as u64, 0);
        let reached = self.buckets.iter().find(|(_, count)| {
            seen += **count;
            seen >= rank
        });
        reached.map_or(0, |(&low, _)| (low | (bucket_width(low) - 1)).min(self.max))
    }

    fn within(&self, low: Nanos, high: Nanos) -> impl Iterator<Item = (Nanos, u64)> {
        let middle = |low: Nanos| (low + bucket_width(low) / 2).clamp(self.min, self.max);
        self.buckets
            .iter()
            .map(move |(&low, &count)| (middle(low), count))
            .filter(move |(length, _)| (low..high).contains(length))
    }

    pub fn count_within(&self, low: Nanos, high: Nanos) -> u64 {
        self.within(low, high).map(|(_, count)| count).sum()
    }
}

/// The times between the starts of something.
#[derive(Debug, Clone, Default)]
pub struct Cadence {
    pub last: Option<Nanos>,
    pub intervals: Distribution,
}

impl Cadence {
    pub fn mark(&mut self, at: Nanos) {
        if let Some(last) = self.last.replace(at) {
            self.intervals.record(at.saturating_sub(last));
        }
    }

    /// The mean of the usual intervals, if most are alike. One late start lengthens an interval and shortens the
    /// next, so the mean is far steadier than the median.
    pub fn period(&self) -> Option<Nanos> {
        let median = self.intervals.quantile(0.5);
        let usual = || self.intervals.within(median - median / 8, median.saturating_add(median / 8));
        let count: u64 = usual().map(|(_, count)| count).sum();
        let total: f64 = usual().map(|(length, count)| length as f64 * count as f64).sum();
        (count >= 3 && 10 * count >= 7 * self.intervals.count).then(|| (total / count as f64) as Nanos)
    }
}
