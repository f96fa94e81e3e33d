//! How each limit fared, in the shape of its JSON.

use super::spikes::{SpikeKind, SpikeReport};
use crate::{
    machine::CpuId,
    sample::trace::{Task, ThreadFigure, selector},
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    #[serde(rename = "max-intrusions")]
    Intrusions,
    #[serde(rename = "max-preemption")]
    Preemption,
    #[serde(rename = "max-idle")]
    Idle,
    #[serde(rename = "max-period")]
    Period,
    #[serde(rename = "max-smi")]
    Smi,
    #[serde(rename = "max-irq-rate")]
    IrqRate,
    #[serde(rename = "max-latency")]
    Latency,
    #[serde(rename = "max-run")]
    Run,
    #[serde(rename = "max-irq-time")]
    IrqTime,
    #[serde(rename = "max-noise")]
    Noise,
    #[serde(rename = "max-missed")]
    Missed,
    #[serde(rename = "max-chain")]
    Chain,
}

impl From<ThreadFigure> for Limit {
    fn from(figure: ThreadFigure) -> Self {
        match figure {
            ThreadFigure::Latency => Self::Latency,
            ThreadFigure::Run => Self::Run,
            ThreadFigure::Period => Self::Period,
            ThreadFigure::Preemption => Self::Preemption,
            ThreadFigure::Missed => Self::Missed,
        }
    }
}

impl Limit {
    pub fn spike_kind(self) -> Option<SpikeKind> {
        match self {
            Self::Latency => Some(SpikeKind::Latency),
            Self::Preemption => Some(SpikeKind::Preemption),
            Self::Chain => Some(SpikeKind::Chain),
            Self::Run => Some(SpikeKind::Run),
            Self::IrqTime => Some(SpikeKind::Interrupt),
            Self::Noise => Some(SpikeKind::Noise),
            Self::Period => Some(SpikeKind::Wait),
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
            Self::Noise => "max-noise",
            Self::Missed => "max-missed",
            Self::Chain => "max-chain",
        }
    }
}

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Outcome {
    Pass,
    Unknown,
    Fail,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LimitResult {
    pub limit: Limit,
    pub cpu: CpuId,
    pub status: Outcome,
    pub text: String,
    /// What the limit names, as typed. None if it binds all threads.
    pub threads: Option<String>,
}

impl LimitResult {
    /// Whether a spike is of the kind and the thread that this limit bounds.
    pub fn bounds(&self, spike: &SpikeReport) -> bool {
        let task = Task { tid: spike.tid, name: spike.thread.clone(), ..Task::default() };
        let names_it = |own: &String| self.limit == Limit::Chain || selector::matches_thread(own, &task);
        self.limit.spike_kind() == Some(spike.kind) && self.threads.as_ref().is_none_or(names_it)
    }
}
