//! `record --dir`: a series of recordings in one folder, within bounds on their age and size.

mod boot;
mod brief_parts;
mod file;
mod folder;
mod recorder;
mod rounding;
mod syncer;
#[cfg(test)]
mod tests;

pub use folder::Bounds;
pub use recorder::SeriesRecorder;
