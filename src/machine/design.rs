//! The core designs that pmctop knows, from `assets/processors.toml`.

use super::{Processor, Vendor, processor::Part};
use serde::Deserialize;
use std::{collections::BTreeMap, sync::LazyLock};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Design {
    pub name: String,
    pub title: String,
    #[serde(default)]
    pub aliases: Vec<String>,
    pub vendor: Vendor,
    /// The x86 family, or the Arm implementer.
    family: u32,
    /// Hex models or MIDR parts, with ranges.
    #[serde(default)]
    models: String,
    /// The hybrid models that have this core, under the name of its class.
    #[serde(default)]
    hybrid: BTreeMap<String, String>,
    pub counters: String,
    /// The last cache level, for answers about a processor that is not this one.
    pub last_level: Option<u8>,
    /// Sets from `assets/events/`; a later one overrides an earlier one.
    pub events: Vec<String>,
    /// Hex event numbers that count for both cores of an L2 when the top two mask bits are set.
    #[serde(default)]
    both_cores: String,
    /// libpfm4's name for the PMU, and the models for which it has another.
    libpfm: Option<String>,
    #[serde(default)]
    libpfm_models: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Table {
    design: Vec<Design>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("../../assets/processors.toml")).expect("a test parses this asset"));

fn lists(models: &str, model: u32) -> bool {
    models.split_whitespace().any(|range| {
        let (low, high) = range.split_once('-').unwrap_or((range, range));
        matches!((u32::from_str_radix(low, 16), u32::from_str_radix(high, 16)), (Ok(low), Ok(high)) if (low..=high).contains(&model))
    })
}

pub fn all() -> &'static [Design] {
    &TABLE.design
}

/// Case and punctuation do not matter: `Zen 3` is `zen3`.
pub fn named(name: &str) -> Option<&'static Design> {
    let fold = |text: &str| text.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "");
    let exact = all().iter().find(|design| design.name == name);
    exact.or_else(|| {
        all().iter().find(|design| design.aliases.iter().chain([&design.name]).any(|own| fold(own) == fold(name)))
    })
}

fn of_family(processor: &Processor) -> impl Iterator<Item = &'static Design> {
    all().iter().filter(|design| design.vendor == processor.vendor && Some(design.family) == processor.family)
}

pub(super) fn of_model(processor: &Processor) -> Option<&'static Design> {
    let model = processor.model?;
    of_family(processor).find(|design| lists(&design.models, model))
}

/// The design of one class of core in a hybrid model.
pub(super) fn of_hybrid(processor: &Processor, class: &str) -> Option<&'static Design> {
    let model = processor.model?;
    of_family(processor).find(|design| design.hybrid.get(class).is_some_and(|models| lists(models, model)))
}

pub(super) fn of_part(part: Part) -> Option<&'static Design> {
    all().iter().find(|design| {
        design.vendor == Vendor::Arm && design.family == part.implementer && lists(&design.models, part.number)
    })
}

impl Design {
    pub fn counts_both_cores(&self, config: u64) -> bool {
        config & 0xc000 == 0xc000 && lists(&self.both_cores, (config & 0xff) as u32)
    }

    pub fn libpfm_name(&self, model: Option<u32>) -> Option<&str> {
        let special = self.libpfm_models.iter().find(|(_, models)| model.is_some_and(|model| lists(models, model)));
        special.map(|(name, _)| name.as_str()).or(self.libpfm.as_deref())
    }
}
