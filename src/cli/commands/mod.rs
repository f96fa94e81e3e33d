//! One short file for each command, which wires the other folders together.

pub mod check;
pub mod demo;
pub mod diff;
pub mod generate;
pub mod hosts;
pub mod lookup;
pub mod monitor;
pub mod profile;
pub mod replay;
pub mod report;
pub mod serve;
pub mod stat;
mod summary;
pub mod watch;
