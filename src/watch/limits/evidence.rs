//! What a watch failed to see. Its figures are then lower bounds: they can break a limit, but cannot pass one.

use crate::{
    base::{
        text::counted,
        units::{Nanos, span},
    },
    sample::trace::{Ending, ListedProcess, PlannedLength, Workload},
    watch::{
        report::{CpuReport, Limit},
        schedule::Occupant,
        state::{CpuState, Death, Progress},
        tasks::{Exit, Extremes, Process, Silence},
    },
};

/// A workload that dies this soon after the watch is ready has not got past its own start.
const START_UP: Nanos = 100_000_000;
/// A thread that exits this shortly before its program has ended with it.
const SHUT_DOWN: Nanos = 250_000_000;
/// The limits that rest on following each thread.
pub const ON_THREADS: &[Limit] =
    &[Limit::Preemption, Limit::Period, Limit::Latency, Limit::Run, Limit::Noise, Limit::Missed, Limit::Chain];

pub struct Doubt {
    /// The limits of which it could hide a breach. `None` stands for all.
    limits: Option<&'static [Limit]>,
    /// Completes "cannot tell, as ...".
    reason: String,
    /// Completes "no intruder was seen, but ...", if the doubt stands in the way of `exclusive`.
    pub objection: Option<String>,
}

impl Doubt {
    fn on(limits: &'static [Limit], reason: impl Into<String>) -> Self {
        Self { limits: Some(limits), reason: reason.into(), objection: None }
    }

    fn on_all(reason: impl Into<String>) -> Self {
        Self { limits: None, reason: reason.into(), objection: None }
    }

    fn on_all_and_verdict(reason: &str) -> Self {
        Self::on_all(reason).objecting(reason)
    }

    fn objecting(self, objection: impl Into<String>) -> Self {
        Self { objection: Some(objection.into()), ..self }
    }

    fn bears_on(&self, limit: Limit) -> bool {
        self.limits.is_none_or(|limits| limits.contains(&limit))
    }
}

/// Whether the watch saw all the time that was asked for.
fn of_ending(progress: &Progress) -> Option<Doubt> {
    let Some(ending) = &progress.ending else {
        return Some(Doubt::on_all("the recording stops before the end of the watch"));
    };
    let elapsed = progress.elapsed();
    let has_failed = ending.command_failure().is_some();
    let has_died = has_failed || *ending == Ending::ProcessExited;
    if has_died && elapsed < progress.setup.searched_until.saturating_add(START_UP) {
        return Some(Doubt::on_all_and_verdict("the workload died as the watch began"));
    }
    let reason = match (ending, progress.setup.planned_length) {
        _ if has_failed => "the command failed".into(),
        (Ending::Breach, _) => "the watch was stopped at the first breach".into(),
        // A command that finishes its work has been seen whole, and --for only bounds the wait for it.
        (Ending::TimeUp | Ending::CommandExited { left_processes: false, .. }, _) => return None,
        (_, PlannedLength::For(planned)) if elapsed < planned => {
            format!("the watch ended after {} of the {} that --for asked for", span(elapsed), span(planned))
        }
        (_, PlannedLength::Unrecorded) => {
            "this older recording does not say whether the watch ended before its --for".into()
        }
        (_, PlannedLength::For(_) | PlannedLength::Open) => return None,
    };
    Some(Doubt::on_all(reason))
}

/// A named thread that did not live to the end has not been seen for all the time that was asked for.
fn early_death(progress: &Progress, Death { name, at }: &Death) -> Option<String> {
    let may_end_the_watch = progress.setup.workload != Workload::Threads && progress.ending != Some(Ending::TimeUp);
    let ended_with_it = may_end_the_watch && progress.elapsed().saturating_sub(*at) <= SHUT_DOWN;
    (!ended_with_it).then(|| format!("the thread {name} exited after {}, and the watch went on", span(*at)))
}

