//! The mean of several runs or intervals, and how far chance may have moved it.

pub mod average;
pub mod noise;
pub mod pairs;
pub mod runs;
