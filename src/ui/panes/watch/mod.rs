//! The panes of the Watch view.

pub mod details;
pub mod lanes;
pub mod spikes;
