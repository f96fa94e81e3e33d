//! Pure: from the summaries of several runs to a gate's verdict, the outliers, and the settings that differ.

mod left_out;
mod likes;
mod limits;
mod outliers;
mod settings;
mod stretches;
#[cfg(test)]
mod tests;

pub use left_out::{Duplicate, LeftOut, Unread};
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

impl Side {
    pub fn has_flaw(&self) -> bool {
        self.summary.flaw.is_some()
    }
}
