//! The totals of a watch that never ends, for `serve`. They only ever rise, also when the workload is replaced, which
//! makes the watch's own figures jump.

use super::{
    distribution::Distribution,
    state::CpuState,
    summary::{intruders, workload},
    tasks::ProcessKey,
    traces::Watch,
};
use crate::{
    base::{text::printable, units::Nanos},
    machine::CpuId,
    sample::trace::{Trace, WatchSetup},
};
use std::{collections::BTreeMap, sync::Arc};

/// The upper bounds of the histograms' buckets, in microseconds. One more bucket holds the rest.
const BUCKET_EDGES_US: [Nanos; 16] =
    [1, 2, 5, 10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000, 20_000, 100_000, 1_000_000];
/// Each name is a series for as long as pmctop runs.
const MOST_NAMES: usize = 32;
const OTHER_NAMES: &str = "(other names)";

#[derive(Debug, Clone, Default)]
pub struct Histogram {
    /// Each bucket's own count, without those before it.
    pub counts: [u64; BUCKET_EDGES_US.len() + 1],
    pub total: Nanos,
}

impl Histogram {
    pub fn edges() -> [Nanos; BUCKET_EDGES_US.len()] {
        BUCKET_EDGES_US.map(|edge| edge * 1000)
    }

    fn of(lengths: &Distribution) -> Self {
        let counts = lengths.counts_between(&Self::edges()).try_into().unwrap_or_default();
        Self { counts, total: lengths.total }
    }

    fn add_change(&mut self, before: &Self, now: &Self) {
        for (total, (before, now)) in self.counts.iter_mut().zip(before.counts.iter().zip(now.counts)) {
            *total += now.saturating_sub(*before);
        }
        self.total += now.total.saturating_sub(before.total);
    }
}

#[derive(Debug, Clone, Default)]
pub struct Counts {
    pub intrusions: u64,
    /// For how long intruders had the CPU, by name.
    pub intruders: BTreeMap<String, Nanos>,
    pub throttles: u64,
    pub preemptions: Histogram,
    pub latency: Histogram,
}

impl Counts {
    fn add_change(&mut self, before: &Self, now: &Self) {
        self.intrusions += now.intrusions.saturating_sub(before.intrusions);
        self.throttles += now.throttles.saturating_sub(before.throttles);
        self.preemptions.add_change(&before.preemptions, &now.preemptions);
        self.latency.add_change(&before.latency, &now.latency);
        for (name, time) in &now.intruders {
            // Two names that print alike must be one series.
            let shown = printable(name);
            let more = time.saturating_sub(before.intruders.get(name).copied().unwrap_or(0));
            let has_room = self.intruders.len() < MOST_NAMES || self.intruders.contains_key(&*shown);
            *self.intruders.entry(if has_room { &*shown } else { OTHER_NAMES }.to_owned()).or_default() += more;
        }
    }
}

/// What the watch said of a CPU at one refresh.
#[derive(Debug, Default)]
struct Reading {
    workload: Option<ProcessKey>,
    counts: Counts,
    lost_records: u64,
    unexplained: Nanos,
}

#[derive(Debug, Clone, Default)]
pub struct CpuTally {
    pub cpu: CpuId,
    pub counts: Counts,
    pub has_latency: bool,
    /// The name of its main thread, and never a command line.
    pub workload: Option<String>,
    /// The latest interval was seen whole. If not, the counts are too low.
    pub is_complete: bool,
}

pub struct Tally {
    watch: Watch,
    /// In the order of the watch's CPUs.
    latest: Vec<Reading>,
    /// Those of the first watch, which include those of each later one.
    pub cpus: Vec<CpuTally>,
    /// Part of this interval lies between two watches.
    was_renewed: bool,
}

fn read(watch: &Watch, state: &CpuState) -> Reading {
    let occupancy = &state.occupancy;
    let workload = occupancy.processes.workload(watch.progress.until);
    let mut counts = Counts::default();
    for intruder in intruders::of(occupancy, workload, &watch.progress.setup.limits.allowed, watch.progress.until) {
        if !intruder.allowed {
            counts.intrusions += intruder.runs;
            counts.intruders.insert(intruder.name, intruder.total_us.0);
        }
    }
    // A gap that is still open has no bucket yet. Whoever has the CPU meanwhile counts as an intruder at once.
    if let Some(process) = workload {
        counts.throttles = process.throttles.values().sum();
        counts.preemptions = Histogram::of(&process.preemptions.lengths);
        counts.latency = Histogram::of(&process.latency);
    }
    Reading {
        workload: workload.map(|process| process.key),
        counts,
        lost_records: occupancy.lost_records + watch.progress.lost_tracepoints,
        unexplained: state.unexplained_time(watch.progress.until),
    }
}

impl Tally {
    pub fn new(setup: Arc<WatchSetup>) -> Self {
        let has_latency = setup.wakeups.why_missing().is_none();
        Self {
            latest: setup.cpus.iter().map(|_| Reading::default()).collect(),
            cpus: setup.cpus.iter().map(|own| CpuTally { cpu: own.cpu, has_latency, ..CpuTally::default() }).collect(),
            watch: Watch::new(setup),
            was_renewed: false,
        }
    }

    /// Goes on with a watch that has replaced the one before.
    pub fn renew(&mut self, setup: Arc<WatchSetup>) {
        let mut cpus = std::mem::take(&mut self.cpus);
        for tally in &mut cpus {
            tally.has_latency = setup.wakeups.why_missing().is_none();
        }
        *self = Self { cpus, was_renewed: true, ..Self::new(setup) };
    }

    pub fn apply(&mut self, trace: Trace) {
        self.watch.apply(trace);
    }

    /// Brings `cpus` up to date with the traces so far.
    pub fn refresh(&mut self) {
        let watch = &self.watch;
        let mut has_dead_workload = false;
        let was_on = !std::mem::take(&mut self.was_renewed) && !watch.has_ended();
        for (state, latest) in watch.cpus.states.iter().zip(&mut self.latest) {
            let Some(tally) = self.cpus.iter_mut().find(|tally| tally.cpu == state.cpu) else { continue };
            let mut now = read(watch, state);
            // With another workload, the runs so far are divided anew, and this interval's cannot be told from them.
            let continues = latest.workload.is_none_or(|before| Some(before) == now.workload);
            let processes = &state.occupancy.processes;
            let found = processes.workload(watch.progress.until);
            let has_died = found.is_some_and(|process| process.key != ProcessKey::Named && !process.is_alive());
            if has_died {
                // Its successor may have run already, and cannot be told from an intruder.
                now.counts.intrusions = latest.counts.intrusions;
                now.counts.intruders.clear();
            }
            if continues {
                tally.counts.add_change(&latest.counts, &now.counts);
            }
            let saw_all = now.lost_records == latest.lost_records && now.unexplained <= latest.unexplained;
            tally.is_complete = was_on && continues && !has_died && saw_all && !state.was_offline;
            tally.workload = found.map(|process| {
                workload::describe(process, processes, &watch.progress.setup, watch.progress.until).name
            });
            has_dead_workload |= has_died;
            *latest = now;
        }
        // Otherwise its successor would be an intruder until it had run for as long.
        if has_dead_workload {
            self.watch.start_over();
            self.latest.fill_with(Reading::default);
        }
    }
}
