//! The built-in metrics and presets, from `assets/metrics.toml`.

use crate::base::units::compact;
use serde::Deserialize;
use std::{collections::BTreeMap, sync::LazyLock};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    pub key: String,
    /// `{unit}` stands for the cache level that was counted.
    pub heading: String,
    pub title: String,
    pub unit: Quantity,
    /// A narrow window drops the lowest first.
    pub priority: u8,
    pub rollup: Rollup,
    /// The unit of the result, where it is not that of the first event.
    pub counts: Option<String>,
    pub formulas: Vec<Method>,
    /// Replaces the roll-up for a core.
    pub core: Option<Method>,
    pub about: String,
}

/// One way of computing a metric.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Method {
    pub text: String,
    #[serde(default)]
    pub estimated: bool,
    /// With a term below this, the result is noise.
    #[serde(default)]
    pub least: BTreeMap<String, f64>,
    /// A result above this is impossible.
    pub most: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    Percent,
    Ratio,
    PerThousand,
    Watts,
    Count,
}

impl Quantity {
    pub fn format(self, value: f64) -> String {
        match self {
            _ if value.abs() >= 1000.0 => compact(value),
            Self::Percent if value > 0.05 && value < 0.95 => format!("{value:.1}%"),
            Self::Percent => format!("{value:.0}%"),
            Self::Ratio => format!("{value:.2}"),
            Self::PerThousand | Self::Watts => format!("{value:.1}"),
            Self::Count if value.abs() >= 0.95 => compact(value.round()),
            Self::Count => compact(value),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rollup {
    Mean,
    Sum,
    Max,
    /// The formula again, over the sums of its terms.
    Sums,
}

impl Rollup {
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Mean => "the mean of its CPUs",
            Self::Sum => "the sum of its CPUs",
            Self::Max => "the maximum of its CPUs",
            Self::Sums => "the formula over the summed counts",
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct Preset {
    pub name: String,
    pub metrics: Vec<String>,
}

#[derive(Deserialize)]
struct Registry {
    preset: Vec<Preset>,
    metric: Vec<Definition>,
}

static REGISTRY: LazyLock<Registry> =
    LazyLock::new(|| toml::from_str(include_str!("../../assets/metrics.toml")).expect("a test parses this asset"));

pub const DEFAULT_PRESET: &str = "default";

pub fn metrics() -> &'static [Definition] {
    &REGISTRY.metric
}

pub fn presets() -> &'static [Preset] {
    &REGISTRY.preset
}

pub fn metric(key: &str) -> Option<&'static Definition> {
    metrics().iter().find(|metric| metric.key.eq_ignore_ascii_case(key))
}

pub fn preset(name: &str) -> Option<&'static Preset> {
    presets().iter().find(|preset| preset.name.eq_ignore_ascii_case(name))
}
