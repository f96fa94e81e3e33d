//! What `pmctop events` found.

use super::encoding::{EncodingJson, code};
use crate::{
    base::SCHEMA,
    events::{EventInfo, EventTable},
    output::{document::Document, grid::Grid, text::strings},
};
use serde::Serialize;

/// Some of the events of one kind of core.
pub struct KindEvents<'a> {
    pub table: &'a EventTable,
    pub events: Vec<&'a EventInfo>,
}

pub struct Listing<'a>(pub Vec<KindEvents<'a>>);

#[derive(Serialize)]
struct ListingJson<'a> {
    schema: u32,
    events: Vec<EventJson<'a>>,
}

#[derive(Serialize)]
struct EventJson<'a> {
    kind: &'a str,
    name: &'a str,
    title: &'a str,
    description: &'a str,
    aliases: &'a [String],
    source: &'a str,
    /// Empty for an event that cannot be counted.
    encodings: Vec<EncodingJson>,
}

impl Document for Listing<'_> {
    fn text(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for kind in self.0.iter().filter(|kind| !kind.events.is_empty()) {
            let mut grid = Grid::new("<");
            grid.row([&format!("Events of {}", kind.table.core.title), "code", "meaning"]);
            for info in &kind.events {
                grid.row([&info.event.mnemonic, &code(info), &info.event.title]);
            }
            if !lines.is_empty() {
                lines.push(String::new());
            }
            lines.extend(grid.lines());
        }
        lines
    }

    fn records(&self) -> Vec<Vec<String>> {
        let mut records = vec![strings(["kind", "name", "code", "source", "title", "description"])];
        for KindEvents { table, events } in &self.0 {
            for info in events {
                let event = &info.event;
                records.push(strings([
                    &table.core.kind,
                    &event.mnemonic,
                    &code(info),
                    info.source,
                    &event.title,
                    &info.about,
                ]));
            }
        }
        records
    }

    fn json(&self) -> impl Serialize {
        let mut json = ListingJson { schema: SCHEMA, events: Vec::new() };
        for KindEvents { table, events } in &self.0 {
            for info in events {
                json.events.push(EventJson {
                    kind: &table.core.kind,
                    name: &info.event.mnemonic,
                    title: &info.event.title,
                    description: &info.about,
                    aliases: &info.aliases,
                    source: info.source,
                    encodings: if info.is_countable() { vec![EncodingJson::of(info)] } else { Vec::new() },
                });
            }
        }
        json
    }
}
