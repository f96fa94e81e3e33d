//! The live kernel to samples: group planning, perf descriptors, rings and `/proc`.

mod attribution;
pub mod clock;
mod collector;
mod command;
mod counters;
mod follower;
mod handlers;
pub mod isolation;
mod names;
mod packer;
pub mod perf;
pub mod planner;
pub mod process;
mod procfs;
mod ring;
mod session;
mod switches;
mod task_files;
#[cfg(test)]
mod tests;
mod watcher;

pub use clock::Alarm;
pub use collector::{Collector, Options, chosen_cpus};
pub use command::CommandCounter;
pub use counters::{CpuCounters, TaskCounters};
pub use watcher::WatchRequest;
