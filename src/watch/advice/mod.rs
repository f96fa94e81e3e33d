//! What to do about a spike. It is never what is so already, what the kernel would refuse, or what would starve it.

mod case;
mod causes;
pub mod idle_states;
pub mod isolation;
mod remedy;
mod rivals;
mod wakers;

pub use case::Case;
pub use causes::of;