/// The same for a thread that a limit names.
pub fn early_exit(progress: &Progress, exit: &Exit) -> Option<String> {
    early_death(progress, &Death { name: exit.task.name.clone(), at: exit.at + progress.skipped.unwrap_or(0) })
}

/// The last record of a CPU that goes offline is the switch to its hotplug thread, which switches the events off. Where
/// sysfs is hidden, and in recordings of format 1, this is the only sign.
fn ends_in_hotplug(state: &CpuState) -> bool {
    matches!(&state.occupancy.history.occupant, Occupant::Task(task) if task.name == format!("cpuhp/{}", state.cpu))
}

fn add_missing_switches(doubts: &mut Vec<Doubt>, progress: &Progress, state: &CpuState, cpu: &CpuReport) {
    if state.was_offline || ends_in_hotplug(state) {
        doubts.push(Doubt::on_all_and_verdict("the CPU went offline"));
    }
    if progress.lacks_traces {
        doubts.push(Doubt::on_all_and_verdict("part of the recording is missing"));
    }
    if cpu.lost_records > 0 {
        use Limit::*;
        let doubt = Doubt::on(
            &[Intrusions, Preemption, Idle, Period, Latency, Run, Missed, Chain, IrqTime],
            "switch records were lost",
        );
        doubts.push(doubt.objecting(format!("at least {} went missing", counted(cpu.lost_records, "switch record"))));
    }
    if cpu.unexplained_us.0 > 0 {
        let hidden = if progress.setup.in_pid_namespace { "outside this pid namespace" } else { "that /proc hides" };
        let doubt =
            Doubt::on(&[Limit::Intrusions, Limit::Idle], "some time belongs to the idle task or to an unseen one");
        doubts
            .push(doubt.objecting(format!("for {} idle time cannot be told from a task {hidden}", cpu.unexplained_us)));
    }
}

fn add_missing_threads(doubts: &mut Vec<Doubt>, progress: &Progress, state: &CpuState, workload: Option<&Process>) {
    let is_named = progress.setup.workload != Workload::Longest;
    let follows = progress.setup.limits.follows_workload;
    let mut unwatched = progress.setup.system.workload_cpus.iter();
    if follows && let Some(cpu) = unwatched.find(|&cpu| progress.setup.cpus.iter().all(|own| own.cpu != cpu)) {
        doubts.push(Doubt::on_all(format!("a thread of the workload was on cpu{cpu}, which is not watched")));
    }
    if workload.is_none_or(|process| process.held == 0) && !(follows && progress.has_run) {
        let reason = "the workload was never seen here";
        let named = Doubt::on_all(reason).objecting("the workload did not run here");
        doubts.push(if is_named { named } else { Doubt::on(ON_THREADS, reason) });
    }
    if state.occupancy.is_occupant_a_guess() {
        let reason = "several tasks wanted the CPU, and no switch showed which of them had it";
        doubts.push(Doubt::on_all_and_verdict(reason));
    }
    let Some(process) = workload else { return };
    if !is_named && !process.is_alive() {
        doubts.push(Doubt::on(ON_THREADS, "the workload exited, and the watch went on"));
    }
    if let Some(name) = &process.departed {
        doubts.push(Doubt::on(ON_THREADS, format!("the thread {name} left the watched CPUs, or gave up its name")));
    }
    let held_back = process.threads.iter().filter(|thread| thread.may_have_been_throttled);
    if let Some(thread) = held_back.min_by_key(|thread| thread.task.tid) {
        let reason = format!("{} may have been throttled for what it used before the watch", thread.task.name);
        doubts.push(Doubt::on(&[Limit::Preemption], &reason).objecting(reason));
    }
    if process.is_incomplete {
        doubts.push(Doubt::on(ON_THREADS, "there were too many tasks to follow them all"));
    }
}

