//! Every figure of one sample.

use super::{
    binding::Evaluator,
    core_activity,
    evaluate::Aggregate,
    figure::{Figure, roll_up},
    finding::Finding,
    inputs::Input,
    plausibility,
    registry::{Quantity, Rollup},
    rows::{Row, Scope},
    rules::Diagnosis,
    set::{BUSY, RowType},
    values::{self, FULL_COVERAGE, Values},
};
use crate::{
    base::units::Nanos,
    events::EventScope,
    sample::{Context, Reason, Sample, Value},
};
use serde::Serialize;
use std::sync::{Arc, OnceLock};

/// The best kind of counter that the kernel gives us.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AccessLevel {
    Procfs,
    Software,
    Hardware,
}

impl AccessLevel {
    pub fn id(self) -> &'static str {
        match self {
            Self::Procfs => "procfs",
            Self::Software => "software",
            Self::Hardware => "hardware",
        }
    }
}

impl Context {
    pub fn access_level(&self) -> AccessLevel {
        if self.plan.access.denial.is_some() {
            AccessLevel::Procfs
        } else if self.plan.access.has_pmu {
            AccessLevel::Hardware
        } else {
            AccessLevel::Software
        }
    }
}

#[derive(Debug)]
pub struct Snapshot {
    pub evaluator: Arc<Evaluator>,
    pub unix_time: Nanos,
    pub interval: Nanos,
    /// Set by a `FindingTracker`, or worked out when first asked for.
    pub(super) findings: OnceLock<Vec<Finding>>,
    /// What several rules ask of each CPU's clock, worked out for the first.
    pub(super) diagnoses: OnceLock<Vec<Option<Diagnosis>>>,
    /// The sample's channels, for rules that rest on one that no metric names.
    pub(super) channel_values: Vec<Vec<Value>>,
    /// The sample without its CPUs: tasks and cgroups are evaluated only when someone looks.
    pub(super) tasks: Sample,
    /// In the order of `Machine::cpus`.
    pub(super) cpus: Vec<Values>,
    /// See `plausibility::dead_slots`.
    pub(super) dead_slots: Vec<usize>,
    /// Row by row, one for each of `Evaluator::channels`.
    channels: Vec<Figure>,
    /// Row by row, one for each metric.
    figures: Vec<Figure>,
}

/// A counter's count on one CPU.
pub struct Count<'a> {
    pub name: &'a str,
    pub value: Option<f64>,
    pub coverage: Option<f64>,
}

impl Row {
    fn aggregate<'a>(&'a self, values: &'a [Values], channels: &'a [Figure], earlier: &'a [Figure]) -> Aggregate<'a> {
        let row_type = if matches!(self.scope, Scope::Core(_)) { RowType::Core } else { RowType::Cpus };
        Aggregate { values, members: &self.members, row_type, event_scope: self.event_scope, channels, earlier }
    }
}

impl Evaluator {
    /// Everything that formulas can name, for each CPU.
    fn cpu_values(&self, sample: &Sample, dead_slots: &[usize]) -> Vec<Values> {
        let mut cpus = values::of_cpus(self, sample);
        for cpu in &mut cpus {
            plausibility::check_counts(self, cpu);
            plausibility::withhold_dead(cpu, dead_slots);
            plausibility::check_awake_time(self, cpu);
        }
        values::spread_shared_counts(self, &mut cpus);
        for core in self.rows.iter().filter(|row| matches!(row.scope, Scope::Core(_))) {
            let busy_of = |&cpu: &usize| self.apply_formula(BUSY, &self.rows[cpu].aggregate(&cpus, &[], &[]));
            let busy: Vec<Figure> = core.members.iter().map(busy_of).collect();
            core_activity::set_inputs(self, &core.members, &busy, &mut cpus);
        }
        cpus
    }

