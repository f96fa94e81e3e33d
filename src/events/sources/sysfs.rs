//! The events that the kernel names, and its `term=value` grammar.

use crate::{
    base::text::listed,
    events::{
        core_pmu::CorePmu,
        encoding::{Encoding, Event, EventScope, PmuRole, TYPE_SOFTWARE},
        info::EventInfo,
        spelling::{Term, parse_terms},
    },
    machine::{Alias, CONFIG_WORDS, Pmu},
};
use anyhow::{Result, anyhow, bail};
use std::collections::{BTreeMap, BTreeSet};

/// Sets one term's bits, replacing what an alias put there.
pub fn apply(pmu: &Pmu, term: &Term, config: &mut [u64; 4]) -> Result<()> {
    let name = term.name.to_ascii_lowercase();
    let value = term.value.unwrap_or(1);
    if let Some(word) = CONFIG_WORDS.iter().position(|word| *word == name) {
        config[word] = value;
        return Ok(());
    }
    let Some(field) = pmu.formats.get(&name) else {
        bail!(
            "the PMU {} has no term or event '{name}': its terms are {}",
            pmu.name,
            listed(pmu.formats.keys(), "and")
        );
    };
    let bits =
        field.encode(value).ok_or_else(|| anyhow!("{name}={value:#x} does not fit in {} bits", field.width()))?;
    config[field.word] = config[field.word] & !field.mask() | bits;
    Ok(())
}

/// An event of `pmu` with no bits set.
pub fn blank(pmu: &Pmu, scope: EventScope) -> EventInfo {
    let role = match pmu {
        _ if pmu.is_core() => PmuRole::Core,
        Pmu { cpumask: Some(_), .. } => PmuRole::Shared,
        Pmu { type_id: TYPE_SOFTWARE, .. } => PmuRole::Software,
        _ => PmuRole::Register,
    };
    let encoding = Encoding { pmu: pmu.name.clone(), role, type_id: pmu.type_id, ..Encoding::default() };
    EventInfo { event: Event { encoding, scope, ..Event::default() }, source: "sysfs", ..EventInfo::default() }
}

fn title(name: &str) -> String {
    match name {
        "tsc" => "Time-stamp counter",
        "aperf" => "Actual cycles while awake",
        "mperf" => "Reference cycles while awake",
        "smi" => "System management interrupts",
        "slots" => "Pipeline slots",
        "topdown-retiring" => "Slots that did useful work",
        "topdown-bad-spec" => "Slots wasted on wrong guesses",
        "topdown-fe-bound" => "Slots that the front end left empty",
        "topdown-be-bound" => "Slots that the back end refused",
        "topdown-heavy-ops" => "Slots that retired heavy operations",
        "topdown-br-mispredict" => "Slots wasted on mispredicted branches",
        "topdown-fetch-lat" => "Slots lost to the front end's latency",
        "topdown-mem-bound" => "Slots that waited for data",
        "energy-pkg" => "Energy of the package",
        "energy-cores" => "Energy of the cores",
        "energy-ram" => "Energy of the memory",
        _ => {
            return name
                .strip_suffix("-residency")
                .map_or(String::new(), |state| format!("Time in {}", state.to_uppercase()));
        }
    }
    .into()
}

/// `None` if its terms cannot be encoded, as when one is `?` and the user must give it.
fn from_alias(pmu: &Pmu, scope: EventScope, name: &str, alias: &Alias) -> Option<EventInfo> {
    let mut info = blank(pmu, scope);
    for term in parse_terms(&alias.terms).ok()? {
        apply(pmu, &term, &mut info.event.encoding.config).ok()?;
    }
    // Both spellings work. Outside the core, the name alone does not tell what counts it.
    let qualified = format!("{}/{name}/", pmu.name);
    if pmu.is_core() {
        info.event.mnemonic = name.into();
        info.aliases = vec![qualified];
    } else {
        info.event.mnemonic = qualified;
        info.aliases = vec![name.into()];
    }
    info.event.title = title(name);
    info.event.unit = alias.unit.clone();
    info.event.scale = alias.scale;
    info.about = format!("An event of the kernel's {} PMU: {}.", pmu.name, alias.terms);
    if alias.snapshot {
        info.uncountable = Some("it reads as a level, not as a count".into());
    } else if alias.varies {
        info.uncountable = Some(format!("the {} PMUs do not all define it alike: name one of them", pmu.name));
    }
    Some(info)
}

