//! Where a sample's values come from. Each source is one file behind the `Source` trait.

mod cpufreq;
mod limit_reasons;
mod loadavg;
mod memory;
mod package_counters;
mod perf_groups;
mod powercap;
mod pressure;
mod proc_interrupts;
mod proc_stat;
mod quota;
mod sensor;
#[cfg(test)]
mod sensor_tests;
mod set;
mod source;
mod temperature;
#[cfg(test)]
mod tests;
mod thermal_throttle;

pub use perf_groups::PerfGroups;
pub use set::{ALL, Sources, Wanted};
pub use source::{Host, Refresh, Source};
