//! Counts for threads and processes.

mod accounting;
pub mod attribution;
mod budget;
mod cpu_tasks;
pub mod descendants;
pub mod names;
mod owners;
mod process_list;
mod slices;
pub mod switch_counter;
pub mod task_files;
#[cfg(test)]
mod tests;
mod thread_times;
pub mod threads;
