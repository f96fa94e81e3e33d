//! What it means when a thread gets a CPU: the end of a gap, a latency, and perhaps a new activation.

use super::waiting;
use crate::{
    base::units::Nanos,
    sample::trace::{Policy, Task},
    watch::{
        report::SpikeKind,
        schedule::{History, Wakeup, throttle_signs},
        spikes::{Spike, explanation},
        tasks::{Block, Longest, Process, Processes, Stall},
    },
};
use std::sync::Arc;

pub fn cause_of_sleep(unplanned: Option<&Block>) -> String {
    unplanned.map_or("its own sleep".into(), |block| format!("a wait for {}", block.describe()))
}

pub fn record_latency(process: &mut Process, wakeup: &Wakeup, until: Nanos, history: &History) {
    let latency = until.saturating_sub(wakeup.due);
    process.threads.get_or_add(&wakeup.task).latencies().record(wakeup, until);
    process.latency.record(latency);
    process.worst_in_slice = process.worst_in_slice.max(latency);
    if throttle_signs::find(history, &wakeup.task, &(wakeup.woken_at(until)..until)).is_some() {
        waiting::count_throttle(process, &wakeup.task);
    }
    process
        .spikes
        .offer_of(&wakeup.task, SpikeKind::Latency, latency, || explanation::of_latency(history, wakeup, until));
}

/// The thread's usual waiting place has become another, by which its longest run is `longest`.
fn correct_spikes(process: &mut Process, task: &Arc<Task>, longest: &Longest, history: &History) {
    let is_own = |spike: &Spike| spike.task.tid == task.tid;
    process.spikes.withdraw(SpikeKind::Run, |spike| is_own(spike) && spike.length() > longest.run);
    let Some(run) = longest.run_end.map(|end| end.saturating_sub(longest.run)..end) else { return };
    if !process.spikes.iter().any(|spike| is_own(spike) && spike.time == run) {
        process.spikes.withdraw(SpikeKind::Run, |spike| is_own(spike) && run.contains(&spike.time.start));
        let stalls = Vec::from_iter(longest.stall.as_ref().map(Stall::span));
        process.spikes.offer_of(task, SpikeKind::Run, longest.run, || explanation::of_run(history, task, run, &stalls));
    }
}

/// For a thread that was asleep, or that is new here and has been woken.
pub fn wake(processes: &mut Processes, history: &History, task: &Arc<Task>, wakeup: Option<Wakeup>, at: Nanos) {
    let may_be_workload = processes.may_be_workload(task);
    let process = processes.get_or_add(task);
    // A timer that has not fired cannot be what woke it.
    let mut wakeup = wakeup.filter(|wakeup| wakeup.waking.is_some());
    if let Some(wakeup) = &mut wakeup {
        // What is known of its quota may be newer than the waking.
        wakeup.task = task.clone();
    }
    let thread = process.threads.get_or_add(task);
    let sleep = thread.gap.take();
    let was_held_up = thread.is_held_up();
    let block = thread.block.take();
    if !was_held_up {
        thread.activate(at);
    } else if let Some(block) = &block
        && let Some(sleep) = sleep
    {
        let until = wakeup.as_ref().map_or(at, |wakeup| wakeup.woken_at(at));
        thread.add_stall(Stall { time: sleep.since..until, block: block.clone() }.span());
    }
    if !may_be_workload {
        return;
    }
    let has_yielded = block.is_none() && matches!(task.scheduling.policy, Policy::Deadline { .. });
    match sleep.zip(block.clone().or_else(|| has_yielded.then(Block::of_yield))) {
        Some((sleep, block)) => {
            let is_by_timer = has_yielded || wakeup.as_ref().is_some_and(Wakeup::is_by_timer);
            let wait = Stall { time: sleep.since..at, block };
            let corrected = thread.learn_place(&wait, is_by_timer);
            if let Some(due) = wait.cycle_due(wakeup.as_ref()) {
                thread.places.mark_cycle(&wait.block, due);
            }
            if let Some(longest) = corrected {
                correct_spikes(process, task, &longest, history);
            }
        }
        None => thread.places.forget_progress(),
    }
    // After a page fault or the like, the wait for the CPU is part of the run.
    let has_latency = !block.as_ref().is_some_and(|block| block.wait.is_involuntary());
    match &wakeup {
        Some(wakeup) if has_latency => record_latency(process, wakeup, at, history),
        None if has_latency => process.unmeasured_wakeups += 1,
        _ => {}
    }
    let Some(sleep) = sleep else { return };
    match &wakeup {
        // The sleep ended when the thread was due. The rest is latency.
        Some(wakeup) => {
            let unplanned = block.as_ref().filter(|_| was_held_up);
            let cause = || match (&wakeup.waking_task, unplanned) {
                (Some(waker), None) => format!("a wait until {} woke it", waker.name),
                (Some(waker), Some(_)) => format!("{}, until {} woke it", cause_of_sleep(unplanned), waker.name),
                (None, _) => cause_of_sleep(unplanned),
            };
            process.record_gap(&sleep, if has_latency { wakeup.due } else { at }, cause);
        }
        None => process.record_gap(&sleep, at, || history.cause(&sleep, at)),
    }
}
