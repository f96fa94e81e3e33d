//! The processor that `--arch` names, by its core's design, its code name or the name that it is sold under.

use super::{
    core_pmu::{CorePmu, Model},
    sources::documented,
};
use crate::{
    base::text::{listed, nearest},
    machine::{
        Vendor,
        design::{self, Design, fold_name},
    },
};
use anyhow::{Result, anyhow};
use regex_lite::Regex;
use serde::Deserialize;

/// What `/proc/cpuinfo` and the vendors put around a product's name, as in `Intel(R) Xeon(R) Gold 6130 CPU @ 2.10GHz`.
const NOISE: &str =
    r"(?i)\((r|tm)\)|(@| with | w/ ).*|\b(\d+th gen|\w+-cores?|intel|amd|arm|aws|nvidia|cpu|processor|pro)\b";
const INTEL_FAMILY: u32 = 6;

#[derive(Debug, Clone)]
pub struct Arch {
    /// What `--arch` takes for it.
    pub name: String,
    /// Several for a hybrid, its largest core first.
    designs: Vec<&'static Design>,
    /// `None` where the name stands for a whole design.
    model: Option<Model>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Products {
    intel: Vec<IntelProduct>,
    other: Vec<OtherProduct>,
}

/// Intel's events differ between the models of one design.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct IntelProduct {
    names: String,
    model: u32,
    #[serde(default)]
    stepping: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OtherProduct {
    names: String,
    design: String,
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a test compiles every pattern")
}

impl Arch {
    pub fn of_design(design: &'static Design) -> Self {
        Self { name: design.name.clone(), designs: vec![design], model: None }
    }

    /// `None` for a model that has no design.
    fn of_model(name: &str, vendor: Vendor, model: Model) -> Option<Self> {
        let has_model = |design: &&Design| design.has_model(vendor, model.family, model.number);
        let mut designs: Vec<_> = design::all().iter().filter(has_model).collect();
        let is_in_class =
            |design: &Design, class| design.hybrid.get(class).is_some_and(|own| own.contains(model.number));
        designs.sort_by_key(|design| ["P", "E", "LP-E"].into_iter().position(|class| is_in_class(design, class)));
        (!designs.is_empty()).then(|| Self { name: name.into(), designs, model: Some(model) })
    }

    pub(super) fn of_list(list: &documented::List) -> Option<Self> {
        Self::of_model(&list.product, list.vendor, list.first_model()?)
    }

    fn of_product(folded: &str) -> Option<Self> {
        let products: Products =
            toml::from_str(include_str!("../../assets/product_names.toml")).expect("a test parses this asset");
        let is_named = |names: &str| regex(&format!("(?x)^(?:{names})$")).is_match(folded);
        if let Some(product) = products.intel.iter().find(|product| is_named(&product.names)) {
            let model = Model { family: INTEL_FAMILY, number: product.model, stepping: product.stepping };
            return Self::of_model(folded, Vendor::Intel, model);
        }
        let product = products.other.iter().find(|product| is_named(&product.names))?;
        design::named(&product.design).map(Self::of_design)
    }

    pub fn named(name: &str) -> Result<Self> {
        let folded = fold_name(&regex(NOISE).replace_all(name, " "));
        let design = design::named(name).or_else(|| design::named(&folded));
        if let Some(design) = design.filter(|design| fold_name(&design.name) == folded) {
            return Ok(Self::of_design(design));
        }
        // A design's other names come last, since many of them are products, which have events of their own.
        let list = documented::lists().iter().find(|list| fold_name(&list.product) == folded);
        list.and_then(Self::of_list)
            .or_else(|| Self::of_product(&folded))
            .or_else(|| design.map(Self::of_design))
            .ok_or_else(|| unknown(name))
    }

    /// Those that have an event of this name in their vendor's list.
    pub(super) fn with_documented_event(name: &str) -> Vec<Self> {
        let mut archs: Vec<_> = documented::lists_with(name).filter_map(Self::of_list).collect();
        archs.dedup_by(|a, b| a.name == b.name);
        archs
    }

