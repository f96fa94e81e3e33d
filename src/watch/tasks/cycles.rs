//! Learns a thread's period from the times at which it was due, and counts the cycles that it missed.
//!
//! A cycle is missed if it falls due before the thread has finished an earlier one. The thread then does not sleep
//! until that cycle, whether it skips it or catches up, so the cycle shows as a hole in the due times.

use crate::base::units::Nanos;
use std::collections::BTreeMap;

/// Intervals that agree in this many leading bits share a bucket.
const SIGNIFICANT_BITS: u32 = 8;
/// From this many periods on, one bucket can hold several multiples of the period.
const WIDE_BUCKET: f64 = 32.0;
/// An interval may fall this far short of a multiple of the period, and still count as that multiple.
const JITTER: f64 = 0.25;
/// Of the recurring intervals, only the shortest few are tried as the period.
const MOST_TRIED: usize = 8;

/// How well the intervals must agree with a period.
struct Fit {
    /// The distance from a multiple, in periods.
    within: f64,
    share: f64,
}

/// A timer that is set for points in time.
const EXACT: Fit = Fit { within: 0.01, share: 0.8 };
/// A sleep for a length of time, or a waking by a device or another thread.
const ROUGH: Fit = Fit { within: 0.125, share: 0.7 };

#[derive(Debug, Clone, Copy, Default)]
struct Bucket {
    count: u64,
    total: Nanos,
}

impl Bucket {
    fn mean(self) -> f64 {
        self.total as f64 / self.count as f64
    }
}

#[derive(Debug, Clone, Default)]
pub struct Cycles {
    /// From one due time to the next, by lower bound. They are kept so that a miss counts even if it came before the
    /// period was known.
    intervals: BTreeMap<Nanos, Bucket>,
    pub first_due: Option<Nanos>,
    pub last_due: Option<Nanos>,
    /// As learnt in the warm-up.
    earlier_period: Option<f64>,
}

/// The cycles that lie between two that were due an interval apart.
pub fn missed_between(interval: Nanos, period: f64) -> u64 {
    ((interval as f64 / period + JITTER) as u64).saturating_sub(1)
}

/// The cycles that must have been due in a time that ended with the first one seen.
pub fn missed_before(first_due: Nanos, period: f64) -> u64 {
    (first_due as f64 / period - JITTER) as u64
}

impl Cycles {
    pub fn mark(&mut self, due: Nanos) {
        self.first_due.get_or_insert(due);
        let Some(last) = self.last_due.replace(due).filter(|&last| last < due) else { return };
        let interval = due - last;
        let ignored_bits = (Nanos::BITS - interval.leading_zeros()).saturating_sub(SIGNIFICANT_BITS);
        let bucket = self.intervals.entry(interval >> ignored_bits << ignored_bits).or_default();
        bucket.count += 1;
        bucket.total = bucket.total.saturating_add(interval);
    }

    /// With the period, and no figures.
    pub fn restarted(&self) -> Self {
        Self { earlier_period: self.period(), ..Self::default() }
    }

    fn count(&self) -> u64 {
        self.intervals.values().map(|bucket| bucket.count).sum()
    }

    fn fits(&self, period: f64, fit: &Fit) -> bool {
        let mut fitting = 0;
        for bucket in self.intervals.values() {
            let periods = bucket.mean() / period;
            if (periods - periods.round().max(1.0)).abs() <= fit.within {
                fitting += bucket.count;
            }
        }
        fitting as f64 >= fit.share * self.count() as f64
    }

    /// The mean of the intervals around the median, if there are a few.
    fn usual_interval(&self) -> Option<f64> {
        let (mut seen, count) = (0, self.count());
        let is_middle = |bucket: &&Bucket| {
            seen += bucket.count;
            2 * seen >= count
        };
        let median = self.intervals.values().find(is_middle)?.mean();
        let mut usual = Bucket::default();
        for bucket in self.intervals.values().filter(|own| (own.mean() / median - 1.0).abs() <= ROUGH.within) {
            usual = Bucket { count: usual.count + bucket.count, total: usual.total.saturating_add(bucket.total) };
        }
        (usual.count >= 3).then(|| usual.mean())
    }

    /// In nanoseconds, or `None` if the thread keeps no steady pace. A thread that misses most of its cycles has a
    /// median of several periods, so the shortest interval that divides the others comes first.
    pub fn period(&self) -> Option<f64> {
        let recurring = self.intervals.values().filter(|bucket| bucket.count > 1).take(MOST_TRIED);
        let mut exact = self.earlier_period.into_iter().chain(recurring.map(|bucket| bucket.mean()));
        let rough = || self.usual_interval().filter(|&period| self.fits(period, &ROUGH));
        exact.find(|&period| self.fits(period, &EXACT)).or_else(rough).or(self.earlier_period)
    }

    /// Between the first due time and the last.
    pub fn missed(&self, period: f64) -> u64 {
        let mut missed = 0u64;
        for bucket in self.intervals.values() {
            missed = missed.saturating_add(if bucket.mean() / period < WIDE_BUCKET {
                bucket.count * missed_between(bucket.mean() as Nanos, period)
            } else {
                ((bucket.total as f64 / period).round() as u64).saturating_sub(bucket.count)
            });
        }
        missed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn missed(intervals_us: impl IntoIterator<Item = Nanos>) -> Option<u64> {
        let mut cycles = Cycles::default();
        let mut due = 0;
        cycles.mark(due);
        for interval in intervals_us {
            due += 1000 * interval;
            cycles.mark(due);
        }
        Some(cycles.missed(cycles.period()?))
    }

    #[test]
    fn holes_count_wherever_they_lie_and_however_many_there_are() {
        assert_eq!(missed([4000, 1000, 1000, 1000, 2000]), Some(4));
        assert_eq!(missed([2000; 50].into_iter().chain([1000, 1000, 3000])), Some(52));
        assert_eq!(missed([1000; 20].into_iter().chain([5_000_000, 5_001_000, 5_003_000])), Some(15_001));
    }

    #[test]
    fn jitter_is_no_miss_and_no_pace_is_no_count() {
        let jittery = || (0..100).map(|cycle| 950 + cycle * 37 % 100);
        assert_eq!(missed(jittery().chain([1600, 400])), Some(0));
        assert_eq!(missed(jittery().chain([2900])), Some(2));
        assert_eq!(missed((0..100).map(|cycle| 100 + cycle * cycle * 37 % 5000)), None);
        assert_eq!(missed([1000]), None);
    }
}
