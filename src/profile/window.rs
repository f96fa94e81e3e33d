//! Which samples a report covers: all of them, or the latest, so that a live view follows a load that changes.

use super::{
    report::{Incidents, Report},
    sample::Sample,
    tally::Tally,
};
use crate::base::units::{Nanos, SECOND};

/// A window of the latest samples is between once and twice this long.
const STEP: Nanos = 15 * SECOND;

pub struct Window {
    shown: Tally,
    /// Gets the same samples from a later start, and then takes the place of `shown`.
    next: Option<Tally>,
}

impl Window {
    pub fn of_all(tally: Tally) -> Self {
        Self { shown: tally, next: None }
    }

    pub fn of_latest(tally: Tally) -> Self {
        Self { shown: tally.clone(), next: Some(tally) }
    }

    fn tallies(&mut self) -> impl Iterator<Item = &mut Tally> {
        [&mut self.shown].into_iter().chain(&mut self.next)
    }

    pub fn add(&mut self, sample: &Sample) {
        self.tallies().for_each(|tally| tally.add(sample));
    }

    pub fn add_incidents(&mut self, incidents: Incidents) {
        self.tallies().for_each(|tally| tally.incidents.merge(incidents));
    }

    pub fn report(&mut self, now: Nanos) -> Report {
        if let Some(next) = self.next.as_mut().filter(|next| now >= next.started + STEP) {
            self.shown = std::mem::replace(next, next.restarted(now));
        }
        self.shown.report(now)
    }
}
