//! What was measured of each core or package, whether it passed or not, so that `diff` can compare machines.

use crate::{
    machine::CpuSet,
    sample::{Reason, Value},
};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PartFigures {
    /// Its number among the machine's cores or packages.
    pub id: usize,
    pub cpus: CpuSet,
    /// Of a core.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    pub metrics: IndexMap<String, Option<f64>>,
    pub missing: IndexMap<String, Reason>,
}

impl PartFigures {
    pub fn set(&mut self, key: &str, value: Value) {
        self.metrics.insert(key.into(), value.ok());
        if let Err(reason) = value {
            self.missing.insert(key.into(), reason);
        }
    }
}
