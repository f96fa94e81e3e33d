//! Counts for threads and processes.

pub mod attribution;
mod cpu_tasks;
pub mod descendants;
pub mod names;
pub mod switch_counter;
pub mod task_files;
#[cfg(test)]
mod tests;
pub mod threads;
