//! The kernel's records of what runs on a watched CPU.

mod accounting;
mod counters;
mod handlers;
mod hotplug;
mod idle_states;
pub mod probe;
pub mod renewal;
pub mod request;
mod rings;
mod stacks;
mod trace_builder;
mod wakeups;
pub mod watcher;
pub mod workload;
