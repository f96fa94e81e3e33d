//! The core designs that pmctop knows, from `assets/processors.toml`.

use super::{
    model::{Part, Processor, Vendor},
    topdown::TopdownMethod,
};
use serde::Deserialize;
use std::{collections::BTreeMap, num::ParseIntError, ops::RangeInclusive, sync::LazyLock};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Design {
    pub name: String,
    pub title: String,
    #[serde(default)]
    pub aliases: Vec<String>,
    pub vendor: Vendor,
    /// The x86 family, or the Arm implementer.
    pub family: u32,
    /// The x86 models, or the Arm part numbers, that have only this core.
    #[serde(default)]
    pub models: HexList,
    /// The hybrid models that have this core, under the name of its class: `P`, `E` or `LP-E`.
    #[serde(default)]
    pub hybrid: BTreeMap<String, HexList>,
    pub counters: String,
    /// Its unit mask has 16 bits, as from version 6 of Intel's architectural performance monitoring.
    #[serde(default)]
    pub second_umask: bool,
    /// The last cache level, for answers about a processor that is not this one.
    pub last_level: Option<u8>,
    #[serde(default)]
    pub topdown: TopdownMethod,
    /// The pipeline's slots in one cycle, where `topdown` needs them.
    pub pipeline_width: Option<u8>,
    /// Sets from `assets/events/`; a later one overrides an earlier one.
    pub events: Vec<String>,
    /// Event numbers that count for both cores of an L2 when the top two mask bits are set.
    #[serde(default)]
    both_cores: HexList,
    /// libpfm4's name for the PMU, and the models for which it has another.
    libpfm: Option<String>,
    #[serde(default)]
    libpfm_models: BTreeMap<String, HexList>,
}

/// Hex numbers and ranges with spaces between them, such as `00-04 06`.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct HexList(Vec<RangeInclusive<u32>>);

impl TryFrom<String> for HexList {
    type Error = ParseIntError;

    fn try_from(text: String) -> Result<Self, ParseIntError> {
        let mut ranges = Vec::new();
        for range in text.split_whitespace() {
            let (low, high) = range.split_once('-').unwrap_or((range, range));
            ranges.push(u32::from_str_radix(low, 16)?..=u32::from_str_radix(high, 16)?);
        }
        Ok(Self(ranges))
    }
}

impl HexList {
    pub fn contains(&self, number: u32) -> bool {
        self.0.iter().any(|range| range.contains(&number))
    }

    pub fn first(&self) -> Option<u32> {
        self.0.first().map(|range| *range.start())
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().cloned().flatten().any(|number| other.contains(number))
    }
}

#[derive(Deserialize)]
struct Table {
    design: Vec<Design>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../assets/processors.toml")).expect("a test parses this asset")
});

pub fn all() -> &'static [Design] {
    &TABLE.design
}

/// Case and punctuation do not matter in a processor's name: `Zen 3` is `zen3`.
pub fn fold_name(name: &str) -> String {
    name.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "")
}

pub fn named(name: &str) -> Option<&'static Design> {
    // Callers mostly pass a design's own name, which needs no folding.
    if let Some(design) = all().iter().find(|design| design.name == name) {
        return Some(design);
    }
    let name = fold_name(name);
    all().iter().find(|design| design.aliases.iter().chain([&design.name]).any(|own| fold_name(own) == name))
}

fn of_family(processor: &Processor) -> impl Iterator<Item = &'static Design> {
    all().iter().filter(|design| design.vendor == processor.vendor && Some(design.family) == processor.family)
}

pub fn of_model(processor: &Processor) -> Option<&'static Design> {
    let model = processor.model?;
    of_family(processor).find(|design| design.models.contains(model))
}

/// The design of one class of core in a hybrid model.
pub(super) fn of_hybrid(processor: &Processor, class: &str) -> Option<&'static Design> {
    let model = processor.model?;
    of_family(processor).find(|design| design.hybrid.get(class).is_some_and(|models| models.contains(model)))
}

pub(super) fn of_part(part: Part) -> Option<&'static Design> {
    all().iter().find(|design| {
        design.vendor == Vendor::Arm && design.family == part.implementer && design.models.contains(part.number)
    })
}

impl Design {
    /// Those that have only this core, then the hybrid ones.
    pub fn all_models(&self) -> impl Iterator<Item = &HexList> {
        std::iter::once(&self.models).chain(self.hybrid.values())
    }

    pub fn has_model(&self, vendor: Vendor, family: u32, model: u32) -> bool {
        self.vendor == vendor && self.family == family && self.all_models().any(|models| models.contains(model))
    }

    pub fn has_event_set(&self, name: &str) -> bool {
        self.events.iter().any(|set| set == name)
    }

    pub fn counts_both_cores(&self, config: u64) -> bool {
        config & 0xc000 == 0xc000 && self.both_cores.contains((config & 0xff) as u32)
    }

    pub fn libpfm_name(&self, model: Option<u32>) -> Option<&str> {
        let special = self.libpfm_models.iter().find(|(_, models)| model.is_some_and(|model| models.contains(model)));
        special.map(|(name, _)| name.as_str()).or(self.libpfm.as_deref())
    }
}
