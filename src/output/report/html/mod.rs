//! The pieces of a page. maud escapes every text that goes into them.

pub mod charts;
pub mod parts;
mod scale;
