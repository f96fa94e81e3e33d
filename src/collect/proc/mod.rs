//! Reads `/proc`. No read interrupts a CPU, and `blocking` makes each that another process can block.

pub mod blocking;
pub mod file;
pub mod interrupts;
pub mod names;
pub mod owners;
pub mod process_list;
pub mod process_tree;
pub mod task_files;
pub mod usage;
