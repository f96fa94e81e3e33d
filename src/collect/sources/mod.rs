//! Where a sample's values come from. Each source is one file behind the `Source` trait.

mod clock;
mod meminfo;
mod memory;
mod package_counters;
mod perf_groups;
mod scheduler;
mod sensor;
mod set;
mod source;
mod temperature;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;

pub use perf_groups::PerfGroups;
pub use set::{ALL, Sources, Wanted};
pub use source::Host;
