//! The threads and processes that ran on one CPU, with their figures.

mod activation;
pub mod choice;
mod cycles;
mod extremes;
mod places;
mod process;
mod processes;
mod run_counts;
mod thread;
pub mod threads;

pub use activation::{Block, Latencies, Stall};
pub use extremes::{Exit, Extremes, Origin, Silence};
pub use places::Longest;
pub use process::{Process, ProcessKey};
pub use processes::Processes;
pub use run_counts::RunCounts;
pub use thread::Thread;
pub use threads::MOST_WITH_HISTOGRAMS;
