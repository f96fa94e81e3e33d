//! What an Intel processor itself says holds its clock down, from `/dev/cpu/N/msr`.
//!
//! The registers are only read. Their log bits say nothing of when, and clearing them would be a write, so only the
//! status bits are used.

use crate::{
    collect::sources::source::{Host, Listed, Refresh, Source},
    machine::{CpuSet, Msr, Processor, Vendor, limit_reason::*},
    sample::{ChannelInfo, ChannelScope::Package, Reason},
};

/// Some of `limit_reason`'s bits.
const LIMIT_REASONS: ChannelInfo = ChannelInfo::gauge(
    "limit_reasons",
    Package,
    "bits",
    "Why the processor says that it runs slower than it was asked to",
)
.on_need();
const POWER_LIMITED_TIME: ChannelInfo = ChannelInfo::counter(
    "power_limited_seconds",
    Package,
    "seconds",
    "Time for which a power limit held the package back, by its own count",
)
.on_need();

const MSR_RAPL_POWER_UNIT: u64 = 0x606;
const MSR_PKG_PERF_STATUS: u64 = 0x613;

/// Where some models of family 6 have `MSR_CORE_PERF_LIMIT_REASONS`, and which of its bits mean what we take them to.
struct Layout {
    models: &'static [u32],
    address: u64,
    bits: u64,
}

/// On Haswell's servers bit 10 is the multi-core turbo limit, and not PL1. So on servers only the two bits that every
/// layout shares are believed, and `MSR_PKG_PERF_STATUS` tells of their power limit.
///
/// Intel's register headers in EDK II give these layouts up to Coffee Lake. Later models are taken to keep Skylake's.
const LAYOUTS: [Layout; 4] = [
    // Haswell and Broadwell, clients and then servers.
    Layout {
        models: &[0x3c, 0x45, 0x46, 0x3d, 0x47],
        address: 0x690,
        bits: PROCHOT | THERMAL | REGULATOR_THERMAL | PL1 | PL2,
    },
    Layout { models: &[0x3f, 0x4f, 0x56], address: 0x690, bits: PROCHOT | THERMAL },
    // Clients from Skylake to Meteor Lake, and servers from Skylake-SP to Emerald Rapids.
    Layout {
        models: &[
            0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7, 0x97, 0x9a, 0xb7, 0xba, 0xbf, 0xaa, 0xac,
        ],
        address: 0x64f,
        bits: PROCHOT | THERMAL | AVERAGE_THERMAL | REGULATOR_THERMAL | PL1 | PL2,
    },
    Layout { models: &[0x55, 0x6a, 0x6c, 0x8f, 0xcf], address: 0x64f, bits: PROCHOT | THERMAL },
];

/// On any other model the same address could mean something else.
fn layout_of(processor: &Processor) -> Option<&'static Layout> {
    let model = processor.model.filter(|_| processor.vendor == Vendor::Intel && processor.family == Some(6))?;
    LAYOUTS.iter().find(|layout| layout.models.contains(&model))
}

/// Bits 19:16 of the unit register give the unit of time, as a negative power of two.
fn power_limited_seconds(msr: &Msr) -> Option<f64> {
    let ticks_per_second = 1u32 << (msr.read(MSR_RAPL_POWER_UNIT)? >> 16 & 0xf);
    Some(f64::from(msr.read(MSR_PKG_PERF_STATUS)? as u32) / f64::from(ticks_per_second))
}

pub struct LimitReasons {
    layout: &'static Layout,
    /// The registers of one CPU of each.
    packages: Vec<Msr>,
}

inventory::submit!(Listed::of::<LimitReasons>());

