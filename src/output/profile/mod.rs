//! A profile as a table, CSV, JSON or folded stacks.

pub mod folded;
mod json;
pub mod result;
pub mod text;
