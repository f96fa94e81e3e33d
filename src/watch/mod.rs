//! Pure: switch records to occupancy, intruders, gaps and a verdict.
//!
//! `state` hands each event of a trace to its CPU's `occupancy`, which follows who had the CPU. `summary` turns that
//! state into a `report`, which `verdict`, `limits`, `gate` and `audit` then judge. `evidence` says what was not seen.

mod activation;
mod arrival;
mod audit;
mod breach;
mod breakdown;
mod choice;
mod comparison;
mod distribution;
mod evidence;
mod explanation;
mod extremes;
mod gap_report;
mod gaps;
mod gate;
mod history;
mod interrupt_time;
mod intruders;
mod latency;
mod length;
mod limit_report;
mod limits;
mod occupancy;
mod places;
mod process;
mod processes;
pub mod report;
mod run_counts;
mod runs;
mod spike_list;
mod spike_report;
mod spike_text;
mod spikes;
mod state;
mod summary;
mod tally;
#[cfg(test)]
mod tests;
mod threads;
mod throttle;
mod throttle_signs;
mod timeline;
mod totals;
mod verdict;
mod waiting;
mod wakeups;
mod workload;

pub use breach::BreachStop;
pub use report::Report;
pub use state::Watch;
pub use tally::{CpuTally, Histogram, Tally};
pub use timeline::Slice;
