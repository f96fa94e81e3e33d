//! The recent figures of every row, for charts.

use crate::metrics::{Evaluator, Snapshot};
use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

pub const CAPACITY: usize = 120;

#[derive(Debug, Default)]
pub struct History {
    layout: Option<(Arc<Evaluator>, Vec<usize>)>,
    /// Oldest first; each is row by row, with one value for each metric of the layout, and NaN for none.
    frames: VecDeque<Vec<f32>>,
    /// How many samples there have been, which places the newest in a sweep.
    pub count: usize,
}

/// One metric of one row.
#[derive(Clone, Copy)]
pub struct Series<'a> {
    history: &'a History,
    index: Option<usize>,
}

impl History {
    /// Keeps what the old plan and the new one have in common.
    fn adopt(&mut self, evaluator: &Arc<Evaluator>) {
        let metrics = evaluator.available();
        if let Some((old, old_metrics)) = self.layout.take() {
            let identity = |evaluator: &Evaluator, row: usize| {
                (std::mem::discriminant(&evaluator.rows[row].scope), evaluator.rows[row].cpus.clone())
            };
            let old_rows: HashMap<_, _> = (0..old.rows.len()).map(|row| (identity(&old, row), row)).collect();
            let old_column = |metric: &usize| {
                old_metrics.iter().position(|&own| old.metrics[own].key() == evaluator.metrics[*metric].key())
            };
            let columns: Vec<_> = metrics.iter().map(old_column).collect();
            let rows = (0..evaluator.rows.len()).map(|row| old_rows.get(&identity(evaluator, row)));
            let sources: Vec<_> = rows
                .flat_map(|row| columns.iter().map(move |column| row.zip(*column)))
                .map(|place| place.map(|(row, column)| row * old_metrics.len() + column))
                .collect();
            self.frames.iter_mut().for_each(|frame| {
                *frame = sources.iter().map(|source| source.map_or(f32::NAN, |index| frame[index])).collect()
            });
        }
        self.layout = Some((evaluator.clone(), metrics));
    }

    pub fn push(&mut self, snapshot: &Snapshot) {
        if self.layout.as_ref().is_none_or(|(evaluator, _)| !Arc::ptr_eq(evaluator, &snapshot.evaluator)) {
            self.adopt(&snapshot.evaluator);
        }
        let Some((evaluator, metrics)) = &self.layout else { return };
        let mut frame = if self.frames.len() == CAPACITY {
            self.frames.pop_front().unwrap_or_default()
        } else {
            Vec::with_capacity(evaluator.rows.len() * metrics.len())
        };
        frame.clear();
        for figures in (0..evaluator.rows.len()).map(|row| snapshot.row(row)) {
            frame.extend(metrics.iter().map(|&metric| figures[metric].value().map_or(f32::NAN, |value| value as f32)));
        }
        self.frames.push_back(frame);
        self.count += 1;
    }

    /// The indices are those of the latest snapshot.
    pub fn series(&self, row: usize, metric: usize) -> Series<'_> {
        let index = self
            .layout
            .as_ref()
            .and_then(|(_, metrics)| Some(row * metrics.len() + metrics.iter().position(|&own| own == metric)?));
        Series { history: self, index }
    }
}

impl Series<'_> {
    /// 0 is the newest.
    pub fn at(&self, age: usize) -> Option<f64> {
        let frame = &self.history.frames[self.history.frames.len().checked_sub(age + 1)?];
        frame.get(self.index?).copied().filter(|value| value.is_finite()).map(f64::from)
    }

    /// The column and the age of each sample in a sweep. Samples stay where they were drawn, and a gap runs ahead of
    /// the newest, so a refresh rewrites two columns where scrolling would rewrite all.
    pub fn sweep(&self, columns: usize) -> impl Iterator<Item = (usize, usize)> + use<> {
        let count = self.history.count;
        (0..columns.saturating_sub(1).min(self.history.frames.len())).map(move |age| ((count - 1 - age) % columns, age))
    }

    pub fn peak(&self, columns: usize) -> f64 {
        self.sweep(columns).filter_map(|(_, age)| self.at(age)).fold(0.0, f64::max)
    }
}

/// A round number at or above `peak`. There are few, so a scale seldom changes and redraws its chart.
pub fn scale_for(peak: f64) -> f64 {
    if peak <= 0.0 {
        return 1.0;
    }
    // By steps, as a logarithm would map all of libm for this one use.
    let decades = std::iter::successors(Some(1e-9), |decade| Some(decade * 10.0)).take(48);
    let decade = decades.take_while(|&decade| decade <= peak).last().unwrap_or(1e-9);
    [1.0, 2.0, 3.0, 4.0, 6.0]
        .into_iter()
        .map(|step| step * decade)
        .find(|&scale| scale >= peak)
        .unwrap_or(10.0 * decade)
}
