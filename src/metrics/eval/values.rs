//! What formulas draw on: the scaled counts and the kernel's accounting of one CPU, or of a task on one kind of core.

use super::evaluator::Evaluator;
use crate::{
    base::units::seconds,
    events::EventScope,
    metrics::{
        define::inputs::Input,
        figure::{Figure, Flags},
    },
    sample::{Accounting, AccountingChannels, Reading, Reason, Sample},
};
use std::collections::BTreeMap;

/// Switching a group in and out costs a few microseconds of coverage even when nothing competes with it.
pub const FULL_COVERAGE: f64 = 0.999;

/// The core, L2 cache and package that a CPU belongs to.
#[derive(Debug, Clone, Copy)]
struct Domains {
    core: usize,
    l2: usize,
    package: usize,
}

#[derive(Debug, Clone)]
pub struct Values {
    pub kind: usize,
    /// A task has none.
    domains: Option<Domains>,
    /// One for each slot of `Binding::slots`.
    pub figures: Vec<Figure>,
    /// Why its counters are not read.
    pub unread: Option<Reason>,
    /// For each group of the plan, the share of the interval that it ran.
    pub coverages: Vec<Option<f64>>,
    /// Some of its counts were withheld as implausible.
    pub implausible: bool,
    /// It counted more cycles than its busy time could hold, so it did not halt when idle.
    pub cycles_while_idle: bool,
    /// The index of the other thread of its core.
    pub sibling: Option<usize>,
    /// Its share of its core's active time, with half of the time in which its sibling ran too. A task's is unknown.
    pub core_share: Option<f64>,
}

impl Values {
    pub fn blank(evaluator: &Evaluator, kind: usize, unread: Option<Reason>) -> Self {
        let mut values = Self {
            kind,
            domains: None,
            figures: vec![Figure::absent(unread.unwrap_or(Reason::NotCounted)); evaluator.binding.slots.len()],
            unread,
            coverages: vec![None; evaluator.context.plan.groups.len()],
            implausible: false,
            cycles_while_idle: false,
            sibling: None,
            core_share: None,
        };
        values.set(Input::PipelineWidth, Figure::or_absent(evaluator.pipeline_widths[kind], Reason::NotSupported));
        values
    }

    /// CPUs with the same domain see the same count of an event with this scope.
    pub fn domain(&self, event_scope: EventScope) -> Option<usize> {
        let domains = self.domains?;
        match event_scope {
            EventScope::Thread => None,
            EventScope::Core => Some(domains.core),
            EventScope::L2 => Some(domains.l2),
            EventScope::Package => Some(domains.package),
        }
    }

    pub fn input(&self, input: Input) -> Figure {
        self.figures[input.slot()]
    }

    pub fn set(&mut self, input: Input, figure: Figure) {
        self.figures[input.slot()] = figure;
    }

    /// The count in a slot, if the plan has that counter and it has a value.
    pub fn count(&self, slot: Option<usize>) -> Option<f64> {
        self.figures[slot?].value()
    }

    /// The lowest share of the interval that any of its groups ran.
    pub fn coverage(&self) -> Option<f64> {
        self.coverages.iter().flatten().copied().reduce(f64::min)
    }

    pub fn load_group(&mut self, evaluator: &Evaluator, group: usize, reading: &Reading) {
        let slots = evaluator.binding.slots.of_group(group);
        let counts = match reading {
            Ok(counts) => counts,
            Err(reason) => return self.figures[slots].fill(Figure::absent(*reason)),
        };
        let coverage = counts.coverage();
        let flags = if coverage < 1.0 { Flags::MULTIPLEXED } else { Flags::empty() };
        for (index, counter) in evaluator.context.plan.groups[group].counters.iter().enumerate() {
            let count = counts.scaled(index).map(|count| count * counter.event.scale.unwrap_or(1.0));
            self.figures[slots.start + index] = Figure::or_absent(count, Reason::NotCounted).with_flags(flags);
        }
        // The first group's own clock is nearer to its counts than the time between two reads of /proc.
        if self.coverages.iter().all(Option::is_none) {
            self.set(Input::Seconds, Figure::exact(seconds(counts.enabled)));
        }
        self.coverages[group] = Some(coverage);
        // The TSC runs at a constant rate, so a part of the interval gives that rate exactly.
        let tsc = evaluator.binding.key_counters[self.kind].tsc;
        if tsc.is_some_and(|slot| slots.contains(&slot)) {
            let rate = self.count(tsc).map(|ticks| ticks / seconds(counts.enabled));
            self.set(Input::TscHz, Figure::or_absent(rate, Reason::NotCounted));
        }
    }

