//! What it means when a thread gets a CPU: the end of a gap, a latency, and perhaps a new activation.

use super::{
    activation::Block,
    breakdown::Span,
    explanation,
    gaps::OpenGap,
    history::History,
    process::Process,
    spike_report::{Cause, SpikeKind},
    wakeups::Wakeup,
};
use crate::{base::units::Nanos, sample::trace::Task};
use std::sync::Arc;

pub struct Arrival<'a> {
    pub at: Nanos,
    pub task: &'a Arc<Task>,
    pub wakeup: Option<Wakeup>,
    pub history: &'a History,
}

pub fn cause_of_sleep(unplanned: Option<&Block>) -> String {
    unplanned.map_or("its own sleep".into(), |block| format!("a wait for {}", block.describe()))
}

pub fn record_latency(process: &mut Process, wakeup: &Wakeup, until: Nanos, history: &History) {
    let latency = until.saturating_sub(wakeup.due);
    process.threads.get_or_add(&wakeup.task).latencies().record(wakeup, until);
    process.latency.record(latency);
    process.worst_in_slice = process.worst_in_slice.max(latency);
    process.spikes.offer(SpikeKind::Latency, latency, || explanation::of_latency(history, wakeup, until));
}

impl Arrival<'_> {
    /// For a thread that was asleep, or that is new here and has been woken.
    pub fn wake(self, process: &mut Process, sleep: Option<OpenGap>, may_be_workload: bool) {
        let Self { at, task, history, .. } = self;
        // A timer that has not fired cannot be what woke it.
        let wakeup = self.wakeup.filter(|wakeup| wakeup.waking.is_some());
        let thread = process.threads.get_or_add(task);
        let was_held_up = thread.is_held_up();
        let block = thread.block.take();
        if !was_held_up {
            thread.activate(at);
        } else if let Some(block) = &block
            && let Some(sleep) = sleep
        {
            let until = wakeup.as_ref().map_or(at, |wakeup| wakeup.woken_at(at));
            thread.add_stall(Span { time: sleep.since..until, cause: Cause::Blocked, name: block.describe() });
        }
        if !may_be_workload {
            return;
        }
        // After a page fault or the like, the wait for the CPU is part of the run.
        let has_latency = !block.as_ref().is_some_and(|block| block.wait.is_involuntary());
        match &wakeup {
            Some(wakeup) if has_latency => {
                if let Some(block) = &block {
                    thread.pacing.learn(block, wakeup.is_by_timer());
                }
                record_latency(process, wakeup, at, history);
            }
            None if has_latency => process.unmeasured_wakeups += 1,
            _ => {}
        }
        let Some(sleep) = sleep else { return };
        match &wakeup {
            // The sleep ended when the thread was due. The rest is latency.
            Some(wakeup) => {
                let unplanned = block.as_ref().filter(|_| was_held_up);
                process.record_gap(&sleep, if has_latency { wakeup.due } else { at }, || cause_of_sleep(unplanned));
            }
            None => process.record_gap(&sleep, at, || history.cause(&sleep, at)),
        }
    }
}
