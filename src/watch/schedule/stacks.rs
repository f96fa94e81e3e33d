//! The latest stacks that `--stacks` took on one CPU.

use crate::{
    base::units::Nanos,
    sample::{
        Pid,
        trace::{Departure, Task},
    },
};
use std::{collections::VecDeque, ops::Range, sync::Arc};

/// Some seconds of timer ticks.
const MOST_KEPT: usize = 4096;

#[derive(Debug, Clone)]
pub struct Stack {
    pub at: Nanos,
    pub task: Arc<Task>,
    /// `None` if it was taken as a timer fired.
    pub departure: Option<Departure>,
    /// A function on each line, innermost first.
    pub kernel: Arc<str>,
    /// The id of the program's part.
    pub user: Option<u32>,
}

/// Oldest first.
#[derive(Debug, Clone, Default)]
pub struct Stacks(VecDeque<Stack>);

impl Stacks {
    pub fn add(&mut self, stack: Stack) {
        if self.0.len() == MOST_KEPT {
            self.0.pop_front();
        }
        self.0.push_back(stack);
    }

    /// Those that were taken on another CPU go to their places in time. A thread that comes back brings some again.
    pub fn add_earlier(&mut self, stacks: Vec<Stack>) {
        for stack in stacks {
            if self.of_task(stack.task.tid, stack.at..stack.at).next().is_none() {
                self.0.insert(self.0.partition_point(|own| own.at <= stack.at), stack);
            }
        }
        self.0.drain(..self.0.len().saturating_sub(MOST_KEPT));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The end of the time is part of it.
    pub fn of_task(&self, tid: Pid, time: Range<Nanos>) -> impl DoubleEndedIterator<Item = &Stack> {
        let end = self.0.partition_point(|stack| stack.at <= time.end);
        let start = self.0.partition_point(|stack| stack.at < time.start).min(end);
        self.0.range(start..end).filter(move |stack| stack.task.tid == tid)
    }
}
