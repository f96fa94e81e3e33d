//! The events of `assets/events/`, put together for one kind of core.

use crate::{
    events::{
        core_pmu::CorePmu,
        encoding::{Encoding, Event, PmuRole, TYPE_HARDWARE, TYPE_HW_CACHE, TYPE_SOFTWARE},
        info::{EventInfo, MaskField},
        spelling::masks,
    },
    machine::{Vendor, design::HexList},
};
use serde::Deserialize;
use std::{collections::BTreeMap, sync::LazyLock};

const SOURCE: &str = "built in";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    /// Its name in metric formulas.
    pub role: Option<String>,
    /// The vendor's mnemonic.
    pub name: Option<String>,
    title: Option<String>,
    #[serde(default)]
    aliases: Vec<String>,
    pub code: Option<u64>,
    /// Its number among the kernel's generic events.
    generic: Option<u64>,
    counter: Option<String>,
    /// `LLC` stands for the machine's last cache level.
    unit: Option<String>,
    about: Option<String>,
    unlike: Option<String>,
    /// A file that the PMU's sysfs folder must have.
    requires: Option<String>,
    /// The only models that have it, where a design's servers and clients differ.
    models: Option<HexList>,
    #[serde(default)]
    combines: bool,
    #[serde(default)]
    fields: Vec<MaskField>,
    /// libpfm4's spelling, where it differs.
    #[cfg_attr(not(test), expect(dead_code, reason = "the test against libpfm4 reads it"))]
    pub libpfm: Option<String>,
}

type Sets = BTreeMap<String, Vec<Definition>>;

fn parse(text: &str) -> Sets {
    toml::from_str(text).expect("a test parses this asset")
}

static COMMON: LazyLock<Sets> = LazyLock::new(|| parse(include_str!("../../../assets/events/common.toml")));
static INTEL: LazyLock<Sets> = LazyLock::new(|| parse(include_str!("../../../assets/events/intel.toml")));
static AMD: LazyLock<Sets> = LazyLock::new(|| parse(include_str!("../../../assets/events/amd.toml")));
static ARM: LazyLock<Sets> = LazyLock::new(|| parse(include_str!("../../../assets/events/arm.toml")));

/// What refines the common set for this core. An unknown model gets only what its architecture promises.
pub fn definitions(core: &CorePmu) -> Vec<&'static Definition> {
    let (sets, architectural): (&Sets, &[&str]) = match core.vendor {
        Vendor::Intel => (&INTEL, &["intel", "any_thread"]),
        Vendor::Amd => (&AMD, &["amd"]),
        Vendor::Arm => (&ARM, &["arm", "arm_ops"]),
        Vendor::Other => return Vec::new(),
    };
    let mut definitions: Vec<_> = match core.design {
        Some(design) => design.events.iter().flat_map(|name| &sets[name]).collect(),
        None => architectural.iter().flat_map(|&name| &sets[name]).collect(),
    };
    let has_model = |models: &HexList| core.model.is_some_and(|model| models.contains(model.number));
    definitions.retain(|definition| definition.models.as_ref().is_none_or(has_model));
    definitions
}

pub fn events(core: &CorePmu) -> Vec<EventInfo> {
    let mut events = Vec::new();
    for definition in COMMON["common"].iter().chain(definitions(core)) {
        if let Some(index) = refined_by(&events, definition) {
            refine(&mut events[index], definition, core);
        } else {
            // It stays uncountable until a definition gives it a code.
            let mut info = EventInfo::refused("", core.why_missing());
            refine(&mut info, definition, core);
            events.extend(masks::expand(info));
        }
    }
    events.extend(generic_cache_events(core));
    for definition in &COMMON["software"] {
        let mut info = EventInfo::default();
        refine(&mut info, definition, core);
        info.event.encoding = Encoding {
            pmu: "software".into(),
            role: PmuRole::Software,
            type_id: TYPE_SOFTWARE,
            config: [definition.code.unwrap_or(0), 0, 0, 0],
            ..Encoding::default()
        };
        events.push(info);
    }
    for info in &mut events {
        core.settle_scope(info);
    }
    events
}

/// The place of the earlier event that a definition adds to.
fn refined_by(events: &[EventInfo], definition: &Definition) -> Option<usize> {
    // By name first: a role may be given to one of the events that a family of masks made.
    if let Some(name) = &definition.name
        && let Some(index) = events.iter().position(|info| info.is_named(name))
        && events[index].is_countable()
    {
        return Some(index);
    }
    let role = definition.role.as_ref()?;
    events.iter().position(|info| info.is_named(role))
}

