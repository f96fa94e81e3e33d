//! What each process is, whether it ran or not.

use super::task::{Pid, TaskName};
use crate::base::units::Nanos;
use std::sync::Arc;

/// Each part is missing if this user may not read it, or the process was gone. The texts are shared, since a copy is
/// made of each process that ran at each refresh.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProcessInfo {
    pub pid: Pid,
    /// The name, or the number if it has none.
    pub user: Option<Arc<str>>,
    /// The arguments, with spaces between them. A kernel thread has none.
    pub command: Option<Arc<str>>,
    pub cgroup: Option<Arc<str>>,
    pub name: TaskName,
    /// The letter of proc(5), or `EXITED`.
    pub state: Option<char>,
    pub ppid: Option<Pid>,
    /// The time from the boot to its start, in steps of 10 ms. With the id, it tells the process from any other.
    pub started: Option<Nanos>,
    /// Over its whole life.
    pub cpu_time: Option<Nanos>,
    pub rss_bytes: Option<u64>,
}

impl ProcessInfo {
    /// The state of a process that was gone by the end of the interval.
    pub const EXITED: char = 'X';
}

/// Every process at one moment. Many samples share one table, and each holds only what has changed since.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProcessTable {
    /// The wall clock at that moment, which tells one table from another.
    pub taken_at: Nanos,
    /// Ascending by id.
    pub processes: Vec<Arc<ProcessInfo>>,
    /// Where a recording leaves the processes out: how many samples earlier it has them.
    pub samples_back: usize,
}

pub fn find_process(processes: &[Arc<ProcessInfo>], pid: Pid) -> Option<&Arc<ProcessInfo>> {
    processes.binary_search_by_key(&pid, |process| process.pid).ok().map(|index| &processes[index])
}
