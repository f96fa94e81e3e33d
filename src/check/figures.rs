//! What was measured of each core or package, whether it passed or not, so that `diff` can compare machines.

use crate::{
    findings::peers,
    machine::{CpuSet, Machine},
    metrics::{Figure, Marks},
    sample::Reason,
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
    /// Of a core whose package has faster ones of its kind.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rated_lower: bool,
    pub metrics: IndexMap<String, Option<f64>>,
    pub missing: IndexMap<String, Reason>,
    #[serde(flatten)]
    pub marks: Marks,
}

impl PartFigures {
    /// `id` is an index into `Machine::cores`.
    pub(super) fn of_core(machine: &Machine, id: usize, cpus: CpuSet) -> Self {
        let kind = Some(machine.kinds[machine.cores[id].kind].name.clone());
        let rated_lower = cpus.first().is_some_and(|cpu| peers::is_rated_lower(machine, cpu));
        Self { id, cpus, kind, rated_lower, ..Self::default() }
    }

    pub(super) fn set(&mut self, key: &str, figure: Figure) {
        self.metrics.insert(key.into(), figure.value());
        if let Some(reason) = figure.missing() {
            self.missing.insert(key.into(), reason);
        }
        self.marks.set(key, figure.marks());
    }

    pub fn value(&self, key: &str) -> Option<f64> {
        *self.metrics.get(key)?
    }

    pub fn is_estimated(&self, key: &str) -> bool {
        self.figure(key).is_some_and(Figure::is_approximate)
    }

    /// If it has a value.
    pub fn figure(&self, key: &str) -> Option<Figure> {
        Some(self.marks.figure(key, self.value(key)?))
    }
}
