//! The events of the uncore PMUs. Their files are read when a user first names an event that the core lacks.

use super::sysfs::{self, OtherPmu};
use crate::{events::info::EventInfo, machine::Pmu};
use std::sync::OnceLock;

#[derive(Debug, Default)]
pub struct Uncore {
    unread: Vec<Pmu>,
    pmus: OnceLock<Vec<OtherPmu>>,
    events: OnceLock<Vec<EventInfo>>,
}

impl Uncore {
    pub fn new(unread: Vec<Pmu>) -> Self {
        Self { unread, ..Self::default() }
    }

    pub fn pmus(&self) -> &[OtherPmu] {
        self.pmus.get_or_init(|| sysfs::other_pmus(&Vec::from_iter(self.unread.iter().map(Pmu::with_tables))))
    }

    pub fn events(&self) -> &[EventInfo] {
        self.events.get_or_init(|| sysfs::events_of_others(self.pmus()))
    }
}