    /// Whether a row takes the metric from its CPUs' figures, not from their counts.
    pub(super) fn rolls_up_figures(&self, metric: usize, row: &Row) -> bool {
        let definition = &self.metrics[metric].definition;
        match row.scope {
            Scope::Cpu(_) => false,
            Scope::Core(_) if definition.core.is_some() && row.members.len() > 1 => false,
            _ => definition.rollup != Rollup::Sums,
        }
    }

    /// Whether the row is the CPU that reads an `-e` event.
    fn reads_event(&self, metric: usize, row: &Row) -> bool {
        let Scope::Cpu(cpu) = row.scope else { return false };
        if !self.metrics[metric].is_event() {
            return false;
        }
        let cpu = &self.context.machine.cpus[cpu];
        let Some(&[slot]) = self.slots_used[metric][cpu.kind].as_deref() else { return false };
        self.slots.group_at(slot).is_some_and(|group| self.context.plan.groups[group].cpus.contains(cpu.id))
    }

    /// Row by row, one figure for each channel. `values` are a sample's channels.
    fn channel_figures(&self, values: &[Vec<Value>]) -> Vec<Figure> {
        let mut figures = Vec::with_capacity(self.rows.len() * self.channels.len());
        for row in 0..self.rows.len() {
            figures.extend(self.channels.iter().map(|channel| channel.figure(values, channel.rows[row].as_ref())));
        }
        figures
    }

    /// Row by row, one figure for each metric. The CPUs' rows come first, so the others can use their figures.
    fn row_figures(&self, cpus: &[Values], channels: &[Figure], sample: &Sample) -> Vec<Figure> {
        let width = self.metrics.len();
        let by_place: Vec<_> = (0..width).map(|metric| self.place_figures(metric, cpus, &sample.channels)).collect();
        let mut figures = vec![Figure::absent(Reason::NotCounted); self.rows.len() * width];
        for (index, row) in self.rows.iter().enumerate() {
            let channels = &channels[index * self.channels.len()..][..self.channels.len()];
            let (rows_above, own) = figures.split_at_mut(index * width);
            for (metric, by_place) in by_place.iter().enumerate() {
                if let Some(by_place) = by_place {
                    own[metric] = self.roll_up_places(metric, index, by_place);
                } else if self.rolls_up_figures(metric, row) {
                    let of_cpus = row.members.iter().map(|cpu| rows_above[cpu * width + metric]);
                    own[metric] = roll_up(self.metrics[metric].definition.rollup, of_cpus);
                } else {
                    let mut over = row.aggregate(cpus, channels, &own[..metric]);
                    // The CPU that reads a core's or a package's event shows its count, as in perf.
                    if self.reads_event(metric, row) {
                        over.event_scope = EventScope::Package;
                    }
                    own[metric] = self.apply_formula(metric, &over);
                }
            }
            plausibility::check_cap(self, &mut own[..width]);
        }
        figures
    }
}

impl Snapshot {
    pub fn new(evaluator: &Arc<Evaluator>, sample: &Sample) -> Self {
        let of_cpus = evaluator.context.plan.placements().map(|(group, ..)| group).zip(&sample.readings);
        let of_tasks = sample.tasks.iter().flat_map(|task| &task.readings).map(|(group, reading)| (*group, reading));
        let dead_slots = plausibility::dead_slots(evaluator, of_cpus.chain(of_tasks));
        let cpus = evaluator.cpu_values(sample, &dead_slots);
        let channels = evaluator.channel_figures(&sample.channels);
        Self {
            evaluator: evaluator.clone(),
            unix_time: sample.unix_time,
            interval: sample.interval,
            findings: OnceLock::new(),
            diagnoses: OnceLock::new(),
            channel_values: sample.channels.clone(),
            tasks: evaluator.tasks_part(sample),
            figures: evaluator.row_figures(&cpus, &channels, sample),
            cpus,
            dead_slots,
            channels,
        }
    }

    pub fn context(&self) -> &Context {
        &self.evaluator.context
    }

    /// A row's figures, one for each of `Evaluator::metrics`.
    pub fn row(&self, row: usize) -> &[Figure] {
        let width = self.evaluator.metrics.len();
        &self.figures[row * width..][..width]
    }

