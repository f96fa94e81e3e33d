//! The findings about the figures themselves.

pub mod counters_held;
pub mod idle_polling;
pub mod implausible;
pub mod multiplexed;
pub mod reduced_mode;
