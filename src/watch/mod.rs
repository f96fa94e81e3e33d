//! Pure: switch records to occupancy, intruders, gaps and a verdict.
//!
//! `traces` adds each trace to the `state`, `summary` turns that into a `report`, and `judgement` adds
//! what `limits` and `audit` make of it.
//! The state is made of `tasks`, their `spikes`, and the `schedule` of each CPU, and of `chains` across CPUs.
//! A spike's `trail` leads to its wakers, and its `advice` says what to do.

mod advice;
mod audit;
mod breach;
mod chains;
mod distribution;
mod judgement;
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
mod trail;

pub use breach::BreachStop;
pub use report::Report;
pub use schedule::Slice;
pub use tally::{CpuTally, Histogram, Tally};
pub use traces::Watch;
