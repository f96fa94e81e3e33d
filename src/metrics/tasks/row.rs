//! What a list of tasks is made of, with the figures worked out.

use super::{container::Container, grouping::Grouping};
use crate::{
    base::units::{Nanos, seconds},
    machine::{CpuId, CpuSet},
    metrics::figure::Figure,
    sample::{Pid, ProcessInfo},
};
use std::{collections::BTreeMap, sync::Arc};

/// A thread, a process or a group.
#[derive(Debug, Clone)]
pub struct TaskRow {
    pub grouping: Grouping,
    /// `None` for a group.
    pub pid: Option<Pid>,
    /// Only for a thread.
    pub tid: Option<Pid>,
    pub name: String,
    /// How many of its threads ran.
    pub threads: usize,
    pub cpus: CpuSet,
    /// What tasks are ranked by. It is of one CPU, so a process can exceed 100.
    pub share_pct: Figure,
    /// One for each metric; those of `Evaluator::task_columns` are shown.
    pub figures: Vec<Figure>,
    /// The letter of proc(5). This and the next two are unknown for a group.
    pub state: Option<char>,
    /// See `ProcessInfo::started`.
    pub started: Option<Nanos>,
    /// Over its whole life.
    pub cpu_time: Option<Nanos>,
    /// For a group, only what its processes agree on.
    pub(super) owner: Arc<ProcessInfo>,
}

impl TaskRow {
    /// The thread's or the process's.
    pub fn id(&self) -> Option<Pid> {
        self.tid.or(self.pid)
    }

    /// Whether it adds up the processes of one name that have exited.
    pub fn is_of_exited(&self) -> bool {
        self.pid.is_none() && self.state == Some(ProcessInfo::EXITED)
    }

    pub fn ppid(&self) -> Option<Pid> {
        self.owner.ppid
    }

    pub fn cpu_seconds(&self) -> Option<f64> {
        self.cpu_time.map(seconds)
    }

    pub fn user(&self) -> Option<&str> {
        self.owner.user.as_deref()
    }

    /// It is untrusted text, and can hold secrets.
    pub fn command(&self) -> Option<&str> {
        self.owner.command.as_deref()
    }

    pub fn cgroup(&self) -> Option<&str> {
        self.owner.cgroup.as_deref()
    }

    pub fn container(&self) -> Option<Container> {
        Container::of_cgroup(self.cgroup()?)
    }
}

/// A process that ran on some CPUs.
#[derive(Debug, Clone, PartialEq)]
pub struct Occupant<'a> {
    pub pid: Pid,
    pub name: &'a str,
    /// Of one CPU.
    pub share_pct: f64,
}

/// A process with its threads, or a group with its processes.
pub struct Breakdown {
    /// `None` if none of it ran.
    pub whole: Option<TaskRow>,
    pub parts: Vec<TaskRow>,
    /// The percentage of each CPU that it took.
    pub cpu_shares: BTreeMap<CpuId, f64>,
}

pub struct CgroupRow<'a> {
    pub path: &'a str,
    /// One for each metric; those of `Evaluator::cgroup_columns` are shown.
    pub figures: Vec<Figure>,
}
