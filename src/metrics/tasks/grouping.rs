//! What the rows of a list of tasks add up.

use crate::sample::{Pid, Sample, TaskSample};
use clap::ValueEnum;

/// The group of the tasks whose user or cgroup could not be read.
pub(super) const UNKNOWN: &str = "(unknown)";

/// What the rows of a list of tasks add up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, ValueEnum, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Grouping {
    Thread,
    #[default]
    Process,
    Name,
    User,
    Cgroup,
}

impl Grouping {
    /// Ever wider, and then round again.
    pub fn next(self) -> Self {
        match self {
            Self::Thread => Self::Process,
            Self::Process => Self::Name,
            Self::Name => Self::User,
            Self::User => Self::Cgroup,
            Self::Cgroup => Self::Thread,
        }
    }

    /// Whether each row belongs to one process.
    pub fn keeps_processes_apart(self) -> bool {
        matches!(self, Self::Thread | Self::Process)
    }

    pub(super) fn key<'a>(self, sample: &'a Sample, task: &'a TaskSample) -> Key<'a> {
        let named = |name: Option<&'a str>| Key { pid: None, tid: None, name: name.or(Some(UNKNOWN)) };
        match self {
            Self::Thread => Key { pid: Some(task.pid), tid: Some(task.tid), name: None },
            Self::Process => Key { pid: Some(task.pid), tid: None, name: None },
            Self::Name => named(Some(&task.process_name)),
            Self::User => named(sample.process(task.pid).and_then(|process| process.user.as_deref())),
            Self::Cgroup => named(sample.process(task.pid).and_then(|process| process.cgroup.as_deref())),
        }
    }
}

/// What the tasks of one row have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key<'a> {
    pub pid: Option<Pid>,
    pub tid: Option<Pid>,
    /// Only of a group.
    pub name: Option<&'a str>,
}
