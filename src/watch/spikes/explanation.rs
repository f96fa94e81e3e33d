//! Works out from a CPU's history what filled a spike, and what happened in it.

use super::{
    breakdown::{Breakdown, Span},
    idle_exit,
    stacks::PickedStacks,
    worst::Spike,
};
use crate::{
    base::units::{Nanos, span},
    sample::trace::{Task, Waker},
    watch::{
        report::{Cause, Length, SpikeEvent, SpikeKind},
        schedule::{HandlerRun, History, HoldUp, Mark, Occupant, OpenGap, Wakeup, throttle_signs},
    },
};
use std::{ops::Range, sync::Arc};

/// Of more events, those in the middle are left out.
const MOST_EVENTS: usize = 64;

/// An interrupt that comes later than this after a call is not taken to be its.
const LONGEST_CALL_DELAY: Nanos = 10_000_000;

struct Explanation<'a> {
    history: &'a History,
    task: &'a Arc<Task>,
    time: Range<Nanos>,
    breakdown: Breakdown,
    events: Vec<SpikeEvent>,
    /// Those of a run.
    stalls: &'a [Span],
}

impl<'a> Explanation<'a> {
    /// Starts from who had the CPU. Idle time explains nothing by itself.
    fn new(history: &'a History, task: &'a Arc<Task>, time: Range<Nanos>) -> Self {
        let mut new =
            Self { history, task, breakdown: Breakdown::new(time.clone()), time, events: Vec::new(), stalls: &[] };
        for run in history.runs_in(&new.time) {
            let text = match &run.occupant {
                Occupant::Task(own) if own.tid == task.tid => {
                    new.breakdown.assign(run.start..run.end, Cause::Own, &task.name);
                    format!("{} runs", own.name)
                }
                Occupant::Task(other) => {
                    new.assign_other_task(other, run.start..run.end);
                    format!("{} ({}) runs", other.name, other.tid)
                }
                Occupant::Idle => "the CPU idles".into(),
                Occupant::Unseen { .. } => "the idle task runs, or one outside this pid namespace".into(),
                Occupant::Unknown => continue,
            };
            new.note(run.start, text);
        }
        new
    }

    /// A kworker's time goes to each function that it runs.
    fn assign_other_task(&mut self, other: &Task, run: Range<Nanos>) {
        self.breakdown.assign(run.clone(), Cause::Task, &other.name);
        let mut is_first = true;
        for (at, mark) in self.history.marks_in(&run) {
            if let Mark::Work { function } = mark {
                let start = if is_first { run.start } else { *at };
                self.breakdown.assign(start..run.end, Cause::Task, &format!("{} ({function})", other.name));
                is_first = false;
            }
        }
    }

    fn note(&mut self, at: Nanos, text: String) {
        self.events.push(SpikeEvent { at_us: Length(at.saturating_sub(self.time.start)), text });
    }

    /// A call's interrupt is named after its sender.
    fn name_of(&self, handler: &HandlerRun, since: Nanos) -> String {
        let name = &handler.name;
        if name.starts_with(|first: char| first.is_ascii_digit()) {
            return format!("IRQ {name}");
        }
        let is_call = name.starts_with("CAL") || name.starts_with("IPI1 ");
        let mut sender = None;
        for (_, mark) in self.history.marks_in(&(since..handler.time.start)).filter(|_| is_call) {
            if let Mark::Call { sender: task, on, function } = mark {
                let who = task.as_ref().map_or("the kernel", |task| &task.name);
                sender = Some(format!("a call of {function} from {who} on cpu{on}"));
            }
        }
        sender.unwrap_or_else(|| name.to_string())
    }

    /// Handlers take their time from whatever has the CPU.
    fn assign_handlers(&mut self, time: Range<Nanos>) {
        for handler in self.history.handlers_in(&time) {
            let name = self.name_of(handler, handler.time.start.saturating_sub(LONGEST_CALL_DELAY));
            let cause = if handler.is_softirq { Cause::Softirq } else { Cause::Interrupt };
            self.breakdown.assign(handler.time.start.max(time.start)..handler.time.end.min(time.end), cause, &name);
            self.note(handler.time.start, format!("{name} takes {}", span(handler.time.end - handler.time.start)));
        }
    }

    fn finish(mut self, kind: SpikeKind) -> Spike {
        let mut smis = 0u64;
        for (at, mark) in self.history.marks_in(&self.time) {
            if let Mark::Smis { count } = mark {
                smis = smis.saturating_add(*count);
            }
            self.note(*at, mark.describe());
        }
        let mut events = self.events;
        events.sort_by_key(|event| event.at_us);
        if events.len() > MOST_EVENTS {
            let middle = MOST_EVENTS / 2..events.len() - MOST_EVENTS / 2;
            let text = format!("({} events are left out)", middle.len());
            let at_us = events[middle.start].at_us;
            events.splice(middle, [SpikeEvent { at_us, text }]);
        }
        let parts = self.breakdown.into_parts();
        let stacks = PickedStacks::of_spike(self.history, kind, self.task.tid, &self.time, self.stalls);
        Spike { kind, task: self.task.clone(), time: self.time, parts, events, smis, stacks, ..Spike::default() }
    }
}

