//! The live kernel to samples: group planning, perf descriptors, rings and `/proc`.

mod cgroup;
pub mod clock;
pub mod closer;
mod collector;
pub mod counters;
mod cpu_roles;
mod cpu_times;
mod governors;
pub mod grace_period;
pub mod isolation;
pub mod job;
mod options;
pub mod perf;
pub mod proc;
pub mod process;
mod quota;
mod ring;
mod ring_size;
mod session;
pub mod sources;
pub mod stat;
mod tasks;
#[cfg(test)]
mod tests;
mod watch;

pub use clock::Poller;
pub use collector::Collector;
pub use counters::{groups::CpuCounters, planner::LeaveCounters, task_counters::TaskCounters};
pub use cpu_roles::chosen_cpus;
pub use options::Options;
pub use watch::{renewal::Renewal, request::WatchRequest};
