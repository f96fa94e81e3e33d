//! How the scheduler treats a task. The switch records do not say, so it is looked up when they are read.

use crate::{base::units::Nanos, machine::CpuSet};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scheduling {
    pub policy: Policy,
    /// Looked up only for a real-time or deadline task, one that has a single CPU, and one with a `/` in its name.
    pub is_kernel_thread: bool,
    /// Looked up only for an ordinary task that may be the workload.
    pub quota: Option<Quota>,
    /// What that quota has done in about the last second, if anything.
    #[serde(default)]
    pub throttled: Option<Throttled>,
    /// The kernel's number of the policy, which tells apart those that `Policy` treats alike.
    #[serde(default)]
    pub policy_number: Option<u32>,
    #[serde(default)]
    pub affinity: Option<CpuSet>,
    /// The CPUs beyond which no affinity can go. Looked up only for a task that seems confined.
    #[serde(default)]
    pub cpuset: Option<CpuSet>,
}

impl Scheduling {
    /// As `chrt` spells it in its flags.
    pub fn policy_name(&self) -> Option<&'static str> {
        let names = ["other", "fifo", "rr", "batch", "iso", "idle", "deadline", "ext"];
        names.get(self.policy_number? as usize).copied()
    }

    /// Whether it runs ahead of every ordinary task.
    pub fn is_real_time(&self) -> bool {
        matches!(self.policy, Policy::RealTime { .. } | Policy::Deadline { .. })
    }

    /// Whether it is known to take the CPU from the other.
    pub fn outranks(&self, other: &Self) -> bool {
        let rank = |own: &Self| if let Policy::Deadline { .. } = own.policy { Some(u32::MAX) } else { own.priority() };
        rank(self).zip(rank(other)).is_some_and(|(own, theirs)| own > theirs)
    }

    /// As `chrt` gives it: 0 under every policy but SCHED_FIFO and SCHED_RR.
    pub fn priority(&self) -> Option<u32> {
        match self.policy {
            Policy::Unknown => None,
            Policy::RealTime { priority } => Some(priority),
            Policy::Normal | Policy::Deadline { .. } => Some(0),
        }
    }
}

/// How often a quota stopped its cgroup, and for how long. The time is a sum over the CPUs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Throttled {
    pub count: u64,
    pub time: Nanos,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Policy {
    /// The task was gone before it could be asked, or the recording is of format 1.
    #[default]
    Unknown,
    Normal,
    /// SCHED_FIFO or SCHED_RR. The higher priority runs first.
    RealTime {
        priority: u32,
    },
    /// SCHED_DEADLINE: it may run for `runtime` of each `period`.
    Deadline {
        runtime: Nanos,
        period: Nanos,
    },
}

/// The tasks of a cgroup may together run for `runtime` of each `period`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Quota {
    /// The file that sets it.
    pub file: String,
    pub runtime: Nanos,
    pub period: Nanos,
}

impl Quota {
    /// How many CPUs it can keep busy.
    pub fn cpus(&self) -> f64 {
        self.runtime as f64 / self.period as f64
    }
}
