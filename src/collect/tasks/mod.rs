//! Counts for threads and processes.

mod accounting;
mod blocking;
mod budget;
pub mod descendants;
pub mod following;
pub mod names;
mod owners;
mod process_list;
mod reconcile;
mod slices;
mod survey;
pub mod switch_counter;
pub mod task_files;
#[cfg(test)]
mod tests;
mod thread_times;
mod threads;
pub mod usage;
