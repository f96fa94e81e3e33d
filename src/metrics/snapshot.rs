//! Every figure of one sample.

use super::{
    define::{
        inputs::Input,
        registry::{Quantity, Rollup},
        set::BUSY,
    },
    eval::{
        aggregate::Aggregate,
        evaluator::Evaluator,
        plausibility, row_figures,
        rows::Row,
        values::{FULL_COVERAGE, Values},
    },
    figure::Figure,
    tasks::rows::Tasks,
};
use crate::{
    base::units::Nanos,
    sample::{AccessLevel, Context, Reason, Sample, Value},
};
use std::sync::{Arc, OnceLock};

/// With less than this, one tick of the kernel's accounting is too large a share to judge by.
const SHORTEST_SECONDS: f64 = 0.09;
/// The share of the interval for which the CPU is both unhalted and idle.
const POLLING_PCT: f64 = 40.0;

#[derive(Debug)]
pub struct Snapshot {
    pub evaluator: Arc<Evaluator>,
    pub unix_time: Nanos,
    pub interval: Nanos,
    pub tasks: Tasks,
    /// In the order of `Machine::cpus`.
    pub cpus: Vec<Values>,
    /// Row by row, one for each of `Binding::channels`.
    channels: Vec<Figure>,
    /// CPU by CPU, one for each metric. Only those that `Evaluator::is_always_needed` are worked out.
    needed_figures: Vec<Figure>,
    /// All, for every row. The findings seldom need them, so they are worked out when first asked for.
    all_figures: OnceLock<Vec<Figure>>,
}

/// A counter's count on one CPU.
pub struct Count<'a> {
    pub name: &'a str,
    pub value: Option<f64>,
    pub coverage: Option<f64>,
}

impl Snapshot {
    pub fn new(evaluator: &Arc<Evaluator>, sample: Sample) -> Self {
        let of_cpus = evaluator.context.plan.placements().map(|(group, ..)| group).zip(&sample.readings);
        let of_tasks = sample.tasks.iter().flat_map(|task| &task.readings).map(|(group, reading)| (*group, reading));
        let dead_slots = plausibility::dead_slots(evaluator, of_cpus.chain(of_tasks));
        let mut cpus = row_figures::cpu_values(evaluator, &sample, &dead_slots);
        let tasks = Tasks::new(evaluator, sample, dead_slots);
        for cpu in &mut cpus {
            cpu.set(Input::UnattributedSeconds, tasks.unattributed_seconds_per_cpu());
        }
        let sample = &tasks.sample;
        let channels = row_figures::channel_figures(evaluator, &sample.channels);
        Self {
            evaluator: evaluator.clone(),
            unix_time: sample.unix_time,
            interval: sample.interval,
            needed_figures: row_figures::row_figures(evaluator, &cpus, &channels, &sample.channels, None),
            all_figures: OnceLock::new(),
            tasks,
            cpus,
            channels,
        }
    }

    pub fn context(&self) -> &Context {
        &self.evaluator.context
    }

    /// The sample's channels, for rules that rest on one that no metric names.
    pub fn channel_values(&self) -> &[Vec<Value>] {
        &self.tasks.sample.channels
    }

    /// A row's figures, one for each of `Evaluator::metrics`.
    pub fn row(&self, row: usize) -> &[Figure] {
        let width = self.evaluator.metrics.len();
        let Self { evaluator, cpus, channels, needed_figures, .. } = self;
        let work_out =
            || row_figures::row_figures(evaluator, cpus, channels, self.channel_values(), Some(needed_figures));
        &self.all_figures.get_or_init(work_out)[row * width..][..width]
    }

    /// One figure of `row`. It costs nothing for a CPU and a metric that the findings draw on.
    pub fn figure(&self, row: usize, metric: usize) -> Figure {
        if row < self.cpus.len() && self.evaluator.is_always_needed[metric] {
            self.needed_figures[row * self.evaluator.metrics.len() + metric]
        } else {
            self.row(row)[metric]
        }
    }

