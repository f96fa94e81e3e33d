//! The stream to and from a file. docs/formats.md describes the bytes.

mod demo;
mod description;
mod destination;
mod frame;
#[cfg(test)]
mod golden_tests;
mod index;
mod input;
#[cfg(test)]
mod newer_tests;
mod payload;
mod reader;
mod storage;
#[cfg(test)]
mod tests;
mod v1;
mod v2;
mod writer;

pub use demo::Demo;
pub use input::Input;
pub use reader::Recording;
pub use writer::{DEFAULT_MAX_SIZE, Recorder, SMALLEST_MAX_SIZE};