/// An event of a PMU outside the core, by its name in sysfs or by its terms, for a source that opens it itself.
pub fn sysfs_event(pmu: &Pmu, text: &str) -> Option<Event> {
    let by_terms = Alias { terms: text.into(), ..Alias::default() };
    Some(from_alias(pmu, EventScope::Package, text, pmu.aliases.get(text).unwrap_or(&by_terms))?.event)
}

/// A PMU that belongs to no core.
#[derive(Debug)]
pub struct OtherPmu {
    pub pmu: Pmu,
    /// What it counts for.
    pub scope: EventScope,
}

/// Families come first, so that a bare name such as `cas_count_read` means the sum over its family, as it does in perf.
pub fn other_pmus(pmus: &[Pmu]) -> Vec<OtherPmu> {
    let mut others = Vec::new();
    for pmu in families(pmus).into_iter().chain(pmus.iter().filter(|pmu| !pmu.is_core()).cloned()) {
        let scope = match pmu.name.as_str() {
            _ if pmu.cpumask.is_none() => EventScope::Thread,
            "cstate_core" | "power_core" => EventScope::Core,
            "cstate_module" => EventScope::L2,
            _ => EventScope::Package,
        };
        others.push(OtherPmu { pmu, scope });
    }
    others
}

pub fn events(core: &CorePmu, other_pmus: &[OtherPmu]) -> Vec<EventInfo> {
    let mut events = Vec::new();
    for (name, alias) in &core.pmu.aliases {
        if let Some(mut info) = from_alias(&core.pmu, EventScope::Thread, name, alias) {
            core.settle_scope(&mut info);
            events.push(info);
        }
    }
    events.extend(events_of_others(other_pmus));
    events
}

pub fn events_of_others(other_pmus: &[OtherPmu]) -> Vec<EventInfo> {
    let mut events = Vec::new();
    for OtherPmu { pmu, scope } in other_pmus {
        let family_name = pmu.family();
        let family = other_pmus.iter().find(|other| Some(&other.pmu.name) == family_name.as_ref());
        for (name, alias) in &pmu.aliases {
            let Some(mut info) = from_alias(pmu, *scope, name, alias) else { continue };
            // The bare name must never fall back to one member, which would give a part as if it were the whole.
            if family.is_some_and(|family| family.pmu.aliases.contains_key(name)) {
                info.aliases.clear();
            }
            events.push(info);
        }
    }
    events
}

/// One made-up PMU for each family of like PMUs. The planner opens its events on every PMU of the family.
fn families(pmus: &[Pmu]) -> Vec<Pmu> {
    let names: BTreeSet<String> = pmus.iter().filter_map(Pmu::family).collect();
    let mut families = Vec::new();
    for name in names {
        let members = Pmu::all_named(pmus, &name);
        // A real PMU keeps its own name.
        let Some(&first) = members.first().filter(|first| first.name != name) else { continue };
        let mut family = Pmu { name, aliases: BTreeMap::new(), ..first.clone() };
        family.formats.retain(|term, field| members.iter().all(|pmu| pmu.formats.get(term) == Some(field)));
        for (event, alias) in members.iter().flat_map(|pmu| &pmu.aliases) {
            // An event that only one of several has is that PMU's own.
            let owners = members.iter().filter(|pmu| pmu.aliases.contains_key(event)).count();
            if !family.aliases.contains_key(event) && (owners > 1 || members.len() == 1) {
                let mut alias = alias.clone();
                alias.varies = members.iter().any(|pmu| pmu.aliases.get(event) != Some(&alias));
                family.aliases.insert(event.clone(), alias);
            }
        }
        families.push(family);
    }
    families
}
