//! The chain of wakers behind a thread's wait. At each task it goes on only if that spent most of the time blocked.

use super::{
    activity::{self, State, Stretch},
    log::{Change, Entry, Lock, Rival, SchedulerLog, Untraced, WokenBy},
};
use crate::{base::units::Nanos, machine::CpuId, sample::trace::Task};
use std::{ops::Range, sync::Arc};

const MOST_STEPS: usize = 8;
pub const MOST_RIVALS: usize = 8;

/// How one task depends on the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    Lock(Lock),
    /// Its timer fires in that kernel thread.
    Timer,
    /// That is the thread of an interrupt.
    Interrupt,
    /// Any other waking, and one that ends a wait of which nothing is known.
    Event,
}

/// A waker, and what it did while the task before it waited.
#[derive(Debug, Clone)]
pub struct Step {
    pub task: Arc<Task>,
    /// Where it ran as it woke that task.
    pub cpu: CpuId,
    pub link: Link,
    /// The time for which that task waited. The next four add up to it.
    pub wait: Nanos,
    pub running: Nanos,
    pub runnable: Nanos,
    pub blocked: Nanos,
    pub untraced: Nanos,
    /// Those that ran while it was runnable, the longest first.
    pub rivals: Vec<Rival>,
    pub is_known_to_sleep: bool,
}

/// What the last task of a trail was mostly doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Running,
    /// Behind its rivals.
    Preempted,
    /// It was runnable, and no other task was seen to have its CPU.
    HeldBack,
    /// It was blocked until one of these.
    Timer,
    Interrupt,
    /// It was off this CPU, and the log has no waking.
    NoWaking {
        cpu: CpuId,
    },
    Untraced {
        cpu: CpuId,
        why: Untraced,
    },
    TooManySteps,
}

#[derive(Debug, Clone)]
pub struct Trail {
    /// What the thread itself waited for.
    pub lock: Option<Lock>,
    /// Empty if no task woke the thread.
    pub steps: Vec<Step>,
    pub end: End,
}

fn is_blocked(stretch: &&Stretch) -> bool {
    matches!(stretch.state, State::Blocked { .. })
}

fn longest<'a, 'b>(stretches: impl Iterator<Item = &'a Stretch<'b>>) -> Option<&'a Stretch<'b>> {
    stretches.max_by_key(|stretch| stretch.length())
}

impl Step {
    fn new(log: &SchedulerLog, task: &Arc<Task>, cpu: CpuId, link: Link, stretches: &[Stretch]) -> Self {
        let total = |is_counted: fn(State) -> bool| {
            stretches.iter().filter(|own| is_counted(own.state)).map(Stretch::length).fold(0, Nanos::saturating_add)
        };
        let waits = stretches.iter().filter(|own| matches!(own.state, State::Runnable));
        let mut rivals = Rival::totals(waits.flat_map(|own| log.runs(own.cpu, &own.time)));
        rivals.retain(|rival| rival.task.tid != task.tid);
        Self {
            task: task.clone(),
            cpu,
            link,
            wait: total(|_| true),
            running: total(|state| matches!(state, State::Running)),
            runnable: total(|state| matches!(state, State::Runnable)),
            blocked: total(|state| matches!(state, State::Blocked { .. })),
            untraced: total(|state| matches!(state, State::Untraced)),
            rivals,
            is_known_to_sleep: log.is_known_to_sleep(task.tid, cpu),
        }
    }

    /// `None` if it was mostly blocked.
    fn end(&self, log: &SchedulerLog, stretches: &[Stretch]) -> Option<End> {
        let most = self.running.max(self.runnable).max(self.blocked).max(self.untraced);
        if most == self.runnable {
            let behind_rivals = self.rivals.iter().map(|rival| rival.time).fold(0, Nanos::saturating_add);
            let wait = longest(stretches.iter().filter(|own| matches!(own.state, State::Runnable)));
            Some(if behind_rivals > self.runnable / 2 {
                End::Preempted
            } else if let Some(Stretch { cpu, time, .. }) = wait.filter(|own| !log.covers(own.cpu, &own.time)) {
                End::Untraced { cpu: *cpu, why: log.why_untraced(*cpu, time.start) }
            } else {
                End::HeldBack
            })
        } else if most == self.untraced {
            let Stretch { cpu, time, .. } =
                longest(stretches.iter().filter(|own| matches!(own.state, State::Untraced)))?;
            Some(End::Untraced { cpu: *cpu, why: log.why_untraced(*cpu, time.start) })
        } else {
            (most == self.running).then_some(End::Running)
        }
    }
}

