//! The monitor's batch output.

mod csv;
mod json;
mod printer;
mod table;
pub mod tree;

pub use printer::Printer;
