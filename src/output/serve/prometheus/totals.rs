//! The running totals that `serve` exports. A sample holds changes, and a Prometheus counter must only ever rise.

use crate::{
    base::units::Nanos,
    events::EventScope,
    machine::{CpuId, Machine},
    metrics::Snapshot,
    sample::{AccountingChannels, Context, Group, Sample, Ticks},
};
use std::collections::{BTreeMap, HashSet};

#[derive(Debug, Default)]
pub struct EventTotal {
    /// Not scaled for multiplexing: a rule divides it by its own running time.
    pub count: u64,
    /// What one count is in the event's unit.
    pub scale: f64,
    pub running: Nanos,
    pub enabled: Nanos,
    /// Whether it is being counted. The total stays, so that it goes on rising when its CPU comes back.
    pub is_live: bool,
}

#[derive(Debug, Default)]
pub struct CpuTotals {
    /// Fixed at first sight, since hotplug renumbers the cores.
    pub core: usize,
    pub package: u32,
    pub kind: String,
    pub ticks: Option<Ticks>,
    pub events: BTreeMap<String, EventTotal>,
}

#[derive(Debug)]
struct ExportedCounter {
    /// Its place in its group.
    index: usize,
    name: String,
}

#[derive(Debug, Default)]
pub struct Totals {
    pub cpus: BTreeMap<CpuId, CpuTotals>,
    /// In the order of `Plan::placements`.
    exported: Vec<Vec<ExportedCounter>>,
}

/// The first of the CPUs that all read the same count as `cpu` does.
fn first_reader(machine: &Machine, group: &Group, cpu: CpuId, scope: EventScope) -> CpuId {
    let first = match scope {
        EventScope::Core => machine.siblings(cpu).iter().chain([cpu]).min(),
        EventScope::L2 if group.kind.is_some() => {
            let l2 = machine.caches.iter().find(|cache| cache.level == 2 && cache.cpus.contains(cpu));
            l2.and_then(|cache| cache.cpus.first())
        }
        _ => None,
    };
    first.unwrap_or(cpu)
}

impl Totals {
    pub fn change_context(&mut self, context: &Context) {
        let machine = &context.machine;
        for core in &machine.cores {
            let number = match core.cpus.iter().find_map(|cpu| self.cpus.get(&cpu)) {
                Some(known) => known.core,
                None => self.cpus.values().map(|totals| totals.core + 1).max().unwrap_or(0),
            };
            for cpu in core.cpus.iter() {
                let kind = machine.kinds[core.kind].name.clone();
                self.cpus.entry(cpu).or_insert(CpuTotals {
                    core: number,
                    package: core.package,
                    kind,
                    ..CpuTotals::default()
                });
            }
        }
        for total in self.cpus.values_mut().flat_map(|cpu| cpu.events.values_mut()) {
            total.is_live = false;
        }
        // Only one CPU exports what it counts for its whole core or cache, so that `sum` is right.
        let mut taken = HashSet::new();
        self.exported.clear();
        for (_, group, cpu) in context.plan.placements() {
            let mut exported = Vec::new();
            for (index, counter) in group.counters.iter().enumerate() {
                let reader = first_reader(machine, group, cpu, counter.event.scope);
                for name in &counter.names {
                    if taken.insert((reader, name)) {
                        exported.push(ExportedCounter { index, name: name.clone() });
                    }
                }
            }
            self.exported.push(exported);
        }
    }

    /// `snapshot` is that of `sample`.
    pub fn add(&mut self, sample: &Sample, snapshot: &Snapshot) {
        let Context { machine, plan, channels, .. } = snapshot.context();
        let accounting = AccountingChannels::find(channels);
        for (index, cpu) in machine.cpus.iter().enumerate() {
            if let Some(totals) = self.cpus.get_mut(&cpu.id)
                && let Ok(ticks) = accounting.of(&sample.channels, index).ticks
            {
                totals.ticks = Some(totals.ticks.unwrap_or_default().plus(ticks));
            }
        }
        for (((_, group, cpu), reading), exported) in plan.placements().zip(&sample.readings).zip(&self.exported) {
            // Counts that cannot be true are not measurements.
            if machine.index_of(cpu).is_some_and(|index| snapshot.is_implausible(index)) {
                continue;
            }
            let Ok(counts) = reading else { continue };
            let Some(totals) = self.cpus.get_mut(&cpu) else { continue };
            for counter in exported {
                let total = totals.events.entry(counter.name.clone()).or_default();
                total.count = total.count.wrapping_add(counts.values[counter.index]);
                total.running += counts.running;
                total.enabled += counts.enabled;
                let event = &group.counters[counter.index].event;
                total.scale = event.scale.unwrap_or(1.0);
                total.is_live = total.count > 0 || !(machine.processor.virtualised && event.may_be_dead_in_guest());
            }
        }
    }
}
