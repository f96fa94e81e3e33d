//! What `pmctop diff` prints.

mod pair;
mod stored;
mod survey;

pub use pair::Difference;
pub(super) use pair::title;
pub use stored::StoredDifference;
pub use survey::SurveyReport;
