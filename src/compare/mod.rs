//! Pure: from several runs to their means, a gate's verdict, the outliers, and the settings that differ.

mod hardware;
mod left_out;
mod likes;
mod limits;
mod models;
mod outliers;
mod pair;
mod settings;
mod statistics;
mod summaries;
#[cfg(test)]
mod tests;

pub use left_out::{Duplicate, LeftOut, Unread};
pub use limits::{ChangeLimit, LimitVerdict, require_known_keys, status};
pub use outliers::{Outlier, Range, Survey};
pub use pair::{Comparison, compare};
pub use settings::{OddSetting, SettingChange, changed_settings};
pub use statistics::{
    average::Spread,
    noise::{Confidence, Interval},
    pairs::{Pairs, mixed_order},
    runs::{CommandFigures, MetricAverage},
};
pub use summaries::{
    line::{KindBasis, SummaryLine, unit_noun},
    stretches::Stretches,
    summary::{Part, Side, Summary},
    watch::summary_of_watch,
};
