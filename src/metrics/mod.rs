//! Pure: a sample to the figures of each CPU, core, package and task, and to findings.

pub mod advice;
mod binding;
pub mod compare;
mod evaluate;
mod figure;
mod findings;
pub mod formula;
mod inputs;
pub mod needs;
pub mod registry;
mod rows;
pub mod selection;
mod set;
mod snapshot;
mod tasks;
#[cfg(test)]
mod tests;
mod unit;

pub use binding::{Basis, Evaluator};
pub use figure::Figure;
pub use findings::Finding;
pub use inputs::Input;
pub use rows::Scope;
pub use snapshot::{Snapshot, Source};
pub use tasks::TaskRow;
