//! A group of events had to take turns on the counters.

use crate::{
    findings::{
        facts::Facts,
        finding::{Finding, Severity},
        survey::affected,
    },
    metrics::FULL_COVERAGE,
};

pub fn check(facts: &Facts) -> Option<Finding> {
    let waiting = affected(facts, |cpu| {
        let coverage = facts.coverage(cpu)?;
        if coverage < FULL_COVERAGE { Some(1.0 - coverage) } else { None }
    })?;
    let kind = Some(facts.cpus[waiting.worst].kind);
    let groups = &facts.context().plan.groups;
    let cause = match groups.iter().filter(|group| group.kind == kind && group.uses_hardware()).count() {
        1 => "another program, such as perf, is using the counters. Stop it for exact counts",
        _ => "there are more events than counters. Ask for fewer to get exact counts",
    };
    let text = format!(
        "On {} a group ran for only {:.0}% of the interval, so its counts are scaled up: {cause}.",
        waiting.cpus.phrase(),
        (100.0 * (1.0 - waiting.degree)).min(99.0)
    );
    Some(Finding::new("multiplexed", Severity::Notice, waiting.cpus, text))
}
