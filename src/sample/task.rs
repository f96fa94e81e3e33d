//! What a thread or a command did.

use super::counts::Reading;
use crate::{base::units::Nanos, machine::CpuId};

pub type Pid = u32;

/// What one thread did on one CPU.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TaskSample {
    pub pid: Pid,
    pub tid: Pid,
    pub name: String,
    pub process_name: String,
    pub cpu: CpuId,
    pub run_time: Nanos,
    pub switches: u64,
    /// The thread exited before its switches could be read, so `switches` is 0 and means nothing.
    pub switches_unknown: bool,
    /// Each with its index into `Plan::groups`.
    pub readings: Vec<(usize, Reading)>,
}

/// Whose a process is, and what it runs. Each part is missing if this user may not read it, or the process was gone.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProcessInfo {
    pub pid: Pid,
    /// The name, or the number if it has none.
    pub user: Option<String>,
    /// The arguments, with spaces between them. A kernel thread has none.
    pub command: Option<String>,
    pub cgroup: Option<String>,
}

/// One run of a command, with its children.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CommandRun {
    pub elapsed: Nanos,
    pub user: Nanos,
    pub system: Nanos,
    /// CPU time that perf counted and that is in neither `user` nor `system`, which are then lower bounds.
    pub unaccounted: Nanos,
    /// Intel's top-down register could not be cleared during the run, so it was rounded at every switch.
    pub topdown_is_uncleared: bool,
    pub switches: u64,
    /// Each with its index into `Plan::groups`.
    pub readings: Vec<(usize, Reading)>,
}
