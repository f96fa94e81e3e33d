//! A watched CPU's running totals of interrupts, accounting and counters, and the figures that they give.

use crate::{
    base::units::{Nanos, seconds},
    machine::CpuId,
    metrics::{Mark, Marks},
    sample::{
        Ticks,
        trace::{CpuRefresh, Handler, WatchedCpu, is_tallied_elsewhere},
    },
    watch::report::{HandlerReport, Length, Named, Sibling},
};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

/// Devices come and go over days, and each brings a name.
const MOST_NAMES: usize = 4096;
/// With fewer cycles than either of these, the CPU hardly woke, or a virtual PMU counted nothing.
const LEAST_CYCLES: f64 = 1e6;
const LEAST_CYCLES_PER_BUSY_SECOND: f64 = 50e6;

#[derive(Debug, Clone, Default)]
pub struct CpuTotals {
    ticks: Ticks,
    /// Some refresh had none, so `ticks` are too few.
    lacks_ticks: bool,
    sibling_ticks: BTreeMap<CpuId, Ticks>,
    /// `None` if `/proc/interrupts` could never be read.
    interrupts: Option<BTreeMap<String, u64>>,
    softirqs: BTreeMap<String, u64>,
    handlers: BTreeMap<String, Handler>,
    /// By the event's name.
    counts: BTreeMap<String, f64>,
    /// The events that were not counted for all of the time.
    estimated: BTreeSet<String>,
    /// These include `counter_interrupts`.
    pub own_interrupts: u64,
    pub counter_interrupts: u64,
    /// At the latest refresh that gave one.
    pub governor: Option<String>,
}

/// Names beyond the limit share one entry.
fn entry<'a, T: Default>(totals: &'a mut BTreeMap<String, T>, name: &str) -> &'a mut T {
    let fits = totals.len() < MOST_NAMES || totals.contains_key(name);
    totals.entry(if fits { name } else { "(other)" }.to_owned()).or_default()
}

fn add(totals: &mut BTreeMap<String, u64>, counts: &[(String, u64)]) {
    for (name, count) in counts {
        let total = entry(totals, name);
        *total = total.saturating_add(*count);
    }
}

fn most_frequent_first(counts: &BTreeMap<String, u64>) -> Vec<Named> {
    let mut named: Vec<_> = counts.iter().map(|(name, &count)| Named { name: name.clone(), count }).collect();
    named.sort_by_key(|named| Reverse(named.count));
    named
}

impl CpuTotals {
    pub fn new(cpu: &WatchedCpu) -> Self {
        Self { governor: cpu.governor.clone(), ..Self::default() }
    }

    pub fn absorb(&mut self, refresh: &CpuRefresh) {
        match refresh.ticks {
            Some(ticks) => self.ticks = self.ticks.plus(ticks),
            None => self.lacks_ticks = true,
        }
        for &(sibling, ticks) in &refresh.sibling_ticks {
            let total = self.sibling_ticks.entry(sibling).or_default();
            *total = total.plus(ticks);
        }
        if let Some(interrupts) = &refresh.interrupts {
            add(self.interrupts.get_or_insert_default(), interrupts);
        }
        add(&mut self.softirqs, &refresh.softirqs);
        for handler in &refresh.handlers {
            entry(&mut self.handlers, &handler.name).absorb(handler);
        }
        for (name, count) in &refresh.counts {
            *entry(&mut self.counts, name) += count;
        }
        if refresh.governor.is_some() {
            self.governor.clone_from(&refresh.governor);
        }
        self.estimated.extend(refresh.estimated.iter().take(MOST_NAMES.saturating_sub(self.estimated.len())).cloned());
        self.counter_interrupts = self.counter_interrupts.saturating_add(refresh.counter_interrupts);
        self.own_interrupts =
            self.own_interrupts.saturating_add(refresh.own_interrupts).saturating_add(refresh.counter_interrupts);
    }

    pub fn interrupts(&self) -> Vec<Named> {
        self.interrupts.as_ref().map(most_frequent_first).unwrap_or_default()
    }

