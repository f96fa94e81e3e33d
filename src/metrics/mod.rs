//! Pure: a sample to the figures of each CPU, core, package and task.
//!
//! `registry` reads the metric table, `set` parses the formulas of some columns, and `binding` ties them to a context.
//! For each sample, `values` scales the counts, `plausibility` checks them, and `evaluate` applies the formulas.

mod aggregate;
mod binding;
#[cfg(test)]
mod channel_tests;
mod channels;
pub mod command;
pub mod compare;
mod container;
mod core_activity;
pub mod derivation;
mod evaluator;
mod figure;
pub mod formula;
mod inputs;
mod keys;
mod marks;
pub mod needs;
mod place_rollup;
mod plausibility;
pub mod registry;
mod row_figures;
mod rows;
pub mod selection;
mod set;
mod slots;
mod snapshot;
pub mod statistics;
mod task_rows;
mod tasks;
#[cfg(test)]
mod tests;
#[cfg(test)]
pub mod topdown_tests;
mod values;

pub use container::{Container, ContainerKind};
pub use evaluator::{Basis, Evaluator};
pub use figure::{Figure, Mark};
pub use inputs::Input;
pub use keys::UniqueKeys;
pub use marks::Marks;
pub use rows::{Row, Scope};
pub use set::{GHZ, IPC, SMI};
pub use snapshot::Snapshot;
pub use task_rows::{Grouping, TaskRow};
pub use values::FULL_COVERAGE;