pub fn of_latency(history: &History, wakeup: &Wakeup, until: Nanos) -> Spike {
    let name = &wakeup.task.name;
    let mut explanation = Explanation::new(history, &wakeup.task, wakeup.due..until);
    let timer_delay = wakeup.due..wakeup.woken_at(until);
    let is_soft_here = |waker, on| matches!(waker, Waker::SoftTimer { .. }) && on == wakeup.cpu;
    if let Some(handler) = &wakeup.waking_task {
        // Only the thread of an interrupt wakes another later than that is due.
        explanation.breakdown.assign(timer_delay.clone(), Cause::Interrupt, &handler.name);
    } else if wakeup.waking.is_some_and(|waking| !is_soft_here(waking.waker, waking.on)) {
        explanation.breakdown.assign(timer_delay.clone(), Cause::Timer, "timer");
    } else {
        // A timer that runs in a thread waits for the CPU like any task, so only idle time is its own.
        for run in history.runs_in(&timer_delay).iter().filter(|run| matches!(run.occupant, Occupant::Idle)) {
            explanation.breakdown.assign(run.start..run.end.min(timer_delay.end), Cause::Timer, "timer");
        }
    }
    if let Some(Span { time, cause, name }) = idle_exit::find(history, wakeup, until) {
        explanation.breakdown.assign(time, cause, &name);
    }
    // Interrupts here do not hold up a timer on another CPU.
    let is_remote = wakeup.waking.is_some_and(|waking| waking.on != wakeup.cpu);
    explanation.assign_handlers(if is_remote { timer_delay.end } else { wakeup.due }..until);
    let thread_delay = timer_delay.end..until;
    if let Some(by) = throttle_signs::find(history, &wakeup.task, &thread_delay) {
        explanation.breakdown.assign(thread_delay, Cause::Throttle, by.allowance());
    }
    if wakeup.is_by_timer() {
        explanation.note(wakeup.due, format!("{name}'s timer is due"));
    }
    if let Some(waking) = wakeup.waking {
        let waker = match &wakeup.waking_task {
            Some(task) => format!("{} ({})", task.name, task.tid),
            None if wakeup.is_by_timer() => "its timer".into(),
            None => "an interrupt".into(),
        };
        explanation.note(waking.at, format!("{name} is woken by {waker} on cpu{}", waking.on));
    }
    explanation.finish(SpikeKind::Latency)
}

/// The time for which a preempted thread was throttled, if it was. Other tasks then ran only because it could not.
pub fn throttled_time(gap: &OpenGap, until: Nanos) -> Option<Span> {
    let HoldUp::Throttled { by, .. } = gap.hold_up else { return None };
    Some(Span { time: gap.since..until, cause: Cause::Throttle, name: by.allowance().into() })
}

pub fn of_preemption(history: &History, task: &Arc<Task>, gap: &OpenGap, until: Nanos) -> Spike {
    let mut explanation = Explanation::new(history, task, gap.since..until);
    explanation.assign_handlers(gap.since..until);
    if let Some(Span { time, cause, name }) = throttled_time(gap, until) {
        explanation.breakdown.assign(time, cause, &name);
    }
    explanation.finish(SpikeKind::Preemption)
}

/// What filled the part of a run that a thread spent on a CPU that it is leaving.
pub fn spans(history: &History, task: &Arc<Task>, time: Range<Nanos>) -> Vec<Span> {
    let mut explanation = Explanation::new(history, task, time.clone());
    explanation.assign_handlers(time);
    explanation.breakdown.into_spans()
}

/// `stalls` are the times in it for which the thread was blocked, throttled or on another CPU.
pub fn of_run(history: &History, task: &Arc<Task>, time: Range<Nanos>, stalls: &[Span]) -> Spike {
    let mut explanation = Explanation { stalls, ..Explanation::new(history, task, time.clone()) };
    explanation.assign_handlers(time);
    for Span { time, cause, name } in stalls {
        explanation.breakdown.assign(time.clone(), *cause, name);
        let length = span(time.end.saturating_sub(time.start));
        let text = match cause {
            Cause::Blocked | Cause::Throttle => format!("{} waits {length} for {name}", task.name),
            _ => format!("on the CPU that {} came from, {name} takes {length}", task.name),
        };
        explanation.note(time.start, text);
    }
    explanation.finish(SpikeKind::Run)
}

/// For a probe's own figure, where no record tells when its timer fired.
pub fn of_untraced_latency(history: &History, task: &Arc<Task>, time: Range<Nanos>) -> Spike {
    let mut explanation = Explanation::new(history, task, time.clone());
    explanation.assign_handlers(time);
    explanation.finish(SpikeKind::Latency)
}

/// A spinner did nothing in this time, though the records may say that it ran. Beside a handler or a switch, up to
/// `longest_entry` of that is the way into the kernel and out. It is `None` unless all handlers are known.
pub fn of_noise(history: &History, task: &Arc<Task>, time: Range<Nanos>, longest_entry: Option<Nanos>) -> Spike {
    let mut explanation = Explanation::new(history, task, time.clone());
    explanation.assign_handlers(time.clone());
    for own in explanation.breakdown.times_of(Cause::Own) {
        let (cause, name) = match longest_entry.filter(|_| history.has_handlers_since(own.start)) {
            None => (Cause::Unknown, "unknown"),
            Some(most) if own != time && own.end - own.start <= most => {
                (Cause::Interrupt, "entering and leaving the kernel")
            }
            Some(_) => (Cause::Unseen, "unseen by the kernel"),
        };
        explanation.breakdown.assign(own, cause, name);
    }
    explanation.finish(SpikeKind::Noise)
}

pub fn of_interrupt(history: &History, time: Range<Nanos>) -> Spike {
    let task = if let Occupant::Task(task) = &history.occupant { task.clone() } else { Arc::default() };
    let mut explanation = Explanation::new(history, &task, time.clone());
    explanation.assign_handlers(time);
    explanation.finish(SpikeKind::Interrupt)
}
