//! What is counted, where, and why the rest is not.

use super::{counts::Counts, filter::ProcessFilter, reason::Reason, task::Pid};
use crate::{
    events::{Event, PmuRole},
    machine::{CpuId, CpuSet},
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub subject: Subject,
    pub columns: Columns,
    pub shown: CpuSet,
    pub hands_off: CpuSet,
    pub access: Access,
    /// The kernel allows this user to count user mode only.
    pub user_only: bool,
    pub reads_interrupts: bool,
    pub groups: Vec<Group>,
    pub absent: Vec<Absent>,
    /// Tasks are followed as far as that is cheap and allowed, and are otherwise known from the kernel's accounting.
    #[serde(default)]
    pub surveys_tasks: bool,
    #[serde(default, skip_serializing_if = "ProcessFilter::is_empty")]
    pub filter: ProcessFilter,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    #[default]
    Cpus,
    /// The CPUs' counts are also attributed to the tasks that ran there.
    CpusAndTasks,
    /// The groups follow each thread of a process.
    Process(Pid),
    /// The groups follow a command and its children.
    Command,
}

impl Subject {
    pub fn counts_cpus(self) -> bool {
        matches!(self, Self::Cpus | Self::CpusAndTasks)
    }

    pub fn lists_tasks(self) -> bool {
        matches!(self, Self::CpusAndTasks | Self::Process(_))
    }
}

/// What the user asked to see. Built-in formulas are not part of it, so that corrections reach old recordings.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Columns {
    pub presets: Vec<String>,
    pub metrics: Vec<String>,
    /// Those of `metrics` that are worth multiplexing for.
    pub insisted: Vec<String>,
    /// Each may use those before it.
    pub user_metrics: Vec<UserMetric>,
    /// As typed; the events of one inner list are counted together.
    pub events: Vec<Vec<String>>,
    /// Built-in metrics that are measured for the screen's totals, and have no column.
    #[serde(default)]
    pub extras: Vec<String>,
}

impl Columns {
    pub const MOST: usize = 128;

    pub fn count(&self) -> usize {
        self.metrics.len().max(self.user_metrics.len()) + self.events.iter().map(Vec::len).sum::<usize>()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UserMetric {
    pub key: String,
    pub formula: String,
}

/// The best kind of counter that the kernel gives us.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum AccessLevel {
    Procfs,
    Software,
    Hardware,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Access {
    pub has_pmu: bool,
    pub denial: Option<Denial>,
}

impl Access {
    pub fn level(&self) -> AccessLevel {
        if self.denial.is_some() {
            AccessLevel::Procfs
        } else if self.has_pmu {
            AccessLevel::Hardware
        } else {
            AccessLevel::Software
        }
    }

    /// Whether the want of a PMU is what to tell the user. Without the perf system call, a PMU would not help.
    pub fn lacks_pmu(&self) -> bool {
        !self.has_pmu && self.denial != Some(Denial::Unsupported)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Denial {
    /// EACCES, at this `perf_event_paranoid`.
    Paranoid(Option<i32>),
    /// EPERM, as from a container's seccomp filter.
    Filtered,
    /// The kernel has no `perf_event_open`.
    Unsupported,
    Descriptors {
        needed: u64,
        limit: u64,
    },
}

/// Events that are scheduled and read as one. The first leads.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// `None` for a PMU that counts for whole cores or packages.
    pub kind: Option<usize>,
    pub cpus: CpuSet,
    pub counters: Vec<Counter>,
    /// For a group without a kind, the like PMUs whose counts are added up. Only opening the group needs them.
    #[serde(skip)]
    pub instances: Vec<PmuInstance>,
}

/// One of several like PMUs, such as one memory controller.
#[derive(Debug, Clone, PartialEq)]
pub struct PmuInstance {
    pub type_id: u32,
    /// The CPUs that read it.
    pub cpus: CpuSet,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Counter {
    /// Every name under which it was asked for.
    pub names: Vec<String>,
    pub event: Event,
}

/// An event that one kind of core does not count.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Absent {
    pub kind: usize,
    pub name: String,
    pub reason: Reason,
}

impl Group {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.counters.iter().position(|counter| counter.names.iter().any(|own| own == name))
    }

    /// The open files that it takes on one CPU: one for each event, on each PMU that is read there.
    pub fn descriptors_on(&self, cpu: CpuId) -> usize {
        let pmus = self.instances.iter().filter(|instance| instance.cpus.contains(cpu)).count();
        self.counters.len() * pmus.max(1)
    }

    pub fn uses_hardware(&self) -> bool {
        self.counters.iter().any(|counter| counter.event.encoding.role == PmuRole::Core)
    }

    pub fn scaled(&self, counts: &Counts, name: &str) -> Option<f64> {
        counts.scaled(self.position(name)?)
    }
}

impl Plan {
    /// Whether its samples say who ran.
    pub fn follows_tasks(&self) -> bool {
        self.surveys_tasks || self.subject.lists_tasks()
    }

    /// Each group on each of its CPUs, in the order of `Sample::readings`.
    pub fn placements(&self) -> impl Iterator<Item = (usize, &Group, CpuId)> {
        let groups = self.groups.iter().enumerate().filter(|_| self.subject.counts_cpus());
        groups.flat_map(|(index, group)| group.cpus.iter().map(move |cpu| (index, group, cpu)))
    }

    pub fn why_absent(&self, kind: usize, name: &str) -> Reason {
        self.absent
            .iter()
            .find(|absent| absent.kind == kind && absent.name == name)
            .map_or(Reason::NotSelected, |absent| absent.reason)
    }

    pub(super) fn is_within_limits(&self) -> bool {
        self.columns.count() <= Columns::MOST
            && self.groups.iter().map(|group| group.counters.len().max(1)).sum::<usize>() <= 8 * Columns::MOST
    }
}
