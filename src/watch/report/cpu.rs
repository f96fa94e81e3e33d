//! One watched CPU, in the shape of its JSON.

use super::{
    gaps::{GapKind, Gaps},
    length::Length,
    probe::ProbeReport,
    spikes::{RunCounters, SpikeReport},
    throttles::{Throttle, ThrottleReport},
};
use crate::{
    machine::{CpuId, CpuSet, Vendor},
    metrics::Marks,
    sample::Pid,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Verdict {
    Exclusive,
    Disturbed,
    Unknown,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CpuReport {
    pub cpu: CpuId,
    pub verdict: Verdict,
    pub evidence: String,
    pub workload: Option<WorkloadReport>,
    pub lost_records: u64,
    pub throttles: u64,
    /// How often a thread of the workload came here from another watched CPU. None if there is no other.
    pub migrations: Option<u64>,
    pub preemptions: Gaps,
    pub sleeps: Gaps,
    /// None where idle time cannot be told from an unseen task's.
    #[serde(serialize_with = "super::gaps::gaps_or_nulls", deserialize_with = "super::gaps::gaps_unless_nulls")]
    pub idle: Option<Gaps>,
    pub unexplained_us: Length,
    pub worst_gaps: Vec<WorstGap>,
    pub intruders: Vec<Intruder>,
    pub threads: Vec<PeriodicThread>,
    pub interrupts: Vec<Named>,
    pub irq_per_s: Option<f64>,
    pub softirqs: Vec<Named>,
    pub handlers: Vec<HandlerReport>,
    pub smi: Option<u64>,
    pub steal_us: Option<Length>,
    pub siblings: Vec<Sibling>,
    pub ipc: Option<f64>,
    pub thread_per_ref: Option<f64>,
    /// Between the first and the last read of the counters.
    pub own_interrupts: u64,
    /// Those of `own_interrupts` that came from counters overflowing or taking turns.
    #[serde(default)]
    pub counter_interrupts: u64,
    /// The events of `-e`, over the whole watch. They are read at its end.
    #[serde(default)]
    pub counts: BTreeMap<String, Option<f64>>,
    /// Of the figures above, and of the events.
    #[serde(flatten)]
    pub marks: Marks,
    /// The `throttles` and `overruns`, by cause.
    #[serde(default)]
    pub throttled_by: Vec<ThrottleReport>,
    /// How often a SCHED_DEADLINE thread used up its own runtime. That is its own doing, unlike the `throttles`.
    #[serde(default)]
    pub overruns: u64,
    /// Of all the workload's threads.
    pub latency: Option<Gaps>,
    pub latency_missing: Option<String>,
    /// The longest activation of any of them.
    pub max_run_us: Option<Length>,
    #[serde(default)]
    pub lost_tracepoint_records: u64,
    /// These two need `--trace-irqs`.
    pub interrupt_time: Option<Gaps>,
    pub available_pct: Option<f64>,
    /// The worst of each kind. The one that cost the workload most time comes first.
    #[serde(default)]
    pub spikes: Vec<SpikeReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probe: Option<ProbeReport>,
    /// The latest, for the audit.
    #[serde(skip)]
    pub governor: Option<String>,
    /// For the names of the counters behind `thread_per_ref`.
    #[serde(skip)]
    pub vendor: Vendor,
}

impl CpuReport {
    /// `None` if no thread was woken.
    pub fn latencies(&self) -> Option<&Gaps> {
        self.latency.as_ref().filter(|latency| latency.count > 0)
    }

    /// What a spinning probe lost.
    pub fn noise(&self) -> Option<&Gaps> {
        self.probe.as_ref()?.noise()
    }

    pub fn throttled_by(&self, cause: Throttle) -> Option<&ThrottleReport> {
        self.throttled_by.iter().find(|report| report.cause == cause)
    }

    pub fn unexpected_intruders(&self) -> impl Iterator<Item = &Intruder> {
        self.intruders.iter().filter(|intruder| !intruder.allowed)
    }

    pub fn intrusions(&self) -> u64 {
        self.unexpected_intruders().map(|intruder| intruder.runs).fold(0, u64::saturating_add)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WorkloadReport {
    pub name: String,
    pub pid: Option<Pid>,
    pub chosen_by: ChosenBy,
    pub held_pct: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChosenBy {
    Pid,
    Command,
    Longest,
    /// It is a real-time process, and another held the CPU longer.
    RealTime,
    Thread,
    Probe,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WorstGap {
    pub kind: GapKind,
    pub time: String,
    pub at_s: f64,
    pub length_us: Length,
    pub cause: String,
    pub open: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Intruder {
    pub name: String,
    pub tasks: u64,
    pub runs: u64,
    pub total_us: Length,
    pub max_us: Length,
    pub period_us: Option<Length>,
    /// By `--allow`.
    #[serde(default)]
    pub allowed: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PeriodicThread {
    pub tid: Pid,
    pub name: String,
    /// These are the latest that were looked up.
    pub policy: Option<String>,
    pub priority: Option<u32>,
    pub affinity: Option<CpuSet>,
    pub activations: u64,
    /// None if it keeps no steady pace, or wake-ups are not traced.
    pub missed_cycles: Option<u64>,
    /// Its moves between the watched CPUs. None if only one is watched, or no workload was named.
    pub migrations: Option<u64>,
    pub period: Spread,
    pub run: Spread,
    #[serde(flatten)]
    pub wakeups: ThreadLatency,
    /// The median of each figure over its activations, with `--counters`.
    pub typical: Option<RunCounters>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ThreadLatency {
    pub latency: Option<Gaps>,
    /// The two parts of it: until the timer fired, and from the waking on.
    pub timer_latency: Option<Gaps>,
    pub thread_latency: Option<Gaps>,
    pub latency_missing: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Spread {
    pub min_us: Length,
    /// None if none has ended, and for a thread that began when thousands were already being followed.
    pub p99_us: Option<Length>,
    pub max_us: Length,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Named {
    pub name: String,
    pub count: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HandlerReport {
    pub name: String,
    pub count: u64,
    pub total_us: Length,
    pub max_us: Length,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sibling {
    pub cpu: CpuId,
    pub busy_pct: Option<f64>,
}
