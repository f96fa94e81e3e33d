//! Which PMUs count the traffic to memory, and with which events.

use crate::{
    collect::sources::package_counters::{GroupToOpen, WeightedEvent},
    events::sysfs_event,
    machine::{Machine, Pmu},
};
use serde::Deserialize;

/// The sums of a `WeightedEvent`.
pub const READ: usize = 0;
pub const WRITTEN: usize = 1;
pub const EITHER: usize = 2;
pub const DIRECTIONS: usize = 3;

/// An entry of `assets/memory.toml`, which describes the keys.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Controller {
    pmu: String,
    #[serde(default)]
    designs: Vec<String>,
    #[serde(default)]
    models: Vec<u32>,
    #[serde(default)]
    product: String,
    #[serde(default)]
    hbm: bool,
    #[serde(default)]
    read: Vec<Traffic>,
    #[serde(default)]
    written: Vec<Traffic>,
    #[serde(default)]
    either: Vec<Traffic>,
    #[serde(default)]
    ungrouped: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Traffic {
    events: Vec<String>,
    bytes: f64,
}

#[derive(Deserialize)]
struct Table {
    controller: Vec<Controller>,
}

impl Controller {
    fn is_for(&self, machine: &Machine) -> bool {
        let has_design = |name: &String| machine.kinds.iter().any(|kind| kind.design.as_ref() == Some(name));
        (self.designs.is_empty() || self.designs.iter().any(has_design))
            && (self.models.is_empty() || machine.processor.model.is_some_and(|model| self.models.contains(&model)))
            && machine.processor.name.contains(&self.product)
    }

    fn events_on(&self, pmu: &Pmu) -> Option<Vec<WeightedEvent>> {
        let mut events = Vec::new();
        for (sum, traffic) in [(READ, &self.read), (WRITTEN, &self.written), (EITHER, &self.either)] {
            for Traffic { events: names, bytes } in traffic {
                for name in names {
                    events.push(WeightedEvent { encoding: sysfs_event(pmu, name)?.encoding, sum, weight: *bytes });
                }
            }
        }
        Some(events)
    }

    /// `None` unless the machine has such PMUs, and each has all the events.
    fn groups(&self, machine: &Machine) -> Option<Vec<GroupToOpen>> {
        let mut groups = Vec::new();
        for pmu in Pmu::all_named(&machine.pmus, &self.pmu) {
            let events = self.events_on(&pmu.with_tables())?;
            let group_size = if self.ungrouped { 1 } else { events.len() };
            for cpu in pmu.cpumask.as_ref()?.iter() {
                groups.extend(events.chunks(group_size).map(|events| GroupToOpen { cpu, events: events.to_vec() }));
            }
        }
        if groups.is_empty() { None } else { Some(groups) }
    }
}

/// The groups of the first entry that fits the DIMMs, and of the first for the HBM. A second would count the same bytes twice.
pub fn groups(machine: &Machine) -> Option<Vec<GroupToOpen>> {
    let table: Table =
        toml::from_str(include_str!("../../../../assets/memory.toml")).expect("a test parses this asset");
    let mut groups = Vec::new();
    for hbm in [false, true] {
        let mut entries = table.controller.iter().filter(|entry| entry.hbm == hbm && entry.is_for(machine));
        groups.extend(entries.find_map(|entry| entry.groups(machine)).unwrap_or_default());
    }
    if groups.is_empty() { None } else { Some(groups) }
}
