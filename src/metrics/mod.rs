//! Pure: a sample to the figures of each CPU, core, package and task.

pub mod command;
mod define;
pub mod derivation;
mod eval;
mod figure;
pub mod history;
mod marks;
mod snapshot;
mod tasks;
#[cfg(test)]
pub mod tests;

pub use define::inputs::Input;
pub use define::keys::UniqueKeys;
pub use define::set::{GHZ, IPC, Origin, SMI, UNATTRIBUTED};
pub use define::{formula, needs, registry, selection};
pub use eval::evaluator::{Basis, Evaluator};
pub use eval::rows::{Row, Scope};
pub use eval::values::FULL_COVERAGE;
pub use figure::{Figure, Mark, roll_up};
pub use marks::Marks;
pub use snapshot::Snapshot;
pub use tasks::container::{Container, ContainerKind};
pub use tasks::entry::TaskEntry;
pub use tasks::grouping::Grouping;
pub use tasks::row::TaskRow;
