//! Times the pipelines of `--chain`, from when the first thread is due until the last one ends its run.
//!
//! `steps` are what a stage's thread does on any CPU, `stages` pass each cycle along, and `chain` keeps the figures.

mod chain;
mod explanation;
mod stages;
mod steps;

pub use chain::{Chain, ChainFigures};
pub use explanation::ChainSpike;
pub use steps::{Action, Schedule, Step};
