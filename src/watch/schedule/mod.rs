//! What the records say of one CPU: who ran, who waits or is due, and what holds a thread back.

mod deadline;
mod gaps;
mod history;
mod runs;
mod stacks;
pub mod throttle_signs;
mod timeline;
mod wakeups;

pub use deadline::DeadlineBudget;
pub use gaps::{ClosedGaps, Gap, HoldUp, OpenGap};
pub use history::{HandlerRun, History, Mark, Occupant};
pub use runs::{Runs, RunsByName, UNSEEN};
pub use stacks::Stack;
pub use timeline::{Slice, Timeline};
pub use wakeups::{Wakeup, Wakeups, Waking};
