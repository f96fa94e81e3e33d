//! Pure: from the summaries of several runs to a gate's verdict, the outliers, and the settings that differ.

mod likes;
mod limits;
mod outliers;
mod settings;
mod stretches;
#[cfg(test)]
mod tests;
mod tolerance;

pub use limits::{ChangeLimit, LimitVerdict, require_known_keys, status};
pub use outliers::{Outlier, Range, Survey};
pub use settings::{OddSetting, SettingChange, changed_settings};
pub use stretches::Stretches;

use crate::metrics::compare::Summary;

/// One of the files that are compared.
#[derive(Debug, Clone)]
pub struct Side {
    pub file: String,
    pub summary: Summary,
}
