//! Pure: switch records to occupancy, intruders, gaps and a verdict.
//!
//! `traces` adds each trace to the `state`, `summary` turns that into a `report`, and `limits` and `audit` judge it.
//! The state is made of `tasks`, their `spikes`, and the `schedule` of each CPU.

mod audit;
mod breach;
mod distribution;
mod limits;
pub mod report;
mod schedule;
mod spikes;
mod state;
mod summary;
mod tally;
mod tasks;
#[cfg(test)]
mod tests;
mod traces;

pub use breach::BreachStop;
pub use report::Report;
pub use schedule::Slice;
pub use tally::{CpuTally, Histogram, Tally};
pub use traces::Watch;
