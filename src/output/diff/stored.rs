//! The JSON of two runs side by side, as `pmctop report` reads it back.

use super::pair::Difference;
use crate::{
    compare::{Comparison, Confidence, Interval, LimitVerdict, Outlier, SettingChange, Side, Summary},
    metrics::{Figure, Mark},
};
use serde::Deserialize;

#[derive(Deserialize)]
struct StoredSide {
    file: String,
    processor: String,
    duration_s: f64,
    note: Option<String>,
    flaw: Option<String>,
    #[serde(default)]
    failures: Vec<String>,
}

impl From<StoredSide> for Side {
    fn from(StoredSide { file, processor, duration_s, note, flaw, failures }: StoredSide) -> Self {
        Self { file, summary: Summary { processor, seconds: duration_s, note, flaw, failures, ..Summary::default() } }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredMetric {
    key: String,
    a: Option<f64>,
    b: Option<f64>,
    change_pct: Option<f64>,
    note: Option<String>,
    a_marks: Vec<Mark>,
    b_marks: Vec<Mark>,
    significant: Option<bool>,
    low_pct: Option<f64>,
    high_pct: Option<f64>,
}

impl From<StoredMetric> for Comparison {
    fn from(own: StoredMetric) -> Self {
        let figure = |value: Option<f64>, marks: Vec<Mark>| {
            Some(marks.into_iter().fold(Figure::exact(value?), Figure::with_mark))
        };
        let interval = own.low_pct.zip(own.high_pct).map(|(low, high)| Interval { low, high });
        Self {
            key: own.key,
            a: figure(own.a, own.a_marks),
            b: figure(own.b, own.b_marks),
            change_pct: own.change_pct,
            confidence: own.significant.map(|is_significant| Confidence { is_significant, interval }),
            note: own.note,
        }
    }
}

#[derive(Deserialize)]
pub struct StoredDifference {
    a: StoredSide,
    b: StoredSide,
    metrics: Vec<StoredMetric>,
    outliers: Vec<Outlier>,
    settings: Vec<SettingChange>,
    limits: Vec<LimitVerdict>,
}

impl From<StoredDifference> for Difference {
    fn from(StoredDifference { a, b, metrics, outliers, settings, limits }: StoredDifference) -> Self {
        let comparisons = metrics.into_iter().map(Comparison::from).collect();
        Self { a: a.into(), b: b.into(), comparisons, outliers, settings, verdicts: limits }
    }
}
