//! The Watch view.

use super::*;
use crate::sample::trace::RemoteTracing;

#[test]
fn the_view_says_what_the_trails_cost_other_cpus() {
    let mut model = busy_model();
    let tasks = vec![Task { pid: 9, tid: 9, name: "low".into(), ..Task::default() }];
    let begin = |cpu, tracing| Event { at: 10 * SECOND, cpu, what: EventKind::Remote { tracing, task: Some(0) } };
    let events = vec![begin(0, RemoteTracing::Begun), begin(1, RemoteTracing::Followed)];
    model.apply(Record::Trace(Trace { sequence: 10, until: 12 * SECOND, tasks, events, ..Trace::default() })).unwrap();
    model.summarise_watch();
    let screen = shown(&model, "4", false, (160, 80));
    for cost in ["To follow low, cpu0 was traced for 2.00 s.", "cpu1 recorded the switches of low for 2.00 s."] {
        assert!(screen.contains(cost), "{screen}");
    }
}
