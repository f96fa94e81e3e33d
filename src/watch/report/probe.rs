//! What a probe measured on one CPU, in the shape of its JSON.

use super::{gaps::Gaps, length::Length};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProbeReport {
    #[serde(flatten)]
    pub kind: ProbeKind,
    /// Of the latencies, or of the noise.
    pub median_us: Option<Length>,
    pub lost_records: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ProbeKind {
    /// Its latencies are the CPU's.
    Tick {
        period_us: Length,
        priority: u32,
    },
    Spin {
        threshold_us: Length,
        noise: Gaps,
        sources: Vec<NoiseShare>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum NoiseSource {
    Tasks,
    Interrupts,
    Softirqs,
    Unseen,
    Unknown,
}

/// One source's part in the noise. The totals of all sources add up to that of the noise.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NoiseShare {
    pub name: NoiseSource,
    #[serde(flatten)]
    pub time: Gaps,
}

impl ProbeReport {
    pub fn noise(&self) -> Option<&Gaps> {
        if let ProbeKind::Spin { noise, .. } = &self.kind { Some(noise) } else { None }
    }

    pub fn sources(&self) -> &[NoiseShare] {
        if let ProbeKind::Spin { sources, .. } = &self.kind { sources } else { &[] }
    }

    /// Completes "a probe that ...".
    pub fn describe(&self) -> String {
        match self.kind {
            ProbeKind::Tick { period_us, priority: 0 } => format!("wakes every {period_us} under SCHED_OTHER"),
            ProbeKind::Tick { period_us, priority } => format!("wakes every {period_us} under SCHED_FIFO {priority}"),
            ProbeKind::Spin { .. } => "spins under SCHED_OTHER".into(),
        }
    }
}
