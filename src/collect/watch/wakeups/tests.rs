//! What the hits of tracepoints become in a trace.

use super::*;
use crate::{
    collect::{perf::ring::TaskId, proc::task_files::TaskStat},
    machine::CpuSet,
    testing::FakeRoot,
};

// No real task has such an id, so the kernel adds nothing to what a test says of them.
const HOG: u64 = 5_000_001;
const KTIMERS: u64 = 5_000_002;
const LOOP: u64 = 5_000_003;
const NAMES: [(u64, &str); 3] = [(HOG, "hog"), (KTIMERS, "ktimers/1"), (LOOP, "loop")];

/// The event of a hit on cpu1, which is not watched, while the hog runs there. It comes with the names of the tasks.
fn event_of(kind: Kind, values: [u64; 3]) -> (EventKind, Vec<String>) {
    let fake = FakeRoot::empty();
    let root = fake.dir();
    let id = |tid| TaskId { pid: tid as Pid, tid: tid as Pid };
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
    tracer.add_hit(1, 1, &Hit { kind, flags: 0, tid: HOG as Pid, values }, &sample, &mut builder);
    let trace = builder.take(2);
    (trace.events[0].what, trace.tasks.into_iter().map(|task| task.name).collect())
}

#[test]
fn the_task_that_an_interrupt_broke_into_is_not_the_waker_of_a_softirq_thread() {
    let waker_of = |tid| match event_of(Kind::Waking, [tid, 1, 0]) {
        (EventKind::Woken { waker: Waker::Task { task }, .. }, names) => Some(names[task as usize].clone()),
        _ => None,
    };
    assert_eq!([waker_of(KTIMERS), waker_of(LOOP)], [None, Some("hog".into())]);
}

#[test]
fn a_followed_thread_is_preempted_unless_its_state_says_that_it_sleeps() {
    for (state, departure) in [(0, Departure::Preempted), (0x100, Departure::Preempted), (1, Departure::Blocked)] {
        let (event, names) = event_of(Kind::Block, [state, LOOP, 0]);
        assert_eq!(event, EventKind::Switch { from: 0, to: 1, departure });
        assert_eq!(names, ["hog", "loop"]);
    }
}
