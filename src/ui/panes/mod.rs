//! The panes, one file each. A pane draws into whatever area a view gives it, or returns lines for the view to place.

mod axes;
pub mod chart;
mod columns;
pub mod detail;
pub mod events;
pub mod explain;
pub mod findings;
pub mod footer;
pub mod grid;
pub mod grid_layout;
pub mod header;
pub mod help;
pub mod map;
mod map_layout;
mod plot;
mod shared_figures;
pub mod spikes;
mod styles;
pub mod table;
mod table_columns;
pub mod task_detail;
pub mod tasks;
pub mod timeline;
pub mod top_processes;
pub mod totals;
pub mod watch_details;
pub mod watch_lanes;
