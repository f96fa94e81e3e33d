//! The kernel's records of what runs on a watched CPU.

mod accounting;
mod counter_interrupts;
mod counters;
mod handlers;
mod hotplug;
mod quotas;
pub mod renewal;
pub mod request;
mod rings;
mod scheduling;
mod sleepers;
mod spinner;
mod switch_counts;
mod symbols;
mod timers;
mod trace_builder;
mod tracefs;
mod tracepoint_ring;
mod waits;
mod wakeup_tracepoints;
mod wakeups;
pub mod watcher;
mod workload;
