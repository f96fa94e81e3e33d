//! An Intel processor's model-specific registers, through `/dev/cpu/N/msr`. They are only read, which takes root.

use crate::machine::{cpuset::CpuId, sysdir::SysDir};
use std::{fs::File, os::unix::fs::FileExt};

/// The status bits of `MSR_CORE_PERF_LIMIT_REASONS`, where Skylake's client processors have them.
pub mod limit_reason {
    /// Something outside the processor asserts its PROCHOT pin.
    pub const PROCHOT: u64 = 1 << 0;
    pub const THERMAL: u64 = 1 << 1;
    pub const AVERAGE_THERMAL: u64 = 1 << 5;
    pub const REGULATOR_THERMAL: u64 = 1 << 6;
    pub const PL1: u64 = 1 << 10;
    pub const PL2: u64 = 1 << 11;
}

/// The registers as one CPU sees them. A read interrupts that CPU.
pub struct Msr {
    pub cpu: CpuId,
    device: File,
}

impl Msr {
    pub fn open(root: &SysDir, cpu: CpuId) -> Option<Self> {
        // Opening a device whose driver is not loaded would load it.
        if !root.has("sys/class/msr") {
            return None;
        }
        Some(Self { cpu, device: File::open(root.path().join(format!("dev/cpu/{cpu}/msr"))).ok()? })
    }

    pub fn read(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.device.read_exact_at(&mut bytes, address).ok()?;
        Some(u64::from_le_bytes(bytes))
    }
}
