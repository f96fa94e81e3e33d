//! A profile as a list, as one function's calls, and as a flame graph.

pub mod calls;
pub mod flame;
pub mod list;
mod styles;
