//! The measuring thread that `--probe` puts on each watched CPU.

use crate::base::units::Nanos;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Probe {
    /// It sleeps until each multiple of the period. The priority is SCHED_FIFO's, or 0 for SCHED_OTHER.
    Tick { period: Nanos, priority: u32 },
    /// It reads the clock without a pause, under SCHED_OTHER. A step of `threshold` or more is noise.
    Spin { threshold: Nanos },
}
