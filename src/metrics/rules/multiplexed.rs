//! A group of events had to take turns on the counters.

use super::survey::affected;
use crate::metrics::{
    finding::{Finding, Severity},
    snapshot::Snapshot,
    values::FULL_COVERAGE,
};

pub fn check(snapshot: &Snapshot) -> Option<Finding> {
    let waiting = affected(snapshot, |cpu| {
        let coverage = snapshot.coverage(cpu)?;
        if coverage < FULL_COVERAGE { Some(1.0 - coverage) } else { None }
    })?;
    let kind = Some(snapshot.cpus[waiting.worst].kind);
    let groups = &snapshot.context().plan.groups;
    let cause = match groups.iter().filter(|group| group.kind == kind && group.uses_hardware()).count() {
        1 => "another program, such as perf, is using the counters. Stop it for exact counts",
        _ => "there are more events than counters. Ask for fewer to get exact counts",
    };
    let text = format!(
        "On {} a group ran for only {:.0}% of the interval, so its counts are scaled up: {cause}.",
        waiting.cpus.phrase(),
        100.0 * (1.0 - waiting.degree)
    );
    Some(Finding::new("multiplexed", Severity::Notice, waiting.cpus, text))
}
