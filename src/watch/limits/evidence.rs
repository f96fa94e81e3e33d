//! What a watch failed to see. Its figures are then lower bounds: they can break a limit, but cannot pass one.

use crate::{
    base::{
        text::counted,
        units::{Nanos, span},
    },
    sample::trace::{Ending, PlannedLength, Workload},
    watch::{
        report::{CpuReport, Limit},
        schedule::Occupant,
        state::{CpuState, Death, Progress},
        tasks::{Extremes, Silence},
    },
};

/// A workload that dies this soon after the watch is ready has not got past its own start.
const START_UP: Nanos = 100_000_000;
/// A thread that exits this shortly before its program has ended with it.
const SHUT_DOWN: Nanos = 250_000_000;

#[derive(Debug, Clone, PartialEq)]
pub enum Doubt {
    /// The watch is still running, or its recording was cut.
    NoEnding,
    EndedEarly {
        after: Nanos,
        planned: Nanos,
    },
    /// It may have ended early.
    PlanUnrecorded,
    CommandFailed,
    InWarmup,
    /// The other limits were not held against all the time that was asked for.
    StoppedOnBreach,
    /// No thread that this selector of `--thread` picks has run.
    ThreadAbsent(String),
    ThreadDied(Death),
    /// This thread went on where the watch could not follow it.
    ThreadLeft(String),
    /// It would break this limit if the thread was stuck.
    Silent(Limit, Silence),
    /// The workload that pmctop chose did not live to the end.
    WorkloadExited,
    /// Several tasks wanted the CPU, and it never switched.
    OccupantGuessed,
    DiedAtStart,
    WentOffline,
    /// A recording lacks some traces, and with them switches, interrupts and counts.
    MissingFrames,
    LostRecords(u64),
    /// Time that is either the idle task's or a hidden task's.
    Unexplained {
        length: Nanos,
        in_pid_namespace: bool,
    },
    /// The workload that the user named never had this CPU.
    WorkloadAbsent,
    /// The user named none, and no process ran.
    NoWorkload,
    /// There were too many threads to follow them all.
    ThreadsDropped,
    /// The SMI counter was not running all the time.
    SmisEstimated,
    /// Wake-ups were not traced, for this reason. A block in the middle of a run then looks like its end.
    Untraced(String),
    LostTracepoints,
    UnmeasuredWakeups(u64),
    UnmeasuredRuns(u64),
    /// A wait of this thread that was taken for the end of a run may have been part of one.
    UnknownPlace(String),
}

impl Doubt {
    /// Whether it could hide a breach of this limit.
    pub fn bears_on(&self, limit: Limit) -> bool {
        match self {
            Self::LostRecords(_) => !matches!(limit, Limit::Smi | Limit::IrqRate),
            Self::Unexplained { .. } => matches!(limit, Limit::Intrusions | Limit::Idle),
            Self::Silent(own, _) => *own == limit,
            Self::NoWorkload | Self::ThreadsDropped | Self::ThreadLeft(_) | Self::WorkloadExited => {
                matches!(limit, Limit::Preemption | Limit::Period | Limit::Latency | Limit::Run)
            }
            Self::Untraced(_) => matches!(limit, Limit::Latency | Limit::Run),
            Self::LostTracepoints => matches!(limit, Limit::Latency | Limit::Run | Limit::IrqTime),
            Self::UnmeasuredWakeups(_) => limit == Limit::Latency,
            Self::UnmeasuredRuns(_) | Self::UnknownPlace(_) => limit == Limit::Run,
            Self::SmisEstimated => limit == Limit::Smi,
            _ => true,
        }
    }

