//! A row of a list of tasks before its figures are worked out. Thousands can be searched and sorted for the few drawn.

use super::grouping::Grouping;
use crate::{
    base::units::Nanos,
    metrics::eval::channels::Places,
    sample::{Pid, ProcessInfo},
};
use std::sync::Arc;

/// The row of the busy time that no task holds.
const UNATTRIBUTED: &str = "(unattributed)";

/// A thread, a process or a group.
#[derive(Debug, Clone)]
pub struct TaskEntry<'a> {
    pub grouping: Grouping,
    /// `None` for a group.
    pub pid: Option<Pid>,
    /// Only for a thread.
    pub tid: Option<Pid>,
    pub name: &'a str,
    /// See `ProcessInfo`. A thread has its own, and a group none.
    pub state: Option<char>,
    pub started: Option<Nanos>,
    pub cpu_time: Option<Nanos>,
    /// Its process. For a group, only what its processes agree on.
    pub owner: Arc<ProcessInfo>,
    /// Into `Sample::tasks`. A process that did not run has none.
    pub(super) places: Places,
    pub(super) run_time: Nanos,
}

impl<'a> TaskEntry<'a> {
    pub(super) fn of_sleeper(process: &'a Arc<ProcessInfo>) -> Self {
        Self {
            grouping: Grouping::Process,
            pid: Some(process.pid),
            tid: None,
            name: &process.name,
            state: process.state,
            started: process.started,
            cpu_time: process.cpu_time,
            owner: process.clone(),
            places: Places::default(),
            run_time: 0,
        }
    }

    pub(super) fn unattributed(grouping: Grouping, run_time: Nanos) -> Self {
        Self {
            grouping,
            pid: None,
            tid: None,
            name: UNATTRIBUTED,
            state: None,
            started: None,
            cpu_time: None,
            owner: Arc::default(),
            places: Places::default(),
            run_time,
        }
    }

    pub fn is_unattributed(&self) -> bool {
        self.pid.is_none() && self.places.indices.is_empty()
    }

    /// The thread's or the process's.
    pub fn id(&self) -> Option<Pid> {
        self.tid.or(self.pid)
    }

    pub fn has_exited(&self) -> bool {
        matches!(self.state, Some('Z' | ProcessInfo::EXITED))
    }

    pub fn user(&self) -> Option<&str> {
        self.owner.user.as_deref()
    }

    pub fn command(&self) -> Option<&str> {
        self.owner.command.as_deref()
    }

    pub fn cgroup(&self) -> Option<&str> {
        self.owner.cgroup.as_deref()
    }
}
