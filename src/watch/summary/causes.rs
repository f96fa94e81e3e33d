//! Adds to a spike's report who was behind it, and what to do about it.

use crate::{
    base::units::Nanos,
    machine::{CpuId, CpuSet},
    sample::{Pid, trace::Task},
    watch::{
        advice::{self, Case},
        chains::Schedule,
        report::SpikeReport,
        spikes::Spike,
        state::{CpuState, Cpus, Progress},
        tasks::Thread,
        trail::{self, Parties},
    },
};

/// A workload that holds more of its CPU may, with a real-time priority, starve the kernel's threads there.
const BUSY_SHARE: f64 = 0.8;

fn time_since(thread: &Thread, start: Option<Nanos>, until: Nanos) -> Nanos {
    start.map_or(0, |start| thread.exited.unwrap_or(until).saturating_sub(start))
}

/// One that has never been seen to wake may have run throughout.
fn time_awake(thread: &Thread, until: Nanos) -> Nanos {
    if thread.wakeups == 0 {
        return until;
    }
    thread.run_lengths.total.saturating_add(time_since(thread, thread.active_since(), until))
}

/// A thread that its rivals hold to a small share may still take all that it can get. The kernel keeps a twentieth.
fn sleeps_enough(thread: &Thread, held: Nanos, until: Nanos) -> bool {
    let awake = time_awake(thread, until);
    let whole = thread.activations.intervals.total.saturating_add(time_since(thread, thread.activations.last, until));
    thread.wakeups > 1 && whole.saturating_sub(awake) >= held.min(awake) / 20
}

fn leaves_room(progress: &Progress, cpus: &Cpus, cpu: CpuId, spike: &Spike) -> bool {
    // A thread that moves spreads its time over the CPUs that it may use.
    let allowed = spike.task.scheduling.affinity.clone().unwrap_or_else(|| vec![cpu].into());
    let (mut held, mut sleeps): (Nanos, _) = (0, false);
    for state in cpus.states.iter().filter(|state| allowed.contains(state.cpu)) {
        let Some(workload) = state.occupancy.processes.workload(progress.until) else { continue };
        // Its ordinary threads give way to the kernel's, however busy they are.
        let is_urgent = |thread: &&Thread| thread.task.tid == spike.task.tid || thread.task.scheduling.is_real_time();
        let urgent = workload.threads.iter().filter(is_urgent).map(|thread| time_awake(thread, progress.until));
        held = held.saturating_add(workload.held.min(urgent.fold(0, Nanos::saturating_add)));
        let mut own = workload.threads.iter().filter(|thread| thread.task.tid == spike.task.tid);
        sleeps |= own.any(|thread| sleeps_enough(thread, workload.held, progress.until));
    }
    sleeps && held as f64 <= BUSY_SHARE * progress.until as f64
}

/// The rivals from the workload that are not much busier than the spike's thread.
fn peers(progress: &Progress, cpus: &Cpus, spike: &Spike, parties: &Parties) -> Vec<Pid> {
    let awake = |task: &Task| cpus.states.thread(task).map(|thread| time_awake(thread, progress.until));
    let Some(own) = awake(&spike.task) else { return Vec::new() };
    let rivals = parties.rivals.iter().map(|rival| &rival.task);
    rivals.filter(|task| awake(task).is_some_and(|theirs| theirs / 2 < own)).map(|task| task.tid).collect()
}

/// The CPUs to which a thread of the workload is pinned, or was at the start.
pub fn pinned_cpus(progress: &Progress, cpus: &Cpus) -> CpuSet {
    let is_pinned = |thread: &Thread| thread.task.scheduling.affinity.as_ref().is_some_and(|own| own.len() == 1);
    let has_pinned_thread = |state: &&CpuState| {
        state.occupancy.processes.workload(progress.until).is_some_and(|own| own.threads.iter().any(is_pinned))
    };
    let seen: CpuSet = cpus.states.iter().filter(has_pinned_thread).map(|state| state.cpu).collect();
    seen.union(&progress.setup.system.workload_pins)
}

/// `spike` is the one that is reported, or of a chain the worst segment. `typical` is the median run, if it is a run.
pub fn add(
    report: &mut SpikeReport,
    progress: &Progress,
    cpus: &Cpus,
    cpu: CpuId,
    spike: &Spike,
    typical: Option<Nanos>,
) {
    let parties = &match &spike.parties {
        Some(parties) => parties.clone(),
        None => Parties::of(&cpus.log, spike.kind, &spike.task, cpu, &spike.time_with(progress.skipped.unwrap_or(0))),
    };
    report.parties = parties.tasks(&spike.task).into_iter().map(trail::text::party).collect();
    report.trail = parties.trail.as_ref().map(|own| trail::text::report(own, &spike.task, report.open));
    if let Some(trail) = &report.trail {
        report.text += &format!(" {}", trail.text);
    }
    let leaves_room = leaves_room(progress, cpus, cpu, spike);
    let has_ended = progress.ending.is_some();
    let pinned = pinned_cpus(progress, cpus);
    let peers = peers(progress, cpus, spike, parties);
    let case = Case { setup: &progress.setup, cpu, spike, parties, typical, leaves_room, pinned, peers, has_ended };
    if let Some(remedy) = advice::of(&case) {
        (report.fix, report.command) = (Some(remedy.text), remedy.command);
    }
}
