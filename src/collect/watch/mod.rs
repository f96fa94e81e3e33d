//! The kernel's records of what runs on a watched CPU.

mod accounting;
mod counter_interrupts;
mod counters;
mod handlers;
mod hotplug;
mod rings;
mod scheduling;
mod trace_builder;
mod tracefs;
mod tracepoint_ring;
mod tracepoints;
pub mod watcher;
mod workload;
