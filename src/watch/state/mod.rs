//! The sum of a watch's traces so far. `cpus` hands each event to its CPU's `occupancy`.

pub mod arrival;
mod cpus;
mod interrupt_time;
mod occupancy;
mod probe;
mod progress;
mod returns;
mod supervisors;
mod totals;
mod waiting;

pub use cpus::{CpuState, Cpus};
pub use interrupt_time::InterruptTime;
pub use occupancy::Occupancy;
pub use probe::ProbeState;
pub use progress::{Death, Progress};
pub use totals::CpuTotals;
