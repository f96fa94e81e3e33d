//! What the hits of tracepoints become in a trace.

use super::*;
use crate::{collect::proc::task_files::TaskStat, machine::CpuSet, testing::FakeRoot};

const NAMES: [(Pid, &str); 3] = [(1, "hog"), (2, "ktimers/1"), (3, "loop")];

/// The event of a hit on cpu1, which is not watched, while the hog runs there. It comes with the names of the tasks.
fn event_of(kind: Kind, values: [u64; 3]) -> (EventKind, Vec<String>) {
    let fake = FakeRoot::empty();
    let root = fake.dir();
    let id = |tid| TaskId { pid: tid, tid };
    let tasks = NAMES.map(|(tid, name)| TaskStat { id: id(tid), name: name.to_owned().into(), ..TaskStat::default() });
    let mut builder = TraceBuilder::new(&root, 0, &tasks, &[]);
    let mut tracer = WakeupTracer {
        tracepoints: Vec::new(),
        symbols: Symbols::read(&root),
        timers: Timers::default(),
        wait_sites: WaitSites::default(),
        remote: RemoteTracer::new(&root, &CpuRoles { watched: CpuSet::one(3), ..CpuRoles::default() }),
    };
    let sample = TracepointSample { stack: &[], record: &[], registers: None, rest: &[] };
    tracer.add_hit(1, 1, id(1), &Hit { kind, flags: 0, values }, &sample, &mut builder);
    let trace = builder.take(2);
    (trace.events[0].what, trace.tasks.into_iter().map(|task| task.name).collect())
}

#[test]
fn the_task_that_an_interrupt_broke_into_is_not_the_waker_of_a_softirq_thread() {
    let waker_of = |tid| match event_of(Kind::Waking, [tid, 1, 0]) {
        (EventKind::Woken { waker: Waker::Task { task }, .. }, names) => Some(names[task as usize].clone()),
        _ => None,
    };
    assert_eq!([waker_of(2), waker_of(3)], [None, Some("hog".into())]);
}

#[test]
fn a_followed_thread_is_preempted_unless_its_state_says_that_it_sleeps() {
    for (state, departure) in [(0, Departure::Preempted), (0x100, Departure::Preempted), (1, Departure::Blocked)] {
        let (event, names) = event_of(Kind::Block, [state, 3, 0]);
        assert_eq!(event, EventKind::Switch { from: 0, to: 1, departure });
        assert_eq!(names, ["hog", "loop"]);
    }
}
