//! From bytes to records, in these steps:
//!
//! - `input` opens a file or pipe, and unpacks it.
//! - `scanner` finds the whole frames, past any damage.
//! - `frames` gives each sample and trace its description.
//! - `decoder` turns them into the working types.
//!
//! `reader` hands the records out as they arrive, and `indexed` in any order.

mod decoder;
mod frames;
mod indexed;
mod input;
mod reader;
mod scanner;

pub use indexed::Recording;
pub use input::{Input, Source};
pub use reader::{Entry, Reader};
