//! The findings about a busy CPU's clock. `diagnosis` decides once which CPUs are slow and why, so that each has one
//! cause at most, and each rule words one outcome.

pub mod below_base;
pub mod diagnosis;
pub mod frequency_cap;
#[cfg(test)]
mod operating_point_tests;
pub mod power_limit;
pub mod readings;
pub mod slow_core;
#[cfg(test)]
mod tests;
pub mod thermal_throttle;
mod wording;
