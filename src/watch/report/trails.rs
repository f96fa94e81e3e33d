//! The chain of wakers behind a spike, and the CPUs that were traced to find it, in the shape of their JSON.

use super::length::Length;
use crate::{
    machine::{CpuId, CpuSet},
    sample::Pid,
};
use serde::{Deserialize, Serialize};

/// A task that had a part in a spike, with how it was scheduled then.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Party {
    pub name: String,
    pub pid: Pid,
    pub tid: Pid,
    pub policy: Option<String>,
    pub priority: Option<u32>,
    pub affinity: Option<CpuSet>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TrailReport {
    pub steps: Vec<StepReport>,
    pub end: String,
    pub inversion: bool,
    pub text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StepReport {
    pub thread: String,
    pub tid: Pid,
    pub cpu: CpuId,
    pub link: String,
    /// Of the task before it. The next four add up to this.
    pub wait_us: Length,
    pub running_us: Length,
    pub runnable_us: Length,
    pub blocked_us: Length,
    pub untraced_us: Length,
    /// The threads that ran while it was runnable, the longest first.
    pub behind: Vec<Pid>,
}

/// What a CPU that is not watched wrote down for the trails.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TracedCpu {
    pub cpu: CpuId,
    /// The names of those for which its tracing began.
    pub tasks: Vec<String>,
    pub traced_s: f64,
    /// The switches, wakings and moves that it wrote down in that time.
    pub records: u64,
    /// The first few times at which it lost records.
    pub losses: Vec<String>,
    /// At some time it was wanted, and could not be traced.
    pub left_out: bool,
}
