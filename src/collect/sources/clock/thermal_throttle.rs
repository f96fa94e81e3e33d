//! The kernel's counts of thermal throttling on Intel. It counts an episode once, when it begins, so a core that stays
//! hot adds nothing. The counts are in memory, and reading them interrupts no CPU.

use crate::{
    collect::sources::{
        sensor::{read_within, why_missing},
        source::{Host, Listed, Refresh, Source},
    },
    machine::{CpuSet, Machine, SysDir, Vendor},
    sample::{
        ChannelInfo,
        ChannelScope::{self, Core, Package},
        Reason,
    },
};

const CORE_THROTTLES: ChannelInfo =
    ChannelInfo::counter("core_throttles", Core, "episodes", "Episodes of thermal throttling that began on the core")
        .on_need();
/// One file for each package, which interrupts nobody, tells when the temperatures are worth reading.
const PACKAGE_THROTTLES_SINCE_BOOT: ChannelInfo = ChannelInfo::gauge(
    "package_throttles_since_boot",
    Package,
    "episodes",
    "Episodes of thermal throttling in the package since boot",
)
.always();

const CORE_FILE: &str = "core_throttle_count";
const PACKAGE_FILE: &str = "package_throttle_count";

/// Every CPU of a core or package counts the same episodes, so the first speaks for all.
pub struct ThermalThrottle {
    cores: Vec<SysDir>,
    packages: Vec<SysDir>,
}

inventory::submit!(Listed::of::<ThermalThrottle>());

impl Source for ThermalThrottle {
    fn channels() -> &'static [ChannelInfo] {
        &[CORE_THROTTLES, PACKAGE_THROTTLES_SINCE_BOOT]
    }

    fn open(host: &Host) -> Result<Self, Reason> {
        if host.machine.processor.vendor != Vendor::Intel {
            return Err(Reason::NotSupported);
        }
        let dirs = |scope: ChannelScope| {
            let first_cpus = scope.places(host.machine).into_iter().filter_map(|cpus| cpus.first());
            first_cpus.map(|cpu| host.root.cpu_dir(cpu).join("thermal_throttle")).collect()
        };
        Ok(Self { cores: dirs(Core), packages: dirs(Package) })
    }

    fn places(&self, channel: &ChannelInfo, machine: &Machine) -> Result<Vec<CpuSet>, Reason> {
        let file = if channel.name == CORE_THROTTLES.name { CORE_FILE } else { PACKAGE_FILE };
        if self.packages.iter().any(|dir| dir.has(file)) {
            Ok(channel.scope.places(machine))
        } else {
            Err(why_missing(machine, Reason::NoSensor))
        }
    }

    fn interrupts(&self, _: &ChannelInfo, _: &CpuSet) -> CpuSet {
        CpuSet::default()
    }

    fn read(&mut self, refresh: &mut Refresh) {
        let count = |dir, file| read_within(dir, file, 0.0..=f64::MAX);
        refresh.fill_from_totals(&CORE_THROTTLES, |core| count(&self.cores[core], CORE_FILE));
        refresh.fill(&PACKAGE_THROTTLES_SINCE_BOOT, |package| count(&self.packages[package], PACKAGE_FILE));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collect::sources::testing::{Opened, skylake_sp, two_packages};

    #[test]
    fn an_episode_counts_once_for_its_core_even_a_hands_off_one() {
        let root = skylake_sp();
        assert_eq!(Opened::of::<ThermalThrottle>(&root, "").read(&CORE_THROTTLES), "no_sensor");
        let set = |cpu: u32, count| root.set_cpus(&format!("cpu{cpu}/thermal_throttle/core_throttle_count"), count);
        (0..8).for_each(|cpu| set(cpu, "7"));
        let mut opened = Opened::of::<ThermalThrottle>(&root, "1");
        set(1, "9");
        set(5, "9");
        assert_eq!(opened.read(&CORE_THROTTLES), "0,4=0 1,5=2 2,6=0 3,7=0");
        assert_eq!(opened.read(&CORE_THROTTLES), "0,4=0 1,5=0 2,6=0 3,7=0");
        assert_eq!(opened.read(&PACKAGE_THROTTLES_SINCE_BOOT), "no_sensor");
    }

    #[test]
    fn only_intel_counts_episodes() {
        let root = two_packages("AuthenticAMD", 0x19, 0x11);
        assert_eq!(Opened::of::<ThermalThrottle>(&root, "").read(&CORE_THROTTLES), "not_supported");
    }
}
