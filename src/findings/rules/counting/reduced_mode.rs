//! The counters cannot be had at all. These findings describe the machine or our rights, and need no sample.

use super::counters_held;
use crate::{
    findings::{
        advice,
        finding::{Finding, NO_DESCRIPTORS, NO_PERMISSION, NO_PMU, Severity},
    },
    machine::CpuSet,
    sample::{Context, Denial},
};

/// Why the monitor runs in a reduced mode, if it does.
pub fn shortcomings(context: &Context) -> Vec<Finding> {
    let mut findings = Vec::new();
    if context.plan.access.lacks_pmu() {
        findings.push(Finding::new(NO_PMU, Severity::Notice, CpuSet::default(), advice::no_pmu(&context.machine)));
    }
    if let Some(denial) = context.plan.access.denial {
        let id = if matches!(denial, Denial::Descriptors { .. }) { NO_DESCRIPTORS } else { NO_PERMISSION };
        let text = advice::denied(denial, context.plan.subject.counts_cpus());
        findings.push(Finding::new(id, Severity::Notice, CpuSet::default(), text));
    }
    findings.extend(counters_held::in_plan(context));
    findings
}
