//! How each limit fared, in the shape of its JSON.

use super::spikes::SpikeKind;
use crate::machine::CpuId;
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
}
