//! The lines above and below the panes that have frames.

pub mod findings;
pub mod footer;
pub mod header;
pub mod timeline;
pub mod totals;
