//! The spikes in a CPU's report: those that have ended, and those still in progress.

use super::{causes, latency::LatencyView, probe_spikes};
use crate::{
    base::{
        text::counted,
        units::{Nanos, seconds},
    },
    sample::trace::ThreadFigure,
    watch::{
        chains::Schedule,
        report::{Cause, GapKind, Length, SpikeKind, SpikeReport},
        schedule::History,
        spikes::{Span, Spike, Spikes, explanation, text},
        state::{CpuState, Cpus, Progress},
        tasks::{Process, Thread},
    },
};
use std::cmp::Reverse;

/// A run is a spike if it takes a fifth longer than the typical one, or breaks the limit.
pub const LONG_RUN: f64 = 1.2;

fn open_run(history: &History, thread: &Thread, since: Nanos, until: Nanos) -> Spike {
    let mut stalls = thread.stalls.clone();
    if let Some(gap) = &thread.gap {
        stalls.extend(explanation::throttled_time(gap, until));
        if let Some(block) = &thread.block {
            stalls.push(Span { time: gap.since..until, cause: Cause::Blocked, name: block.describe() });
        }
    }
    explanation::of_run(history, &thread.task, since..until, &stalls)
}

fn with_open_spikes(history: &History, process: &Process, latency: &LatencyView, until: Nanos) -> Spikes {
    let mut spikes = process.spikes.clone();
    let open = |spike| Spike { is_open: true, ..spike };
    for wakeup in &latency.overdue {
        let explain = || open(explanation::of_latency(history, wakeup, until));
        spikes.offer_of(&wakeup.task, SpikeKind::Latency, until - wakeup.due, explain);
    }
    // Sorted, since a replay must keep the same of equal spikes.
    let mut threads: Vec<&Thread> = process.threads.iter().filter(|thread| thread.exited.is_none()).collect();
    threads.sort_by_key(|thread| (thread.gap.map(|gap| gap.since), thread.task.tid));
    for thread in threads {
        if let Some(gap) = thread.gap.filter(|gap| gap.kind == GapKind::Preemption) {
            let explain = || open(explanation::of_preemption(history, &thread.task, &gap, until));
            spikes.offer_of(&thread.task, SpikeKind::Preemption, gap.length(until), explain);
        }
        if let Some(since) = thread.active_since() {
            let explain = || open(open_run(history, thread, since, until));
            spikes.offer_of(&thread.task, SpikeKind::Run, until.saturating_sub(since), explain);
        }
    }
    spikes
}

/// What may lie behind time that no record explains.
fn suspects(spike: &Spike, state: &CpuState) -> String {
    let mut text = String::new();
    if spike.is_near_steal {
        text += " The hypervisor took time from this CPU in the same refresh.";
    }
    let is_unexplained = |cause| matches!(cause, Cause::Unknown | Cause::Timer | Cause::Own | Cause::Unseen);
    if spike.smis > 0 {
        text += &format!(" {} fell in it, or since the switch before it.", counted(spike.smis, "SMI"));
    } else if let Some(count @ 1..) = state.totals.smi()
        && spike.parts.iter().any(|part| is_unexplained(part.cause) && 2 * part.us.0 > spike.length())
    {
        text += &format!(" The watch saw {}, which no record shows.", counted(count, "SMI"));
    }
    text
}

/// With no sentence and no fix.
pub fn bare(progress: &Progress, spike: &Spike) -> SpikeReport {
    SpikeReport {
        counters: spike.counters,
        stack: spike.stacks.as_ref().map(|stacks| stacks.report(&progress.user_stacks, |task| spike.involves(task))),
        time: progress.timestamp(spike.time.start),
        at_s: seconds(spike.time.start),
        kind: spike.kind,
        thread: spike.task.name.clone(),
        tid: spike.task.tid,
        duration_us: Length(spike.length()),
        open: spike.is_open,
        text: String::new(),
        fix: None,
        command: None,
        trail: None,
        parties: Vec::new(),
        parts: spike.parts.clone(),
        events: spike.events.clone(),
    }
}

/// A spike, and the time that it cost. For a run or a chain, that is the time beyond the typical one.
pub type Costed = (Nanos, SpikeReport);

/// `of_chains` are those of the chains that begin on this CPU.
pub fn of(
    progress: &Progress,
    cpus: &Cpus,
    state: &CpuState,
    process: &Process,
    latency: &LatencyView,
    of_probe: &Spikes,
    of_chains: Vec<Costed>,
) -> Vec<SpikeReport> {
    let setup = &progress.setup;
    let spikes = with_open_spikes(&state.occupancy.history, process, latency, progress.until);
    let mut reports = of_chains;
    let mut spikes = Vec::from_iter(spikes.iter().chain(state.interrupts.spikes.iter()).chain(of_probe.iter()));
    if setup.probe.is_some() {
        spikes = probe_spikes::distinct(spikes, &setup.limits);
    }
    for spike in spikes {
        let is_run = spike.kind == SpikeKind::Run;
        let thread = process.threads.iter().find(|thread| is_run && thread.task.tid == spike.task.tid);
        // It may have moved on since.
        let thread = thread.or_else(|| cpus.states.thread(&spike.task).filter(|_| is_run));
        let typical = thread.map(|thread| thread.run_lengths.quantile(0.5)).filter(|&median| median > 0);
        let is_long = typical.is_some_and(|typical| spike.length() as f64 > LONG_RUN * typical as f64);
        let deadline = setup.limits.tightest(ThreadFigure::Run, Some(&spike.task));
        if is_run && !is_long && deadline.is_none_or(|most| spike.length() <= most) {
            continue;
        }
        let mut text = text::sentence(spike, typical);
        if let Some(counters) = spike.counters
            && let Some(usual) = thread.and_then(|thread| thread.counts.as_ref()?.typical())
        {
            text += &text::comparison(counters, usual);
        }
        let mut report = SpikeReport { text, ..bare(progress, spike) };
        causes::add(&mut report, progress, cpus, state.cpu, spike, typical);
        report.text += &suspects(spike, state);
        reports.push((spike.length().saturating_sub(typical.unwrap_or(0)), report));
    }
    reports.sort_by_key(|(lost_time, _)| Reverse(*lost_time));
    reports.into_iter().map(|(_, report)| report).collect()
}
