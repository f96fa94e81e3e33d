//! From bytes to records, in these steps:
//!
//! - `input` opens a file or pipe, and unpacks it.
//! - `scanner` finds the whole frames, past any damage.
//! - `frames` gives each sample and trace its description.
//! - `decoder` turns them into the working types.
//!
//! `reader` hands the records out as they arrive, and `indexed` in any order. `timeline` joins the files of a folder,
//! which `listing` sorts by the `outline` of each.

mod decoder;
mod frames;
mod indexed;
mod input;
mod listing;
mod outline;
mod reader;
mod scanner;
mod timeline;

pub use indexed::Recording;
pub use input::{Input, Source};
pub use listing::is_named_as_recording;
pub use outline::Outline;
pub use reader::{Entry, Reader};
pub use timeline::{Position, Timeline};
