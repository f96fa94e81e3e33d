//! The panes, one file each. A pane draws into whatever area a view gives it, or returns lines for the view to place.

pub mod chart;
pub mod cpus;
pub mod episodes;
pub mod events;
pub mod functions;
pub mod hosts;
pub mod overlays;
mod shared_figures;
pub mod status;
pub mod tasks;
pub mod watch;