    /// What a row's figures were worked out over.
    pub fn aggregate(&self, row: usize) -> Aggregate<'_> {
        let width = self.evaluator.binding.channels.len();
        let channels = &self.channels[row * width..][..width];
        Aggregate {
            earlier: self.row(row),
            ..Aggregate::of_row(&self.evaluator, &self.evaluator.rows[row], &self.cpus, channels)
        }
    }

    /// A channel's value at each of its places. It has none if it is not read.
    pub fn channel(&self, name: &str) -> &[Value] {
        let mut channels = self.context().channels.iter().zip(self.channel_values());
        channels.find(|(channel, _)| channel.name == name).map_or(&[], |(_, values)| values)
    }

    /// The value of a channel that has one place.
    pub fn of_machine(&self, channel: &str) -> Option<f64> {
        self.channel(channel).first()?.ok()
    }

    pub fn system_row(&self) -> usize {
        self.evaluator.rows.len() - 1
    }

    pub fn shown_rows(&self) -> impl Iterator<Item = (usize, &Row)> {
        self.evaluator.rows.iter().enumerate().filter(|(_, row)| row.shown)
    }

    pub fn busy(&self, row: usize) -> Figure {
        self.figure(row, BUSY)
    }

    /// One of the kernel's accounted times as a percentage of the interval, if that is long enough to judge by.
    pub fn accounted_pct(&self, cpu: usize, time: Input) -> Option<f64> {
        let values = &self.cpus[cpu];
        let interval = values.input(Input::Interval).value().filter(|&interval| interval >= SHORTEST_SECONDS)?;
        Some(100.0 * values.input(time).value()? / interval)
    }

    /// Whether a CPU is unhalted while the kernel calls it idle.
    pub fn polls(&self, cpu: usize) -> bool {
        let values = &self.cpus[cpu];
        let Some(idle) = self.accounted_pct(cpu, Input::IdleSeconds) else { return false };
        // Without reference cycles "busy" is the kernel's own figure, and only the number of cycles can tell.
        if values.count(self.evaluator.binding.key_counters[values.kind].reference).is_none() {
            return values.cycles_while_idle && idle >= POLLING_PCT;
        }
        self.busy(cpu).value().is_some_and(|unhalted| unhalted + idle >= 100.0 + POLLING_PCT)
    }

    pub fn is_polling(&self, row: usize) -> bool {
        self.evaluator.rows[row].members.iter().all(|&cpu| self.polls(cpu))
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

    /// The base clock of each of `Machine::cpus`.
    pub fn bases_ghz(&self) -> Vec<Option<f64>> {
        let machine = &self.context().machine;
        let tsc_ghz = (0..self.cpus.len()).find_map(|cpu| self.tsc_hz(cpu)).map(|hz| hz / 1e9);
        machine.cpus.iter().map(|cpu| machine.base_ghz(cpu, tsc_ghz)).collect()
    }

    pub fn access_level(&self, cpu: usize) -> AccessLevel {
        if self.cpus[cpu].unread.is_some() { AccessLevel::Procfs } else { self.context().plan.access.level() }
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
            for (slot, counter) in self.evaluator.binding.slots.of_group(index).zip(&group.counters) {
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

    /// A table leaves out a column that can never have a value. If the user asked for it, a line says why.
    /// There is one sentence for each reason, with the metrics that it keeps from being shown.
    pub fn why_not_shown(&self) -> Vec<String> {
        let evaluator = &self.evaluator;
        let asked_for = self.context().plan.columns.insisted.iter().filter_map(|key| evaluator.column_of(key));
        let mut groups: Vec<(Reason, Vec<&str>)> = Vec::new();
        for metric in asked_for.filter(|&metric| !evaluator.is_available(metric)) {
            let Some(reason) = self.row(self.system_row())[metric].missing() else { continue };
            let key = evaluator.metrics[metric].key();
            match groups.iter_mut().find(|(known, _)| *known == reason) {
                Some((_, keys)) => keys.push(key),
                None => groups.push((reason, vec![key])),
            }
        }
        groups.iter().map(|(reason, keys)| format!("Not shown: {}. {}", keys.join(", "), reason.sentence())).collect()
    }
}
