//! The results of `pmctop check`.

mod host;
mod report;
mod result;

pub(super) use host::facts as facts_of;
pub use report::figure_keys;
pub(super) use report::{cpus_and_figures, estimate_note, parts_table, soak_length};
pub use result::{CheckResult, failures, summary};
