//! How the profile that was wished for is doing.

use super::wish::Wish;
use crate::profile::report::Report;
use std::sync::Arc;

#[derive(Debug)]
pub struct ProfileStatus {
    pub wish: Wish,
    pub subject: String,
    /// None until the first samples have their names.
    pub report: Option<Arc<Report>>,
    /// Why nothing is sampled.
    pub failure: Option<String>,
    /// Which CPUs are left out, and what sampling them would cost.
    pub spared_note: Option<String>,
}
