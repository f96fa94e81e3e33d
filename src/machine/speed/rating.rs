//! How fast each CPU is built to run. Cores of one design can differ in this, as with Zen 5 and 5c, or Speed Select.

use super::cpufreq::Policy;
use crate::machine::{cpuset::CpuId, sysdir::SysDir};
use serde::{Deserialize, Serialize};

/// A limit that someone has set is no part of it. What the machine does not state is `None`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Rating {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_khz: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_khz: Option<u64>,
    /// The scheduler's measure, in which the fastest CPU has 1024.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<u64>,
    /// On AMD only this may tell compact cores from full ones, since the kernel can derive one top clock for both.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub highest_perf: Option<u64>,
}

impl Rating {
    /// The kernel may read the base clock and `highest_perf` from the CPU's own registers, which interrupts it.
    pub fn read(root: &SysDir, cpu: CpuId) -> Self {
        let dir = root.cpu_dir(cpu);
        let positive = |file| dir.value::<u64>(file).filter(|&value| value > 0);
        Self {
            base_khz: positive("cpufreq/base_frequency"),
            max_khz: Policy::of(root, cpu).top_khz(),
            capacity: positive("cpu_capacity"),
            highest_perf: positive("acpi_cppc/highest_perf"),
        }
    }

    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }

    pub fn max_ghz(&self) -> Option<f64> {
        self.max_khz.map(|khz| khz as f64 / 1e6)
    }

    /// Whether some measure that both state is less than `share` of the other's.
    pub fn is_below(&self, other: &Self, share: f64) -> bool {
        let measures = |own: &Self| [own.base_khz, own.max_khz, own.capacity, own.highest_perf];
        let mut stated = measures(self).into_iter().zip(measures(other)).filter_map(|(own, other)| own.zip(other));
        stated.any(|(own, other)| (own as f64) < share * other as f64)
    }
}