    /// Completes "cannot tell, as ...".
    pub fn reason(&self) -> String {
        match self {
            Self::NoEnding => "the recording stops before the end of the watch".into(),
            Self::EndedEarly { after, planned } => {
                format!("the watch ended after {} of the {} that --for asked for", span(*after), span(*planned))
            }
            Self::PlanUnrecorded => "this older recording does not say whether the watch ended before its --for".into(),
            Self::InWarmup => "the watch has not got past its warm-up".into(),
            Self::StoppedOnBreach => "the watch was stopped at the first breach".into(),
            Self::ThreadAbsent(selector) => format!("no thread ran that --thread {selector} names"),
            Self::ThreadDied(Death { name, at }) => {
                format!("the thread {name} exited after {}, and the watch went on", span(*at))
            }
            Self::ThreadLeft(name) => format!("the thread {name} left the watched CPUs, or gave up its name"),
            Self::Silent(_, Silence { length, task }) => format!(
                "{} ({}) did not wake for {}, and may be stuck or idle: name the threads that must wake with --thread",
                task.name,
                task.tid,
                span(*length)
            ),
            Self::WorkloadExited => "the workload exited, and the watch went on".into(),
            Self::OccupantGuessed => "several tasks wanted the CPU, and no switch showed which of them had it".into(),
            Self::CommandFailed => "the command failed".into(),
            Self::DiedAtStart => "the workload died as the watch began".into(),
            Self::WentOffline => "the CPU went offline".into(),
            Self::MissingFrames => "part of the recording is missing".into(),
            Self::LostRecords(_) => "switch records were lost".into(),
            Self::Unexplained { .. } => "some time belongs to the idle task or to an unseen one".into(),
            Self::WorkloadAbsent | Self::NoWorkload => "the workload was never seen here".into(),
            Self::Untraced(reason) => reason.clone(),
            Self::LostTracepoints => "tracepoint records were lost".into(),
            Self::UnmeasuredWakeups(count) => format!(
                "{} ended with no wake-up on record, as when a thread comes from an unwatched CPU",
                counted(*count, "sleep")
            ),
            Self::UnmeasuredRuns(count) => format!("{} went on on another CPU", counted(*count, "run")),
            Self::UnknownPlace(name) => {
                format!("too little is known of where {name} waits to tell its sleeps from waits within a run")
            }
            Self::SmisEstimated => "their counter did not run all the time".into(),
            Self::ThreadsDropped => "there were too many tasks to follow them all".into(),
        }
    }

    /// Completes "no intruder was seen, but ...", if the doubt stands in the way of `exclusive`.
    pub fn objection(&self) -> Option<String> {
        match self {
            Self::LostRecords(count) => Some(format!("at least {} went missing", counted(*count, "switch record"))),
            Self::Unexplained { length, in_pid_namespace } => {
                let hidden = if *in_pid_namespace { "outside this pid namespace" } else { "that /proc hides" };
                Some(format!("for {} idle time cannot be told from a task {hidden}", span(*length)))
            }
            Self::WorkloadAbsent => Some("the workload did not run here".into()),
            Self::InWarmup
            | Self::OccupantGuessed
            | Self::ThreadAbsent(_)
            | Self::DiedAtStart
            | Self::WentOffline
            | Self::MissingFrames => Some(self.reason()),
            _ => None,
        }
    }
}

/// Whether the watch saw all the time that was asked for.
fn of_ending(progress: &Progress) -> Option<Doubt> {
    let Some(ending) = &progress.ending else { return Some(Doubt::NoEnding) };
    let has_failed = ending.command_failure().is_some();
    if (has_failed || *ending == Ending::ProcessExited)
        && progress.elapsed() < progress.setup.searched_until.saturating_add(START_UP)
    {
        return Some(Doubt::DiedAtStart);
    }
    if has_failed {
        return Some(Doubt::CommandFailed);
    }
    if *ending == Ending::Breach {
        return Some(Doubt::StoppedOnBreach);
    }
    // A command that finishes its work has been seen whole, and --for only bounds the wait for it.
    if matches!(ending, Ending::TimeUp | Ending::CommandExited { left_processes: false, .. }) {
        return None;
    }
    match progress.setup.planned_length {
        PlannedLength::For(planned) if progress.elapsed() < planned => {
            Some(Doubt::EndedEarly { after: progress.elapsed(), planned })
        }
        PlannedLength::Unrecorded => Some(Doubt::PlanUnrecorded),
        PlannedLength::For(_) | PlannedLength::Open => None,
    }
}

