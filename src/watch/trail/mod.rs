//! Follows a delay from a thread to the task that woke it, and from there on, to where the time went.
//!
//! The `log` has the scheduler's latest doings on each CPU. From it `activity` tells what one task was doing, and
//! `chain` goes from waker to waker.

mod activity;
mod chain;
mod coverage;
mod log;
mod parties;
mod remote_cost;
pub mod text;

pub use chain::{End, Link, Step, Trail};
pub use log::{Lock, Rival, SchedulerLog, Untraced};
pub use parties::Parties;
pub use remote_cost::RemoteCosts;
