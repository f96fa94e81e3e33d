//! The channels that explain a CPU's clock. Sources fill them and rules read them, so both name them from here.

use super::channel::{ChannelInfo, ChannelKind, ChannelScope, ReadWhen};

const fn gauge(name: &'static str, scope: ChannelScope, unit: &'static str, about: &'static str) -> ChannelInfo {
    ChannelInfo { name, scope, kind: ChannelKind::Gauge, unit, about, read: ReadWhen::OnNeed }
}

const fn counter(name: &'static str, scope: ChannelScope, unit: &'static str, about: &'static str) -> ChannelInfo {
    ChannelInfo { kind: ChannelKind::Counter, ..gauge(name, scope, unit, about) }
}

/// Its places are those of the sensors, narrowest first: cores, clusters and packages.
pub const TEMPERATURE: ChannelInfo = gauge(
    "temperature",
    ChannelScope::Core,
    "°C",
    "The temperature of each core, cluster and package that has a sensor",
);
/// It has the places of `TEMPERATURE`.
pub const THERMAL_LIMIT: ChannelInfo =
    gauge("thermal_limit", ChannelScope::Core, "°C", "The temperature at which the processor is slowed");
pub const PACKAGE_TEMPERATURE: ChannelInfo = ChannelInfo {
    read: ReadWhen::Shown,
    ..gauge("package_temperature", ChannelScope::Package, "°C", "The temperature of the package")
};

pub const CORE_THROTTLES: ChannelInfo =
    counter("core_throttles", ChannelScope::Core, "episodes", "Episodes of thermal throttling that began on the core");
/// One file for each package, which interrupts nobody, tells when the temperatures are worth reading.
pub const PACKAGE_THROTTLES_SINCE_BOOT: ChannelInfo = ChannelInfo {
    read: ReadWhen::Always,
    ..gauge(
        "package_throttles_since_boot",
        ChannelScope::Package,
        "episodes",
        "Episodes of thermal throttling in the package since boot",
    )
};

pub const PACKAGE_ENERGY: ChannelInfo =
    counter("package_energy", ChannelScope::Package, "joules", "The energy that the package drew");
pub const LONG_TERM_LIMIT: ChannelInfo =
    gauge("long_term_limit", ChannelScope::Package, "watts", "The package's sustained power limit, PL1");
pub const SHORT_TERM_LIMIT: ChannelInfo =
    gauge("short_term_limit", ChannelScope::Package, "watts", "The package's power limit for bursts, PL2");
pub const RATED_POWER: ChannelInfo =
    gauge("rated_power", ChannelScope::Package, "watts", "The power that the package is built to sustain, its TDP");

pub const FREQUENCY_CAP: ChannelInfo =
    gauge("scaling_max_khz", ChannelScope::Cpu, "kHz", "The highest clock that cpufreq allows");
pub const TOP_FREQUENCY: ChannelInfo =
    gauge("cpuinfo_max_khz", ChannelScope::Cpu, "kHz", "The highest clock that the CPU has");
/// An index into `ENERGY_PREFERENCES`.
pub const ENERGY_PREFERENCE: ChannelInfo =
    gauge("epp_rank", ChannelScope::Cpu, "rank", "The energy preference, from 0 for performance to 3 for power");
pub const ENERGY_PREFERENCES: [&str; 4] = ["performance", "balance_performance", "balance_power", "power"];
pub const TURBO: ChannelInfo = gauge("turbo_allowed", ChannelScope::System, "flag", "1 if turbo is allowed, else 0");

/// Some of `limit_reason`'s bits.
pub const LIMIT_REASONS: ChannelInfo = gauge(
    "limit_reasons",
    ChannelScope::Package,
    "bits",
    "Why the processor says that it runs slower than it was asked to",
);
pub const POWER_LIMITED_TIME: ChannelInfo = counter(
    "power_limited_seconds",
    ChannelScope::Package,
    "seconds",
    "Time for which a power limit held the package back, by its own count",
);

/// The status bits of Intel's `MSR_CORE_PERF_LIMIT_REASONS`, where Skylake's client processors have them.
pub mod limit_reason {
    /// Something outside the processor asserts its PROCHOT pin.
    pub const PROCHOT: u64 = 1 << 0;
    pub const THERMAL: u64 = 1 << 1;
    pub const AVERAGE_THERMAL: u64 = 1 << 5;
    pub const REGULATOR_THERMAL: u64 = 1 << 6;
    pub const PL1: u64 = 1 << 10;
    pub const PL2: u64 = 1 << 11;
}
