//! The figures of threads, processes and commands.

use crate::{
    base::units::{Nanos, seconds},
    events::EventScope,
    metrics::{
        define::{inputs::Input, set::RowType},
        eval::{aggregate::Aggregate, channels::Places, evaluator::Evaluator, plausibility, values::Values},
        figure::{Figure, Mark},
    },
    sample::{ChannelScope, Reading, Reason, Sample, TaskSample, add_reading},
};
use std::collections::BTreeMap;

/// What the kernel has accounted to a task, beside its counts.
#[derive(Debug, Clone)]
pub struct TaskUsage {
    pub interval: Nanos,
    pub busy_seconds: Figure,
    pub user_seconds: Figure,
    pub system_seconds: Figure,
    pub switches: Figure,
    /// The groups that missed some of what the task did.
    pub partial_groups: Vec<usize>,
    /// See `plausibility::dead_slots`.
    pub dead_slots: Vec<usize>,
    /// Its value of each of `Binding::channels`.
    pub channels: Vec<Figure>,
}

impl TaskUsage {
    /// For a task, or a part of one, of which only counts are known.
    pub fn unknown(evaluator: &Evaluator, interval: Nanos) -> Self {
        let unknown = Figure::absent(Reason::OtherScope);
        Self {
            interval,
            busy_seconds: unknown,
            user_seconds: unknown,
            system_seconds: unknown,
            switches: unknown,
            partial_groups: Vec::new(),
            dead_slots: Vec::new(),
            channels: vec![unknown; evaluator.binding.channels.len()],
        }
    }
}

/// Each channel's value for a task or a cgroup. Only the channels of that scope have one.
pub fn channels_at(evaluator: &Evaluator, sample: &Sample, scope: ChannelScope, places: &Places) -> Vec<Figure> {
    let mut figures = Vec::new();
    for (index, channel) in evaluator.binding.channels.iter().enumerate() {
        let places = if evaluator.binding.declared(index).scope == scope { Some(places) } else { None };
        figures.push(channel.figure(&sample.channels, places));
    }
    figures
}

/// A task's counts on each kind of core that it ran on. There is always at least one.
fn task_values<'a>(evaluator: &Evaluator, readings: impl Iterator<Item = &'a (usize, Reading)>) -> Vec<Values> {
    let groups = &evaluator.context.plan.groups;
    let mut totals = BTreeMap::<usize, Reading>::new();
    for (group, reading) in readings.filter(|(group, _)| *group < groups.len()) {
        add_reading(totals.entry(*group).or_insert(Err(Reason::NotCounted)), reading);
    }
    let mut kinds: Vec<Values> = Vec::new();
    for (&group, reading) in &totals {
        // A kind that the task never ran on has nothing to add, and nothing is missing.
        if matches!(reading, Ok(counts) if counts.enabled == 0) {
            continue;
        }
        let kind = groups[group].kind.unwrap_or(0);
        let index = kinds.iter().position(|values| values.kind == kind).unwrap_or(kinds.len());
        if index == kinds.len() {
            kinds.push(Values::blank(evaluator, kind, None));
        }
        kinds[index].load_group(evaluator, group, reading);
    }
    if kinds.is_empty() {
        kinds.push(Values::blank(evaluator, 0, if totals.is_empty() { None } else { Some(Reason::Idle) }));
    }
    kinds
}

/// Every metric over a task's readings, each of which comes with its index into the plan's groups.
pub fn figures<'a>(
    evaluator: &Evaluator,
    readings: impl Iterator<Item = &'a (usize, Reading)>,
    usage: &TaskUsage,
) -> Vec<Figure> {
    let mut kinds = task_values(evaluator, readings);
    for (index, values) in kinds.iter_mut().enumerate() {
        // This comes before the busy time is set: that is not known for each kind, or for user mode alone.
        plausibility::check_counts(evaluator, values);
        plausibility::withhold_dead(values, &usage.dead_slots);
        // A task's group is enabled only while the task runs. But user-mode cycles over all of that time would give
        // a clock that is too low.
        let awake = if evaluator.context.plan.user_only {
            Figure::absent(Reason::NeedsKernelMode)
        } else {
            values.input(Input::Seconds)
        };
        values.set(Input::AwakeSeconds, awake);
        values.set(Input::Seconds, Figure::exact(seconds(usage.interval)));
        values.set(Input::Interval, Figure::exact(seconds(usage.interval)));
        // Terms are added up over the kinds, so the first kind holds all of the usage.
        let once = |amount: Figure| if index == 0 { amount } else { amount.map(|_| 0.0) };
        values.set(Input::BusySeconds, once(usage.busy_seconds));
        values.set(Input::UserSeconds, once(usage.user_seconds));
        values.set(Input::SystemSeconds, once(usage.system_seconds));
        values.set(Input::TaskSwitches, once(usage.switches));
        for slot in usage.partial_groups.iter().flat_map(|&group| evaluator.binding.slots.of_group(group)) {
            values.figures[slot] = values.figures[slot].with_mark(Mark::Partial);
        }
        for input in Input::OF_CPUS_ONLY {
            values.set(input, Figure::absent(Reason::OtherScope));
        }
    }
    let members: Vec<usize> = (0..kinds.len()).collect();
    let mut figures = Vec::with_capacity(evaluator.metrics.len());
    for metric in 0..evaluator.metrics.len() {
        let over = Aggregate {
            evaluator,
            values: &kinds,
            members: &members,
            row_type: RowType::Task,
            event_scope: EventScope::Thread,
            channels: &usage.channels,
            earlier: &figures,
        };
        figures.push(over.figure(metric));
    }
    figures
}

/// The usage of a thread, process or group, from what each of its threads did on each CPU.
pub fn of_parts(evaluator: &Evaluator, sample: &Sample, parts: &[&TaskSample], is_thread: bool) -> TaskUsage {
    let figure = |amount: f64| {
        if sample.interval == 0 {
            Figure::absent(Reason::TooShort)
        } else if sample.tasks_incomplete {
            Figure::exact(amount).with_mark(Mark::Partial)
        } else {
            Figure::exact(amount)
        }
    };
    let mut busy: f64 = parts.iter().map(|part| seconds(part.run_time)).sum();
    if is_thread {
        // Run time is credited up to a tick late, so an interval can get more than it holds.
        busy = busy.min(seconds(sample.interval));
    }
    let mut switches = figure(parts.iter().map(|part| part.switches as f64).sum());
    if parts.iter().all(|part| part.switches_unknown) {
        let user_only = evaluator.context.plan.user_only;
        switches = Figure::absent(if user_only { Reason::NeedsKernelMode } else { Reason::Unreadable });
    } else if parts.iter().any(|part| part.switches_unknown) {
        switches = switches.with_mark(Mark::Partial);
    }
    let missed = |group: usize| {
        let mut of_running_parts = parts.iter().filter(|part| part.run_time > 0).flat_map(|part| &part.readings);
        sample.tasks_incomplete || of_running_parts.any(|(own, reading)| *own == group && reading.is_err())
    };
    TaskUsage {
        partial_groups: (0..evaluator.context.plan.groups.len()).filter(|&group| missed(group)).collect(),
        busy_seconds: figure(busy),
        switches,
        ..TaskUsage::unknown(evaluator, sample.interval)
    }
}
