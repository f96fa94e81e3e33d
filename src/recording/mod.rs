//! The stream to and from a file. docs/formats.md describes the bytes.

mod demo;
mod format;
mod memory;
mod read;
mod series;
#[cfg(test)]
mod tests;
mod write;

pub use demo::Demo;
pub use memory::{Backlog, RecentSamples};
pub use read::{Entry, Input, Position, Reader, Recording, Source, Timeline, is_named_as_recording};
pub use series::{Bounds, SeriesRecorder};
pub use write::{DEFAULT_MAX_SIZE, Recorder, SMALLEST_MAX_SIZE};
