//! Pure: from snapshots to findings, and the `Stream` that gives both to every consumer.

pub mod advice;
mod culprits;
mod episodes;
mod facts;
mod finding;
pub mod needs;
pub mod peers;
mod rule;
mod rules;
mod stream;
mod survey;
mod tracker;
mod triage;

pub use episodes::{Episode, Episodes};
pub use finding::{Finding, FindingTask, Severity};
pub use rules::counting::reduced_mode::shortcomings;
pub use stream::{Observation, Stream};
pub use tracker::{WARM_UP_SAMPLES, of_one_interval};
pub use triage::Triage;
