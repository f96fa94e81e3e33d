//! The counters cannot be had at all. These findings describe the machine or our rights, and need no sample.

use super::counters_held;
use crate::{
    machine::CpuSet,
    metrics::{
        advice,
        finding::{Finding, Severity},
    },
    sample::{Context, Denial},
};

const NO_PMU: &str = "no_pmu";
const NO_PERMISSION: &str = "no_permission";
const NO_DESCRIPTORS: &str = "no_descriptors";

impl Finding {
    /// It describes the machine or our rights, not something that happened.
    pub fn is_standing(&self) -> bool {
        [NO_PMU, NO_PERMISSION, NO_DESCRIPTORS].contains(&self.id)
    }
}

impl Context {
    /// Why the monitor runs in a reduced mode, if it does.
    pub fn shortcomings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        if self.plan.access.lacks_pmu() {
            findings.push(Finding::new(NO_PMU, Severity::Notice, CpuSet::default(), advice::no_pmu(&self.machine)));
        }
        if let Some(denial) = self.plan.access.denial {
            let id = if matches!(denial, Denial::Descriptors { .. }) { NO_DESCRIPTORS } else { NO_PERMISSION };
            let text = advice::denied(denial, self.plan.subject.counts_cpus());
            findings.push(Finding::new(id, Severity::Notice, CpuSet::default(), text));
        }
        findings.extend(counters_held::in_plan(self));
        findings
    }
}
