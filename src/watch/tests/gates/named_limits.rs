//! Limits that name a thread.

use super::*;
use crate::sample::trace::{ThreadFigure, ThreadLimit};

const FIGURES: [ThreadFigure; 5] =
    [ThreadFigure::Latency, ThreadFigure::Run, ThreadFigure::Period, ThreadFigure::Preemption, ThreadFigure::Missed];

fn on(thread: &str, figure: ThreadFigure, most_ms: Nanos) -> ThreadLimit {
    ThreadLimit { thread: thread.into(), figure, most: most_ms * MS }
}

/// In each 20 ms, `loop` runs for 1 ms and once for 3 ms, and `blip` for 10 ms.
fn two_threads(of_threads: Vec<ThreadLimit>) -> Scene {
    let mut scene = Scene::limited(Limits { of_threads, ..Limits::default() });
    for ms in (0..400).step_by(20) {
        scene.tick(ms).block(ms + if ms == 300 { 3 } else { 1 }, Wait::Clock, None);
        scene.wake(ms + 5, LOOP_THREAD, Waker::Interrupt).switch(ms + 5, IDLE, Preempted, LOOP_THREAD);
        scene.switch(ms + 15, LOOP_THREAD, Blocked, IDLE);
    }
    scene
}

#[test]
fn a_named_limit_binds_its_thread_alone_and_an_unnamed_one_still_binds_all() {
    let mut scene = two_threads(vec![on("loop", ThreadFigure::Run, 4), on("blip", ThreadFigure::Run, 11)]);
    assert_eq!(scene.status(399), Status::FINE);
    scene.setup.limits.run = Some(9 * MS);
    assert_eq!(scene.status(399), Status::FAILED);
}

#[test]
fn the_spike_that_broke_a_named_limit_is_not_crowded_out_by_longer_runs() {
    let report = two_threads(vec![on("loop", ThreadFigure::Run, 2)]).watch(399).report();
    assert_eq!(report.limits[0].text, "longest run of loop: 3.00 ms, over the limit of 2.00 ms");
    let spike = report.worst_spike(&report.cpus[0]).unwrap();
    assert_eq!((spike.tid, spike.duration_us), (LOOP, Length(3 * MS)));
}

#[test]
fn a_name_that_matches_no_thread_of_the_workload_never_passes() {
    for figure in FIGURES {
        let status = |name| two_threads(vec![on(name, figure, 100)]).activate(396, OTHER).status(399).0;
        assert_eq!(["loop", "lop", "other"].map(status), [0, 3, 3], "{figure:?}");
    }
}

#[test]
fn a_thread_that_a_limit_names_must_live_to_the_end() {
    let mut scene = two_threads(vec![on("blip", ThreadFigure::Latency, 100)]);
    let report = scene.exit(399, LOOP_THREAD).watch(2000).report();
    assert!(report.status() == Status::UNMEASURABLE && report.limits[0].text.contains("blip exited"));
}
