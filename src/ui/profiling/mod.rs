//! The profile behind the Functions view: what the user wishes for, its start on the data thread, and how it is doing.

pub mod start;
pub mod status;
pub mod wish;
