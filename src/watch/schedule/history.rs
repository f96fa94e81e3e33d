//! The latest runs on one CPU, which tell what filled a gap.

use super::{
    gaps::{HoldUp, OpenGap},
    stacks::Stacks,
};
use crate::{
    base::{text::counted, units::Nanos},
    machine::CpuId,
    sample::trace::{SystemIsolation, Task},
    watch::report::GapKind,
};
use std::{collections::VecDeque, ops::Range, sync::Arc};

/// Of runs, of marks and of handlers. What is older than these is unknown time in a spike.
const MOST_KEPT: usize = 512;
/// The cause of a gap is looked for among the latest of the runs.
const MOST_SEARCHED: usize = 64;

/// What has the CPU.
#[derive(Debug, Clone, Default)]
pub enum Occupant {
    Idle,
    /// In a pid namespace, 0 is the idle task and every outside task alike.
    Unseen {
        cannot_be_idle: bool,
    },
    Task(Arc<Task>),
    /// Records were lost.
    #[default]
    Unknown,
}

impl Occupant {
    /// Whether a record that names `task` can mean this occupant.
    pub fn is(&self, task: &Task) -> bool {
        match self {
            Self::Idle | Self::Unseen { .. } => task.tid == 0,
            Self::Task(own) => own.tid == task.tid || task.tid == Task::EXITING,
            Self::Unknown => false,
        }
    }
}

#[derive(Debug, Clone)]
pub struct PastRun {
    pub occupant: Occupant,
    pub start: Nanos,
    pub end: Nanos,
}

/// Something that happened at one moment.
#[derive(Debug, Clone)]
pub enum Mark {
    /// They are counted at each switch, and fell since the one before.
    Smis { count: u64 },
    /// The CPU enters an idle state.
    Idle { state: Arc<str>, exit_latency: Nanos },
    /// A kworker begins to run a function.
    Work { function: Arc<str> },
    /// Another CPU asks this one to run a function. Without a sender, an interrupt or the idle task did.
    Call { sender: Option<Arc<Task>>, on: CpuId, function: Arc<str> },
}

impl Mark {
    pub fn describe(&self) -> String {
        match self {
            Self::Smis { count } => format!("{} fell since the last switch", counted(*count, "SMI")),
            Self::Idle { state, .. } => format!("the CPU enters the idle state {state}"),
            Self::Work { function } => format!("the kworker begins {function}"),
            Self::Call { sender: Some(task), on, function } => {
                format!("{} ({}) on cpu{on} sends a call of {function}", task.name, task.tid)
            }
            Self::Call { sender: None, on, function } => format!("the kernel on cpu{on} sends a call of {function}"),
        }
    }
}

#[derive(Debug, Clone)]
pub struct HandlerRun {
    pub name: Arc<str>,
    pub time: Range<Nanos>,
    pub is_softirq: bool,
}

fn push_bounded<T>(latest: &mut VecDeque<T>, item: T) {
    if latest.len() == MOST_KEPT {
        latest.pop_front();
    }
    latest.push_back(item);
}

#[derive(Debug, Clone, Default)]
pub struct History {
    /// What real-time tasks may use of each period, if the kernel stops them after that.
    pub real_time_share: Option<Nanos>,
    pub occupant: Occupant,
    /// When the occupant got the CPU.
    pub since: Nanos,
    /// Oldest first.
    past: VecDeque<PastRun>,
    marks: VecDeque<(Nanos, Mark)>,
    /// By their ends, so one that broke into another comes before it.
    handlers: VecDeque<HandlerRun>,
    pub stacks: Stacks,
}

impl History {
    pub fn new(system: &SystemIsolation) -> Self {
        let throttle = system.rt_throttle.filter(|_| !system.has_fair_server);
        Self { real_time_share: throttle.map(|(runtime_us, _)| runtime_us.saturating_mul(1000)), ..Self::default() }
    }

    /// The occupant is unknown until the next one is set.
    pub fn end_run(&mut self, end: Nanos) {
        push_bounded(&mut self.past, PastRun { occupant: std::mem::take(&mut self.occupant), start: self.since, end });
        self.since = end;
    }

