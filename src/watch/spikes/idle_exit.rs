//! The part of a latency that went to leaving an idle state.

use super::breakdown::Span;
use crate::{
    base::units::{Nanos, span},
    sample::trace::Policy,
    watch::{
        report::Cause,
        schedule::{History, Mark, Occupant, Wakeup},
    },
};

/// The timer of a thread that is not real-time may fire this much late on purpose, unless the thread has changed that.
const USUAL_TIMER_SLACK: Nanos = 50_000;

/// It runs from when the CPU was asked to wake until its first sign of life, and for the declared latency at most.
pub fn find(history: &History, wakeup: &Wakeup, until: Nanos) -> Option<Span> {
    let waking = wakeup.waking?;
    let has_slack = !matches!(wakeup.task.scheduling.policy, Policy::RealTime { .. } | Policy::Deadline { .. });
    let is_local = waking.on == wakeup.cpu;
    let asked =
        if is_local { wakeup.due.saturating_add(if has_slack { USUAL_TIMER_SLACK } else { 0 }) } else { waking.at };
    let run = history.runs_in(&(asked..until)).into_iter().next()?;
    if !matches!(run.occupant, Occupant::Idle) {
        return None;
    }
    let entries = history.marks_in(&(run.start..asked)).filter_map(|(at, mark)| match mark {
        Mark::Idle { state, exit_latency } => Some((*at, state, *exit_latency)),
        _ => None,
    });
    let (entered, state, exit_latency) = entries.last()?;
    let mut end = run.end.min(asked.saturating_add(exit_latency)).min(if is_local { waking.at } else { until });
    for handler in history.handlers_in(&(entered..end)) {
        end = end.min(handler.time.start);
    }
    let name = format!("the idle state {state} (declared latency {})", span(exit_latency));
    (asked < end).then_some(Span { time: asked..end, cause: Cause::IdleExit, name })
}
