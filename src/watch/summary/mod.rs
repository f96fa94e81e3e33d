//! From the state to the figures of a CPU's report.

pub mod causes;
pub mod chains;
pub mod figures;
pub mod intruders;
pub mod latency;
mod probe;
mod probe_spikes;
mod spike_list;
pub mod workload;
