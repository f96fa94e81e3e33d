//! Which built-in list is for which processor, from `assets/events/documented.toml`.

use crate::{
    events::core_pmu::{CorePmu, Model},
    machine::{Vendor, design::HexList},
};
use flate2::bufread::GzDecoder;
use serde::Deserialize;
use std::{io, ops::Range, sync::LazyLock};

static PACKED: &[u8] = include_bytes!("../../../../assets/events/documented.tsv.gz");

/// The events of one kind of core in one product.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct List {
    /// As in `assets/events/products.toml`.
    pub product: String,
    /// In a hybrid: the design's name without its underscores, and the kernel's name for its PMU.
    core: Option<String>,
    pmu: Option<String>,
    pub vendor: Vendor,
    family: u32,
    models: HexList,
    /// Only where one model has several lists.
    steppings: Option<HexList>,
    /// The project that published it, with its revision, and the file or folder there.
    pub source: String,
    pub path: String,
    /// Its gzip member in `PACKED`.
    bytes: Range<usize>,
}

#[derive(Deserialize)]
struct Index {
    list: Vec<List>,
}

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../../assets/events/documented.toml")).expect("a test parses this asset")
});

pub fn all() -> &'static [List] {
    &INDEX.list
}

impl List {
    /// Where only the design is known, its first model stands for it.
    pub fn of_core(core: &CorePmu) -> Option<&'static Self> {
        let model = core.model.or_else(|| Model::first_of(core.design?))?;
        all().iter().find(|list| list.vendor == core.vendor && list.has_model(model) && list.has_kind(core))
    }

    fn has_model(&self, model: Model) -> bool {
        self.family == model.family
            && self.models.contains(model.number)
            && self.steppings.as_ref().is_none_or(|steppings| steppings.contains(model.stepping))
    }

    fn has_kind(&self, core: &CorePmu) -> bool {
        match (&self.core, core.design) {
            (None, _) => true,
            (Some(name), Some(design)) => design.name.replace('_', "") == *name,
            // A guest on a hybrid has neither a design nor such a PMU, and so gets no list.
            (Some(_), None) => self.pmu.as_ref() == Some(&core.pmu.name),
        }
    }

    pub fn first_model(&self) -> Option<Model> {
        let stepping = self.steppings.as_ref().and_then(HexList::first).unwrap_or(0);
        Some(Model { family: self.family, number: self.models.first()?, stepping })
    }

    /// A line of heading, then one for each event.
    pub fn unpack(&self) -> String {
        io::read_to_string(GzDecoder::new(&PACKED[self.bytes.clone()])).expect("a test unpacks this asset")
    }
}
