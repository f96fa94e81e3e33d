//! Tables, CSV, JSON and Prometheus text, in a folder for each command.

pub mod check;
pub mod diff;
mod document;
pub mod explain;
pub mod grid;
pub mod json;
mod monitor;
pub mod profile;
pub mod rack;
pub mod report;
pub mod serve;
pub mod stat;
mod summary;
#[cfg(test)]
pub mod tests;
mod text;
mod topology;
pub mod watch;

pub use document::{Document, Format};
pub use monitor::{Printer, tree};
pub use summary::Summary;
