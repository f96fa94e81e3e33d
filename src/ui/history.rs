//! The recent figures of every row, for charts.

use crate::{
    base::units::Nanos,
    metrics::{Evaluator, Snapshot},
};
use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

pub const CAPACITY: usize = 120;
/// A full chart moves left by one such part of its width at a time.
const STEPS_ACROSS: usize = 6;

/// Which value of a frame belongs to which row and metric: row by row, one value for each of `metrics`.
#[derive(Debug)]
struct FrameLayout {
    evaluator: Arc<Evaluator>,
    metrics: Vec<usize>,
}

impl FrameLayout {
    fn index(&self, row: usize, column: usize) -> usize {
        row * self.metrics.len() + column
    }

    fn key(&self, column: usize) -> &str {
        self.evaluator.metrics[self.metrics[column]].key()
    }

    /// For each of our values, where the same one is in `old`.
    fn indices_in(&self, old: &Self) -> Vec<Option<usize>> {
        // A row's index changes with hotplug and with the preset, but not its sort and its CPUs.
        let mut old_rows = HashMap::new();
        for (index, row) in old.evaluator.rows.iter().enumerate() {
            old_rows.insert((std::mem::discriminant(&row.scope), &row.cpus), index);
        }
        let old_column = |column| (0..old.metrics.len()).find(|&other| old.key(other) == self.key(column));
        let old_columns: Vec<_> = (0..self.metrics.len()).map(old_column).collect();
        let mut indices = Vec::new();
        for row in &self.evaluator.rows {
            let old_row = old_rows.get(&(std::mem::discriminant(&row.scope), &row.cpus));
            for old_column in &old_columns {
                indices.push(match (old_row, old_column) {
                    (Some(&row), Some(column)) => Some(old.index(row, *column)),
                    _ => None,
                });
            }
        }
        indices
    }
}

#[derive(Debug, Default)]
pub struct History {
    layout: Option<FrameLayout>,
    /// One for each sample, oldest first. NaN stands for no value, which takes half the room of an `Option`.
    frames: VecDeque<Vec<f32>>,
    /// When each frame was taken.
    times: VecDeque<Nanos>,
    /// How many samples there have been, which places the newest in a chart.
    pub count: usize,
}

/// One metric of one row.
#[derive(Clone, Copy)]
pub struct Series<'a> {
    history: &'a History,
    index: Option<usize>,
}

/// A value in a chart.
#[derive(Clone, Copy)]
pub struct Point {
    pub column: usize,
    /// In samples; 0 is the newest.
    pub age: usize,
    pub value: f64,
}

impl History {
    /// Keeps what the old plan and the new one have in common.
    fn change_layout(&mut self, evaluator: &Arc<Evaluator>) {
        let layout = FrameLayout { evaluator: evaluator.clone(), metrics: evaluator.available() };
        if let Some(old) = &self.layout {
            let indices = layout.indices_in(old);
            for frame in &mut self.frames {
                *frame = indices.iter().map(|index| index.map_or(f32::NAN, |index| frame[index])).collect();
            }
        }
        self.layout = Some(layout);
    }

    pub fn push(&mut self, snapshot: &Snapshot) {
        if self.layout.as_ref().is_none_or(|layout| !Arc::ptr_eq(&layout.evaluator, &snapshot.evaluator)) {
            self.change_layout(&snapshot.evaluator);
        }
        let Some(FrameLayout { evaluator, metrics }) = &self.layout else { return };
        // Once full, the oldest frame's memory is used again.
        let mut frame = if self.frames.len() == CAPACITY {
            self.times.pop_front();
            self.frames.pop_front().unwrap_or_default()
        } else {
            Vec::with_capacity(evaluator.rows.len() * metrics.len())
        };
        frame.clear();
        for row in 0..evaluator.rows.len() {
            let figures = snapshot.row(row);
            frame.extend(metrics.iter().map(|&metric| figures[metric].value().map_or(f32::NAN, |value| value as f32)));
        }
        self.frames.push_back(frame);
        self.times.push_back(snapshot.unix_time);
        self.count += 1;
    }

    /// So that no line is drawn across a hole in a recording.
    pub fn forget(&mut self) {
        self.frames.clear();
        self.times.clear();
    }

    /// The number of the sample in the first of a chart's columns. A chart moves in steps, so that most refreshes write
    /// one column where scrolling would rewrite all.
    pub fn first_drawn(&self, columns: usize) -> usize {
        self.count.saturating_sub(columns).next_multiple_of((columns / STEPS_ACROSS).max(1))
    }

    /// The time of the sample with this number, if it is still held.
    pub fn time_of(&self, number: usize) -> Option<Nanos> {
        let age = self.count.checked_sub(number + 1)?;
        self.times.get(self.times.len().checked_sub(age + 1)?).copied()
    }

    /// The indices are those of the latest snapshot.
    pub fn series(&self, row: usize, metric: usize) -> Series<'_> {
        let mut index = None;
        if let Some(layout) = &self.layout
            && let Some(column) = layout.metrics.iter().position(|&own| own == metric)
        {
            index = Some(layout.index(row, column));
        }
        Series { history: self, index }
    }
}

impl Series<'_> {
    /// 0 is the newest.
    pub fn at(&self, age: usize) -> Option<f64> {
        let frames = &self.history.frames;
        let value = *frames[frames.len().checked_sub(age + 1)?].get(self.index?)?;
        if value.is_finite() { Some(value.into()) } else { None }
    }

    /// The points of a chart with this many columns, the newest first.
    pub fn points(&self, columns: usize) -> impl Iterator<Item = Point> {
        let drawn = self.history.count.saturating_sub(self.history.first_drawn(columns));
        (0..drawn).filter_map(move |age| Some(Point { column: drawn - 1 - age, age, value: self.at(age)? }))
    }

    pub fn peak(&self, columns: usize) -> f64 {
        self.points(columns).map(|point| point.value).fold(0.0, f64::max)
    }
}

/// A round number at or above `peak`. There are few, so a scale seldom changes and redraws its chart.
pub fn scale_for(peak: f64) -> f64 {
    if peak <= 0.0 {
        return 1.0;
    }
    // By steps, as a logarithm would map all of libm for this one use.
    let mut decade = 1e-9;
    while decade * 10.0 <= peak.min(f32::MAX.into()) {
        decade *= 10.0;
    }
    for step in [1.0, 2.0, 3.0, 4.0, 6.0] {
        if step * decade >= peak {
            return step * decade;
        }
    }
    10.0 * decade
}
