//! From a sample to the figures of every row.

use super::{
    aggregate::Aggregate,
    core_activity,
    evaluator::Evaluator,
    place_rollup, plausibility,
    rows::{Row, Scope},
    values::{self, Values},
};
use crate::{
    events::EventScope,
    metrics::{
        define::{registry::Rollup, set::BUSY},
        figure::{Figure, roll_up},
    },
    sample::{Reason, Sample, Value},
};

/// Everything that formulas can name, for each CPU.
pub fn cpu_values(evaluator: &Evaluator, sample: &Sample, dead_slots: &[usize]) -> Vec<Values> {
    let mut cpus = values::of_cpus(evaluator, sample);
    for cpu in &mut cpus {
        plausibility::check_counts(evaluator, cpu);
        plausibility::withhold_dead(cpu, dead_slots);
        plausibility::check_awake_time(evaluator, cpu);
    }
    values::spread_shared_counts(evaluator, &mut cpus);
    for core in evaluator.rows.iter().filter(|row| matches!(row.scope, Scope::Core(_))) {
        let busy_of = |&cpu: &usize| Aggregate::of_row(evaluator, &evaluator.rows[cpu], &cpus, &[]).figure(BUSY);
        let busy: Vec<Figure> = core.members.iter().map(busy_of).collect();
        core_activity::set_inputs(evaluator, &core.members, &busy, &mut cpus);
    }
    cpus
}

/// Whether a row takes the metric from its CPUs' figures, not from their counts.
pub fn rolls_up_figures(evaluator: &Evaluator, metric: usize, row: &Row) -> bool {
    let definition = &evaluator.metrics[metric].definition;
    match row.scope {
        Scope::Cpu(_) => false,
        Scope::Core(_) if definition.core.is_some() && row.members.len() > 1 => false,
        _ => definition.rollup != Rollup::Sums,
    }
}

/// Whether the row is the CPU that reads an `-e` event.
fn reads_event(evaluator: &Evaluator, metric: usize, row: &Row) -> bool {
    let Scope::Cpu(cpu) = row.scope else { return false };
    if !evaluator.metrics[metric].is_event() {
        return false;
    }
    let cpu = &evaluator.context.machine.cpus[cpu];
    let Some(&[slot]) = evaluator.binding.slots_used[metric][cpu.kind].as_deref() else { return false };
    evaluator
        .binding
        .slots
        .group_at(slot)
        .is_some_and(|group| evaluator.context.plan.groups[group].cpus.contains(cpu.id))
}

/// Row by row, one figure for each channel. `values` are a sample's channels.
pub fn channel_figures(evaluator: &Evaluator, values: &[Vec<Value>]) -> Vec<Figure> {
    let mut figures = Vec::with_capacity(evaluator.rows.len() * evaluator.binding.channels.len());
    for row in 0..evaluator.rows.len() {
        figures.extend(
            evaluator.binding.channels.iter().map(|channel| channel.figure(values, channel.rows[row].as_ref())),
        );
    }
    figures
}

/// Row by row, one figure for each metric. The CPUs' rows come first, so the others can use their figures. `values` are a
/// sample's channels.
///
/// Without `needed`, it gives only the CPUs' rows, and in them only what `Evaluator::is_always_needed`. With that
/// result as `needed`, it gives all.
pub fn row_figures(
    evaluator: &Evaluator,
    cpus: &[Values],
    channels: &[Figure],
    values: &[Vec<Value>],
    needed: Option<&[Figure]>,
) -> Vec<Figure> {
    let width = evaluator.metrics.len();
    let rows = if needed.is_some() { evaluator.rows.len() } else { cpus.len() };
    let wanted = (0..width).filter(|&metric| needed.is_some() || evaluator.is_always_needed[metric]);
    let wanted = Vec::from_iter(wanted.map(|metric| {
        let by_place = place_rollup::place_figures(evaluator, metric, cpus, values);
        (metric, by_place)
    }));
    let mut figures = Vec::with_capacity(rows * width);
    figures.extend_from_slice(needed.unwrap_or_default());
    figures.resize(rows * width, Figure::absent(Reason::NotCounted));
    for index in 0..rows {
        let row = &evaluator.rows[index];
        let channels = &channels[index * evaluator.binding.channels.len()..][..evaluator.binding.channels.len()];
        let (rows_above, own) = figures.split_at_mut(index * width);
        for &(metric, ref by_place) in &wanted {
            if needed.is_some() && index < cpus.len() && evaluator.is_always_needed[metric] {
                continue;
            }
            if evaluator.metrics[metric].is_of_system && !matches!(row.scope, Scope::System) {
                own[metric] = Figure::absent(Reason::OtherScope);
            } else if let Some(by_place) = by_place {
                own[metric] = place_rollup::roll_up_places(evaluator, metric, index, by_place);
            } else if rolls_up_figures(evaluator, metric, row) {
                let of_cpus = row.members.iter().map(|cpu| rows_above[cpu * width + metric]);
                own[metric] = roll_up(evaluator.metrics[metric].definition.rollup, of_cpus);
            } else {
                let mut over =
                    Aggregate { earlier: &own[..metric], ..Aggregate::of_row(evaluator, row, cpus, channels) };
                // The CPU that reads a core's or a package's event shows its count, as in perf.
                if reads_event(evaluator, metric, row) {
                    over.event_scope = EventScope::Package;
                }
                own[metric] = over.figure(metric);
            }
        }
        plausibility::check_cap(evaluator, &mut own[..width]);
    }
    figures
}
