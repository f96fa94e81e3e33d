//! How fast each CPU is built to run, and what may hold it down.

pub mod cpufreq;
pub mod msr;
pub mod rating;