    /// What a row's figures were worked out over.
    pub(super) fn aggregate(&self, row: usize) -> Aggregate<'_> {
        let width = self.evaluator.channels.len();
        self.evaluator.rows[row].aggregate(&self.cpus, &self.channels[row * width..][..width], self.row(row))
    }

    pub fn system_row(&self) -> usize {
        self.evaluator.rows.len() - 1
    }

    pub fn shown_rows(&self) -> impl Iterator<Item = (usize, &Row)> {
        self.evaluator.rows.iter().enumerate().filter(|(_, row)| row.shown)
    }

    pub fn busy(&self, row: usize) -> Figure {
        self.row(row)[BUSY]
    }

    /// Whether the figure is a ratio of counts on CPUs that hardly worked, and so describes only their waking or polling.
    pub fn is_idle_ratio(&self, row: usize, metric: usize) -> bool {
        const LEAST_BUSY_PCT: f64 = 5.0;
        let definition = &self.evaluator.metrics[metric].definition;
        let is_idle =
            |cpu: &usize| self.busy(*cpu).value().is_some_and(|busy| busy < LEAST_BUSY_PCT) || self.is_polling(*cpu);
        definition.rollup == Rollup::Sums
            && matches!(definition.unit, Quantity::Ratio | Quantity::PerThousand | Quantity::Percent)
            && self.evaluator.rows[row].members.iter().all(is_idle)
            && self.evaluator.is_counted_for_tasks(metric)
    }

    /// The lowest share of the interval that any of the row's groups ran.
    pub fn coverage(&self, row: usize) -> Option<f64> {
        self.evaluator.rows[row].members.iter().filter_map(|&cpu| self.cpus[cpu].coverage()).reduce(f64::min)
    }

    pub fn coverage_pct(&self, row: usize) -> Figure {
        Figure::or_absent(self.coverage(row).map(|share| 100.0 * share), Reason::NotSelected)
    }

    pub fn is_multiplexed(&self) -> bool {
        self.coverage(self.system_row()).is_some_and(|coverage| coverage < FULL_COVERAGE)
    }

    pub fn is_hands_off(&self, cpu: usize) -> bool {
        self.cpus[cpu].unread == Some(Reason::HandsOff)
    }

    /// Whether some of a CPU's counts were withheld because they cannot be true.
    pub fn is_implausible(&self, cpu: usize) -> bool {
        self.cpus[cpu].implausible
    }

    pub fn tsc_hz(&self, cpu: usize) -> Option<f64> {
        self.cpus[cpu].input(Input::TscHz).value()
    }

    /// A kind's `base_frequency`, else the TSC rate.
    pub fn base_ghz(&self, kind: usize) -> Option<f64> {
        match self.context().machine.kinds[kind].base_khz {
            Some(khz) => Some(khz as f64 / 1e6),
            None => (0..self.cpus.len()).find_map(|cpu| self.tsc_hz(cpu)).map(|hz| hz / 1e9),
        }
    }

    pub fn access_level(&self, cpu: usize) -> AccessLevel {
        if self.cpus[cpu].unread.is_some() { AccessLevel::Procfs } else { self.context().access_level() }
    }

    /// A CPU's own counters, each name once.
    pub fn counts(&self, cpu: usize) -> Vec<Count<'_>> {
        let values = &self.cpus[cpu];
        let id = self.context().machine.cpus[cpu].id;
        let mut counts: Vec<Count> = Vec::new();
        for (index, group) in self.context().plan.groups.iter().enumerate() {
            if values.unread.is_some() || !group.cpus.contains(id) {
                continue;
            }
            for (slot, counter) in self.evaluator.slots.of_group(index).zip(&group.counters) {
                for name in &counter.names {
                    if counts.iter().all(|count| count.name != name) {
                        counts.push(Count {
                            name,
                            value: values.figures[slot].value(),
                            coverage: values.coverages[index],
                        });
                    }
                }
            }
        }
        counts
    }
}