impl Trail {
    /// From the thread's longest block in a time. `None` if its blocks make up less than a tenth of that.
    pub fn of(log: &SchedulerLog, task: &Task, cpu: CpuId, time: &Range<Nanos>) -> Option<Self> {
        let stretches = activity::of(log, task.tid, cpu, time, None);
        let blocked = stretches.iter().filter(is_blocked).map(Stretch::length).fold(0, Nanos::saturating_add);
        let block = longest(stretches.iter().filter(is_blocked))?;
        let State::Blocked { lock, .. } = block.state else { return None };
        (blocked >= time.end.saturating_sub(time.start) / 10).then(|| {
            let mut steps = Vec::new();
            let end = follow(log, block, &mut steps);
            Self { lock, steps, end }
        })
    }

    /// The last waker, and the task that kept it off its CPU for longest, if the trail ends so.
    pub fn preemption(&self) -> Option<(&Step, &Rival)> {
        let last = self.steps.last().filter(|_| self.end == End::Preempted)?;
        Some((last, last.rivals.first()?))
    }

    /// Whether a task that ranks below the thread held it up, by way of another of the user's tasks.
    pub fn is_inversion(&self, thread: &Task) -> bool {
        self.preemption().is_some_and(|(last, rival)| {
            !last.task.is_kernel_thread()
                && !self.passes_priority_on()
                && thread.scheduling.outranks(&rival.task.scheduling)
                && thread.scheduling.outranks(&last.task.scheduling)
        })
    }

    /// Whether another of its tasks has this one's name, as all threads do in a program that names none.
    pub fn has_namesake(&self, thread: &Task, task: &Task) -> bool {
        let rivals = self.steps.last().into_iter().flat_map(|last| &last.rivals).map(|rival| &*rival.task);
        let mut all = self.steps.iter().map(|step| &*step.task).chain(rivals).chain([thread]);
        all.any(|other| other.name == task.name && other.tid != task.tid)
    }

    /// With its id if it has a namesake.
    pub fn name_of(&self, thread: &Task, task: &Task) -> String {
        if self.has_namesake(thread, task) { format!("{} ({})", task.name, task.tid) } else { task.name.clone() }
    }

    /// Whether the last waker ran with the thread's priority.
    pub fn passes_priority_on(&self) -> bool {
        self.steps.iter().all(|step| step.link == Link::Lock(Lock::Inheriting))
    }
}

/// Adds the steps behind a block.
fn follow(log: &SchedulerLog, block: &Stretch, steps: &mut Vec<Step>) -> End {
    let State::Blocked { lock, waking: Some(waking @ Entry { change: Change::Woken { on, by, .. }, .. }) } =
        block.state
    else {
        return End::NoWaking { cpu: block.cpu };
    };
    let (waker, link) = match by {
        WokenBy::Interrupt => return End::Interrupt,
        WokenBy::Timer => return End::Timer,
        _ if steps.len() == MOST_STEPS => return End::TooManySteps,
        WokenBy::TimerThread(thread) => (thread, Link::Timer),
        WokenBy::Task(task) if task.irq().is_some() => (task, Link::Interrupt),
        WokenBy::Task(task) => (task, lock.map_or(Link::Event, Link::Lock)),
    };
    let stretches = activity::of(log, waker.tid, *on, &block.time, Some(waking));
    let mut step = Step::new(log, waker, *on, link, &stretches);
    let end = step.end(log, &stretches);
    // The task before it slept for as long as it meant to. Only a timer's thread that is held up adds to that.
    // What held it up before it last blocked did not delay this timer, which was not yet due.
    let middle = block.time.start + block.length() / 2;
    let was_called_later = stretches.iter().any(|own| own.time.end > middle && ends_by_interrupt(own));
    let mostly_slept = end.is_none() && longest(stretches.iter().filter(is_blocked)).is_some_and(ends_by_interrupt);
    if link == Link::Timer && (was_called_later || mostly_slept) {
        return End::Timer;
    }
    step.rivals.truncate(MOST_RIVALS);
    steps.push(step);
    match (end, longest(stretches.iter().filter(is_blocked))) {
        (None, Some(block)) => follow(log, block, steps),
        (end, _) => end.unwrap_or(End::Running),
    }
}

fn ends_by_interrupt(block: &Stretch) -> bool {
    let State::Blocked { waking: Some(entry), .. } = block.state else { return false };
    matches!(entry.change, Change::Woken { by: WokenBy::Interrupt, .. })
}
