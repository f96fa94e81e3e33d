//! Another program has the counters, so that some events are not counted at all.

use crate::{
    findings::{
        facts::Facts,
        finding::{Finding, Severity},
    },
    machine::CpuSet,
    sample::{Context, Plan, Reason},
};

const ID: &str = "counters_held";

/// An event that found no room with its companions may still be counted for another column.
fn lacks_held_event(plan: &Plan, kind: usize) -> bool {
    let is_counted =
        |name: &str| plan.groups.iter().any(|group| group.kind == Some(kind) && group.position(name).is_some());
    let mut absences = plan.absent.iter().filter(|absent| absent.kind == kind);
    absences.any(|absent| absent.reason == Reason::CountersHeld && !is_counted(&absent.name))
}

/// Events that found no room when the groups were planned.
pub fn in_plan(context: &Context) -> Option<Finding> {
    let plan = &context.plan;
    let mut cpus = CpuSet::default();
    for (index, kind) in context.machine.kinds.iter().enumerate() {
        if lacks_held_event(plan, index) {
            cpus = cpus.union(&kind.cpus.intersection(&plan.shown).without(&plan.hands_off));
        }
    }
    if cpus.is_empty() {
        return None;
    }
    let text = "Another program holds counters with pinned events, so some columns are missing. Stop it to get them.";
    Some(Finding::new(ID, Severity::Notice, cpus, text))
}

/// Threads whose groups got no turn in this interval.
pub fn check(facts: &Facts) -> Option<Finding> {
    let mut cpus = Vec::new();
    for task in &facts.tasks.sample.tasks {
        if task.readings.iter().any(|(_, reading)| *reading == Err(Reason::CountersHeld)) {
            cpus.push(task.cpu);
        }
    }
    // One finding with this id is enough.
    if cpus.is_empty() || in_plan(facts.context()).is_some() {
        return None;
    }
    let text = "Another program holds the counters, so some of these threads' events were not counted. Stop it, or have \
                it leave some counters free.";
    Some(Finding::new(ID, Severity::Notice, cpus.into_iter().collect(), text))
}
