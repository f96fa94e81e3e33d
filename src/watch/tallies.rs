//! A watched CPU's running totals of interrupts, accounting and counters.

use crate::{
    machine::CpuId,
    sample::{
        Ticks,
        trace::{Handler, Tally},
    },
};
use std::collections::BTreeMap;

/// Devices come and go over days, and each brings a name.
const MOST_SOURCES: usize = 4096;

#[derive(Debug, Default)]
pub struct Tallies {
    pub ticks: Ticks,
    pub sibling_ticks: BTreeMap<CpuId, Ticks>,
    pub interrupts: Option<BTreeMap<String, u64>>,
    pub softirqs: BTreeMap<String, u64>,
    pub handlers: BTreeMap<String, Handler>,
    pub counts: BTreeMap<String, f64>,
    pub own_interrupts: u64,
}

fn entry<'a, T: Default>(totals: &'a mut BTreeMap<String, T>, name: &str) -> &'a mut T {
    let fits = totals.len() < MOST_SOURCES || totals.contains_key(name);
    totals.entry(if fits { name } else { "(other)" }.to_owned()).or_default()
}

fn add(totals: &mut BTreeMap<String, u64>, counts: &[(String, u64)]) {
    for (name, count) in counts {
        let total = entry(totals, name);
        *total = total.saturating_add(*count);
    }
}

impl Tallies {
    pub fn absorb(&mut self, tally: &Tally) {
        self.ticks = self.ticks.plus(tally.ticks);
        for &(sibling, ticks) in &tally.sibling_ticks {
            self.sibling_ticks.entry(sibling).and_modify(|total| *total = total.plus(ticks)).or_insert(ticks);
        }
        if let Some(interrupts) = &tally.interrupts {
            add(self.interrupts.get_or_insert_default(), interrupts);
        }
        add(&mut self.softirqs, &tally.softirqs);
        tally.handlers.iter().for_each(|handler| entry(&mut self.handlers, &handler.name).absorb(handler));
        tally.counts.iter().for_each(|(name, count)| *entry(&mut self.counts, name) += count);
        self.own_interrupts = self.own_interrupts.saturating_add(tally.own_interrupts);
    }

    pub fn ratio(&self, numerator: &str, denominator: &str) -> Option<f64> {
        // Below this the CPU hardly woke, or a virtual PMU counted nothing.
        const LEAST_CYCLES: f64 = 1e6;
        let (numerator, denominator) = (*self.counts.get(numerator)?, *self.counts.get(denominator)?);
        let plausible = denominator >= LEAST_CYCLES.max(50e6 * self.ticks.busy() / Ticks::PER_SECOND);
        (plausible && numerator > 0.0).then(|| numerator / denominator)
    }
}
