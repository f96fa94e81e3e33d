//! A trail in words, and in the shape of its JSON.

use super::{
    chain::{End, Link, Step, Trail},
    log::{Lock, Untraced},
};
use crate::{
    base::{text::listed, units::span},
    sample::trace::{Policy, Task},
    watch::report::{Length, Party, StepReport, TrailReport},
};

const MOST_NAMED: usize = 3;

/// `low (SCHED_FIFO 10)`, or with a namesake `app (4242, SCHED_FIFO 10)`.
fn with_policy(trail: &Trail, thread: &Task, task: &Task) -> String {
    let Some(policy) = task.scheduling.policy_name().map(str::to_uppercase) else { return trail.name_of(thread, task) };
    let id = if trail.has_namesake(thread, task) { format!("{}, ", task.tid) } else { String::new() };
    match task.scheduling.policy {
        Policy::RealTime { priority } => format!("{} ({id}SCHED_{policy} {priority})", task.name),
        _ => format!("{} ({id}SCHED_{policy})", task.name),
    }
}

fn dependence(waiter: &str, waker: &str, step: &Step) -> String {
    let (wait, cpu) = (span(step.wait), step.cpu);
    match step.link {
        Link::Lock(_) => format!("{waiter} waited {wait} for a lock that {waker} held"),
        Link::Timer => format!("{waiter} waited {wait} for a timer that fires in {waker}"),
        Link::Interrupt => format!("{waiter} waited {wait} for an interrupt that {waker} handles"),
        Link::Event => format!("{waiter} waited {wait} until {waker} woke it from cpu{cpu}"),
    }
}

fn preemption(trail: &Trail, thread: &Task, step: &Step) -> String {
    let longest = step.rivals.first().map_or(0, |rival| rival.time);
    let named = step.rivals.iter().take(MOST_NAMED).filter(|rival| rival.time >= longest / 10);
    let phrases = named.map(|own| {
        let bound = if own.is_exact { "" } else { "up to " };
        format!("by {} on cpu{} for {bound}{}", with_policy(trail, thread, &own.task), own.cpu, span(own.time))
    });
    format!("{} was preempted {}", trail.name_of(thread, &step.task), listed(phrases, "and"))
}

/// What the last task did, or why that is not known.
fn ending(trail: &Trail, thread: &Task, is_open: bool) -> String {
    let last = trail.steps.last();
    let name = trail.name_of(thread, last.map_or(thread, |step| &step.task));
    match (trail.end, last) {
        (End::Preempted, Some(step)) => preemption(trail, thread, step),
        (End::Running, Some(step)) => format!("{name} itself ran for {}", span(step.running)),
        (End::HeldBack | End::Preempted | End::Running, _) => {
            format!("{name} was runnable while no other task ran, as when it is throttled or its CPU is slow to wake")
        }
        (End::Timer, _) => format!("{name} slept until its own timer fired"),
        (End::Interrupt, _) => format!("{name} was blocked until an interrupt woke it"),
        (End::NoWaking { .. }, None) if is_open => format!("nothing has woken {name} yet"),
        (End::NoWaking { cpu }, _) => {
            format!("{name} was off cpu{cpu}, and no record tells when it was woken or by what")
        }
        (End::TooManySteps, _) => format!("{name} waited for yet another task"),
        (End::Untraced { cpu, why: Untraced::NotYet }, Some(step)) if step.runnable > step.untraced => {
            format!("{name} waited {} for cpu{cpu}, which was not being traced", span(step.runnable))
        }
        (End::Untraced { cpu, why }, _) => match why {
            Untraced::HandsOff => format!("{name} was on cpu{cpu}, which is hands-off"),
            Untraced::NotYet => format!("{name} was on cpu{cpu}, which was not being traced"),
            Untraced::TooManyCpus => format!("{name} was on cpu{cpu}, and too many CPUs were traced already"),
            Untraced::Refused => format!("{name} was on cpu{cpu}, which the kernel refused to trace"),
            Untraced::Lost => format!("records of cpu{cpu} were lost"),
            Untraced::Forgotten => format!("cpu{cpu} has switched too often since"),
        },
    }
}

fn end_id(end: End) -> &'static str {
    match end {
        End::Running => "running",
        End::Preempted => "preempted",
        End::HeldBack => "held_back",
        End::Timer => "timer",
        End::Interrupt => "interrupt",
        End::NoWaking { .. } => "no_waking",
        End::TooManySteps => "too_many_steps",
        End::Untraced { why: Untraced::HandsOff, .. } => "hands_off",
        End::Untraced { why: Untraced::Lost | Untraced::Forgotten, .. } => "lost",
        End::Untraced { .. } => "untraced",
    }
}

fn sentences(trail: &Trail, thread: &Task, is_open: bool) -> String {
    let mut clauses = Vec::new();
    let mut waiter = with_policy(trail, thread, thread);
    for step in &trail.steps {
        clauses.push(dependence(&waiter, &with_policy(trail, thread, &step.task), step));
        waiter = trail.name_of(thread, &step.task);
    }
    let (chain, ending) = (clauses.join(", "), ending(trail, thread, is_open));
    match trail.end {
        _ if clauses.is_empty() => format!("The trail ends there, as {ending}."),
        End::NoWaking { .. } | End::Untraced { .. } | End::TooManySteps => {
            format!("{chain}. The trail is lost there, as {ending}.")
        }
        _ if trail.is_inversion(thread) => format!("{chain}, and {ending}. This is a priority inversion."),
        _ => format!("{chain}, and {ending}."),
    }
}

pub fn report(trail: &Trail, thread: &Task, is_open: bool) -> TrailReport {
    let mut steps = Vec::new();
    for step in &trail.steps {
        let link = match step.link {
            Link::Lock(Lock::Plain) => "lock",
            Link::Lock(Lock::Inheriting) => "pi_lock",
            Link::Timer => "timer",
            Link::Interrupt => "interrupt",
            Link::Event => "event",
        };
        steps.push(StepReport {
            thread: step.task.name.clone(),
            tid: step.task.tid,
            cpu: step.cpu,
            link: link.into(),
            wait_us: Length(step.wait),
            running_us: Length(step.running),
            runnable_us: Length(step.runnable),
            blocked_us: Length(step.blocked),
            untraced_us: Length(step.untraced),
            behind: step.rivals.iter().map(|rival| rival.task.tid).collect(),
        });
    }
    let (end, text) = (end_id(trail.end).into(), sentences(trail, thread, is_open));
    TrailReport { steps, end, inversion: trail.is_inversion(thread), text }
}

pub fn party(task: &Task) -> Party {
    Party {
        name: task.name.clone(),
        pid: task.pid,
        tid: task.tid,
        policy: task.scheduling.policy_name().map(String::from),
        priority: task.scheduling.priority(),
        affinity: task.scheduling.affinity.clone(),
    }
}
