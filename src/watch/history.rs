//! The latest runs on one CPU, which tell what filled a gap.

use super::gaps::{GapKind, HoldUp, OpenGap};
use crate::{base::units::Nanos, sample::trace::Task};
use std::{collections::VecDeque, sync::Arc};

const MOST_RUNS: usize = 64;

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
struct PastRun {
    occupant: Occupant,
    start: Nanos,
    end: Nanos,
}

#[derive(Debug, Clone, Default)]
pub struct History {
    pub occupant: Occupant,
    /// When the occupant got the CPU.
    pub since: Nanos,
    /// Oldest first.
    past: VecDeque<PastRun>,
}

impl History {
    /// The occupant is unknown until the next one is set.
    pub fn end_run(&mut self, end: Nanos) {
        if self.past.len() == MOST_RUNS {
            self.past.pop_front();
        }
        self.past.push_back(PastRun { occupant: std::mem::take(&mut self.occupant), start: self.since, end });
        self.since = end;
    }

    /// What had the CPU for the longest single run between two times. Of equal runs, the latest.
    fn longest_between(&self, since: Nanos, until: Nanos) -> &Occupant {
        let mut occupant = &Occupant::Unknown;
        let mut longest = 0;
        for run in self.past.iter().filter(|run| run.end >= since) {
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