    /// Interrupts a second, if the totals cover `length`.
    pub fn interrupt_rate(&self, length: Nanos) -> Option<f64> {
        let mut total = 0.0;
        for (name, &count) in self.interrupts.as_ref()? {
            if !is_tallied_elsewhere(name.as_bytes()) {
                total += count as f64;
            }
        }
        (length > 0).then(|| total / seconds(length))
    }

    pub fn softirqs(&self) -> Vec<Named> {
        most_frequent_first(&self.softirqs)
    }

    /// The one that took most time comes first.
    pub fn handlers(&self) -> Vec<HandlerReport> {
        let mut handlers = Vec::new();
        for (name, handler) in &self.handlers {
            handlers.push(HandlerReport {
                name: name.clone(),
                count: handler.count,
                total_us: Length(handler.total),
                max_us: Length(handler.longest),
            });
        }
        handlers.sort_by_key(|handler| Reverse(handler.total_us));
        handlers
    }

    pub fn siblings(&self) -> Vec<Sibling> {
        let mut siblings = Vec::new();
        for (&cpu, ticks) in &self.sibling_ticks {
            siblings.push(Sibling { cpu, busy_pct: ticks.busy_share().map(|share| 100.0 * share) });
        }
        siblings
    }

    pub fn steal(&self) -> Option<Length> {
        let steal = self.ticks.steal as f64 / Ticks::PER_SECOND * 1e9;
        (!self.lacks_ticks).then_some(Length(steal as Nanos))
    }

    /// By the kernel's accounting, which takes a few ticks to mean anything.
    pub fn was_mostly_busy(&self) -> bool {
        self.ticks.busy() >= 5.0 && self.ticks.busy_share() > Some(0.5)
    }

    pub fn smi(&self) -> Option<u64> {
        self.counts.get("smi").map(|count| count.round() as u64)
    }

    pub fn ipc(&self) -> Option<f64> {
        self.per_cycle("instructions", "cycles")
    }

    /// The true clock over the base clock, from whichever pair of counters this processor has.
    pub fn thread_per_ref(&self) -> Option<f64> {
        self.per_cycle("cycles", "ref_cycles")
            .or(self.per_cycle("aperf", "mperf"))
            .or(self.per_cycle("cycles", "p0_cycles"))
    }

    pub fn counts_of(&self, events: &[String]) -> BTreeMap<String, Option<f64>> {
        events.iter().map(|event| (event.clone(), self.counts.get(event).copied())).collect()
    }

    pub fn is_estimated(&self, event: &str) -> bool {
        self.estimated.contains(event)
    }

    /// The marks of the report's figures, and of `events`.
    pub fn marks(&self, events: &[String]) -> Marks {
        let any_estimated = |events: &[&str]| events.iter().any(|event| self.is_estimated(event));
        let clocks = ["cycles", "ref_cycles", "aperf", "mperf", "p0_cycles"];
        let figures = [
            ("smi", Mark::Scaled, self.smi().is_some() && self.is_estimated("smi")),
            ("ipc", Mark::Scaled, self.ipc().is_some() && any_estimated(&["instructions", "cycles"])),
            ("thread_per_ref", Mark::Scaled, self.thread_per_ref().is_some() && any_estimated(&clocks)),
            ("own_interrupts", Mark::Estimated, self.counter_interrupts > 0),
        ];
        let events = events.iter().map(|event| (event.as_str(), Mark::Scaled, self.is_estimated(event)));
        let mut marks = Marks::default();
        for (key, mark, applies) in figures.into_iter().chain(events) {
            if applies {
                marks.set(key, vec![mark]);
            }
        }
        marks
    }

    fn per_cycle(&self, event: &str, cycle_event: &str) -> Option<f64> {
        let count = *self.counts.get(event)?;
        let cycles = *self.counts.get(cycle_event)?;
        let least = LEAST_CYCLES.max(LEAST_CYCLES_PER_BUSY_SECOND * self.ticks.busy() / Ticks::PER_SECOND);
        (cycles >= least && count > 0.0).then(|| count / cycles)
    }
}
