//! A watch so far, in the shape of its JSON.

use super::{distribution::Distribution, gaps::GapKind, throttle::Throttle};
pub use super::{length::Length, spike_report::*};
use crate::{
    base::{
        error::Status,
        units::{Nanos, SECOND},
    },
    machine::{CpuId, HostIdentity},
    metrics::Finding,
    sample::Pid,
};
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;

/// The upper bounds of a histogram's bins; one more bin holds the rest.
const BIN_EDGES_US: [Nanos; 12] = [3, 10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000];

/// The finer bins divide each power of ten at these tenths.
const FINE_STEPS: [Nanos; 6] = [10, 15, 20, 30, 50, 70];

/// From 1 us to 1 s.
fn fine_edges() -> Vec<Nanos> {
    let mut edges = Vec::new();
    for power in 2..8 {
        edges.extend(FINE_STEPS.map(|step| step * Nanos::pow(10, power)));
    }
    edges.push(SECOND);
    edges
}

fn bins(lengths: &Distribution, edges: &[Nanos]) -> Vec<Bin> {
    let mut bins = Vec::new();
    for (index, count) in lengths.counts_between(edges).into_iter().enumerate() {
        bins.push(Bin { below_us: edges.get(index).copied().map(Length), count });
    }
    bins
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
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

#[derive(Debug, Clone, Serialize)]
pub struct Report {
    pub schema: u32,
    pub started: String,
    pub duration_s: f64,
    /// Why the watch ended; none while it runs, or if its recording was cut short.
    pub ended: Option<String>,
    pub cpus: Vec<CpuReport>,
    pub limits: Vec<LimitResult>,
    pub audit: Vec<Finding>,
    /// None without limits.
    pub gate: Option<Gate>,
    /// Recordings of format 1 do not say.
    pub host: Option<HostIdentity>,
    /// It lies before `started`, and outside the duration.
    pub warmup_s: Option<f64>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Gate {
    pub status: Outcome,
    pub text: String,
}

#[derive(Debug, Clone, Serialize)]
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
    #[serde(serialize_with = "gaps_or_nulls")]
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
    pub counter_interrupts: u64,
    /// The events of `-e`, over the whole watch. They are read at its end.
    pub counts: BTreeMap<String, Option<f64>>,
    /// The keys of the figures and the events that are estimates.
    pub estimated: Vec<String>,
    /// The `throttles` and `overruns`, by cause.
    pub throttled_by: Vec<ThrottleReport>,
    /// How often a SCHED_DEADLINE thread used up its own runtime. That is its own doing, unlike the `throttles`.
    pub overruns: u64,
    /// Of all the workload's threads.
    pub latency: Option<Gaps>,
    pub latency_missing: Option<String>,
    /// The longest activation of any of them.
    pub max_run_us: Option<Length>,
    pub lost_tracepoint_records: u64,
    /// These two need `--trace-irqs`.
    pub interrupt_time: Option<Gaps>,
    pub available_pct: Option<f64>,
    /// The worst of each kind. The one that cost the workload most time comes first.
    pub spikes: Vec<SpikeReport>,
    /// The latest, for the audit.
    #[serde(skip)]
    pub governor: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ThrottleReport {
    pub cause: Throttle,
    pub count: u64,
    /// These three describe a cgroup's quota, where it could be read.
    pub file: Option<String>,
    pub runtime_us: Option<Length>,
    pub period_us: Option<Length>,
}

#[derive(Debug, Clone, Serialize)]
pub struct WorkloadReport {
    pub name: String,
    pub pid: Option<Pid>,
    pub chosen_by: ChosenBy,
    pub held_pct: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChosenBy {
    Pid,
    Command,
    Longest,
    /// It is a real-time process, and another held the CPU longer.
    RealTime,
    Thread,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Gaps {
    pub count: u64,
    pub total_us: Length,
    pub max_us: Length,
    pub p99_us: Length,
    pub histogram: Vec<Bin>,
    /// Where scripts rely on the coarse bins of `histogram`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fine_histogram: Option<Vec<Bin>>,
}

impl Gaps {
    /// With the coarse bins, and the fine ones beside them.
    pub(super) fn of(lengths: &Distribution) -> Self {
        let fine = Self::fine(lengths);
        let histogram = bins(lengths, &BIN_EDGES_US.map(|edge| edge * 1000));
        Self { histogram, fine_histogram: Some(fine.histogram), ..fine }
    }

    pub(super) fn fine(lengths: &Distribution) -> Self {
        Self {
            count: lengths.count,
            total_us: Length(lengths.total),
            max_us: Length(lengths.max),
            p99_us: Length(lengths.quantile(0.99)),
            histogram: bins(lengths, &fine_edges()),
            fine_histogram: None,
        }
    }

    pub fn finest_bins(&self) -> &[Bin] {
        self.fine_histogram.as_ref().unwrap_or(&self.histogram)
    }
}

fn gaps_or_nulls<S: Serializer>(gaps: &Option<Gaps>, serializer: S) -> Result<S::Ok, S::Error> {
    match gaps {
        Some(gaps) => gaps.serialize(serializer),
        None => serializer.collect_map(["count", "total_us", "max_us", "p99_us", "histogram"].map(|key| (key, ()))),
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Bin {
    pub below_us: Option<Length>,
    pub count: u64,
}

#[derive(Debug, Clone, Serialize)]
pub struct WorstGap {
    pub kind: GapKind,
    pub time: String,
    pub at_s: f64,
    pub length_us: Length,
    pub cause: String,
    pub open: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct Intruder {
    pub name: String,
    pub tasks: u64,
    pub runs: u64,
    pub total_us: Length,
    pub max_us: Length,
    pub period_us: Option<Length>,
    /// By `--allow`.
    pub allowed: bool,
}

#[derive(Debug, Clone, Serialize)]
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

#[derive(Debug, Clone, Default, Serialize)]
pub struct ThreadLatency {
    pub latency: Option<Gaps>,
    /// The two parts of it: until the timer fired, and from the waking on.
    pub timer_latency: Option<Gaps>,
    pub thread_latency: Option<Gaps>,
    pub latency_missing: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Spread {
    pub min_us: Length,
    /// None for a thread that began when thousands were already being followed.
    pub p99_us: Option<Length>,
    pub max_us: Length,
}

#[derive(Debug, Clone, Serialize)]
pub struct Named {
    pub name: String,
    pub count: u64,
}

#[derive(Debug, Clone, Serialize)]
pub struct HandlerReport {
    pub name: String,
    pub count: u64,
    pub total_us: Length,
    pub max_us: Length,
}

#[derive(Debug, Clone, Serialize)]
pub struct Sibling {
    pub cpu: CpuId,
    pub busy_pct: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    Intrusions,
    Preemption,
    Idle,
    Period,
    Smi,
    IrqRate,
    Latency,
    Run,
    IrqTime,
}

impl Limit {
    pub fn spike_kind(self) -> Option<SpikeKind> {
        match self {
            Self::Latency => Some(SpikeKind::Latency),
            Self::Preemption => Some(SpikeKind::Preemption),
            Self::Run => Some(SpikeKind::Run),
            Self::IrqTime => Some(SpikeKind::Interrupt),
            _ => None,
        }
    }

    pub fn flag(self) -> &'static str {
        match self {
            Self::Intrusions => "max-intrusions",
            Self::Preemption => "max-preemption",
            Self::Idle => "max-idle",
            Self::Period => "max-period",
            Self::Smi => "max-smi",
            Self::IrqRate => "max-irq-rate",
            Self::Latency => "max-latency",
            Self::Run => "max-run",
            Self::IrqTime => "max-irq-time",
        }
    }
}

impl Serialize for Limit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.flag())
    }
}

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Pass,
    Unknown,
    Fail,
}

impl Outcome {
    pub fn word(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Unknown => "unknown",
            Self::Fail => "fail",
        }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct LimitResult {
    pub limit: Limit,
    pub cpu: CpuId,
    pub status: Outcome,
    pub text: String,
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
        self.unexpected_intruders().map(|intruder| intruder.runs).sum()
    }
}
