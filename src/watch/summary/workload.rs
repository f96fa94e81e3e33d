//! The parts of a CPU's report that describe its workload. Whatever is still open counts as far as it has come.

use super::latency::LatencyView;
use crate::{
    base::units::{Nanos, seconds},
    sample::trace::{WatchSetup, Workload},
    watch::{
        distribution::Distribution,
        report::{
            ChosenBy, GapKind, Gaps, Length, PeriodicThread, Spread, Throttle, ThrottleReport, WorkloadReport, WorstGap,
        },
        schedule::{Gap, History, OpenGap, throttle_signs},
        state::{Progress, arrival},
        tasks::{Process, ProcessKey, Processes, Thread, choice},
    },
};
use std::{cmp::Reverse, collections::BTreeSet};

const MOST_THREADS_LISTED: usize = 32;
const WORST_LISTED: usize = 5;

pub fn describe(process: &Process, all: &Processes, setup: &WatchSetup, until: Nanos) -> WorkloadReport {
    let held_pct = (100.0 * process.held as f64 / until.max(1) as f64).min(100.0);
    let (name, pid, chosen_by) = match &setup.workload {
        Workload::Threads => (setup.limits.threads.join(", "), None, ChosenBy::Thread),
        Workload::Process { pid, name } => (name.clone(), Some(*pid), ChosenBy::Pid),
        Workload::Processes(listed) => {
            let names: BTreeSet<&str> = listed.iter().map(|process| process.name.as_str()).collect();
            (Vec::from_iter(names).join(", "), None, ChosenBy::Pid)
        }
        Workload::Command { line } => (line.clone(), None, ChosenBy::Command),
        Workload::Longest => {
            let pid = match process.key {
                ProcessKey::Other(pid) => Some(pid),
                ProcessKey::Named => None,
            };
            // A process goes by the name of its main thread, if that has run here.
            let name = match process.threads.iter().min_by_key(|own| (Some(own.task.tid) != pid, own.task.tid)) {
                Some(thread) => thread.task.name.clone(),
                None => process.runs.0.keys().next().cloned().unwrap_or_default(),
            };
            let is_longest = choice::longest(all.iter()).is_some_and(|longest| longest.key == process.key);
            (name, pid, if is_longest { ChosenBy::Longest } else { ChosenBy::RealTime })
        }
    };
    WorkloadReport { name, pid, chosen_by, held_pct }
}

/// An open gap, and the time up to which it counts.
struct Absence<'a> {
    thread: &'a Thread,
    gap: OpenGap,
    until: Nanos,
}

fn absences<'a>(process: &'a Process, latency: &LatencyView, until: Nanos) -> Vec<Absence<'a>> {
    let mut absences = Vec::new();
    for thread in process.threads.iter().filter(|thread| thread.exited.is_none()) {
        if let Some(gap) = thread.gap {
            // A sleep ends when the thread is due.
            let until = latency.overdue_of(thread).map_or(until, |wakeup| wakeup.due);
            absences.push(Absence { thread, gap, until });
        }
    }
    absences
}

pub fn gaps(process: &Process, kind: GapKind, latency: &LatencyView, until: Nanos) -> Gaps {
    let mut lengths = match kind {
        GapKind::Preemption => process.preemptions.lengths.clone(),
        GapKind::Sleep => process.sleeps.lengths.clone(),
    };
    for Absence { gap, until, .. } in absences(process, latency, until).iter().filter(|own| own.gap.kind == kind) {
        lengths.record(gap.length(*until));
    }
    Gaps::of(&lengths)
}

pub fn throttles(process: &Process, history: &History, latency: &LatencyView, until: Nanos) -> Vec<ThrottleReport> {
    let (mut counts, mut quota) = (process.throttles.clone(), process.quota.as_ref());
    for wakeup in &latency.overdue {
        if let Some(cause) = throttle_signs::find(history, &wakeup.task, &(wakeup.woken_at(until)..until)) {
            *counts.entry(cause).or_default() += 1;
            quota = quota.or(wakeup.task.scheduling.quota.as_ref());
        }
    }
    let mut reports = Vec::new();
    for (cause, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
        let quota = quota.filter(|_| cause == Throttle::Quota);
        reports.push(ThrottleReport {
            cause,
            count,
            file: quota.map(|quota| quota.file.clone()),
            runtime_us: quota.map(|quota| Length(quota.runtime)),
            period_us: quota.map(|quota| Length(quota.period)),
        });
    }
    reports
}

