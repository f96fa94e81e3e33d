//! A plain sentence about some CPUs, with its cause and remedy.

use crate::{base::units::Nanos, machine::CpuSet, sample::Pid};
use serde::{Deserialize, Serialize};

pub const NO_PMU: &str = "no_pmu";
pub const NO_PERMISSION: &str = "no_permission";
pub const NO_DESCRIPTORS: &str = "no_descriptors";

/// One cause is one finding, however many CPUs it affects.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    pub id: &'static str,
    pub severity: Severity,
    pub cpus: CpuSet,
    pub text: String,
    /// The processes behind it, where they are known, the chief one first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<FindingTask>,
    /// Other findings say all that it says, so only scripts are given it.
    #[serde(skip)]
    pub is_repetition: bool,
    /// The cgroup that it is about, if it is about one.
    #[serde(skip)]
    pub cgroup: Option<String>,
    #[serde(skip)]
    pub strength: Strength,
}

/// How a finding's symptom stands in one interval.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Strength {
    /// For how long it has held without a pause. It is 0 while a lasting finding outlives its symptom.
    pub held: Nanos,
    /// More is worse. The unit is the rule's own.
    pub degree: f64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Severity {
    /// It says how to read the figures, or where a program could gain. The machine is well.
    Notice,
    /// A setting or a neighbour costs the work time.
    #[default]
    Warning,
    /// The hardware is protecting itself, and needs attention.
    Critical,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct FindingTask {
    pub pid: Pid,
    pub name: String,
}

impl Finding {
    pub fn new(id: &'static str, severity: Severity, cpus: CpuSet, text: impl Into<String>) -> Self {
        Self {
            id,
            severity,
            cpus,
            text: text.into(),
            tasks: Vec::new(),
            is_repetition: false,
            cgroup: None,
            strength: Strength::default(),
        }
    }

    pub fn in_cgroup(self, path: Option<&str>) -> Self {
        Self { cgroup: path.map(str::to_owned), ..self }
    }

    /// For a rule about one interval. A lasting rule's symptoms give the degree.
    pub fn of_degree(self, degree: f64) -> Self {
        Self { strength: Strength { degree, ..self.strength }, ..self }
    }

    /// It describes the machine or our rights, not something that happened.
    pub fn is_standing(&self) -> bool {
        [NO_PMU, NO_PERMISSION, NO_DESCRIPTORS].contains(&self.id)
    }

    /// A process that is given twice is listed once.
    pub fn with_tasks(mut self, tasks: Vec<FindingTask>) -> Self {
        for task in tasks {
            if !self.tasks.contains(&task) {
                self.tasks.push(task);
            }
        }
        self
    }
}