/// Overwrites what the definition states, and keeps the rest.
fn refine(info: &mut EventInfo, definition: &'static Definition, core: &CorePmu) {
    refine_names(info, definition);
    refine_encoding(info, definition, core);
    if let Some(unit) = &definition.unit {
        info.event.unit = match core.last_level {
            Some(level) if unit == "LLC" => Some(format!("L{level}")),
            _ => Some(unit.clone()),
        };
    }
    if let Some(title) = &definition.title {
        info.event.title.clone_from(title);
    }
    if let Some(about) = &definition.about {
        info.about.clone_from(about);
    }
    if definition.unlike.is_some() {
        info.unlike.clone_from(&definition.unlike);
    }
    if definition.counter.is_some() {
        info.counter.clone_from(&definition.counter);
    }
    if !definition.fields.is_empty() {
        info.mask_fields = &definition.fields;
    }
    info.combines |= definition.combines;
    info.source = SOURCE;
}

/// The latest name becomes the mnemonic, and every earlier one an alias.
fn refine_names(info: &mut EventInfo, definition: &Definition) {
    let mnemonic = &mut info.event.mnemonic;
    if let Some(name) = &definition.name {
        info.aliases.push(std::mem::replace(mnemonic, name.clone()));
    } else if let Some(role) = &definition.role
        && mnemonic.is_empty()
    {
        mnemonic.clone_from(role);
    }
    for alias in definition.role.iter().chain(&definition.aliases) {
        if !info.aliases.contains(alias) {
            info.aliases.push(alias.clone());
        }
    }
    info.aliases.retain(|alias| !alias.is_empty() && alias != mnemonic);
}

fn refine_encoding(info: &mut EventInfo, definition: &Definition, core: &CorePmu) {
    let own_generic = definition.generic.map(|number| core.generic_config(number));
    let generic = own_generic.or(info.event.encoding.generic);
    if let Some(code) = definition.code {
        info.event.encoding = Encoding { generic, ..core.raw(code) };
    } else if let Some(config) = own_generic {
        info.event.encoding = Encoding { type_id: TYPE_HARDWARE, generic, ..core.raw(config) };
    } else {
        return;
    }
    let missing = definition.requires.as_ref().filter(|file| !core.offers(file));
    info.uncountable = missing.map(|file| format!("the kernel does not offer it for this core (no {file} in sysfs)"));
}

/// perf's `L1-dcache-load-misses` and its relatives.
fn generic_cache_events(core: &CorePmu) -> Vec<EventInfo> {
    const LOAD: usize = 0;
    const STORE: usize = 1;
    const PREFETCH: usize = 2;
    // Each cache's name, title and operations. The kernel numbers caches, operations and results in these orders.
    const CACHES: [(&str, &str, &[usize]); 7] = [
        ("L1-dcache", "L1 data cache", &[LOAD, STORE, PREFETCH]),
        ("L1-icache", "L1 instruction cache", &[LOAD, PREFETCH]),
        ("LLC", "Last-level cache", &[LOAD, STORE, PREFETCH]),
        ("dTLB", "Data TLB", &[LOAD, STORE, PREFETCH]),
        ("iTLB", "Instruction TLB", &[LOAD]),
        ("branch", "Branch predictor", &[LOAD]),
        ("node", "Local memory", &[LOAD, STORE, PREFETCH]),
    ];
    const RESULTS: [[&str; 2]; 3] =
        [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];
    const ABOUT: &str = "One of perf's portable cache events. The kernel picks the hardware event behind it, and some \
                         processors have none.";
    let mut events = Vec::new();
    for (cache, (name, title, operations)) in CACHES.into_iter().enumerate() {
        for &operation in operations {
            for (result, suffix) in RESULTS[operation].into_iter().enumerate() {
                let config = core.generic_config((cache | operation << 8 | result << 16) as u64);
                let event = Event {
                    mnemonic: format!("{name}-{suffix}"),
                    title: format!("{title} {}", suffix.replace('-', " ")),
                    encoding: Encoding { type_id: TYPE_HW_CACHE, ..core.raw(config) },
                    ..Event::default()
                };
                events.push(EventInfo { event, about: ABOUT.into(), source: SOURCE, ..EventInfo::default() });
            }
        }
    }
    events
}
