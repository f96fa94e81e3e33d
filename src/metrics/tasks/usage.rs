//! The figures of threads, processes and commands.

use crate::{
    base::units::{Nanos, seconds},
    events::EventScope,
    metrics::{
        define::{inputs::Input, registry::Rollup, set::RowType},
        eval::{aggregate::Aggregate, channels::Places, evaluator::Evaluator, plausibility, values::Values},
        figure::{Figure, Flags, Mark, roll_up},
    },
    sample::{ChannelScope, Pid, Reading, Reason, Sample, TaskAccount, TaskSample, WHOLE_PROCESS, add_reading},
};

/// Counts that were sampled in bursts need so many of a task's stays on a CPU.
const FEWEST_SLICES: u64 = 8;

/// Ascending. For the one or two items of most rows, this costs far less than a set.
pub fn distinct<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort_unstable();
    items.dedup();
    items
}

/// What a task's counts rest on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    Counted,
    Sampled,
    TooFewSamples,
}

impl Evidence {
    fn of(parts: &[&TaskSample]) -> Self {
        let slices = parts.iter().map(|part| part.sampled_slices).fold(0, u64::saturating_add);
        let time = |is_sampled: bool| -> f64 {
            let counted = parts.iter().filter(|part| part.readings.iter().any(|(_, reading)| reading.is_ok()));
            counted.filter(|part| (part.sampled_slices > 0) == is_sampled).map(|part| seconds(part.run_time)).sum()
        };
        match slices {
            0 => Self::Counted,
            // A poor estimate of a small part does little harm.
            ..FEWEST_SLICES if time(true) > time(false) / 10.0 => Self::TooFewSamples,
            _ => Self::Sampled,
        }
    }

    fn apply(self, count: Figure) -> Figure {
        match self {
            Self::Sampled => count.with_flags(Flags::SAMPLED),
            Self::TooFewSamples if count.value().is_some() => Figure::absent(Reason::OverBudget),
            _ => count,
        }
    }
}

