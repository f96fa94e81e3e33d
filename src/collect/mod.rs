//! The live kernel to samples: group planning, perf descriptors, rings and `/proc`.

pub mod clock;
mod collector;
pub mod counters;
pub mod cpu_roles;
pub mod job;
mod options;
pub mod perf;
pub mod proc;
pub mod process;
pub mod profile;
mod session;
pub mod signal;
pub mod sources;
pub mod stat;
pub mod symbols;
pub mod system;
mod tasks;
#[cfg(test)]
mod tests;
mod watch;

pub use clock::Poller;
pub use collector::Collector;
pub use counters::{groups::CpuCounters, planning::planner::LeaveCounters, task_counters::TaskCounters};
pub use cpu_roles::chosen_cpus;
pub use options::Options;
pub use tasks::accounting::detail::ThreadDetail;
pub use watch::{
    probe::{measuring as probe, request::ProbeRequest},
    renewal::Renewal,
    request::WatchRequest,
    workload::whereabouts::Whereabouts,
};
