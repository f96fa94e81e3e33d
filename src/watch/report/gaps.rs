//! The count, extremes and histogram of some gaps, in the shape of their JSON.

use super::length::Length;
use crate::{
    base::units::{Nanos, SECOND},
    watch::distribution::Distribution,
};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The upper bounds of a histogram's bins; one more bin holds the rest.
const BIN_EDGES_US: [Nanos; 12] = [3, 10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000];

/// The finer bins divide each power of ten at these tenths.
const FINE_STEPS: [Nanos; 6] = [10, 15, 20, 30, 50, 70];

/// From 1 us to 1 s.
fn fine_edges() -> Vec<Nanos> {
    let mut edges = Vec::new();
    for power in 2..8 {
        edges.extend(FINE_STEPS.map(|step| step * Nanos::pow(10, power)));
    }
    edges.push(SECOND);
    edges
}

fn bins(lengths: &Distribution, edges: &[Nanos]) -> Vec<Bin> {
    let mut bins = Vec::new();
    for (index, count) in lengths.counts_between(edges).into_iter().enumerate() {
        bins.push(Bin { below_us: edges.get(index).copied().map(Length), count });
    }
    bins
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GapKind {
    /// The thread still wanted the CPU.
    Preemption,
    Sleep,
}

impl GapKind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Preemption => "preemption",
            Self::Sleep => "sleep",
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Gaps {
    pub count: u64,
    pub total_us: Length,
    pub max_us: Length,
    pub p99_us: Length,
    pub histogram: Vec<Bin>,
    /// Where scripts rely on the coarse bins of `histogram`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fine_histogram: Option<Vec<Bin>>,
}

impl Gaps {
    /// With the coarse bins, and the fine ones beside them.
    pub fn of(lengths: &Distribution) -> Self {
        let fine = Self::fine(lengths);
        let histogram = bins(lengths, &BIN_EDGES_US.map(|edge| edge * 1000));
        Self { histogram, fine_histogram: Some(fine.histogram), ..fine }
    }

    pub fn fine(lengths: &Distribution) -> Self {
        Self {
            count: lengths.count,
            total_us: Length(lengths.total),
            max_us: Length(lengths.max),
            p99_us: Length(lengths.quantile(0.99)),
            histogram: bins(lengths, &fine_edges()),
            fine_histogram: None,
        }
    }

    pub fn finest_bins(&self) -> &[Bin] {
        self.fine_histogram.as_ref().unwrap_or(&self.histogram)
    }
}

pub(super) fn gaps_or_nulls<S: Serializer>(gaps: &Option<Gaps>, serializer: S) -> Result<S::Ok, S::Error> {
    match gaps {
        Some(gaps) => gaps.serialize(serializer),
        None => serializer.collect_map(["count", "total_us", "max_us", "p99_us", "histogram"].map(|key| (key, ()))),
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Bin {
    pub below_us: Option<Length>,
    pub count: u64,
}

pub(super) fn gaps_unless_nulls<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Gaps>, D::Error> {
    Ok(serde_json::from_value(serde_json::Value::deserialize(deserializer)?).ok())
}