    pub fn title(&self) -> &str {
        if self.model.is_some() { &self.name } else { &self.designs[0].title }
    }

    pub(super) fn cores(&self) -> Vec<CorePmu> {
        self.designs
            .iter()
            .map(|&design| CorePmu::assumed(Some(design), design.vendor).with_model(self.model))
            .collect()
    }
}

fn unknown(name: &str) -> anyhow::Error {
    let designs = || design::all().iter().map(|design| design.name.as_str());
    let aliases = design::all().iter().flat_map(|design| &design.aliases).map(String::as_str);
    match nearest(name, designs().chain(aliases.filter(|alias| alias.len() > 3))).as_slice() {
        [] => anyhow!(
            "unknown --arch '{name}': give a product such as 'Xeon Gold 6130' or 'EPYC 9654', or one of {}",
            listed(designs(), "and")
        ),
        near => anyhow!("unknown --arch '{name}'; did you mean {}?", listed(near, "or")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each kind of core, with the product whose list it gets.
    fn meaning(name: &str) -> String {
        let describe = |core: &CorePmu| {
            format!("{}:{}", core.kind, documented::List::of_core(core).map_or("", |list| &list.product))
        };
        Arch::named(name).unwrap().cores().iter().map(describe).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_product_is_known_by_the_names_that_users_have_for_it() {
        let cases = [
            ("Intel(R) Core(TM)2 Quad CPU    Q9550  @ 2.83GHz", "core2:"),
            ("Core i7-920", "nehalem:nehalemep"),
            ("Intel(R) Xeon(R) CPU           W5580  @ 3.20GHz", "nehalem:nehalemep"),
            ("Xeon X5670", "westmere:westmereep-dp"),
            ("Intel(R) Xeon(R) CPU E5-2670 0 @ 2.60GHz", "sandybridge:jaketown"),
            ("E5-2680 v4", "broadwell:broadwellx"),
            ("i7-9700K", "skylake:skylake"),
            ("Skylake-SP", "skylake:skylakex"),
            ("Intel(R) Xeon(R) Gold 6130 CPU @ 2.10GHz", "skylake:skylakex"),
            ("Xeon Platinum 8259CL", "skylake:cascadelakex"),
            ("Cascade Lake", "skylake:cascadelakex"),
            ("Xeon 8375C", "icelake:icelakex"),
            ("11th Gen Intel(R) Core(TM) i7-1165G7 @ 2.80GHz", "tigerlake:tigerlake"),
            ("Xeon Platinum 8480+", "golden_cove:sapphirerapids"),
            ("i7-12700K", "golden_cove:alderlake gracemont:alderlake"),
            ("Core Ultra 7 155H", "redwood_cove:meteorlake crestmont:meteorlake"),
            ("Arrow Lake", "lion_cove:arrowlake skymont:arrowlake crestmont:arrowlake"),
            ("AMD EPYC 7R13 48-Core Processor", "zen3:amdzen3"),
            ("epyc 9654", "zen4:amdzen4"),
            ("Genoa", "zen4:amdzen4"),
            ("AMD Ryzen 7 1700 Eight-Core Processor", "zen1:amdzen1"),
            ("AMD Ryzen 7 PRO 5750G with Radeon Graphics", "zen3:amdzen3"),
            ("AWS Graviton3", "neoverse_v1:neoverse-v1"),
            ("Zen 5", "zen5:amdzen5"),
        ];
        for (name, expected) in cases {
            assert_eq!(meaning(name), expected, "{name}");
        }
    }

    #[test]
    fn a_designs_own_names_keep_their_meaning() {
        for design in design::all() {
            for name in design.aliases.iter().chain([&design.name]) {
                assert_eq!(Arch::named(name).unwrap().designs[0].name, design.name, "{name}");
            }
        }
    }

    #[test]
    fn a_name_that_spans_several_designs_is_not_guessed() {
        for name in ["Xeon", "EPYC", "Core i7", "Ryzen 7 5700U", "Graviton", ""] {
            assert!(Arch::named(name).unwrap_err().to_string().starts_with("unknown --arch"), "{name}");
        }
    }
}
