//! What the thread of a stage does, and what a chain needs to know of the CPUs.

use crate::{
    base::units::Nanos,
    machine::CpuId,
    sample::trace::{Departure, Task},
    watch::{
        report::GapKind,
        schedule::{History, Wakeup},
        spikes::Span,
        tasks::{Block, Stall, Thread},
    },
};
use std::sync::Arc;

/// The watched CPUs, as they are at present.
pub trait Schedule {
    /// The thread where it ran last.
    fn thread(&self, task: &Task) -> Option<&Thread>;
    fn history(&self, cpu: CpuId) -> Option<&History>;
}

#[derive(Debug, Clone)]
pub enum Action {
    /// `wait` is `None` if no record tells where it slept.
    Wakes {
        wait: Option<Stall>,
        wakeup: Option<Wakeup>,
    },
    /// It starts, or comes back from a preemption.
    Resumes,
    /// `None` if it did not block by itself, as when a signal stops it.
    Sleeps(Option<Block>),
    Exits,
    /// It goes to a CPU that is not watched.
    Leaves,
}

impl Action {
    /// Of a thread that is about to get a CPU.
    pub fn of_arrival(thread: Option<&Thread>, wakeup: Option<&Wakeup>, at: Nanos) -> Self {
        let wakeup = wakeup.filter(|wakeup| wakeup.waking.is_some()).cloned();
        match thread.and_then(|thread| Some((thread.gap?, thread.block.clone()))) {
            Some((gap, block)) if gap.kind == GapKind::Sleep => {
                Self::Wakes { wait: block.map(|block| Stall { time: gap.since..at, block }), wakeup }
            }
            None if wakeup.is_some() => Self::Wakes { wait: None, wakeup },
            _ => Self::Resumes,
        }
    }

    /// Of a thread that has just left a CPU. A preemption is no step.
    pub fn of_departure(thread: &Thread, departure: Departure) -> Option<Self> {
        thread.gap.filter(|gap| gap.kind == GapKind::Sleep)?;
        Some(Self::Sleeps(if departure == Departure::Blocked { thread.block.clone() } else { Some(Block::of_yield()) }))
    }
}

#[derive(Debug, Clone)]
pub struct Step {
    pub at: Nanos,
    pub cpu: CpuId,
    pub task: Arc<Task>,
    pub action: Action,
    /// Those of the thread's run so far.
    pub stalls: Vec<Span>,
}