/// What the kernel has accounted to a task, beside its counts.
#[derive(Debug, Clone)]
pub struct TaskUsage {
    pub interval: Nanos,
    pub busy_seconds: Figure,
    pub user_seconds: Figure,
    pub system_seconds: Figure,
    pub switches: Figure,
    pub wait_seconds: Figure,
    pub preemptions: Figure,
    pub major_faults: Figure,
    pub resident_bytes: Figure,
    pub evidence: Evidence,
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
            wait_seconds: unknown,
            preemptions: unknown,
            major_faults: unknown,
            resident_bytes: unknown,
            evidence: Evidence::Counted,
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
    let mut totals: Vec<Option<Reading>> = vec![None; groups.len()];
    for (group, reading) in readings.filter(|(group, _)| *group < groups.len()) {
        add_reading(totals[*group].get_or_insert(Err(Reason::NotCounted)), reading);
    }
    let mut kinds: Vec<Values> = Vec::new();
    for (group, reading) in totals.iter().enumerate() {
        let Some(reading) = reading else { continue };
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
        kinds.push(Values::blank(evaluator, 0, totals.iter().any(Option::is_some).then_some(Reason::Idle)));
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
        values.set(Input::WaitSeconds, once(usage.wait_seconds));
        values.set(Input::Preemptions, once(usage.preemptions));
        values.set(Input::MajorFaults, once(usage.major_faults));
        values.set(Input::ResidentBytes, once(usage.resident_bytes));
        for slot in usage.partial_groups.iter().flat_map(|&group| evaluator.binding.slots.of_group(group)) {
            values.figures[slot] = values.figures[slot].with_mark(Mark::Partial);
        }
        for count in &mut values.figures[Input::ALL.len()..] {
            *count = usage.evidence.apply(*count);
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

fn is_undivided(account: &TaskAccount) -> bool {
    account.preemptions.is_none()
}

/// The account of a process, or of one of its threads.
pub fn account_of(sample: &Sample, pid: Pid, tid: Option<Pid>) -> Result<&TaskAccount, Reason> {
    let whole = sample.account(pid, WHOLE_PROCESS).ok_or(Reason::NotAccounted)?;
    match tid {
        None => Ok(whole),
        Some(tid) => match sample.account(pid, tid).filter(|_| tid != WHOLE_PROCESS) {
            Some(own) => Ok(own),
            None if is_undivided(whole) => Err(Reason::ThreadsNotRead),
            None => Err(Reason::NotAccounted),
        },
    }
}

fn resident_bytes(sample: &Sample, pid: Pid) -> Figure {
    let bytes = sample.process(pid).and_then(|process| process.rss_bytes);
    Figure::or_absent(bytes.map(|bytes| bytes as f64), Reason::NotAccounted)
}

/// The sums of the accounts of some processes, or of one thread.
fn accounted(evaluator: &Evaluator, sample: &Sample, tasks: &[(Pid, Option<Pid>)]) -> TaskUsage {
    let accounts = Vec::from_iter(tasks.iter().map(|&(pid, tid)| account_of(sample, pid, tid)));
    let sum = |figure: &dyn Fn(&TaskAccount) -> Figure| {
        roll_up(Rollup::Sum, accounts.iter().map(|account| account.map_or_else(Figure::absent, figure)))
    };
    let of_threads = |account: &TaskAccount, amount: Option<f64>| {
        let reason = if is_undivided(account) { Reason::ThreadsNotRead } else { Reason::Unreadable };
        let figure = Figure::or_absent(amount, reason);
        if account.lacks_threads { figure.with_mark(Mark::Partial) } else { figure }
    };
    TaskUsage {
        user_seconds: sum(&|account| Figure::exact(seconds(account.user_time))),
        system_seconds: sum(&|account| Figure::exact(seconds(account.system_time))),
        major_faults: sum(&|account| Figure::exact(account.major_faults as f64)),
        wait_seconds: sum(&|account| of_threads(account, account.wait_time.map(seconds))),
        preemptions: sum(&|account| of_threads(account, account.preemptions.map(|count| count as f64))),
        resident_bytes: roll_up(Rollup::Sum, tasks.iter().map(|&(pid, _)| resident_bytes(sample, pid))),
        ..TaskUsage::unknown(evaluator, sample.interval)
    }
}

/// The usage of a process that slept through the interval.
pub fn of_sleeper(evaluator: &Evaluator, sample: &Sample, pid: Pid) -> TaskUsage {
    let none = Figure::exact(0.0);
    TaskUsage {
        busy_seconds: none,
        user_seconds: none,
        system_seconds: none,
        switches: none,
        wait_seconds: none,
        preemptions: none,
        major_faults: none,
        resident_bytes: resident_bytes(sample, pid),
        ..TaskUsage::unknown(evaluator, sample.interval)
    }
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
        let is_unread = |part: &&TaskSample| sample.account(part.pid, WHOLE_PROCESS).is_some_and(is_undivided);
        switches = Figure::absent(if parts.iter().any(is_unread) {
            Reason::ThreadsNotRead
        } else if user_only {
            Reason::NeedsKernelMode
        } else {
            Reason::Unreadable
        });
    } else if parts.iter().any(|part| part.switches_unknown) {
        switches = switches.with_mark(Mark::Partial);
    }
    let missed = |group: usize| {
        let mut of_running_parts = parts.iter().filter(|part| part.run_time > 0).flat_map(|part| &part.readings);
        sample.tasks_incomplete || of_running_parts.any(|(own, reading)| *own == group && reading.is_err())
    };
    let time_flags = if parts.iter().any(|part| part.is_time_estimated) { Flags::SAMPLED } else { Flags::empty() };
    let id_of = |part: &TaskSample| if is_thread { Some(part.tid) } else { None };
    TaskUsage {
        partial_groups: (0..evaluator.context.plan.groups.len()).filter(|&group| missed(group)).collect(),
        evidence: Evidence::of(parts),
        busy_seconds: figure(busy).with_flags(time_flags),
        switches,
        ..accounted(evaluator, sample, &distinct(parts.iter().map(|part| (part.pid, id_of(part)))))
    }
}
