//! The worst delays, what filled each, and what to do about it.

mod breakdown;
pub mod explanation;
mod idle_exit;
mod stacks;
pub mod text;
mod worst;

pub use breakdown::{Span, add_part};
pub use worst::{Spike, Spikes, WORST_KEPT};
