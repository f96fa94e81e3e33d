//! A recording or a result of any sort, reduced to the figures that `diff` compares.

pub mod line;
pub mod stretches;
pub mod summary;
pub mod watch;
