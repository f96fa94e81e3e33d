//! The results of `pmctop check`.

mod host;
mod report;
mod result;

pub use result::CheckResult;
