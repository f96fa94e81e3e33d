//! Why the scheduler keeps a thread off a CPU that no other task is taking.

use super::length::Length;
use crate::sample::trace::Policy;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Throttle {
    /// Its cgroup has used up its quota.
    Quota,
    /// Real-time tasks have used up `sched_rt_runtime_us`.
    RealTime,
    /// A SCHED_DEADLINE thread has used up its own runtime.
    Deadline,
    Unknown,
}

impl Throttle {
    /// Each policy has one way of being throttled.
    pub fn of(policy: Policy) -> Self {
        match policy {
            Policy::Normal => Self::Quota,
            Policy::RealTime { .. } => Self::RealTime,
            Policy::Deadline { .. } => Self::Deadline,
            Policy::Unknown => Self::Unknown,
        }
    }

    pub fn allowance(self) -> &'static str {
        match self {
            Self::Quota => "its cgroup's CPU quota",
            Self::RealTime => "kernel.sched_rt_runtime_us",
            Self::Deadline => "its SCHED_DEADLINE runtime",
            Self::Unknown => "its allowance",
        }
    }

    pub fn cause(self) -> &'static str {
        match self {
            Self::Quota => "throttled: its cgroup's CPU quota was used up",
            Self::RealTime => "throttled: the share of real-time tasks was used up",
            Self::Deadline => "throttled: its SCHED_DEADLINE runtime was used up",
            Self::Unknown => "throttled: the CPU idled",
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ThrottleReport {
    pub cause: Throttle,
    pub count: u64,
    /// These three describe a cgroup's quota, where it could be read.
    pub file: Option<String>,
    pub runtime_us: Option<Length>,
    pub period_us: Option<Length>,
}
