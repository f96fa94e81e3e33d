//! The whole report of a watch.

use super::{
    cpu::{CpuReport, Verdict},
    length::Length,
    limits::{LimitResult, Outcome},
    spikes::SpikeReport,
};
use crate::{
    base::{SCHEMA, error::Status},
    findings::{Finding, Severity},
    machine::{CpuSet, HostIdentity},
    metrics::{
        Figure, Mark,
        compare::{Summary, SummaryLine},
    },
};
use serde::{Deserialize, Deserializer, Serialize};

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

fn microseconds(length: Length) -> f64 {
    length.0 as f64 / 1e3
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

    fn line(
        &self,
        key: &str,
        worse: fn(f64, f64) -> f64,
        of: impl Fn(&CpuReport) -> Option<f64>,
    ) -> Option<SummaryLine> {
        let mut value = Figure::exact(self.cpus.iter().filter_map(of).reduce(worse)?);
        let missed_some = |cpu: &CpuReport| {
            cpu.lost_records > 0 || cpu.lost_tracepoint_records > 0 || cpu.verdict == Verdict::Unknown
        };
        if self.cpus.iter().any(missed_some) {
            value = value.with_mark(Mark::Partial);
        }
        Some(SummaryLine::plain(key, value))
    }

    /// The figures that `diff` compares, each the worst of its CPUs. Watches differ in length, so counts are given
    /// as rates.
    pub fn summary(&self) -> Summary {
        let rate = |count: u64| (self.duration_s > 0.0).then(|| count as f64 / self.duration_s);
        let longest_period = |cpu: &CpuReport| cpu.threads.iter().map(|thread| thread.period.max_us).max();
        let lines = [
            self.line("latency_max_us", f64::max, |cpu| Some(microseconds(cpu.latencies()?.max_us))),
            self.line("latency_p99_us", f64::max, |cpu| Some(microseconds(cpu.latencies()?.p99_us))),
            self.line("run_max_us", f64::max, |cpu| cpu.max_run_us.map(microseconds)),
            self.line("period_max_us", f64::max, |cpu| longest_period(cpu).map(microseconds)),
            self.line("preemption_max_us", f64::max, |cpu| Some(microseconds(cpu.preemptions.max_us))),
            self.line("preemptions_per_s", f64::max, |cpu| rate(cpu.preemptions.count)),
            self.line("intrusions_per_s", f64::max, |cpu| rate(cpu.intrusions())),
            self.line("throttles_per_s", f64::max, |cpu| rate(cpu.throttles)),
            self.line("interrupts_per_s", f64::max, |cpu| cpu.irq_per_s),
            self.line("interrupt_max_us", f64::max, |cpu| Some(microseconds(cpu.interrupt_time.as_ref()?.max_us))),
            self.line("available_pct", f64::min, |cpu| cpu.available_pct),
        ];
        Summary {
            processor: self.host.as_ref().map_or("an unknown processor".into(), |host| host.processor.clone()),
            seconds: self.duration_s,
            lines: lines.into_iter().flatten().collect(),
            host: self.host.clone(),
            ..Summary::default()
        }
    }
}
