//! A watch so far, in the shape of its JSON.

mod chains;
mod cpu;
mod gaps;
mod length;
mod limits;
mod probe;
mod spikes;
mod stacks;
mod throttles;
mod trails;
mod whole;

pub use chains::*;
pub use cpu::*;
pub use gaps::*;
pub use length::*;
pub use limits::*;
pub use probe::*;
pub use spikes::*;
pub use stacks::*;
pub use throttles::*;
pub use trails::*;
pub use whole::*;
