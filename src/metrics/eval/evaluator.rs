//! The metrics of a context, ready to be applied to its samples: which a table shows, and what each of them counts.

use super::{
    binding::Binding,
    rows::{self, Row},
};
use crate::{
    events::{Event, Modes, PmuRole},
    machine::{Kind, Machine},
    metrics::define::{
        registry::Rollup,
        set::{ESSENTIAL, Metric, MetricSet, Origin, Term},
    },
    sample::{ChannelScope, Context},
};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// What a metric counted on one kind of core.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Basis {
    pub events: Vec<String>,
    pub unit: Option<String>,
    pub mode: Modes,
}

#[derive(Debug)]
pub struct Evaluator {
    pub context: Arc<Context>,
    pub metrics: Vec<Metric>,
    /// Indices into `metrics`, in column order.
    pub shown: Vec<usize>,
    /// Those of `Columns::extras`.
    pub extras: Vec<usize>,
    pub rows: Vec<Row>,
    /// Indices into `metrics` of the columns with which a list of tasks starts.
    pub leading_task_columns: Vec<usize>,
    /// Those of a task's other figures from the kernel's accounting, such as `wait_pct`.
    pub account_columns: Vec<usize>,
    /// The index of the built-in `share_pct`, if tasks are listed.
    pub task_share: Option<usize>,
    /// That of the built-in `max_ghz`, which each row holds against its clock.
    pub max_ghz: Option<usize>,
    /// For each metric, whether every sample needs it for each CPU: the essential and the unshown, and those that they name.
    pub is_always_needed: Vec<bool>,
    pub binding: Binding,
    /// The slots of the events that a hypervisor may not be counting.
    pub doubtful_slots: Vec<usize>,
    /// By kind of core.
    pub pipeline_widths: Vec<Option<f64>>,
    /// For each CPU, a number that it has in common with the CPUs that share its L2.
    pub l2_of: Vec<usize>,
}

fn l2_of_cpus(machine: &Machine) -> Vec<usize> {
    // Where sysfs describes no L2, each core is taken to have its own.
    let mut l2_of: Vec<usize> = machine.cpus.iter().map(|cpu| machine.caches.len() + cpu.core).collect();
    for (index, cache) in machine.caches.iter().enumerate().filter(|(_, cache)| cache.level == 2) {
        for cpu in cache.cpus.iter().filter_map(|cpu| machine.index_of(cpu)) {
            l2_of[cpu] = index;
        }
    }
    l2_of
}

fn pipeline_width(kind: &Kind) -> Option<f64> {
    Some(kind.design()?.pipeline_width?.into())
}

fn find_builtin(metrics: &[Metric], key: &str) -> Option<usize> {
    metrics.iter().position(|metric| metric.origin == Origin::Builtin && metric.key() == key)
}

fn always_needed(metrics: &[Metric], unshown: &[&str]) -> Vec<bool> {
    let mut is_needed = vec![false; metrics.len()];
    let mut pending = Vec::from_iter(ESSENTIAL.iter().chain(unshown).filter_map(|key| find_builtin(metrics, key)));
    while let Some(metric) = pending.pop() {
        is_needed[metric] = true;
        for term in metrics[metric].formulas.iter().flat_map(|formula| &formula.terms) {
            if let Term::Metric(named) = term {
                pending.push(*named);
            }
        }
    }
    is_needed
}

impl Evaluator {
    pub fn new(context: Arc<Context>) -> Result<Self> {
        Self::with_unshown(context, &[])
    }

    /// `unshown` are the keys of built-in metrics to work out beside the context's columns.
    pub fn with_unshown(context: Arc<Context>, unshown: &[&str]) -> Result<Self> {
        let mut set = MetricSet::of_context(&context, unshown)?;
        for metric in &mut set.metrics {
            metric.definition.use_terms_of(context.machine.processor.vendor);
        }
        let rows = rows::of(&context);
        let binding = Binding::new(&context, &set.metrics, &rows);
        let is_guest = context.machine.processor.virtualised;
        let is_doubtful = |slot: &usize| is_guest && binding.event_at(*slot).is_some_and(Event::may_be_dead_in_guest);
        Ok(Self {
            doubtful_slots: (0..binding.slots.len()).filter(is_doubtful).collect(),
            binding,
            is_always_needed: always_needed(&set.metrics, unshown),
            max_ghz: find_builtin(&set.metrics, "max_ghz"),
            metrics: set.metrics,
            shown: set.shown,
            extras: set.extras,
            leading_task_columns: set.leading_task_columns,
            account_columns: set.account_columns,
            task_share: set.task_share,
            rows,
            l2_of: l2_of_cpus(&context.machine),
            pipeline_widths: context.machine.kinds.iter().map(pipeline_width).collect(),
            context,
        })
    }

    /// The events behind a metric on one kind of core, if it can be had there.
    pub fn events(&self, metric: usize, kind: usize) -> Option<Vec<&Event>> {
        let slots = self.binding.slots_used[metric][kind].as_ref()?;
        Some(slots.iter().filter_map(|&slot| self.binding.event_at(slot)).collect())
    }

