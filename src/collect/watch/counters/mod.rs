//! The performance counters of the watched CPUs.

mod interrupts;
mod switch_counts;

use super::{
    rings::{CpuRing, Source, TimedRecord, ring_bytes},
    trace_builder::TraceBuilder,
};
use crate::{
    base::{error::unmeasurable, units::Nanos},
    collect::{
        counters::{groups::CpuCounters, planning::planner::Planner},
        perf::ring::Ring,
    },
    events::PmuRole,
    findings::advice,
    machine::{CpuId, SysDir},
    metrics::needs::{self, Need, Priority},
    sample::{Columns, Counts, Group, Plan, Reading, trace::CpuRefresh},
};
use anyhow::Result;
use interrupts::CounterInterrupts;
use std::collections::BTreeMap;
use switch_counts::{PAGE_FAULTS, SwitchCounts};

/// The events from which the report's figures come.
const ROLES: [&str; 7] = ["instructions", "cycles", "ref_cycles", "p0_cycles", "aperf", "mperf", "smi"];
/// A tick at the usual 250 Hz.
const USUAL_TURN_MS: Nanos = 4;

/// A read interrupts its CPU, so these counters are read only when they are opened and when the watch ends.
pub struct WatchCounters {
    plan: Plan,
    counters: CpuCounters,
    /// The events to report.
    names: Vec<String>,
    /// An event that counts 0 may then be one that the hypervisor leaves out.
    is_guest: bool,
    /// For how long a group has the counters when groups take turns.
    turn: Nanos,
    interrupts: BTreeMap<CpuId, CounterInterrupts>,
    /// With `--counters`.
    switch_counts: BTreeMap<CpuId, SwitchCounts>,
}

fn length_of_turn(root: &SysDir) -> Nanos {
    let devices = root.join("sys/bus/event_source/devices");
    // Every PMU has the same unless someone has changed it, and then the core's is the one to find.
    let mut pmus = devices.names();
    pmus.sort_by_key(|name| !name.starts_with("cpu") && !name.starts_with("armv"));
    let turn_ms = pmus.iter().find_map(|pmu| devices.join(pmu).value("perf_event_mux_interval_ms"));
    turn_ms.unwrap_or(USUAL_TURN_MS).saturating_mul(1_000_000)
}

impl WatchCounters {
    /// `events` are those of `-e`; the events of one inner list are counted together.
    pub fn open(planner: &Planner, events: &[Vec<String>], samples_switches: bool) -> Result<Self> {
        let basic = |alternatives| Need::builtin(alternatives, Priority::Essential);
        let mut needs = vec![
            basic(&[&["instructions", "cycles"]]),
            basic(&[&["ref_cycles"], &["aperf", "mperf"], &["p0_cycles"]]),
            basic(&[&["smi"]]),
        ];
        if samples_switches {
            let sampled = basic(&[
                &["instructions", "cycles", "cache_misses", "context_switches", PAGE_FAULTS],
                &["instructions", "cycles", "context_switches", PAGE_FAULTS],
                &["context_switches", PAGE_FAULTS],
            ]);
            needs.insert(0, sampled);
        }
        let columns = Columns { events: events.to_vec(), ..Columns::default() };
        needs.extend(needs::of_columns(&columns)?);
        let outcome = planner.plan(&needs);
        outcome.require_events(&columns)?;
        let mut names = Vec::from(ROLES.map(String::from));
        for name in events.concat() {
            if outcome.plan.groups.iter().any(|group| group.kind.is_none() && group.position(&name).is_some()) {
                return Err(unmeasurable(format!(
                    "cannot count {name} in a watch: it counts for a whole core or package"
                )));
            }
            if !names.contains(&name) {
                names.push(name);
            }
        }
        let ring_bytes = samples_switches.then(|| ring_bytes(outcome.plan.placements().count()));
        let mut counters = CpuCounters::open_sampling(planner.perf, &outcome.plan, ring_bytes);
        let is_guest = planner.machine.processor.virtualised;
        let mut switch_counts = BTreeMap::new();
        for ((_, group, cpu), reader) in outcome.plan.placements().zip(&mut counters.readers) {
            if reader.as_mut().is_ok_and(|reader| reader.ring().is_some()) {
                switch_counts.insert(cpu, SwitchCounts::new(group, is_guest));
            }
        }
        if samples_switches && switch_counts.is_empty() {
            let cause =
                if counters.lack_locked_memory() { advice::NO_LOCKED_MEMORY } else { "its group does not open" };
            return Err(unmeasurable(format!("cannot sample the counters for --counters: {cause}")));
        }
        Ok(Self {
            counters,
            switch_counts,
            plan: outcome.plan,
            names,
            is_guest,
            turn: length_of_turn(planner.root),
            interrupts: BTreeMap::new(),
        })
    }

