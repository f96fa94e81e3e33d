//! A spike, in the shape of its JSON.

use super::{
    length::Length,
    stacks::SpikeStack,
    trails::{Party, TrailReport},
};
use crate::sample::Pid;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum SpikeKind {
    #[default]
    Latency,
    Preemption,
    Run,
    Chain,
    Interrupt,
    Noise,
    /// A wait for work, which was long because the thread's waker was preempted.
    Wait,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Timer,
    Interrupt,
    Softirq,
    Task,
    Throttle,
    Blocked,
    Own,
    IdleExit,
    /// A spinning probe lost the time, though by the kernel's records it was running.
    Unseen,
    Unknown,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Part {
    pub cause: Cause,
    pub name: String,
    pub us: Length,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SpikeEvent {
    /// From the start of the spike.
    pub at_us: Length,
    pub text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SpikeReport {
    pub time: String,
    pub at_s: f64,
    pub kind: SpikeKind,
    pub thread: String,
    pub tid: Pid,
    pub duration_us: Length,
    /// It had not ended when the report was made.
    pub open: bool,
    pub text: String,
    pub fix: Option<String>,
    /// The first that the fix gives, for a root shell.
    pub command: Option<String>,
    /// Where the thread was blocked for a tenth of the spike or more.
    pub trail: Option<TrailReport>,
    /// The thread, its wakers, and the tasks that had their CPUs.
    #[serde(default)]
    pub parties: Vec<Party>,
    /// In the order in which they began. They add up to the duration.
    pub parts: Vec<Part>,
    pub events: Vec<SpikeEvent>,
    /// Of a run, with `--counters`.
    pub counters: Option<RunCounters>,
    /// With `--stacks`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack: Option<SpikeStack>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct RunCounters {
    pub instructions: Option<u64>,
    pub ipc: Option<f64>,
    pub ghz: Option<f64>,
    pub cache_mpki: Option<f64>,
    pub page_faults: Option<u64>,
}
