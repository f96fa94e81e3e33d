//! The whole report of a watch.

use super::{
    chains::ChainReport,
    cpu::{CpuReport, Verdict},
    limits::{LimitResult, Outcome},
    spikes::SpikeReport,
    trails::TracedCpu,
};
use crate::{
    base::{SCHEMA, error::Status},
    findings::{Finding, Severity},
    machine::{CpuSet, HostIdentity},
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
    #[serde(default)]
    pub chains: Vec<ChainReport>,
    /// The moves of the workload's threads between the watched CPUs. None if only one is watched.
    pub migrations: Option<u64>,
    pub limits: Vec<LimitResult>,
    #[serde(deserialize_with = "findings")]
    pub audit: Vec<Finding>,
    /// None without limits.
    pub gate: Option<Gate>,
    /// Recordings of format 1 do not say.
    pub host: Option<HostIdentity>,
    /// It lies before `started`, and outside the duration.
    pub warmup_s: Option<f64>,
    /// Those that were not watched, and were traced for a waker.
    #[serde(default)]
    pub traced_cpus: Vec<TracedCpu>,
    /// The CPUs on which the switches of the workload's own lower threads were recorded, and no others.
    #[serde(default)]
    pub followed_threads: Vec<TracedCpu>,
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

impl Report {
    /// The worst spike of a kind that broke a limit on this CPU, or else the worst of all.
    pub fn worst_spike<'a>(&self, cpu: &'a CpuReport) -> Option<&'a SpikeReport> {
        let broke_limit = |spike: &&SpikeReport| {
            let mut broken = self.limits.iter().filter(|own| own.cpu == cpu.cpu && own.status == Outcome::Fail);
            broken.any(|own| own.bounds(spike))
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
