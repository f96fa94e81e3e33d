//! The time since the boot, by which files age. Nobody can set it.

use crate::{base::units::Nanos, collect::clock, machine::SysDir};

/// What the kernel's clocks say at one moment.
#[derive(Debug, Clone)]
pub struct Boot {
    pub id: String,
    pub uptime: Nanos,
    /// See `SeriesFile::booted_at`.
    pub booted_at: i64,
}

impl Boot {
    pub fn read() -> Self {
        Self::with_id(SysDir::live().text("proc/sys/kernel/random/boot_id").unwrap_or_default())
    }

    /// Reads only the clocks.
    pub fn with_id(id: String) -> Self {
        let uptime = clock::suspended() + clock::now();
        Self { id, uptime, booted_at: clock::unix_time() as i64 - uptime as i64 }
    }

    /// The clock may have been set since `earlier`, and either before or after a sample that has just ended.
    pub fn booted_at_for(&self, unix_time: Nanos, earlier: &Self) -> i64 {
        let error = |booted_at: i64| uptime_at(unix_time, booted_at).abs_diff(self.uptime);
        if error(earlier.booted_at) < error(self.booted_at) { earlier.booted_at } else { self.booted_at }
    }
}

pub fn uptime_at(unix_time: Nanos, booted_at: i64) -> Nanos {
    unix_time.saturating_add_signed(booted_at.saturating_neg())
}
