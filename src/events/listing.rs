//! The events of all kinds of core that a search finds, as one list.

use super::{info::EventInfo, table::EventTable};
use std::{
    collections::HashSet,
    sync::{Mutex, PoisonError},
};

#[derive(Debug, Clone, Copy)]
pub struct ListedEvent<'a> {
    pub table: &'a EventTable,
    pub info: &'a EventInfo,
}

#[derive(Debug)]
struct Found {
    query: String,
    /// Each event's table, and its place there.
    places: Vec<(usize, usize)>,
}

/// A screen asks for the same list at each frame, and a server has thousands of events to search.
#[derive(Debug, Default)]
pub(super) struct LastSearch(Mutex<Option<Found>>);

impl Found {
    fn new(tables: &[EventTable], query: &str) -> Self {
        let mut seen = HashSet::new();
        let mut places = Vec::new();
        for (kind, table) in tables.iter().enumerate() {
            for (place, info) in table.find(query) {
                if seen.insert(&info.event.mnemonic) {
                    places.push((kind, place));
                }
            }
        }
        Self { query: query.into(), places }
    }
}

impl LastSearch {
    pub(super) fn list<'a>(&self, tables: &'a [EventTable], query: &str) -> Vec<ListedEvent<'a>> {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        last.take_if(|found| found.query != query);
        let places = &last.get_or_insert_with(|| Found::new(tables, query)).places;
        let listed = |&(kind, place): &(usize, usize)| {
            Some(ListedEvent { table: &tables[kind], info: tables[kind].event_at(place)? })
        };
        places.iter().filter_map(listed).collect()
    }
}