    pub fn rings(&mut self) -> impl Iterator<Item = CpuRing<&mut Ring>> {
        self.plan.placements().zip(&mut self.counters.readers).filter_map(|((.., cpu), reader)| {
            Some(CpuRing { cpu, source: Source::Counters, ring: reader.as_mut().ok()?.ring()? })
        })
    }

    /// Takes its own records, in order of time.
    pub fn add_record(&mut self, record: TimedRecord, builder: &mut TraceBuilder) {
        if let Some(counts) = self.switch_counts.get_mut(&record.cpu) {
            counts.add_record(record, builder);
        }
    }

    /// Adds what the monitor read at this refresh, which with `--hands-off none` includes the watched CPUs.
    pub fn add_monitor_readings(&mut self, refresh: &mut CpuRefresh, monitor: &Plan, readings: &[Reading]) {
        let interrupts = self.interrupts.entry(refresh.cpu).or_default();
        interrupts.add_seen(refresh.interrupts.as_deref().unwrap_or_default());
        let groups = groups_on(refresh.cpu, monitor, readings);
        refresh.own_interrupts += groups.len() as u64;
        add_interrupts(refresh, &groups, interrupts, self.turn);
        // If the monitor began to read the CPU in mid-watch, our own last read still covers that time.
        if self.plan.placements().all(|(.., cpu)| cpu != refresh.cpu) {
            add_counts(refresh, &groups, &self.names, self.is_guest);
        }
    }

    /// Adds the counts of the whole watch to its last refresh.
    pub fn finish(&mut self, refreshes: &mut [CpuRefresh]) {
        let readings = self.counters.read();
        for refresh in refreshes {
            let groups = groups_on(refresh.cpu, &self.plan, &readings);
            add_interrupts(refresh, &groups, self.interrupts.entry(refresh.cpu).or_default(), self.turn);
            add_counts(refresh, &groups, &self.names, self.is_guest);
        }
    }
}

struct ReadGroup<'a> {
    group: &'a Group,
    /// `None` if the read failed.
    counts: Option<&'a Counts>,
}

fn groups_on<'a>(cpu: CpuId, plan: &'a Plan, readings: &'a [Reading]) -> Vec<ReadGroup<'a>> {
    let mut groups = Vec::new();
    for ((_, group, read_on), reading) in plan.placements().zip(readings) {
        if read_on == cpu {
            groups.push(ReadGroup { group, counts: reading.as_ref().ok() });
        }
    }
    groups
}

fn add_counts(refresh: &mut CpuRefresh, groups: &[ReadGroup], names: &[String], is_guest: bool) {
    for name in names {
        // Several groups may count the same event.
        let Some(read) = groups.iter().find(|read| read.group.position(name).is_some()) else { continue };
        if let Some(counts) = read.counts
            && let Some(index) = read.group.position(name)
            && let Some(count) = counts.scaled(index)
            && !(count == 0.0 && is_guest && read.group.counters[index].event.may_be_dead_in_guest())
        {
            refresh.counts.push((name.clone(), count * read.group.counters[index].event.scale.unwrap_or(1.0)));
        }
        if read.counts.is_none_or(|counts| counts.running < counts.enabled) {
            refresh.estimated.push(name.clone());
        }
    }
}

fn add_interrupts(refresh: &mut CpuRefresh, groups: &[ReadGroup], interrupts: &mut CounterInterrupts, turn: Nanos) {
    for ReadGroup { group, counts } in groups {
        let Some(counts) = counts else { continue };
        for (counter, &value) in group.counters.iter().zip(&counts.values) {
            if counter.event.encoding.role == PmuRole::Core {
                interrupts.add_hardware_count(value);
            }
        }
    }
    // One timer serves all the groups.
    if let Some(counts) = groups.iter().filter_map(|read| read.counts).min_by_key(|counts| counts.running) {
        interrupts.add_wait(counts, turn);
    }
    refresh.counter_interrupts += interrupts.take();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{FakeRoot, ScriptedPmu};

    #[test]
    fn a_guests_cache_event_that_counts_nothing_has_no_count() {
        let context = FakeRoot::nehalem(1, 1).context(&ScriptedPmu::with(4), &["ipc"], &["cache-misses"]);
        let group = &context.plan.groups[0];
        let counts = Counts { enabled: 1, running: 1, values: vec![0; group.counters.len()] };
        let names = ["cache-misses", "smi"].map(String::from);
        for (is_guest, counted) in [(false, &names[..]), (true, &names[1..])] {
            let mut refresh = CpuRefresh::default();
            add_counts(&mut refresh, &[ReadGroup { group, counts: Some(&counts) }], &names, is_guest);
            assert_eq!(Vec::from_iter(refresh.counts.into_iter().map(|(name, _)| name)), counted);
        }
    }
}
