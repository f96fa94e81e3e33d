//! Finds out whether a group fits on the counters, by running it.
//!
//! The kernel hands out a CPU's counters in a fixed order: the CPU's pinned groups, the running task's pinned groups,
//! the CPU's other groups, and the task's other groups. A pinned group that finds no room stops for good.

use crate::{
    collect::perf::{LARGEST_GROUP, Mode, OpenGroup, Perf, Target, peers::Role},
    events::Encoding,
};
use std::{thread, time::Duration};

/// The kernel moves one group to the back of the queue at each tick, and a tick is usually 4 ms.
const TICK: Duration = Duration::from_millis(4);
/// Enough to get past some fifty groups of other programs.
const FIRST_WAIT_TICKS: u32 = 50;
/// Once one wait was in vain the next probably is too, and start-up should not take seconds.
const LATER_WAIT_TICKS: u32 = 10;

/// Why a group does not run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NoRoom {
    /// It needs more counters than there are, beside the NMI watchdog's and those to be left free.
    TooLarge,
    /// Another program's pinned events hold the counters.
    Held,
}

pub struct Trials<'a> {
    perf: &'a dyn Perf,
    target: Target,
    /// The event that the NMI watchdog keeps on every CPU, if it is on.
    watchdog: Option<Encoding>,
    /// One event for each counter that is to stay free. They join every trial and no real group.
    placeholders: Vec<Encoding>,
    wait_ticks: u32,
}

fn has_run(group: &mut dyn OpenGroup) -> bool {
    group.read().is_ok_and(|counts| counts.running > 0)
}

impl<'a> Trials<'a> {
    pub fn new(perf: &'a dyn Perf, target: Target, watchdog: Option<Encoding>) -> Self {
        Self { perf, target, watchdog, placeholders: Vec::new(), wait_ticks: FIRST_WAIT_TICKS }
    }

    /// Makes every later trial leave room for `count` copies of `event`, or for as many as the PMU can hold.
    pub fn leave_room_for(&mut self, event: &Encoding, count: usize) {
        self.placeholders = vec![event.clone(); self.room_beside(&[], event, count)];
    }

    /// How many copies of `event`, up to `most`, fit beside `members` and the watchdog. Nothing is run.
    pub fn room_beside(&self, members: &[&Encoding], event: &Encoding, most: usize) -> usize {
        let mut group = members.to_vec();
        for copies in 0..most {
            group.push(event);
            if !self.fits_beside_watchdog(&group) {
                return copies;
            }
        }
        most
    }

    /// The kernel tests a new group against an empty PMU, so the watchdog's event has to be made a member.
    fn fits_beside_watchdog(&self, members: &[&Encoding]) -> bool {
        let mut group = members.to_vec();
        group.extend(&self.watchdog);
        group.len() <= LARGEST_GROUP && self.perf.open(self.target, &group, Mode::Disabled).is_ok()
    }

    /// Succeeds if these hardware events get to run as one group, at once or in turn with other programs' groups.
    pub fn run(&mut self, members: &[&Encoding]) -> Result<(), NoRoom> {
        let placeholders = self.placeholders.clone();
        let mut members = members.to_vec();
        members.extend(&placeholders);
        if members.len() > LARGEST_GROUP {
            return Err(NoRoom::TooLarge);
        }
        let mut group = self.perf.open(self.target, &members, Mode::Counting).map_err(|_| NoRoom::TooLarge)?;
        if has_run(&mut *group) {
            return Ok(());
        }
        match self.target {
            Target::Cpu(_) => self.wait_for_turn(&mut *group, &members),
            _ => self.run_pinned(&members),
        }
    }

    /// Pinning would answer at once, but a CPU's pinned group would stop the pinned groups of the task that runs there.
    fn wait_for_turn(&mut self, group: &mut dyn OpenGroup, members: &[&Encoding]) -> Result<(), NoRoom> {
        if !self.fits_beside_watchdog(members) {
            return Err(NoRoom::TooLarge);
        }
        // Our own `stat` has only borrowed the counters, which is no reason for fewer columns.
        if self.perf.has_peer(Role::PinsTasks) {
            return Ok(());
        }
        for _ in 0..self.wait_ticks {
            thread::sleep(TICK);
            if has_run(group) {
                return Ok(());
            }
        }
        self.wait_ticks = LATER_WAIT_TICKS;
        Err(NoRoom::Held)
    }

    /// A task's group would wait for ever behind a CPU's. Pinning it on our own thread is safe, because every pinned
    /// group that is already there keeps its place.
    fn run_pinned(&self, members: &[&Encoding]) -> Result<(), NoRoom> {
        match self.perf.open(self.target, members, Mode::Pinned).and_then(|mut group| group.read()) {
            Ok(counts) if counts.running > 0 => Ok(()),
            _ if !self.fits_beside_watchdog(members) => Err(NoRoom::TooLarge),
            // It neither ran nor failed, so our thread is on another kind of core.
            Ok(_) => Ok(()),
            Err(_) => Err(NoRoom::Held),
        }
    }
}
