//! Fills the groups of one kind of core, one need at a time.

use super::{
    checker::{EventChecker, Refusal},
    outcome::PlanOutcome,
    trial::{NoRoom, Trials},
};
use crate::{
    collect::{counters::uncore, perf::LARGEST_GROUP},
    events::{Encoding, Lookup, PmuRole},
    metrics::needs::{Need, Priority},
    sample::{Counter, Group, Reason},
};

pub struct Packer<'a> {
    checker: EventChecker<'a>,
    trials: Trials<'a>,
    outcome: &'a mut PlanOutcome,
    /// Then no further group is started, since the kernel would run it on the counters that were to stay free.
    leaves_counters: bool,
    groups: Vec<Vec<Counter>>,
    /// The hardware events with `:D`. They form a group that never takes turns, so every other must fit beside it.
    pinned: Vec<Counter>,
}

/// Adds a counter, or only its names if the group already counts the same.
fn join(group: &mut Vec<Counter>, counter: &Counter) {
    let counts_the_same = |own: &&mut Counter| {
        own.event.encoding.counts_same_as(&counter.event.encoding) && own.event.scale == counter.event.scale
    };
    if let Some(own) = group.iter_mut().find(counts_the_same) {
        for name in &counter.names {
            if !own.names.contains(name) {
                own.names.push(name.clone());
            }
        }
    } else {
        group.push(counter.clone());
    }
    // The first member leads. That must be `slots` if it is there, and otherwise a hardware event.
    group.sort_by_key(|own| (!own.event.encoding.is_slots(), own.event.encoding.role != PmuRole::Core));
}

/// The members that take one of the core's counters.
pub fn hardware(group: &[Counter]) -> Vec<&Encoding> {
    group.iter().map(|counter| &counter.event.encoding).filter(|encoding| encoding.role == PmuRole::Core).collect()
}

fn is_pinned(counter: &Counter) -> bool {
    counter.event.encoding.pinned && counter.event.encoding.role == PmuRole::Core
}

impl<'a> Packer<'a> {
    pub fn new(mut checker: EventChecker<'a>, outcome: &'a mut PlanOutcome) -> Self {
        let trials = Trials::new(checker.perf, checker.target, checker.watchdog_event());
        Self { checker, trials, outcome, leaves_counters: false, groups: Vec::new(), pinned: Vec::new() }
    }

    /// Makes all that is placed from here on leave this many general counters free. The first count above 0 holds.
    pub fn leave_free(&mut self, count: usize) {
        if count == 0 || self.leaves_counters {
            return;
        }
        self.leaves_counters = true;
        if let Some(event) = self.checker.general_event() {
            self.trials.leave_room_for(&event, count);
        }
    }

    /// Takes the hardware events with `:D`. Call it for every need before `place`, which fills groups to the brim.
    pub fn place_pinned(&mut self, need: &Need) {
        // Only the user writes `:D`.
        if need.lookup == Lookup::Builtin {
            return;
        }
        for name in need.alternatives.iter().flatten() {
            if let Ok(counter) = self.checker.check(name, need.lookup)
                && is_pinned(&counter)
            {
                self.add_pinned(&counter);
            }
        }
    }

    /// Counts the first of the need's alternatives that this kind of core has, and has room for.
    pub fn place(&mut self, need: &Need) {
        // Larger groups would get fewer turns.
        if need.priority == Priority::Spare && self.groups.len() > 1 {
            return;
        }
        for names in &need.alternatives {
            let counters = self.countable(names, need.lookup);
            // A part of a built-in formula is of no use, but the user's own events count without their companions.
            if need.lookup == Lookup::Builtin && counters.len() < names.len() {
                continue;
            }
            let mut on_core = Vec::new();
            for counter in counters {
                if counter.event.encoding.role == PmuRole::Shared {
                    self.add_shared(&counter);
                } else if !is_pinned(&counter) {
                    on_core.push(counter);
                }
            }
            if on_core.is_empty() {
                return;
            }
            let is_requested = need.priority == Priority::Requested;
            // Once groups take turns anyway, one more costs an optional column little.
            let may_start_group = is_requested || (need.priority == Priority::Optional && self.groups.len() > 1);
            let Err(no_room) = self.add_together(&on_core, may_start_group) else { return };
            if is_requested && !self.leaves_counters {
                return self.add_apart(&on_core);
            }
            for counter in on_core.iter().filter(|_| need.priority != Priority::Spare) {
                self.refuse_for_room(counter, no_room);
            }
        }
    }

    /// Those of the events that can be counted. The rest are noted as absent.
    fn countable(&mut self, names: &[String], lookup: Lookup) -> Vec<Counter> {
        let mut counters = Vec::new();
        for name in names {
            match self.checker.check(name, lookup) {
                Ok(counter) => counters.push(counter),
                Err(refusal) => self.outcome.refuse(self.checker.kind, name, refusal),
            }
        }
        counters
    }

