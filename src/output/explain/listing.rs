//! What `pmctop events` found.

use super::encoding::{EncodingJson, code};
use crate::{
    base::SCHEMA,
    events::{EventInfo, EventTable},
    output::{document::Document, grid::Grid, text::strings},
};
use serde::Serialize;
use serde_json::json;

/// Some of the events of one kind of core.
pub struct KindEvents<'a> {
    pub table: &'a EventTable,
    pub events: Vec<&'a EventInfo>,
}

pub struct Listing<'a>(pub Vec<KindEvents<'a>>);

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
        let mut listed = Vec::new();
        for KindEvents { table, events } in &self.0 {
            for info in events {
                listed.push(json!({
                    "kind": table.core.kind,
                    "name": info.event.mnemonic,
                    "title": info.event.title,
                    "description": info.about,
                    "aliases": info.aliases,
                    "source": info.source,
                    "encodings": Vec::from_iter(info.is_countable().then(|| EncodingJson::of(info))),
                }));
            }
        }
        json!({"schema": SCHEMA, "events": listed})
    }
}