    fn load_accounting(&mut self, accounting: Accounting, interval: f64) {
        let ticks = accounting.ticks.unwrap_or_default();
        let total = ticks.total();
        // Ticks are coarse and do not add up to the interval exactly, so each part gets its share of the interval.
        let in_seconds = |part: f64| match accounting.ticks {
            Err(reason) => Figure::absent(reason),
            Ok(_) if total == 0.0 => Figure::absent(Reason::TooShort),
            Ok(_) => Figure::exact(interval * part / total),
        };
        self.set(Input::UserSeconds, in_seconds(ticks.user as f64));
        self.set(Input::SystemSeconds, in_seconds(ticks.system as f64 + ticks.interrupt as f64));
        self.set(Input::BusySeconds, in_seconds(ticks.busy()));
        self.set(Input::IdleSeconds, in_seconds(ticks.idle as f64));
        self.set(Input::StealSeconds, in_seconds(ticks.steal as f64));
        self.set(Input::Interrupts, accounting.interrupts.map_or_else(Figure::absent, Figure::exact));
        for input in Input::OF_TASKS_ONLY {
            self.set(input, Figure::absent(Reason::OtherScope));
        }
        self.set(Input::Seconds, Figure::exact(interval));
        self.set(Input::Interval, Figure::exact(interval));
        self.set(Input::Cores, Figure::exact(1.0));
        self.set(Input::Packages, Figure::exact(1.0));
    }
}

/// The values of each CPU as they were read, in the order of `Machine::cpus`.
pub fn of_cpus(evaluator: &Evaluator, sample: &Sample) -> Vec<Values> {
    let machine = &evaluator.context.machine;
    let plan = &evaluator.context.plan;
    let accounting = AccountingChannels::find(&evaluator.context.channels);
    let mut cpus = Vec::with_capacity(machine.cpus.len());
    for (index, cpu) in machine.cpus.iter().enumerate() {
        let unread = if plan.hands_off.contains(cpu.id) {
            Some(Reason::HandsOff)
        } else if !evaluator.rows[index].shown || !plan.subject.counts_cpus() {
            Some(Reason::NotSelected)
        } else {
            None
        };
        let mut values = Values::blank(evaluator, cpu.kind, unread);
        values.domains = Some(Domains { core: cpu.core, l2: evaluator.l2_of[index], package: cpu.package as usize });
        values.load_accounting(accounting.of(&sample.channels, index), seconds(sample.interval));
        cpus.push(values);
    }
    for ((group, _, cpu), reading) in plan.placements().zip(&sample.readings) {
        if let Some(index) = machine.index_of(cpu) {
            cpus[index].load_group(evaluator, group, reading);
        }
    }
    cpus
}

/// Gives every CPU the counts of its core or package, which only one CPU of each has read.
pub fn spread_shared_counts(evaluator: &Evaluator, cpus: &mut [Values]) {
    let machine = &evaluator.context.machine;
    for (index, group) in evaluator.context.plan.groups.iter().enumerate() {
        if group.kind.is_some() {
            continue;
        }
        for (slot, counter) in evaluator.binding.slots.of_group(index).zip(&group.counters) {
            let event_scope = counter.event.scope;
            // A package of several dies has one reader for each.
            let mut totals = BTreeMap::new();
            for reader in group.cpus.iter().filter_map(|cpu| machine.index_of(cpu)) {
                let total = totals.entry(cpus[reader].domain(event_scope)).or_insert(Figure::exact(0.0));
                *total = total.plus(cpus[reader].figures[slot]);
            }
            for cpu in cpus.iter_mut() {
                let unread = Figure::absent(cpu.unread.unwrap_or(Reason::HandsOff));
                cpu.figures[slot] = totals.get(&cpu.domain(event_scope)).copied().unwrap_or(unread);
            }
        }
    }
}
