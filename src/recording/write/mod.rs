//! From records to a file.

pub(super) mod destination;
mod recorder;
mod storage;

pub use recorder::{DEFAULT_MAX_SIZE, Recorder, SMALLEST_MAX_SIZE};
