//! The built-in metrics and presets, from `assets/metrics.toml`.

use crate::{
    base::units::compact,
    machine::{TopdownMethod, Vendor},
    sample::UserMetric,
};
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
    /// It is a count over the interval, which `diff` turns into a rate.
    #[serde(default)]
    pub per_interval: bool,
    /// The names in its formulas that are channels. A user's formula may name them too.
    #[serde(default)]
    pub channels: Vec<String>,
    /// The alternatives, best first.
    pub formulas: Vec<FormulaEntry>,
    /// Replaces the roll-up for a core.
    pub core: Option<FormulaEntry>,
    /// Replaces the formulas for a thread, process or command.
    pub task: Option<FormulaEntry>,
    pub about: String,
    /// The heading, title and text are in Intel's terms. These replace them where another vendor has its own.
    #[serde(default)]
    pub wordings: Vec<Wording>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wording {
    vendor: Vendor,
    heading: Option<String>,
    title: Option<String>,
    about: String,
}

impl Definition {
    pub fn use_terms_of(&mut self, vendor: Vendor) {
        let Some(own) = std::mem::take(&mut self.wordings).into_iter().find(|own| own.vendor == vendor) else { return };
        if let Some(heading) = own.heading {
            self.heading = heading;
        }
        if let Some(title) = own.title {
            self.title = title;
        }
        self.about = own.about;
    }

    /// A column that the user asked for, and that has no entry in the table.
    fn unlisted(key: &str, formula: &str, title: &str, about: &str) -> Self {
        Self {
            key: key.into(),
            heading: key.into(),
            title: title.into(),
            unit: Quantity::Count,
            priority: 9,
            rollup: Rollup::Sums,
            counts: None,
            per_interval: false,
            channels: Vec::new(),
            formulas: vec![FormulaEntry { text: formula.into(), ..FormulaEntry::default() }],
            core: None,
            task: None,
            about: about.into(),
            wordings: Vec::new(),
        }
    }

    /// Whether it is a share of the pipeline's slots.
    pub fn is_topdown(&self) -> bool {
        self.formulas.iter().any(|formula| formula.on.is_some())
    }

    /// How a row of several CPUs gets its figure.
    pub fn rollup_phrase(&self) -> String {
        let parts = if self.channels.is_empty() { "its CPUs" } else { "the values that a row covers" };
        match self.rollup {
            Rollup::Mean => format!("the mean of {parts}"),
            Rollup::Sum => format!("the sum of {parts}"),
            Rollup::Max => format!("the maximum of {parts}"),
            Rollup::Sums if self.channels.is_empty() => "the formula over the summed counts".into(),
            Rollup::Sums => "the formula over the sum of each count and the mean of each level".into(),
        }
    }

    pub fn of_user(metric: &UserMetric) -> Self {
        let about = "Your own formula. A row of several CPUs applies it to their summed counts.";
        Self::unlisted(&metric.key, &metric.formula, "User metric", about)
    }

    pub fn of_event(key: &str, formula: &str) -> Self {
        let about = "The count in this interval, scaled up if its group had to take turns.";
        Self { per_interval: true, ..Self::unlisted(key, formula, "Event count", about) }
    }
}

/// One way of computing a metric.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FormulaEntry {
    pub text: String,
    /// It holds only on the cores that count top-down in this way.
    pub on: Option<TopdownMethod>,
    #[serde(default)]
    pub estimated: bool,
    /// Why it is only an estimate.
    pub note: Option<String>,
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

#[derive(Debug, Deserialize)]
pub struct Preset {
    pub name: String,
    pub metrics: Vec<String>,
}

#[derive(Deserialize)]
struct Registry {
    task_columns: Vec<String>,
    account_columns: Vec<String>,
    preset: Vec<Preset>,
    metric: Vec<Definition>,
}

#[cfg(not(test))]
const TABLE: &str = include_str!("../../../assets/metrics.toml");
#[cfg(test)]
const TABLE: &str = concat!(include_str!("../../../assets/metrics.toml"), include_str!("../tests/test_metrics.toml"));

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| toml::from_str(TABLE).expect("a test parses this asset"));

pub const DEFAULT_PRESET: &str = "default";
/// The monitor gives these for the machine, whatever its columns.
pub const MEMORY_USE: [&str; 2] = ["mem_used_pct", "swap_used_pct"];

pub fn metrics() -> &'static [Definition] {
    &REGISTRY.metric
}

/// The keys with which every list of tasks starts.
pub fn leading_task_columns() -> &'static [String] {
    &REGISTRY.task_columns
}

/// The keys of a task's other figures from the kernel's accounting.
pub fn account_columns() -> &'static [String] {
    &REGISTRY.account_columns
}

pub fn presets() -> &'static [Preset] {
    &REGISTRY.preset
}

pub fn metric(key: &str) -> Option<&'static Definition> {
    metrics().iter().find(|metric| metric.key.eq_ignore_ascii_case(key))
}

pub fn is_channel(name: &str) -> bool {
    metrics().iter().flat_map(|metric| &metric.channels).any(|channel| channel == name)
}

pub fn preset(name: &str) -> Option<&'static Preset> {
    presets().iter().find(|preset| preset.name.eq_ignore_ascii_case(name))
}
