//! The words and figures that the table and the screen share.

use crate::{
    base::{text::counted, units::span},
    profile::{frame::Frame, report::Report},
};

pub fn percent(share_pct: f64) -> String {
    format!("{share_pct:.1}%")
}

/// Marked as the estimate that it is.
pub fn estimate(value: Option<f64>) -> String {
    match value {
        Some(value @ ..9.995) => format!("~{value:.2}"),
        Some(value) => format!("~{value:.0}"),
        None => "-".into(),
    }
}

/// Such as `2410 samples of cycles in 4.83 s`.
pub fn extent(report: &Report) -> String {
    format!("{} of {} in {}", counted(report.samples, "sample"), report.settings.event, span(report.elapsed))
}

/// What stands above a function's callers.
pub fn callers_heading(function: &Frame) -> &'static str {
    if function.hides_caller {
        "Called somewhere below (with no frame pointer, it hides its direct caller)"
    } else {
        "Called by"
    }
}