    fn refuse_for_room(&mut self, counter: &Counter, no_room: NoRoom) {
        let refusal = match no_room {
            NoRoom::Held => Refusal::new(Reason::CountersHeld, "pinned events of another program hold the counters"),
            NoRoom::TooLarge if self.leaves_counters => {
                Refusal::new(Reason::LeftFree, "--leave-counters leaves too few counters for it")
            }
            NoRoom::TooLarge => Refusal::new(Reason::NoCounter, "no counter that can count it is free"),
        };
        self.outcome.refuse(self.checker.kind, &counter.names[0], refusal);
    }

    /// The group at `index`, or a new one, as it would be with these counters in it.
    fn extended(&mut self, index: usize, counters: &[Counter]) -> Vec<Counter> {
        let mut group = self.groups.get(index).cloned().unwrap_or_default();
        for counter in counters {
            join(&mut group, counter);
        }
        for counter in counters {
            if !group[0].event.encoding.is_slots()
                && let Some(leader) = self.checker.leader_for(&counter.event.encoding)
            {
                join(&mut group, &leader);
            }
        }
        group
    }

    /// Puts all the counters into one group, so that their ratios stay exact when groups take turns.
    fn add_together(&mut self, counters: &[Counter], may_start_group: bool) -> Result<(), NoRoom> {
        // A group that needs no further hardware counter for them needs no trial.
        for index in 0..self.groups.len() {
            let group = self.extended(index, counters);
            if hardware(&group).len() == hardware(&self.groups[index]).len() && group.len() <= LARGEST_GROUP {
                self.groups[index] = group;
                return Ok(());
            }
        }
        let tries_new_group = self.groups.is_empty() || (may_start_group && !self.leaves_counters);
        let mut failure = NoRoom::TooLarge;
        for index in 0..self.groups.len() + usize::from(tries_new_group) {
            let group = self.extended(index, counters);
            match self.try_group(&group) {
                Ok(()) if index == self.groups.len() => self.groups.push(group),
                Ok(()) => self.groups[index] = group,
                Err(no_room) => {
                    failure = no_room;
                    continue;
                }
            }
            return Ok(());
        }
        Err(failure)
    }

    fn try_group(&mut self, group: &[Counter]) -> Result<(), NoRoom> {
        if group.len() > LARGEST_GROUP {
            return Err(NoRoom::TooLarge);
        }
        // The pinned events join the trial as ordinary members, since a pinned trial would stop other programs' groups.
        let mut members: Vec<_> = hardware(group).into_iter().chain(hardware(&self.pinned)).cloned().collect();
        for member in &mut members {
            member.pinned = false;
        }
        members.sort_by_key(|member| !member.is_slots());
        if members.is_empty() { Ok(()) } else { self.trials.run(&members.iter().collect::<Vec<_>>()) }
    }

    fn add_pinned(&mut self, counter: &Counter) {
        let before = self.pinned.clone();
        join(&mut self.pinned, counter);
        if let Some(leader) = self.checker.leader_for(&counter.event.encoding) {
            join(&mut self.pinned, &leader);
        }
        if let Err(no_room) = self.try_group(&[]) {
            self.pinned = before;
            self.refuse_for_room(counter, no_room);
        }
    }

    /// For a formula with more terms than the PMU has counters: they must take turns.
    fn add_apart(&mut self, counters: &[Counter]) {
        for counter in counters {
            if let Err(no_room) = self.add_together(std::slice::from_ref(counter), true) {
                self.refuse_for_room(counter, no_room);
            }
        }
    }

    /// A group holds the events of one PMU only. All kinds of core share these groups.
    fn add_shared(&mut self, counter: &Counter) {
        let groups = &mut self.outcome.plan.groups;
        let is_of_same_pmu =
            |group: &Group| group.kind.is_none() && group.counters[0].event.encoding.pmu == counter.event.encoding.pmu;
        if groups.iter().any(|group| is_of_same_pmu(group) && group.position(&counter.names[0]).is_some()) {
            return;
        }
        for group in groups.iter_mut().filter(|group| is_of_same_pmu(group)) {
            let mut extended = group.clone();
            join(&mut extended.counters, counter);
            if extended.counters.len() <= LARGEST_GROUP && uncore::try_group(self.checker.perf, &extended).is_ok() {
                *group = extended;
                return;
            }
        }
        groups.push(uncore::group_for(self.checker.machine, self.checker.counting, counter));
    }

    /// Moves the groups into the plan.
    pub fn finish(self) {
        let kind = self.checker.kind;
        let cpus = self.checker.counting.counted_among(&self.checker.machine.kinds[kind].cpus);
        let groups = &mut self.outcome.plan.groups;
        for counters in self.groups.into_iter().chain([self.pinned]).filter(|counters| !counters.is_empty()) {
            groups.push(Group { kind: Some(kind), cpus: cpus.clone(), counters, instances: Vec::new() });
        }
        // A CPU takes the length of an interval from its first group, which must be its own and not its package's.
        groups.sort_by_key(|group| group.kind.is_none());
    }
}