pub fn worst_gaps(process: &Process, history: &History, latency: &LatencyView, progress: &Progress) -> Vec<WorstGap> {
    let listed = |gap: Gap, open| WorstGap {
        kind: gap.kind,
        time: progress.timestamp(gap.since),
        at_s: seconds(gap.since),
        length_us: Length(gap.length),
        cause: gap.cause,
        open,
    };
    let mut worst = Vec::new();
    for gap in process.preemptions.worst.iter().chain(&process.sleeps.worst) {
        worst.push(listed(gap.clone(), false));
    }
    // Thousands of threads may be away, and only the longest gaps are worth the search for a cause.
    let mut open = absences(process, latency, progress.until);
    open.sort_by_key(|own| (own.gap.kind == GapKind::Sleep, own.gap.since, own.thread.task.tid));
    for Absence { thread, gap, until } in open.into_iter().take(WORST_LISTED) {
        let cause = match &thread.block {
            Some(block) => arrival::cause_of_sleep(Some(block).filter(|_| thread.is_held_up())),
            None => history.cause(&gap, until),
        };
        worst.push(listed(
            Gap { kind: gap.kind, since: gap.since, length: gap.length(until), cause, is_followed: false },
            true,
        ));
    }
    // Preemptions come first: a periodic workload's sleeps are longer, and meant.
    worst.sort_by_key(|gap| (gap.kind == GapKind::Sleep, Reverse(gap.length_us)));
    worst.truncate(WORST_LISTED);
    worst
}

/// `longest` may be one that is still open, and is then perhaps the only one.
fn spread(lengths: &Distribution, longest: Option<Nanos>) -> Spread {
    let max_us = Length(longest.unwrap_or(lengths.max));
    let p99_us = (lengths.has_histogram() && lengths.count > 0).then(|| Length(lengths.quantile(0.99)));
    Spread { min_us: if lengths.count > 0 { Length(lengths.min) } else { max_us }, p99_us, max_us }
}

/// The threads that woke at least twice or are meant to, busiest first.
pub fn periodic_threads(process: &Process, latency: &LatencyView, progress: &Progress) -> Vec<PeriodicThread> {
    let until = progress.until;
    let counts_moves = progress.setup.cpus.len() > 1 && process.key == ProcessKey::Named;
    let peers = process.threads.peers();
    let period = |thread: &Thread| thread.longest_period(peers, until).or(thread.longest_interval(until));
    let is_periodic = |own: &&Thread| own.activations.intervals.count > 0 || own.longest_period(peers, until).is_some();
    let mut threads: Vec<&Thread> = process.threads.iter().filter(is_periodic).collect();
    threads.sort_by_key(|thread| (Reverse(thread.activations.intervals.count), thread.task.tid));
    // The thread with the longest period must not be cut off.
    if threads.len() > MOST_THREADS_LISTED
        && let Some(latest) = (0..threads.len()).max_by_key(|&index| period(threads[index]))
    {
        threads[..=latest].rotate_right(1);
        threads.truncate(MOST_THREADS_LISTED);
    }
    let mut listed = Vec::new();
    for thread in threads {
        let only_run = thread.extremes(peers, until).run.filter(|_| thread.run_lengths.count == 0);
        listed.push(PeriodicThread {
            tid: thread.task.tid,
            name: thread.task.name.clone(),
            policy: thread.task.scheduling.policy_name().map(String::from),
            priority: thread.task.scheduling.priority(),
            affinity: thread.task.scheduling.affinity.clone(),
            activations: thread.activation_count(),
            migrations: counts_moves.then_some(thread.migrations),
            missed_cycles: thread.missed_cycles(until).filter(|_| latency.missing.is_none()),
            period: spread(&thread.activations.intervals, period(thread)),
            run: spread(&thread.run_lengths, only_run),
            typical: thread.counts.as_ref().and_then(|counts| counts.typical()),
            wakeups: latency.of_thread(thread),
        });
    }
    listed
}