    pub fn mark(&mut self, at: Nanos, mark: Mark) {
        push_bounded(&mut self.marks, (at, mark));
    }

    /// Returns the run's own time, without that of the handlers that broke into it.
    pub fn add_handler(&mut self, run: HandlerRun) -> Nanos {
        let within = self.handlers.iter().rev().take_while(|inner| inner.time.start >= run.time.start);
        let inner_time = within.map(|inner| inner.time.end - inner.time.start).fold(0, Nanos::saturating_add);
        let own_time = (run.time.end - run.time.start).saturating_sub(inner_time);
        push_bounded(&mut self.handlers, run);
        own_time
    }

    /// Whether none of those that ended after a time has been forgotten.
    pub fn has_handlers_since(&self, since: Nanos) -> bool {
        self.handlers.len() < MOST_KEPT || self.handlers.front().is_some_and(|oldest| oldest.time.end <= since)
    }

    /// Those that overlap a time, each before any that broke into it.
    pub fn handlers_in(&self, time: &Range<Nanos>) -> Vec<&HandlerRun> {
        let first = self.handlers.partition_point(|run| run.time.end <= time.start);
        self.handlers.range(first..).rev().filter(|run| run.time.start < time.end).collect()
    }

    pub fn marks_in(&self, time: &Range<Nanos>) -> impl Iterator<Item = &(Nanos, Mark)> + use<'_> {
        let Range { start, end } = *time;
        self.marks.range(self.marks.partition_point(|(at, _)| *at < start)..).take_while(move |(at, _)| *at <= end)
    }

    /// The runs that overlap a time, the one in progress included.
    pub fn runs_in(&self, time: &Range<Nanos>) -> Vec<PastRun> {
        let first = self.past.partition_point(|run| run.end <= time.start);
        let mut runs = Vec::from_iter(self.past.range(first..).take_while(|run| run.start < time.end).cloned());
        if self.since < time.end {
            runs.push(PastRun { occupant: self.occupant.clone(), start: self.since, end: time.end });
        }
        runs
    }

    /// What had the CPU for the longest single run between two times. Of equal runs, the latest.
    fn longest_between(&self, since: Nanos, until: Nanos) -> &Occupant {
        let mut occupant = &Occupant::Unknown;
        let mut longest = 0;
        for run in self.past.range(self.past.len().saturating_sub(MOST_SEARCHED)..).filter(|run| run.end >= since) {
            let overlap = run.end.min(until).saturating_sub(run.start.max(since));
            if overlap >= longest {
                occupant = &run.occupant;
                longest = overlap;
            }
        }
        let open_run = until.saturating_sub(self.since.max(since));
        if open_run >= longest && !matches!(self.occupant, Occupant::Unknown) {
            occupant = &self.occupant;
        }
        occupant
    }

    /// For a sleep of which it is not known when it was meant to end.
    fn cause_of_untraced_sleep(&self) -> String {
        let latest = match &self.occupant {
            Occupant::Unknown => self.past.back().map(|run| &run.occupant),
            occupant => Some(occupant),
        };
        match latest {
            Some(Occupant::Task(task)) => format!("a sleep, or a late wake-up behind {}", task.name),
            _ => "a sleep, or a late wake-up".into(),
        }
    }

    pub fn cause(&self, gap: &OpenGap, until: Nanos) -> String {
        if gap.kind == GapKind::Sleep {
            return self.cause_of_untraced_sleep();
        }
        match (self.longest_between(gap.since, until), gap.hold_up) {
            (Occupant::Task(task), HoldUp::Throttled { by, .. }) => format!("{}; {} ran", by.cause(), task.name),
            (_, HoldUp::Throttled { by, .. }) => by.cause().into(),
            (Occupant::Task(task), _) => task.name.clone(),
            (_, HoldUp::Migrated) => "a move to another CPU".into(),
            (Occupant::Idle, _) => "the CPU idled, so the thread was on another CPU or held back".into(),
            (Occupant::Unseen { .. }, _) => "a task outside this pid namespace, or throttling".into(),
            (Occupant::Unknown, _) => "unknown".into(),
        }
    }
}
