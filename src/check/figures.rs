//! What was measured of each core or package, whether it passed or not, so that `diff` can compare machines.

use crate::{
    machine::{CpuSet, Machine},
    metrics::{Figure, Mark, peers},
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
    /// The keys of the figures that are scaled or estimated, such as a clock that was timed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub estimated: Vec<String>,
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
        } else if figure.is_approximate() {
            self.estimated.push(key.into());
        }
    }

    pub fn value(&self, key: &str) -> Option<f64> {
        *self.metrics.get(key)?
    }

    pub fn is_estimated(&self, key: &str) -> bool {
        self.estimated.iter().any(|own| own == key)
    }

    /// If it has a value.
    pub fn figure(&self, key: &str) -> Option<Figure> {
        let figure = Figure::exact(self.value(key)?);
        Some(if self.is_estimated(key) { figure.with_mark(Mark::Estimated) } else { figure })
    }
}
