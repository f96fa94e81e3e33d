//! Perf groups: planning which events share one, and reading them. docs/counters.md gives the reasoning.

mod checker;
pub mod groups;
mod outcome;
mod packer;
pub mod planner;
pub mod reader;
pub mod starvation;
pub mod switch_counter;
mod target;
pub mod task_counters;
#[cfg(test)]
mod tests;
mod trial;
mod uncore;
