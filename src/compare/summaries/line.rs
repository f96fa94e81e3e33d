//! One figure of a summary, and what it counts.

use crate::{
    base::text::listed,
    compare::statistics::noise::{Estimate, Noise},
    events::{Catalog, Event, Lookup, Modes, VendorEvents, unit_meaning},
    machine::design,
    metrics::{Basis, Figure},
};
use std::collections::BTreeSet;

/// Clocks and instructions go by several names, and are the same everywhere.
const SAME_EVERYWHERE: [&str; 7] = [
    "CPU_CLK_UNHALTED.THREAD",
    "CPU_CLK_UNHALTED.CORE",
    "ls_not_halted_cyc",
    "CPU_CYCLES",
    "INST_RETIRED",
    "INST_RETIRED.ANY",
    "ex_ret_instr",
];

#[derive(Debug, Clone)]
pub struct SummaryLine {
    pub key: String,
    pub value: Figure,
    /// `None` with one run or interval.
    pub noise: Option<Noise>,
    /// Built-in metrics pick matching events on each processor; for the rest the events' names must agree.
    pub builtin: bool,
    pub bases: Vec<KindBasis>,
}

#[derive(Debug, Clone)]
pub struct KindBasis {
    pub kind: String,
    pub basis: Basis,
}

/// The first words of what a unit of uops means, such as "fused uops".
pub fn unit_noun(unit: &str) -> Option<&'static str> {
    unit_meaning(unit)?.split([':', ',']).next()
}

fn countable(catalog: &Catalog, role: &str) -> Option<Event> {
    let info = catalog.resolve(role, Lookup::Builtin).ok()?.pop()?;
    if info.is_countable() { Some(info.event) } else { None }
}

impl SummaryLine {
    /// A figure that counts the same on every machine.
    pub fn plain(key: &str, value: Figure) -> Self {
        Self { key: key.into(), value, noise: None, builtin: true, bases: Vec::new() }
    }

    pub fn estimate(&self) -> Option<Estimate> {
        Some(Estimate { mean: self.value.value()?, noise: self.noise? })
    }

    /// Lines of one processor that agree in this count the same thing.
    pub fn basis_id(&self) -> String {
        let events = if self.builtin { Vec::new() } else { self.model_specific_events() };
        // As in `mismatch`, a figure with no mode is like any other.
        format!("{:?} {:?} {events:?}", self.mode().unwrap_or_default(), self.units())
    }

    pub fn units(&self) -> BTreeSet<&str> {
        self.bases.iter().filter_map(|own| own.basis.unit.as_deref()).collect()
    }

    pub fn mode(&self) -> Option<Modes> {
        self.bases.first().map(|own| own.basis.mode)
    }

    pub fn events(&self) -> &[String] {
        self.bases.first().map_or(&[], |own| &own.basis.events)
    }

    /// The events that may mean something else on another processor.
    pub fn model_specific_events(&self) -> Vec<&str> {
        self.events().iter().map(String::as_str).filter(|event| !SAME_EVERYWHERE.contains(event)).collect()
    }

    /// What it counts, in words.
    pub fn counted(&self) -> String {
        let nouns =
            self.units().into_iter().map(|unit| unit_noun(unit).map_or(format!("{unit} events"), str::to_owned));
        let nouns = listed(nouns, "and");
        let event = self.events().first().map_or("no event", String::as_str);
        if nouns.is_empty() { event.into() } else { format!("{nouns} ({event})") }
    }

    /// The event on this side's processor that counts in `unit`.
    pub fn event_in(&self, unit: &str) -> Option<String> {
        let catalog = Catalog::for_design(design::named(&self.bases.first()?.kind)?, &VendorEvents::default());
        let event = match unit {
            "fused" => countable(&catalog, "uops")?,
            "unfused" => countable(&catalog, "uops_unfused")?,
            "L1D" => countable(&catalog, "l1d_fills")?,
            // Nehalem counts L2 demand misses only as the difference of two events.
            "L2" => countable(&catalog, "l2_demand_misses").or_else(|| countable(&catalog, "l2_misses"))?,
            _ => return None,
        };
        // The event for uops counts whichever unit its core has.
        if unit_meaning(unit).is_some() && event.unit.as_deref() != Some(unit) {
            return None;
        }
        let hint = if unit == "L2" { ", as -m l2_demand_mpki uses it" } else { "" };
        Some(format!("{} (0x{:04X}{hint})", event.mnemonic, event.encoding.config[0]))
    }
}
