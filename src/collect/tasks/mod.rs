//! Counts for threads and processes.

mod accounting;
pub mod blocking;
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
mod task_file;
pub mod task_files;
#[cfg(test)]
mod tests;
mod thread_times;
mod threads;
