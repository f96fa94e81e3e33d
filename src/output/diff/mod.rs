//! What `pmctop diff` prints.

mod pair;
mod survey;

pub use pair::Difference;
pub use survey::SurveyReport;
