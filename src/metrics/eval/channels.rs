//! Ties the channels that formulas name to the rows that their places belong to.

use super::rows::{Row, Scope};
use crate::{
    machine::{CpuSet, Machine},
    metrics::{
        define::{registry::Rollup, set::Metric},
        figure::{Figure, Mark, roll_up},
    },
    sample::{Channel, ChannelKind, ChannelScope, Context, Reason, Value},
};
use std::collections::BTreeSet;

/// Those places of a channel that belong to some CPUs.
#[derive(Debug, Clone, Default)]
pub struct Places {
    pub indices: Vec<usize>,
    /// Some of the CPUs are in no place.
    pub partial: bool,
}

/// A channel that a formula names and the context has.
#[derive(Debug)]
pub struct BoundChannel {
    /// Index into `Context::channels` and `Sample::channels`.
    pub index: usize,
    kind: ChannelKind,
    /// For each place, its CPUs as indices into `Machine::cpus`.
    pub members: Vec<Vec<usize>>,
    /// For each CPU, the places that it is in.
    places_of_cpu: Vec<Vec<usize>>,
    /// For each row its places, or `None` if the channel does not apply to it.
    pub rows: Vec<Option<Places>>,
}

/// How much of the machine one value describes, narrowest first. Tasks and cgroups are no part of the machine.
pub fn width(scope: ChannelScope) -> Option<u8> {
    match scope {
        ChannelScope::Cpu => Some(0),
        ChannelScope::Core => Some(1),
        ChannelScope::Cache => Some(2),
        ChannelScope::Node => Some(3),
        ChannelScope::Package => Some(4),
        ChannelScope::System => Some(5),
        ChannelScope::Task | ChannelScope::Cgroup | ChannelScope::Unknown => None,
    }
}

/// The widest scope of channel that a row can show.
fn widest_scope(machine: &Machine, row: &Row) -> ChannelScope {
    match row.scope {
        Scope::Cpu(cpu) if machine.cores[machine.cpus[cpu].core].cpus.len() > 1 => ChannelScope::Cpu,
        Scope::Cpu(_) | Scope::Core(_) => ChannelScope::Core,
        Scope::Cache(_) | Scope::Kind { .. } => ChannelScope::Cache,
        Scope::Package(_) => ChannelScope::Package,
        Scope::System => ChannelScope::System,
    }
}

/// All of a row's CPUs, with those that `-C` leaves out.
fn extent(machine: &Machine, row: &Row) -> CpuSet {
    match row.scope {
        Scope::Cpu(_) | Scope::Core(_) => row.cpus.clone(),
        Scope::Cache(cache) => machine.caches[cache].cpus.clone(),
        Scope::Kind { package, kind } => machine.packages[package].cpus.intersection(&machine.kinds[kind].cpus),
        Scope::Package(package) => machine.packages[package].cpus.clone(),
        Scope::System => machine.online(),
    }
}

impl BoundChannel {
    fn new(machine: &Machine, index: usize, channel: &Channel, rows: &[Row]) -> Self {
        let mut members = Vec::new();
        let mut places_of_cpu = vec![Vec::new(); machine.cpus.len()];
        for (place, cpus) in channel.places.iter().enumerate() {
            let cpus: Vec<usize> = match channel.scope {
                ChannelScope::System => (0..machine.cpus.len()).collect(),
                _ => cpus.iter().filter_map(|cpu| machine.index_of(cpu)).collect(),
            };
            for &cpu in &cpus {
                places_of_cpu[cpu].push(place);
            }
            members.push(cpus);
        }
        let mut bound = Self { index, kind: channel.kind, members, places_of_cpu, rows: Vec::new() };
        bound.rows = rows.iter().map(|row| bound.places_in_row(machine, channel.scope, row)).collect();
        bound
    }

    /// The places that any of these CPUs are in, each once.
    pub fn places_of(&self, cpus: &[usize]) -> Places {
        let indices: BTreeSet<usize> = cpus.iter().flat_map(|&cpu| &self.places_of_cpu[cpu]).copied().collect();
        Places { indices: Vec::from_iter(indices), partial: cpus.iter().any(|&cpu| self.places_of_cpu[cpu].is_empty()) }
    }

    fn places_in_row(&self, machine: &Machine, scope: ChannelScope, row: &Row) -> Option<Places> {
        if width(scope)? > width(widest_scope(machine, row))? {
            return None;
        }
        let mut places = self.places_of(&row.members);
        // A value must not show on a row that is only a part of its place, as an L2 is of an L3.
        let extent = extent(machine, row);
        let fits = |place: &usize| self.members[*place].iter().all(|&cpu| extent.contains(machine.cpus[cpu].id));
        if !places.indices.iter().all(fits) {
            // Where places nest, as the sensors of cores and of their package do, those within the row may cover it.
            places.indices.retain(fits);
            if !row.members.iter().all(|&cpu| self.places_of_cpu[cpu].iter().any(fits)) {
                return None;
            }
        }
        // A node that has memory and no CPUs still belongs to the machine.
        if row.scope == Scope::System {
            places.indices.extend((0..self.members.len()).filter(|&place| self.members[place].is_empty()));
        }
        Some(places)
    }

    /// Its value over some places: the sum of a counter, or the mean of a gauge. `values` are a sample's channels.
    pub fn figure(&self, values: &[Vec<Value>], places: Option<&Places>) -> Figure {
        let Some(places) = places else { return Figure::absent(Reason::OtherScope) };
        let at = |place: usize| match values.get(self.index).and_then(|values| values.get(place)) {
            Some(Ok(value)) => Figure::exact(*value),
            Some(Err(reason)) => Figure::absent(*reason),
            None => Figure::absent(Reason::NotRead),
        };
        places.roll_up(if self.kind == ChannelKind::Counter { Rollup::Sum } else { Rollup::Mean }, at)
    }
}

impl Places {
    pub fn roll_up(&self, rollup: Rollup, figure_at: impl Fn(usize) -> Figure) -> Figure {
        if self.indices.is_empty() {
            return Figure::absent(Reason::Unreadable);
        }
        let figure = roll_up(rollup, self.indices.iter().map(|&place| figure_at(place)));
        if self.partial { figure.with_mark(Mark::Partial) } else { figure }
    }
}

/// The channels of a context that have values, and that some metric names.
pub fn bind(context: &Context, metrics: &[Metric], rows: &[Row]) -> Vec<BoundChannel> {
    let mut bound = Vec::new();
    for (index, channel) in context.channels.iter().enumerate() {
        if channel.absent.is_none() && metrics.iter().any(|metric| metric.channels.contains(&channel.name)) {
            bound.push(BoundChannel::new(&context.machine, index, channel, rows));
        }
    }
    bound
}
