//! Perf groups: planning which events share one, and reading them. docs/counters.md gives the reasoning.

pub mod groups;
pub mod planning;
pub mod reader;
pub mod starvation;
pub mod switch_counter;
mod target;
pub mod task_counters;
#[cfg(test)]
mod tests;
mod uncore;
