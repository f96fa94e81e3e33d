//! The labelled lines that describe one event.

use super::encoding::spelt_out;
use crate::{
    base::text::listed,
    events::{EventInfo, EventTable, PmuRole, unit_meaning},
};
use serde::Serialize;

/// A labelled line. One with no text is the heading of those that follow.
#[derive(Debug, Clone, Serialize)]
pub struct Fact {
    pub label: String,
    pub text: String,
}

impl Fact {
    pub fn new(label: impl Into<String>, text: impl Into<String>) -> Self {
        Self { label: label.into(), text: text.into() }
    }
}

fn counter(table: &EventTable, info: &EventInfo) -> String {
    let encoding = &info.event.encoding;
    if encoding.role != PmuRole::Core {
        return "none of the core's".into();
    }
    if encoding.is_slots() || encoding.is_topdown_share() {
        return "fixed counter 3 and its top-down register".into();
    }
    let mut text = info.counter.clone().unwrap_or("a general counter".into());
    if let Some(design) = table.core.design {
        text += &format!(" (this core has {})", design.counters);
    }
    if encoding.pinned {
        text += ", pinned so that it never takes turns";
    }
    text
}

fn counts_for(info: &EventInfo) -> String {
    let encoding = &info.event.encoding;
    let mut text = format!("{}, in {}", info.event.scope.phrase(), encoding.modes.phrase());
    if encoding.exclude_host {
        text += ", inside virtual machines only";
    } else if encoding.exclude_guest {
        text += ", outside virtual machines only";
    }
    text
}

fn source(info: &EventInfo) -> String {
    let Some(list) = info.list else { return info.source.into() };
    let description = if info.about.is_empty() {
        "The vendor's descriptions are not built in: to read them, install libpfm4, or give Intel's or the kernel's \
         list to --event-file."
    } else {
        "The description is libpfm4's."
    };
    format!("The name and code are built in, from {} in {}. {description}", list.path, list.source)
}

pub fn event_facts(table: &EventTable, info: &EventInfo) -> Vec<Fact> {
    let unit = info.event.unit.as_deref().unwrap_or_default();
    let mut facts = vec![Fact::new("Meaning", &info.about), Fact::new("Unit", unit_meaning(unit).unwrap_or(unit))];
    for field in info.mask_fields {
        let values = field.values.iter().map(|value| format!("{} ({:#04x}, {})", value.name, value.mask, value.about));
        let text = format!("{}: one of {}; the first is the default", field.name, listed(values, "or"));
        facts.push(Fact::new("Mask field", text));
    }
    facts.push(Fact::new("Look-alikes", info.unlike.clone().unwrap_or_default()));
    facts.push(Fact::new("Also named", info.aliases.join(", ")));
    if info.has_encoding() {
        facts.push(Fact::new("Encoding", spelt_out(&table.core.pmu, &info.event.encoding)));
        facts.push(Fact::new("Counter", counter(table, info)));
        facts.push(Fact::new("Counts for", counts_for(info)));
    }
    facts.push(Fact::new("Caution", info.cautions.join(" ")));
    facts.push(Fact::new("Not counted", info.uncountable.clone().unwrap_or_default()));
    facts.push(Fact::new("Source", source(info)));
    facts.retain(|fact| !fact.text.is_empty());
    facts
}
