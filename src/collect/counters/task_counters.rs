//! The groups of a plan, following one thread or our children from CPU to CPU.

use super::reader::GroupReader;
use crate::{
    base::units::Nanos,
    collect::perf::{Mode, Perf, Target, dummy, peers::Role},
    events::{Modes, PmuRole},
    sample::{Counts, Group, Plan, Reading, Reason},
};
use std::{collections::BTreeMap, io};

/// A move between kinds of core leaves a few microseconds on neither, which is no reason to scale.
const MIGRATION_SLACK: f64 = 1.001;

pub struct TaskCounters {
    /// For each group of the plan: one copy, or one for each CPU of its kind.
    groups: Vec<Vec<GroupReader>>,
    is_pinned: bool,
    /// A child's pinned group that loses its counters stops its times as well, and a read does not tell. This software
    /// event keeps the true time, so that such counts are seen to be incomplete.
    clock: Option<GroupReader>,
}

fn core_pmu(group: &Group) -> Option<&str> {
    let leader = &group.counters.first()?.event.encoding;
    (leader.role == PmuRole::Core).then_some(&leader.pmu)
}

/// The kernel keeps a group to the CPUs of its PMU. A kernel that is older than a hybrid processor has one PMU for all
/// kinds of core, though, and would count one kind's event codes on the others too.
fn would_run_on_other_kinds(plan: &Plan, group: &Group) -> bool {
    let mut others = plan.groups.iter().filter(|other| other.kind != group.kind);
    others.any(|other| !group.uses_hardware() || core_pmu(other) == core_pmu(group))
}

impl TaskCounters {
    pub fn open(perf: &dyn Perf, target: Target, plan: &Plan) -> io::Result<Self> {
        // A monitor's groups go before a task's unless those are pinned. Without a monitor they are not pinned, so that
        // they take turns with whoever else counts the same task.
        let is_pinned = plan.groups.iter().any(Group::uses_hardware) && perf.has_peer(Role::CountsCpus);
        let mut clock = None;
        if is_pinned {
            perf.announce(Role::PinsTasks);
            if matches!(target, Target::Children | Target::Family(_)) {
                clock = Some(GroupReader::of_events(perf, target, &[&dummy(Modes::User)], Mode::Counting)?);
            }
        }
        let mut groups = Vec::new();
        for (index, group) in plan.groups.iter().enumerate() {
            // Pinned groups do not take turns, so a second one of the same kind could only fail.
            let is_first_of_kind = plan.groups[..index].iter().all(|earlier| earlier.kind != group.kind);
            let mode = if is_pinned && is_first_of_kind { Mode::Pinned } else { Mode::Counting };
            let mut copies = Vec::new();
            if would_run_on_other_kinds(plan, group) {
                for cpu in group.cpus.iter() {
                    copies.push(GroupReader::open(perf, target.only_on(cpu), group, mode)?);
                }
            } else {
                copies.push(GroupReader::open(perf, target, group, mode)?);
            }
            groups.push(copies);
        }
        Ok(Self { groups, is_pinned, clock })
    }

    /// See `GroupReader::flush`. `groups` are indices into `Plan::groups`.
    pub fn flush(&mut self, groups: &[usize]) {
        for &group in groups {
            self.groups[group].iter_mut().for_each(GroupReader::flush);
        }
    }

    /// Each reading comes with its index into `Plan::groups`.
    pub fn read(&mut self, plan: &Plan) -> Vec<(usize, Reading)> {
        let mut readings: Vec<Reading> = self.groups.iter_mut().map(|copies| read_copies(copies)).collect();
        if let Some(Ok(clock)) = self.clock.as_mut().map(|clock| clock.read()) {
            for counts in readings.iter_mut().flatten() {
                counts.enabled = counts.enabled.max(clock.enabled);
            }
        }
        let has_run = readings.iter().flatten().any(|counts| counts.running > 0);
        if has_run {
            split_time_by_kind(plan, &mut readings);
        }
        // Our own groups take turns, so one of them runs unless others have the counters. Beside a monitor, a group
        // that is not pinned gets no turn at all.
        if !has_run || self.is_pinned {
            for reading in &mut readings {
                if reading.as_ref().is_ok_and(|counts| counts.enabled > 0 && counts.running == 0) {
                    *reading = Err(Reason::CountersHeld);
                }
            }
        }
        readings.into_iter().enumerate().collect()
    }
}

/// Each copy is enabled whenever the task runs, and counts only while the task is on its CPU.
fn read_copies(copies: &mut [GroupReader]) -> Reading {
    let mut total = Counts::default();
    let mut failure = None;
    // All are read even after a failure, so that all start the next interval together.
    for copy in copies {
        match copy.read() {
            Ok(counts) => {
                let enabled = total.enabled.max(counts.enabled);
                total.absorb(&counts);
                total.enabled = enabled;
            }
            Err(reason) => failure = Some(reason),
        }
    }
    failure.map_or(Ok(total), Err)
}

/// A task's groups are all enabled while it runs anywhere, but each runs only on its own kind of core. Scaling by that
/// time would blow up a kind that hardly ran, so each group is given the time that the task spent on its kind.
fn split_time_by_kind(plan: &Plan, readings: &mut [Reading]) {
    let mut in_turns = BTreeMap::<_, Nanos>::new();
    let mut on_kind = BTreeMap::<_, Nanos>::new();
    for (group, reading) in plan.groups.iter().zip(&*readings) {
        let mut running = reading.as_ref().map_or(0, |counts| counts.running);
        // Groups that take turns add up to the time on their kind. One with `:D` runs beside them, for all of it.
        if !group.counters.iter().any(|own| own.event.encoding.pinned && own.event.encoding.role == PmuRole::Core) {
            let sum = in_turns.entry(group.kind).or_default();
            *sum += running;
            running = *sum;
        }
        let longest = on_kind.entry(group.kind).or_default();
        *longest = running.max(*longest);
    }
    let total: Nanos = on_kind.values().sum();
    for (group, reading) in plan.groups.iter().zip(readings) {
        let Ok(counts) = reading else { continue };
        let enabled = counts.enabled as f64 * (on_kind[&group.kind] as f64 / total as f64);
        counts.enabled =
            if enabled < MIGRATION_SLACK * counts.running as f64 { counts.running } else { enabled as Nanos };
    }
}
