//! Some figures over time, in a bounded number of points.

use super::figure::{Figure, Mark};
use crate::machine::CpuSet;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// At this many, neighbours are joined.
const MOST_POINTS: usize = 240;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// The end of each point, in seconds from the start.
    pub times_s: Vec<f64>,
    pub series: Vec<Series>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SeriesName {
    pub key: String,
    /// `core`, `package` or `system`.
    pub scope: String,
    pub id: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Series {
    #[serde(flatten)]
    pub name: SeriesName,
    pub cpus: CpuSet,
    /// Of any of its readings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<Mark>,
    /// One for each time.
    pub values: Vec<Option<f64>>,
}

#[derive(Clone, Copy, Default)]
struct Point {
    sum: f64,
    count: u32,
    highest: Option<f64>,
}

impl Point {
    fn join(self, other: Self) -> Self {
        let highest = self.highest.into_iter().chain(other.highest).reduce(f64::max);
        Self { sum: self.sum + other.sum, count: self.count + other.count, highest }
    }

    /// A mean would hide the peak of a temperature. Three decimals keep a large machine's result small.
    fn value(self, key: &str) -> Option<f64> {
        let highest = self.highest?;
        let value = if key == "celsius" { highest } else { self.sum / f64::from(self.count) };
        Some((value * 1e3).round() / 1e3)
    }
}

#[derive(Default)]
struct Readings {
    cpus: CpuSet,
    marks: Vec<Mark>,
    points: Vec<Point>,
}

#[derive(Default)]
pub struct HistoryBuilder {
    times_s: Vec<f64>,
    series: IndexMap<SeriesName, Readings>,
    /// Each point but the last holds two to this power of moments.
    halvings: u32,
    in_last: u64,
}

impl HistoryBuilder {
    /// Begins the readings of the next moment.
    pub fn advance(&mut self, time_s: f64) {
        if let Some(last) = self.times_s.last_mut().filter(|_| self.in_last < 1 << self.halvings) {
            *last = time_s;
            self.in_last += 1;
            return;
        }
        if self.times_s.len() == MOST_POINTS {
            self.times_s = self.times_s.iter().copied().skip(1).step_by(2).collect();
            for Readings { points, .. } in self.series.values_mut() {
                *points =
                    points.chunks(2).map(|pair| pair.iter().copied().fold(Point::default(), Point::join)).collect();
            }
            self.halvings += 1;
        }
        self.times_s.push(time_s);
        self.in_last = 1;
    }

    /// A figure that never has a value gets no series.
    pub fn add(&mut self, name: SeriesName, cpus: &CpuSet, figure: Figure) {
        let Some(value) = figure.value() else { return };
        let readings =
            self.series.entry(name).or_insert_with(|| Readings { cpus: cpus.clone(), ..Readings::default() });
        for mark in figure.marks() {
            if !readings.marks.contains(&mark) {
                readings.marks.push(mark);
            }
        }
        readings.points.resize(self.times_s.len(), Point::default());
        if let Some(last) = readings.points.last_mut() {
            *last = last.join(Point { sum: value, count: 1, highest: Some(value) });
        }
    }

    pub fn history(&self) -> History {
        let mut series = Vec::new();
        for (name, Readings { cpus, marks, points }) in &self.series {
            let values = (0..self.times_s.len()).map(|index| points.get(index)?.value(&name.key)).collect();
            series.push(Series { name: name.clone(), cpus: cpus.clone(), marks: marks.clone(), values });
        }
        History { times_s: self.times_s.iter().map(|time| (time * 1e3).round() / 1e3).collect(), series }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_few_points_with_its_means_peaks_and_gaps() {
        let mut builder = HistoryBuilder::default();
        let name = |key: &str| SeriesName { key: key.into(), scope: "core".into(), id: 0 };
        for second in 1..=1001 {
            builder.advance(f64::from(second));
            builder.add(name("celsius"), &CpuSet::one(0), Figure::exact(if second == 3 { 99.0 } else { 50.0 }));
            if second <= 16 {
                builder.add(name("ghz"), &CpuSet::one(0), Figure::exact(f64::from(second)).with_mark(Mark::Estimated));
            }
        }
        let History { times_s, series } = builder.history();
        assert_eq!((times_s.len(), &times_s[..2], times_s[125]), (126, &[8.0, 16.0][..], 1001.0));
        assert_eq!(series[0].values[..2], [Some(99.0), Some(50.0)]);
        assert_eq!(series[1].values[..3], [Some(4.5), Some(12.5), None]);
        assert_eq!((series[1].values.len(), &series[1].marks[..]), (126, &[Mark::Estimated][..]));
    }
}
