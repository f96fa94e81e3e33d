//! Where a sample's values come from. Each source is one file behind the `Source` trait.

mod package_counters;
mod perf_groups;
mod sensor;
#[cfg(test)]
mod sensor_tests;
mod set;
mod source;
#[cfg(test)]
mod tests;

pub use perf_groups::PerfGroups;
pub use set::{Listed, Sources, Wanted};
pub use source::{Host, Refresh, Source};

/// Declares each source's module, and lists the source in `ALL`.
macro_rules! sources {
    ($($module:ident::$source:ident,)*) => {
        $(mod $module;)*

        /// The sources of channels, in the order in which they are read.
        pub const ALL: &[Listed] = &[$(Listed::of::<$module::$source>(),)*];
    };
}

sources! {
    proc_stat::ProcStat,
    proc_interrupts::ProcInterrupts,
    loadavg::LoadAverage,
    pressure::Pressure,
    quota::Quotas,
    memory::MemoryTraffic,
    powercap::Powercap,
    limit_reasons::LimitReasons,
    thermal_throttle::ThermalThrottle,
    temperature::Temperatures,
    cpufreq::Cpufreq,
}
