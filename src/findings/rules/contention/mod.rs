//! The findings about whatever takes a CPU from the work, or keeps the work from it.

pub mod cpu_saturated;
pub mod irq_storm;
pub mod quota_throttle;
pub mod sibling_busy;
pub mod smi;
pub mod smt_contention;
pub mod steal;
#[cfg(test)]
mod tests;
