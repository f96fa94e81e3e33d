//! A watch so far, in the shape of its JSON.

pub use super::{gap_report::*, length::Length, limit_report::*, spike_report::*};
use super::{gaps::GapKind, throttle::Throttle};
use crate::{
    base::{SCHEMA, error::Status},
    findings::{Finding, Severity},
    machine::{CpuId, CpuSet, HostIdentity, Vendor},
    metrics::Marks,
    sample::Pid,
};
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Exclusive,
    Disturbed,
    Unknown,
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Self::Exclusive => "exclusive",
            Self::Disturbed => "disturbed",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Report {
    /// A report that was stored in an earlier schema is printed in the present one.
    #[serde(skip_deserializing, default = "present_schema")]
    pub schema: u32,
    pub started: String,
    pub duration_s: f64,
    /// Why the watch ended; none while it runs, or if its recording was cut short.
    pub ended: Option<String>,
    pub cpus: Vec<CpuReport>,
    pub limits: Vec<LimitResult>,
    #[serde(deserialize_with = "findings")]
    pub audit: Vec<Finding>,
    /// None without limits.
    pub gate: Option<Gate>,
    /// Recordings of format 1 do not say.
    pub host: Option<HostIdentity>,
    /// It lies before `started`, and outside the duration.
    pub warmup_s: Option<f64>,
}

fn present_schema() -> u32 {
    SCHEMA
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Gate {
    pub status: Outcome,
    pub text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CpuReport {
    pub cpu: CpuId,
    pub verdict: Verdict,
    pub evidence: String,
    pub workload: Option<WorkloadReport>,
    pub lost_records: u64,
    pub throttles: u64,
    pub preemptions: Gaps,
    pub sleeps: Gaps,
    /// None where idle time cannot be told from an unseen task's.
    #[serde(serialize_with = "gaps_or_nulls", deserialize_with = "gaps_unless_nulls")]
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
    /// The latest, for the audit.
    #[serde(skip)]
    pub governor: Option<String>,
    /// For the names of the counters behind `thread_per_ref`.
    #[serde(skip)]
    pub vendor: Vendor,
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
    pub activations: u64,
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

fn findings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Finding>, D::Error> {
    #[derive(Deserialize)]
    struct Stored {
        id: String,
        #[serde(default)]
        severity: Severity,
        cpus: CpuSet,
        text: String,
    }
    // A newer pmctop may have ids that this one lacks. A report is read once, so they can stay for good.
    let keep = |Stored { id, severity, cpus, text }| Finding::new(id.leak(), severity, cpus, text);
    Ok(Vec::deserialize(deserializer)?.into_iter().map(keep).collect())
}

impl Report {
    /// The worst spike of a kind that broke a limit on this CPU, or else the worst of all.
    pub fn worst_spike<'a>(&self, cpu: &'a CpuReport) -> Option<&'a SpikeReport> {
        let broke_limit = |spike: &&SpikeReport| {
            let mut broken = self.limits.iter().filter(|own| own.cpu == cpu.cpu && own.status == Outcome::Fail);
            broken.any(|own| own.limit.spike_kind() == Some(spike.kind))
        };
        cpu.spikes.iter().find(broke_limit).or(cpu.spikes.first())
    }

    pub fn status(&self) -> Status {
        match self.gate.as_ref().map(|gate| gate.status) {
            Some(Outcome::Fail) => Status::FAILED,
            Some(Outcome::Unknown) => Status::UNMEASURABLE,
            None if self.cpus.iter().any(|cpu| cpu.verdict == Verdict::Unknown) => Status::UNMEASURABLE,
            Some(Outcome::Pass) | None => Status::FINE,
        }
    }
}

impl CpuReport {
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
