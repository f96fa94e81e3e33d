//! A chain of threads, in the shape of its JSON.

use super::gaps::Gaps;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ChainReport {
    /// As typed.
    pub threads: Vec<String>,
    /// From when the first thread was due until the last one ended its run.
    #[serde(serialize_with = "super::gaps::gaps_or_nulls", deserialize_with = "super::gaps::gaps_unless_nulls")]
    pub time: Option<Gaps>,
    /// Why there is no time.
    pub time_missing: Option<String>,
}

impl ChainReport {
    pub fn name(&self) -> String {
        self.threads.join(",")
    }
}
