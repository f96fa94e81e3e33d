//! What `pmctop explain` says about an event, a metric or a preset.

mod encoding;
mod facts;
mod listing;

pub use encoding::code;
pub use facts::{Fact, event_facts};
pub use listing::{KindEvents, Listing};

use super::{
    document::Document,
    json::with_schema,
    text::{hanging, strings},
};
use crate::{
    base::{
        SCHEMA,
        text::{listed, printable},
    },
    events::{EventInfo, unit_meaning},
    metrics::registry::{self, Definition},
};
use encoding::EncodingJson;
use serde::Serialize;
use serde_json::json;

#[derive(Debug, Default, Serialize)]
pub struct Explanation {
    name: String,
    title: String,
    description: String,
    aliases: Vec<String>,
    encodings: Vec<EncodingJson>,
    details: Vec<Fact>,
}

/// The answers for several names.
pub struct Explanations(pub Vec<Explanation>);

/// Names the bits of a pasted PERFEVTSEL value that are not part of the event's code.
fn control_bits(value: u64) -> Option<Fact> {
    const BITS: [(u32, &str); 4] = [(16, "USR"), (17, "OS"), (20, "INT"), (22, "EN")];
    const NOTE: &str = "Linux drops these bits from a raw code, so pmctop turns USR and OS into the modes above";
    let names = listed(BITS.into_iter().filter(|(bit, _)| value >> bit & 1 == 1).map(|(_, name)| name), "and");
    (!names.is_empty()).then(|| Fact::new("Control bits", format!("{names}. {NOTE}.")))
}

fn event_in_one_line(info: &EventInfo) -> String {
    let mut text = format!("{} ({})", info.event.mnemonic, code(info));
    if !info.event.title.is_empty() {
        text += &format!(", \"{}\"", info.event.title);
    }
    if let Some(meaning) = info.event.unit.as_deref().and_then(unit_meaning) {
        text += &format!("; {meaning}");
    }
    text
}

impl Explanation {
    /// `raw_value` is the number that the user gave, if the event was spelt as one.
    pub fn of_event(kinds: &[KindEvents], raw_value: Option<u64>) -> Self {
        let mut explanation = Self::default();
        let events = || kinds.iter().flat_map(|kind| &kind.events);
        // The heading comes from a kind of core that counts the event, if any does.
        if let Some(info) = events().find(|info| info.is_countable()).or_else(|| events().next()) {
            explanation.name.clone_from(&info.event.mnemonic);
            explanation.title.clone_from(&info.event.title);
            explanation.aliases.clone_from(&info.aliases);
            explanation.description = match &info.unlike {
                Some(unlike) => format!("{} {unlike}", info.about),
                None => info.about.clone(),
            };
        }
        for KindEvents { table, events } in kinds {
            for info in events {
                explanation.details.push(Fact::new(format!("On {}: {}", table.core.title, info.event.mnemonic), ""));
                explanation.details.extend(event_facts(table, info));
                if table.core.vendor.is_x86() {
                    explanation.details.extend(raw_value.and_then(control_bits));
                }
                if info.is_countable() {
                    explanation.encodings.push(EncodingJson::of(info));
                }
            }
        }
        explanation
    }

    /// `kinds` have the events of the first formula that each kind of core can follow.
    pub fn of_metric(metric: &Definition, kinds: &[KindEvents]) -> Self {
        let mut details = vec![Fact::new("Meaning", &metric.about)];
        for (index, method) in metric.formulas.iter().enumerate() {
            let mark = if method.estimated { " (an estimate)" } else { "" };
            let cores = method.on.map(|method| format!(" on {}", method.cores())).unwrap_or_default();
            let label = if index == 0 { "Formula" } else { "or else" };
            details.push(Fact::new(label, format!("{}{cores}{mark}", method.text)));
        }
        details.extend(metric.core.iter().map(|method| Fact::new("For a core", &method.text)));
        if !metric.formulas.is_empty() {
            details.push(Fact::new("Roll-up", metric.rollup_phrase()));
        }
        let mut encodings = Vec::new();
        for kind in kinds.iter().filter(|kind| !kind.events.is_empty()) {
            details.push(Fact::new(format!("On {}", kind.table.core.title), ""));
            for info in &kind.events {
                details.push(Fact::new("Event", event_in_one_line(info)));
                encodings.push(EncodingJson::of(info));
            }
        }
        Self {
            name: metric.key.clone(),
            title: metric.title.clone(),
            description: metric.about.clone(),
            aliases: Vec::new(),
            encodings,
            details,
        }
    }

    pub fn of_preset(name: &str, keys: &[String]) -> Self {
        let mut details = Vec::new();
        for key in keys {
            if let Some(metric) = registry::metric(key) {
                details.push(Fact::new("Metric", format!("{key}: {}", metric.title)));
            }
        }
        Self {
            name: name.into(),
            title: "A preset for -m".into(),
            description: keys.join(", "),
            details,
            ..Self::default()
        }
    }
}

impl Document for Explanation {
    fn text(&self) -> Vec<String> {
        let mut lines = hanging("", format!("{}: {}", self.name, self.title).trim_end_matches(": "));
        for Fact { label, text } in &self.details {
            if text.is_empty() {
                lines.extend([String::new(), printable(label).into_owned()]);
            } else {
                lines.extend(hanging(&format!("  {label:<14}"), text));
            }
        }
        lines
    }

    fn records(&self) -> Vec<Vec<String>> {
        let mut records =
            vec![strings(["field", "value"]), strings(["Name", &self.name]), strings(["Title", &self.title])];
        records.extend(self.details.iter().map(|fact| strings([&fact.label, &fact.text])));
        records
    }

    fn json(&self) -> impl Serialize {
        with_schema(self)
    }
}

impl Document for Explanations {
    fn text(&self) -> Vec<String> {
        self.0.iter().map(Explanation::text).collect::<Vec<_>>().join(&String::new())
    }

    /// Each answer starts at its `Name`, under one header.
    fn records(&self) -> Vec<Vec<String>> {
        let answers = self.0.iter().map(Explanation::records).enumerate();
        answers.flat_map(|(place, records)| records.into_iter().skip(usize::from(place > 0))).collect()
    }

    fn json(&self) -> impl Serialize {
        json!({"schema": SCHEMA, "explanations": self.0})
    }
}
