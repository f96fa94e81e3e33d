//! The count, extremes and histogram of some gaps, in the shape of their JSON.

use super::length::Length;
use crate::{
    base::units::{Nanos, SECOND},
    watch::distribution::Distribution,
};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A histogram's bins divide each power of ten at these tenths.
const STEPS: [Nanos; 6] = [10, 15, 20, 30, 50, 70];

/// From 1 us to 1 s. One more bin holds the rest.
fn bin_edges() -> Vec<Nanos> {
    let mut edges = Vec::new();
    for power in 2..8 {
        edges.extend(STEPS.map(|step| step * Nanos::pow(10, power)));
    }
    edges.push(SECOND);
    edges
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum GapKind {
    /// The thread still wanted the CPU.
    Preemption,
    Sleep,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Gaps {
    pub count: u64,
    pub total_us: Length,
    pub max_us: Length,
    pub p99_us: Length,
    pub histogram: Vec<Bin>,
}

impl Gaps {
    pub fn of(lengths: &Distribution) -> Self {
        let edges = bin_edges();
        let bin = |(index, count): (usize, u64)| Bin { below_us: edges.get(index).copied().map(Length), count };
        Self {
            count: lengths.count,
            total_us: Length(lengths.total),
            max_us: Length(lengths.max),
            p99_us: Length(lengths.quantile(0.99)),
            histogram: lengths.counts_between(&edges).into_iter().enumerate().map(bin).collect(),
        }
    }
}

impl<'de> Deserialize<'de> for Gaps {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Stored {
            count: u64,
            total_us: Length,
            max_us: Length,
            p99_us: Length,
            histogram: Vec<Bin>,
            /// In schema 1, `histogram` has coarser bins beside it.
            fine_histogram: Option<Vec<Bin>>,
        }
        let Stored { count, total_us, max_us, p99_us, histogram, fine_histogram } = Stored::deserialize(deserializer)?;
        Ok(Self { count, total_us, max_us, p99_us, histogram: fine_histogram.unwrap_or(histogram) })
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
