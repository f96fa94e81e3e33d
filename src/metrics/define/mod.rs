//! What a metric is: the table of built-in ones, their formulas, and which of them the user chose.

pub mod formula;
pub mod inputs;
pub mod keys;
pub mod needs;
pub mod registry;
pub mod selection;
pub mod set;
