//! The figures of threads, processes, groups of them, and cgroups.

pub mod container;
pub mod entry;
pub mod grouping;
mod members;
pub mod row;
pub mod rows;
pub mod usage;
