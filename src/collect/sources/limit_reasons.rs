//! What an Intel processor itself says holds its clock down, from `/dev/cpu/N/msr`.
//!
//! The registers are only read. Their log bits say nothing of when, and clearing them would be a write, so only the
//! status bits are used.

use super::source::{Host, Listed, Refresh, Source};
use crate::{
    machine::{CpuSet, Msr, Processor, Vendor, limit_reason::*},
    sample::{ChannelInfo, ChannelScope::Package, Reason},
};

/// Some of `limit_reason`'s bits.
pub const LIMIT_REASONS: ChannelInfo = ChannelInfo::gauge(
    "limit_reasons",
    Package,
    "bits",
    "Why the processor says that it runs slower than it was asked to",
)
.on_need();
pub const POWER_LIMITED_TIME: ChannelInfo = ChannelInfo::counter(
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
