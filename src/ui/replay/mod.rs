//! Shows the past: a recording, a folder of them, or what a live screen has kept. One player serves them all.

mod open;
mod past;
mod player;
mod rewinder;
mod scan;
mod targets;
mod watch_seeker;

#[cfg(test)]
pub use open::Replay;
pub use open::{run_demo, run_replay};
pub use rewinder::Rewinder;
