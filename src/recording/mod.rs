//! The stream to and from a file. docs/formats.md describes the bytes.

mod frame;
mod payload;
mod reader;
#[cfg(test)]
mod tests;
mod writer;

pub use reader::{Recording, is_recording};
pub use writer::Recorder;