/// A named thread that did not live to the end has not been seen for all the time that was asked for.
fn of_death(progress: &Progress) -> Option<Doubt> {
    let death = progress.first_death.clone()?;
    let may_end_the_watch = progress.setup.workload != Workload::Threads && progress.ending != Some(Ending::TimeUp);
    let ended_with_it = may_end_the_watch && progress.elapsed().saturating_sub(death.at) <= SHUT_DOWN;
    (!ended_with_it).then_some(Doubt::ThreadDied(death))
}

/// The last record of a CPU that goes offline is the switch to its hotplug thread, which switches the events off. Where
/// sysfs is hidden, and in recordings of format 1, this is the only sign.
fn ends_in_hotplug(state: &CpuState) -> bool {
    matches!(&state.occupancy.history.occupant, Occupant::Task(task) if task.name == format!("cpuhp/{}", state.cpu))
}

/// The doubts about one CPU. A cause comes before its effects, since a limit names only the first doubt.
pub fn of_cpu(progress: &Progress, state: &CpuState, cpu: &CpuReport, extremes: &Extremes) -> Vec<Doubt> {
    if progress.is_warming_up() {
        return vec![Doubt::InWarmup];
    }
    let mut doubts = Vec::from_iter(of_ending(progress));
    doubts.extend(of_death(progress));
    doubts.extend(progress.unmatched.iter().cloned().map(Doubt::ThreadAbsent));
    if state.was_offline || ends_in_hotplug(state) {
        doubts.push(Doubt::WentOffline);
    }
    if progress.lacks_traces {
        doubts.push(Doubt::MissingFrames);
    }
    if cpu.lost_records > 0 {
        doubts.push(Doubt::LostRecords(cpu.lost_records));
    }
    if cpu.unexplained_us.0 > 0 {
        doubts.push(Doubt::Unexplained {
            length: cpu.unexplained_us.0,
            in_pid_namespace: progress.setup.in_pid_namespace,
        });
    }
    let workload = state.occupancy.processes.workload(progress.until);
    if workload.is_none_or(|process| process.held == 0) {
        let is_named = progress.setup.workload != Workload::Longest;
        doubts.push(if is_named { Doubt::WorkloadAbsent } else { Doubt::NoWorkload });
    }
    if state.occupancy.is_occupant_a_guess() {
        doubts.push(Doubt::OccupantGuessed);
    }
    if progress.setup.workload == Workload::Longest && workload.is_some_and(|process| !process.is_alive()) {
        doubts.push(Doubt::WorkloadExited);
    }
    doubts.extend(workload.and_then(|process| process.departed.clone()).map(Doubt::ThreadLeft));
    if workload.is_some_and(|process| process.is_incomplete) {
        doubts.push(Doubt::ThreadsDropped);
    }
    doubts.extend(cpu.latency_missing.clone().map(Doubt::Untraced));
    if cpu.lost_tracepoint_records > 0 {
        doubts.push(Doubt::LostTracepoints);
    }
    if let Some(process) = workload {
        if process.unmeasured_wakeups > 0 {
            doubts.push(Doubt::UnmeasuredWakeups(process.unmeasured_wakeups));
        }
        if process.unmeasured_runs > 0 {
            doubts.push(Doubt::UnmeasuredRuns(process.unmeasured_runs));
        }
    }
    let limits = &progress.setup.limits;
    for (limit, most, silence) in
        [(Limit::Period, limits.period, &extremes.possible_period), (Limit::Run, limits.run, &extremes.possible_run)]
    {
        let silence = silence.clone().filter(|silence| most.is_some_and(|most| silence.length > most));
        doubts.extend(silence.map(|silence| Doubt::Silent(limit, silence)));
    }
    let joined_run = extremes.joined_run.as_ref().filter(|run| limits.run.is_some_and(|most| run.length > most));
    doubts.extend(joined_run.map(|run| Doubt::UnknownPlace(run.task.name.clone())));
    if state.totals.is_estimated("smi") {
        doubts.push(Doubt::SmisEstimated);
    }
    doubts
}
