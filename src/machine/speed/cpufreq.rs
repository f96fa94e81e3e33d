//! One CPU's cpufreq policy. Its files are in the kernel's memory, so reading them interrupts no CPU.
//!
//! acpi-cpufreq knows only the P-states, which end at the base clock. In the top one the processor boosts by itself, so
//! a `scaling_max_freq` at that P-state caps nothing.

use crate::machine::{cpuset::CpuId, sysdir::SysDir};

/// From the fastest to the most saving.
pub const ENERGY_PREFERENCES: [&str; 4] = ["performance", "balance_performance", "balance_power", "power"];

pub struct Policy {
    pub dir: SysDir,
    cpus_dir: SysDir,
}

impl Policy {
    pub fn of(root: &SysDir, cpu: CpuId) -> Self {
        Self { dir: root.cpu_dir(cpu).join("cpufreq"), cpus_dir: root.cpus_dir() }
    }

    /// `intel_pstate` has a switch of its own, with the opposite sense, and amd-pstate may have one only for each policy.
    pub fn allows_turbo(&self) -> Option<bool> {
        if let Some(no_turbo) = self.cpus_dir.value::<u8>("intel_pstate/no_turbo") {
            return Some(no_turbo == 0);
        }
        self.cpus_dir.value::<u8>("cpufreq/boost").or_else(|| self.dir.value("boost")).map(|boost| boost == 1)
    }

    fn top_p_state_khz(&self) -> Option<u64> {
        self.dir.text("scaling_driver").filter(|driver| driver == "acpi-cpufreq")?;
        self.dir.text("scaling_available_frequencies")?.split(' ').filter_map(|khz| khz.parse().ok()).max()
    }

    /// Whether the processor may run above a `scaling_max_freq` of this value.
    pub fn boosts_above(&self, khz: u64) -> bool {
        self.top_p_state_khz().is_some_and(|top| khz >= top) && self.allows_turbo() == Some(true)
    }

    /// The highest clock that the CPU has. Where the firmware does not state how far it boosts, `cpuinfo_max_freq` is
    /// only the top P-state.
    pub fn top_khz(&self) -> Option<u64> {
        let stated = self.dir.value("cpuinfo_max_freq").filter(|&khz| khz > 0)?;
        let leaves_out_boost = self.top_p_state_khz() == Some(stated) && self.allows_turbo() == Some(true);
        (!leaves_out_boost).then_some(stated)
    }

    /// The highest `scaling_max_freq` that can be set.
    pub fn uncapped_khz(&self) -> Option<u64> {
        self.top_p_state_khz().or_else(|| self.dir.value("cpuinfo_max_freq"))
    }
}