impl Source for LimitReasons {
    fn channels() -> &'static [ChannelInfo] {
        &[LIMIT_REASONS, POWER_LIMITED_TIME]
    }

    fn open(host: &Host) -> Result<Self, Reason> {
        let Host { root, machine, plan, .. } = *host;
        let layout = layout_of(&machine.processor).ok_or(Reason::NoSensor)?;
        // A hypervisor may answer with zeros.
        if machine.processor.virtualised {
            return Err(Reason::VirtualMachine);
        }
        let mut packages = Vec::new();
        for package in &machine.packages {
            let read_anyway = package.cpus.intersection(&plan.shown).without(&plan.hands_off);
            let choices = [&read_anyway.without(&machine.reserved()), &read_anyway, &package.cpus].map(CpuSet::first);
            let cpu = choices.into_iter().flatten().next().ok_or(Reason::Offline)?;
            packages.push(Msr::open(root, cpu).ok_or(Reason::NoMsr)?);
        }
        Ok(Self { layout, packages })
    }

    fn interrupts(&self, _: &ChannelInfo, cpus: &CpuSet) -> CpuSet {
        self.packages.iter().map(|package| package.cpu).filter(|&cpu| cpus.contains(cpu)).collect()
    }

    fn read(&mut self, refresh: &mut Refresh) {
        let Layout { address, bits, .. } = *self.layout;
        refresh.fill(&LIMIT_REASONS, |package| {
            Ok((self.packages[package].read(address).ok_or(Reason::Unreadable)? & bits) as f64)
        });
        refresh.fill_from_totals(&POWER_LIMITED_TIME, |package| {
            power_limited_seconds(&self.packages[package]).ok_or(Reason::Unreadable)
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        collect::sources::testing::{Opened, two_packages},
        testing::FakeRoot,
    };
    use std::{fs::File, os::unix::fs::FileExt};

    /// The driver takes a file offset for the register's address.
    fn set_register(root: &FakeRoot, cpu: u32, address: u64, value: u64) {
        let device = File::options().write(true).open(root.dir().path().join(format!("dev/cpu/{cpu}/msr"))).unwrap();
        device.write_all_at(&value.to_le_bytes(), address).unwrap();
    }

    /// Every CPU has logged every reason, and CPU 1 alone reports heat and bit 10 at present.
    fn with_devices(model: u32) -> FakeRoot {
        let root = two_packages("GenuineIntel", 6, model);
        for cpu in 0..8 {
            root.set(&format!("dev/cpu/{cpu}/msr"), "");
            root.set(&format!("sys/class/msr/msr{cpu}"), "");
            set_register(&root, cpu, 0x606, 0xa0e03);
            set_register(&root, cpu, 0x64f, if cpu == 1 { 0xffff_0402 } else { 0xffff_0000 });
        }
        root
    }

    #[test]
    fn only_the_status_bits_that_the_model_defines_are_believed() {
        // With CPU 0 hands-off, CPU 1 is asked.
        let reasons = |model| Opened::of::<LimitReasons>(&with_devices(model), "0").read(&LIMIT_REASONS);
        assert_eq!(reasons(0x9e), "0-1,4-5=1026 2-3,6-7=0");
        assert_eq!(reasons(0x55), "0-1,4-5=2 2-3,6-7=0");
        assert_eq!(reasons(0x1a), "no_sensor");
    }

    #[test]
    fn haswell_has_another_address_and_other_bits() {
        let reasons = |model| {
            let root = with_devices(model);
            // Bit 5 is not heat there, and bit 10 is PL1 only on its clients.
            set_register(&root, 0, 0x690, 1 << 10 | 1 << 5 | 1);
            set_register(&root, 2, 0x690, 0);
            Opened::of::<LimitReasons>(&root, "").read(&LIMIT_REASONS)
        };
        assert_eq!(reasons(0x3c), "0-1,4-5=1025 2-3,6-7=0");
        assert_eq!(reasons(0x3f), "0-1,4-5=1 2-3,6-7=0");
    }

    #[test]
    fn the_time_at_a_power_limit_is_in_the_processors_own_unit() {
        let root = with_devices(0x55);
        let mut opened = Opened::of::<LimitReasons>(&root, "2-3,6-7");
        set_register(&root, 0, 0x613, 512);
        assert_eq!(opened.read(&POWER_LIMITED_TIME), "0-1,4-5=0.5 2-3,6-7=hands_off");
    }

    #[test]
    fn a_device_whose_driver_is_not_loaded_is_not_opened() {
        let root = with_devices(0x55);
        std::fs::remove_dir_all(root.dir().path().join("sys/class/msr")).unwrap();
        assert_eq!(Opened::of::<LimitReasons>(&root, "").read(&LIMIT_REASONS), "no_msr");
    }
}