fn add_missing_wakeups(doubts: &mut Vec<Doubt>, cpu: &CpuReport, workload: Option<&Process>) {
    // Without wake-ups, a block in the middle of a run looks like its end.
    if let Some(reason) = &cpu.latency_missing {
        doubts.push(Doubt::on(&[Limit::Latency, Limit::Run, Limit::Missed, Limit::Chain], reason));
    }
    if cpu.lost_tracepoint_records > 0 {
        doubts.push(Doubt::on(
            &[Limit::Latency, Limit::Run, Limit::Missed, Limit::Chain, Limit::IrqTime],
            "tracepoint records were lost",
        ));
    }
    if cpu.probe.as_ref().is_some_and(|probe| probe.lost_records > 0) {
        doubts.push(Doubt::on(&[Limit::Latency, Limit::Noise], "some of the probe's measurements were lost"));
    }
    let Some(process) = workload else { return };
    // A probe measures each of its wake-ups itself.
    if process.unmeasured_wakeups > 0 && cpu.probe.is_none() {
        let sleeps = counted(process.unmeasured_wakeups, "sleep");
        let reason = format!("{sleeps} ended with no wake-up on record, as when a thread comes from an unwatched CPU");
        doubts.push(Doubt::on(&[Limit::Latency, Limit::Chain], reason));
    }
    if process.unmeasured_runs > 0 {
        let runs = counted(process.unmeasured_runs, "run");
        doubts.push(Doubt::on(&[Limit::Run, Limit::Chain], format!("{runs} went on on another CPU")));
    }
}

/// Why some threads may have broken a limit that their figures keep.
pub fn possible_breach(limit: Limit, most: f64, extremes: &Extremes) -> Option<String> {
    let over = |silence: &Option<Silence>| silence.clone().filter(|own| own.length as f64 > most);
    let silent = |Silence { length, task }| {
        let advice = "name the threads that must wake with --thread";
        format!("{} ({}) did not wake for {}, and may be stuck or idle: {advice}", task.name, task.tid, span(length))
    };
    let joined = |Silence { task, .. }| {
        format!("too little is known of where {} waits to tell its sleeps from waits within a run", task.name)
    };
    match limit {
        Limit::Period => over(&extremes.possible_period).map(silent),
        Limit::Run | Limit::Chain => {
            over(&extremes.possible_run).map(silent).or_else(|| over(&extremes.joined_run).map(joined))
        }
        Limit::Missed => extremes.uncounted.as_ref().map(|task| {
            let advice = "name the periodic threads, as in --max-missed NAME=0";
            format!("{} ({}) was not seen to keep a steady pace throughout: {advice}", task.name, task.tid)
        }),
        _ => None,
    }
}

/// The reason of the first doubt that bears on a limit.
pub fn first_on(limit: Limit, doubts: &[Doubt]) -> Option<String> {
    doubts.iter().find(|doubt| doubt.bears_on(limit)).map(|doubt| doubt.reason.clone())
}

/// The doubts about one CPU. A cause comes before its effects, since a limit names only the first doubt.
pub fn of_cpu(progress: &Progress, state: &CpuState, cpu: &CpuReport) -> Vec<Doubt> {
    if progress.is_warming_up() {
        return vec![Doubt::on_all_and_verdict("the watch has not got past its warm-up")];
    }
    let mut doubts = Vec::from_iter(of_ending(progress));
    doubts.extend(progress.first_death.as_ref().and_then(|death| early_death(progress, death)).map(Doubt::on_all));
    for selector in &progress.unmatched {
        doubts.push(Doubt::on_all_and_verdict(&format!("no thread ran that --thread {selector} names")));
    }
    if let Some(ListedProcess { pid, name }) = progress.unseen.first() {
        doubts.push(Doubt::on_all(format!("the process {name} ({pid}) never ran on a watched CPU")));
    }
    let workload = state.occupancy.processes.workload(progress.until);
    add_missing_switches(&mut doubts, progress, state, cpu);
    add_missing_threads(&mut doubts, progress, state, workload);
    add_missing_wakeups(&mut doubts, cpu, workload);
    if state.totals.is_estimated("smi") {
        doubts.push(Doubt::on(&[Limit::Smi], "their counter did not run all the time"));
    }
    doubts
}
