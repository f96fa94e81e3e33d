//! The figures of `stat`, from one run.

use super::{
    define::set::Origin,
    eval::{evaluator::Evaluator, plausibility},
    figure::{Figure, Mark},
    snapshot::Snapshot,
    tasks::usage::{self, TaskUsage},
};
use crate::{
    base::units::seconds,
    sample::{CommandRun, Context, Counted, Reason, StatRun, Subject},
};
use std::sync::Arc;

const JOULES: &str = "joules";
/// A share in Intel's top-down register has this many steps. After more switches, a time slice moves it by less than one.
const TOPDOWN_STEPS: u64 = 255;

/// The context with the joules and every counter as a column, so that raw counts are scaled and checked like any other
/// figure.
pub fn with_all_counts(context: &Context) -> Context {
    let mut widened = context.clone();
    if !widened.plan.columns.metrics.iter().any(|key| key.eq_ignore_ascii_case(JOULES)) {
        widened.plan.columns.metrics.push(JOULES.into());
    }
    let events = &mut widened.plan.columns.events;
    for counter in context.plan.groups.iter().flat_map(|group| &group.counters) {
        for name in &counter.names {
            // The TSC is counted only to learn its rate.
            if name != "tsc" && !events.iter().flatten().any(|known| known == name) {
                events.push(vec![name.clone()]);
            }
        }
    }
    widened
}

/// What is known of a run from its counts alone.
fn counted_usage(evaluator: &Evaluator, run: &CommandRun) -> TaskUsage {
    let readings = run.readings.iter().map(|(group, reading)| (*group, reading));
    TaskUsage {
        dead_slots: plausibility::dead_slots(evaluator, readings),
        ..TaskUsage::unknown(evaluator, run.elapsed.max(1))
    }
}

fn usage(evaluator: &Evaluator, run: &CommandRun) -> TaskUsage {
    let accounted = |amount: f64| {
        if run.unaccounted > 0 { Figure::exact(amount).with_mark(Mark::Partial) } else { Figure::exact(amount) }
    };
    let busy_seconds = Figure::exact(seconds(run.user + run.system + run.unaccounted));
    let unknown = counted_usage(evaluator, run);
    let plan = &evaluator.context.plan;
    if matches!(plan.subject, Subject::Process(_)) {
        let switches = if plan.user_only { None } else { Some(run.switches as f64) };
        let switches = Figure::or_absent(switches, Reason::NeedsKernelMode);
        // A thread whose counters gave nothing is left out of the sums.
        let failed = run.readings.iter().filter(|(_, reading)| reading.is_err());
        return TaskUsage {
            busy_seconds,
            switches,
            partial_groups: failed.map(|(group, _)| *group).collect(),
            ..unknown
        };
    }
    TaskUsage {
        busy_seconds,
        user_seconds: accounted(seconds(run.user)),
        system_seconds: accounted(seconds(run.system)),
        switches: accounted(run.switches as f64),
        ..unknown
    }
}

pub fn is_joules(evaluator: &Evaluator, metric: usize) -> bool {
    evaluator.metrics[metric].origin == Origin::Builtin && evaluator.metrics[metric].key() == JOULES
}

fn uses_topdown_register(evaluator: &Evaluator, metric: usize) -> bool {
    let mut events = evaluator.binding.kinds().filter_map(|kind| evaluator.events(metric, kind)).flatten();
    events.any(|event| event.encoding.is_topdown_share())
}

/// Shares that may have stuck at their early values are marked.
fn marked_for(evaluator: &Evaluator, run: &CommandRun, mut figures: Vec<Figure>) -> Vec<Figure> {
    if run.topdown_is_uncleared && run.switches > TOPDOWN_STEPS {
        for metric in (0..figures.len()).filter(|&metric| uses_topdown_register(evaluator, metric)) {
            figures[metric] = figures[metric].with_mark(Mark::Estimated);
        }
    }
    figures
}

pub fn run_figures(evaluator: &Arc<Evaluator>, run: &StatRun) -> Vec<Figure> {
    let mut figures = match &run.counted {
        Counted::Tasks(run) => {
            marked_for(evaluator, run, usage::figures(evaluator, run.readings.iter(), &usage(evaluator, run)))
        }
        Counted::Cpus(sample) => {
            let snapshot = Snapshot::new(evaluator, sample.clone());
            snapshot.row(snapshot.system_row()).to_vec()
        }
    };
    if let Some(metric) = (0..figures.len()).find(|&metric| is_joules(evaluator, metric)) {
        figures[metric] = run.joules.map_or_else(Figure::absent, Figure::exact);
    }
    figures
}

/// What the command did on one kind of core.
pub fn figures_on_kind(evaluator: &Evaluator, run: &CommandRun, kind: usize) -> Vec<Figure> {
    let readings = run.readings.iter().filter(|(group, _)| evaluator.context.plan.groups[*group].kind == Some(kind));
    marked_for(evaluator, run, usage::figures(evaluator, readings, &counted_usage(evaluator, run)))
}
