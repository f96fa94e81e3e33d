//! Which events some columns need, most important first.

use super::{
    inputs::Input,
    set::{ESSENTIAL, Metric, MetricSet, Origin, RowType, Term},
};
use crate::{events::Lookup, machine::TopdownMethod, sample::Columns};
use anyhow::Result;

/// `/proc/interrupts` grows with the square of the machine.
pub const MOST_CPUS_FOR_INTERRUPTS: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Placed first, as far as it fits without multiplexing.
    Essential,
    /// Placed next, likewise. Unlike an essential one, it gives way to the counters that `serve` leaves free.
    Preferred,
    /// Worth multiplexing for.
    Requested,
    /// Takes what is left, and another group only where groups take turns already.
    Optional,
    /// No column shows it. It takes what is left while no groups take turns, and is not missed otherwise.
    Spare,
}

/// Events that should share a group. The first alternative that the core has is taken.
#[derive(Debug, Clone)]
pub struct Need {
    pub alternatives: Vec<Vec<String>>,
    pub priority: Priority,
    pub lookup: Lookup,
    /// Only of use on a core with several threads.
    pub smt_only: bool,
    /// Only of use on the cores that count top-down in this way.
    pub method: Option<TopdownMethod>,
}

impl Need {
    pub fn builtin(alternatives: &[&[&str]], priority: Priority) -> Self {
        let alternatives =
            alternatives.iter().map(|names| names.iter().map(|&name| name.to_owned()).collect()).collect();
        Self { alternatives, priority, lookup: Lookup::Builtin, smt_only: false, method: None }
    }

    /// Whether it may take Intel's top-down register, which only one program can have.
    pub fn takes_topdown_register(&self) -> bool {
        self.method == Some(TopdownMethod::Kernel)
    }
}

fn uses(metric: &Metric, input: Input) -> bool {
    metric.formulas.iter().any(|formula| formula.terms.contains(&Term::Input(input)))
}

/// A built-in metric that is not shown is there because a user's formula builds on it.
fn is_asked_for(set: &MetricSet, columns: &Columns, index: usize) -> bool {
    let metric = &set.metrics[index];
    let used = set
        .metrics
        .iter()
        .flat_map(|other| &other.formulas)
        .any(|formula| formula.terms.contains(&Term::Metric(index)));
    metric.origin != Origin::Builtin || used || columns.insisted.iter().any(|key| key == metric.key())
}

/// One need for each way of counting top-down that the metric has formulas for, which for most is a single need.
fn of_metric(metric: &Metric, priority: Priority) -> Vec<Need> {
    let lookup = if metric.origin == Origin::Builtin { Lookup::Builtin } else { Lookup::Everywhere };
    let mut needs = Vec::new();
    for formulas in metric.formulas[metric.formulas_for(RowType::Cpus)].chunk_by(|a, b| a.method == b.method) {
        let alternatives = formulas.iter().map(|formula| formula.events().map(str::to_owned).collect()).collect();
        needs.push(Need { alternatives, priority, lookup, smt_only: false, method: formulas[0].method });
    }
    needs
}

/// For the metrics that are placed before those that the user named.
fn early_priority(metric: &Metric) -> Option<Priority> {
    match metric.key() {
        _ if metric.origin != Origin::Builtin => None,
        "uops_per_inst" => Some(Priority::Preferred),
        key => ESSENTIAL.contains(&key).then_some(Priority::Essential),
    }
}

pub fn of_columns(columns: &Columns) -> Result<Vec<Need>> {
    let set = MetricSet::new(columns)?;
    let mut needs = Vec::new();
    for (index, metric) in set.metrics.iter().enumerate().filter(|(_, metric)| !metric.is_event()) {
        // An early metric is listed twice: if it finds no room at first, it may still be worth a second group.
        if let Some(priority) = early_priority(metric) {
            needs.extend(of_metric(metric, priority));
        }
        let priority = if is_asked_for(&set, columns, index) { Priority::Requested } else { Priority::Optional };
        needs.extend(of_metric(metric, priority));
    }
    // The row of a core with several threads divides by the cycles in which any of them ran.
    if set.shown.iter().any(|&index| set.metrics[index].definition.core.is_some()) {
        let is_only_of_cores = |index: usize| set.metrics[index].definition.formulas.is_empty();
        let is_named = set.shown.iter().any(|&index| is_only_of_cores(index) && is_asked_for(&set, columns, index));
        let priority = if is_named { Priority::Essential } else { Priority::Preferred };
        let core_active = Need::builtin(&[&["cycles", "distributed_cycles"], &["cycles", "core_cycles"]], priority);
        needs.push(Need { smt_only: true, ..core_active });
    }
    for group in &columns.events {
        let alternatives = vec![group.clone()];
        needs.push(Need { alternatives, lookup: Lookup::Everywhere, ..Need::builtin(&[], Priority::Requested) });
    }
    needs.sort_by_key(|need| need.priority);
    Ok(needs)
}

/// What some built-in metrics need that no column shows.
pub fn of_unshown(keys: &[&str]) -> Result<Vec<Need>> {
    let set = MetricSet::new(&Columns { metrics: keys.iter().map(|&key| key.into()).collect(), ..Columns::default() })?;
    Ok(set.shown.iter().flat_map(|&metric| of_metric(&set.metrics[metric], Priority::Spare)).collect())
}

/// Level 1 of top-down cannot tell whether the back end waits for data. Where it takes turns, the misses get a turn too.
pub fn beside_topdown(columns: &Columns) -> Result<Option<Need>> {
    let has_topdown = MetricSet::new(columns)?.metrics.iter().any(|metric| metric.definition.is_topdown());
    Ok(has_topdown.then(|| Need::builtin(&[&["cache_misses", "instructions"]], Priority::Optional)))
}

/// A task has no core to itself, and a register read at each of its switches would only slow it.
pub fn of_tasks(columns: &Columns) -> Result<Vec<Need>> {
    let mut needs = of_columns(columns)?;
    let is_for_cpus = |need: &Need| {
        need.smt_only || need.alternatives.iter().flatten().any(|name| name == "smi" || name == "context_switches")
    };
    needs.retain(|need| need.lookup == Lookup::Everywhere || !is_for_cpus(need));
    Ok(needs)
}

pub fn interrupts(columns: &Columns, cpus: usize) -> Result<bool> {
    let set = MetricSet::new(columns)?;
    let wanted = |index: usize| cpus <= MOST_CPUS_FOR_INTERRUPTS || is_asked_for(&set, columns, index);
    Ok(set.metrics.iter().enumerate().any(|(index, metric)| uses(metric, Input::Interrupts) && wanted(index)))
}

/// The channels that the columns' formulas name.
pub fn channels(columns: &Columns) -> Result<Vec<String>> {
    let mut names: Vec<String> =
        MetricSet::new(columns)?.metrics.into_iter().flat_map(|metric| metric.channels).collect();
    names.sort();
    names.dedup();
    Ok(names)
}
