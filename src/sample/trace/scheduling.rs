//! How the scheduler treats a task. The switch records do not say, so it is looked up when they are read.

use crate::base::units::Nanos;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scheduling {
    pub policy: Policy,
    /// Looked up only for a real-time or deadline task.
    pub is_kernel_thread: bool,
    /// Looked up only for an ordinary task that may be the workload.
    pub quota: Option<Quota>,
    /// What that quota has done in about the last second, if anything.
    #[serde(default)]
    pub throttled: Option<Throttled>,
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
