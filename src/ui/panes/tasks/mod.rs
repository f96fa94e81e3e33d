//! The tables of threads, processes and groups.

mod columns;
pub mod list;
pub mod top_processes;