    pub fn basis(&self, metric: usize, kind: usize) -> Option<Basis> {
        let events = self.events(metric, kind).filter(|events| !events.is_empty())?;
        let definition = &self.metrics[metric].definition;
        // A share of slots is the same on every processor, whichever uops it was worked out from.
        let counted_unit = events.iter().find_map(|event| event.unit.clone()).filter(|_| !definition.is_topdown());
        let restricted_mode = events.iter().map(|event| event.encoding.modes).find(|modes| *modes != Modes::All);
        Some(Basis {
            events: events.iter().map(|event| event.mnemonic.clone()).collect(),
            unit: definition.counts.clone().or(counted_unit),
            mode: restricted_mode.unwrap_or_default(),
        })
    }

    /// Whether any row can ever have a value, so that a table should spend a column on it.
    pub fn is_available(&self, metric: usize) -> bool {
        let core_only = self.metrics[metric].definition.formulas.is_empty();
        let on_kind = |kind: usize| {
            self.binding.slots_used[metric][kind].is_some() && (!core_only || self.context.machine.has_smt(kind))
        };
        self.metrics[metric].origin != Origin::Builtin || self.binding.kinds().any(on_kind)
    }

    /// The columns of a table of CPUs.
    pub fn available(&self) -> Vec<usize> {
        let mut available = self.shown.clone();
        available.retain(|&metric| {
            self.is_available(metric)
                && !self.has_only_channels_of(metric, ChannelScope::Task)
                && !self.has_only_channels_of(metric, ChannelScope::Cgroup)
        });
        if available.is_empty() { self.shown.clone() } else { available }
    }

    /// Whether the metric names channels, and all of them have this scope.
    fn has_only_channels_of(&self, metric: usize, scope: ChannelScope) -> bool {
        let has_scope =
            |name: &String| self.context.channels.iter().any(|channel| channel.name == *name && channel.scope == scope);
        let names = &self.metrics[metric].channels;
        !names.is_empty() && names.iter().all(has_scope)
    }

    /// The shown metrics that describe cgroups.
    pub fn cgroup_columns(&self) -> Vec<usize> {
        self.shown.iter().copied().filter(|&metric| self.describes_cgroups(metric)).collect()
    }

    pub fn describes_cgroups(&self, metric: usize) -> bool {
        self.has_only_channels_of(metric, ChannelScope::Cgroup)
    }

    /// The shown metrics, and then the extras that are not among them.
    pub fn shown_and_extras(&self) -> impl Iterator<Item = usize> {
        self.shown.iter().chain(self.extras.iter().filter(|extra| !self.shown.contains(extra))).copied()
    }

    /// Whether a task's own counts and channels give the metric.
    pub fn is_counted_for_tasks(&self, metric: usize) -> bool {
        let definition = &self.metrics[metric].definition;
        let is_over_counts = definition.rollup == Rollup::Sums
            && !definition.formulas.is_empty()
            && !self.metrics[metric].is_of_system
            && self.metrics[metric].channels.is_empty();
        let mut events = self.binding.kinds().filter_map(|kind| self.events(metric, kind)).flatten();
        (is_over_counts || self.has_only_channels_of(metric, ChannelScope::Task))
            && events.all(|event| event.encoding.role != PmuRole::Shared)
    }

    /// The columns of a list of tasks: those that the metric table puts first, then the shown ones that tasks count.
    pub fn task_columns(&self) -> Vec<usize> {
        let mut columns = self.leading_task_columns.clone();
        for &metric in &self.shown {
            if self.is_counted_for_tasks(metric) && !columns.contains(&metric) {
                columns.push(metric);
            }
        }
        columns
    }

    /// `columns`, and then the `account_columns` that are not among them.
    pub fn with_account_columns(&self, mut columns: Vec<usize>) -> Vec<usize> {
        columns.extend(Vec::from_iter(self.account_columns.iter().filter(|metric| !columns.contains(metric))));
        columns
    }

    /// The `task_columns`, without those that can never have a value.
    pub fn available_task_columns(&self) -> Vec<usize> {
        let mut columns = self.task_columns();
        columns.retain(|&metric| self.metrics[metric].definition.task.is_some() || self.is_available(metric));
        columns
    }

    /// Whether the user named the metric, itself or by a preset other than the default.
    pub fn is_asked_for(&self, metric: usize) -> bool {
        let metric = &self.metrics[metric];
        !metric.is_event() && self.context.plan.columns.insisted.iter().any(|key| key == metric.key())
    }

    pub fn uses_channels(&self, metric: usize) -> bool {
        !self.metrics[metric].channels.is_empty()
    }

    /// The unit that every kind of core counts the metric in.
    fn common_unit(&self, metric: usize) -> Option<String> {
        let mut units = self.binding.kinds().filter_map(|kind| self.basis(metric, kind)?.unit);
        let first = units.next()?;
        if units.all(|unit| unit == first) { Some(first) } else { None }
    }

    pub fn heading(&self, metric: usize) -> String {
        let heading = &self.metrics[metric].definition.heading;
        if self.metrics[metric].origin != Origin::Builtin {
            return heading.clone();
        }
        let unit = self.common_unit(metric);
        if unit.as_deref() == Some("fused") && self.column_of("uops_unfused_per_inst").is_some() {
            return "fused/i".into();
        }
        heading.replace("{unit}", unit.as_deref().unwrap_or("cache"))
    }

    /// The index of the built-in metric with this key, shown or not.
    pub fn builtin(&self, key: &str) -> Option<usize> {
        find_builtin(&self.metrics, key)
    }

    /// The index of the shown metric with this key.
    pub fn column_of(&self, key: &str) -> Option<usize> {
        self.shown.iter().copied().find(|&metric| self.metrics[metric].key() == key)
    }
}
