//! Bounding the memory never loses a maximum.

use super::*;
use crate::watch::tasks::threads::MOST_THREADS;

fn scene_with(limits: Limits) -> Scene {
    let mut scene = Scene::new(&[]).naming_the_loop();
    scene.setup.limits = limits;
    scene
}

#[test]
fn the_longest_period_outlives_its_thread_among_many_busier_ones() {
    let mut scene = scene_with(Limits { period: Some(400 * MS), ..Limits::default() });
    scene.activate(0, LOOP_THREAD).activate(10, LOOP_THREAD).activate(510, LOOP_THREAD).exit(511, LOOP_THREAD);
    for number in 1..=60 {
        let start = 1000 * Nanos::from(number);
        for turn in 0..7 {
            scene.activate(start + 10 * turn, LOOP_THREAD + number);
        }
        scene.exit(start + 61, LOOP_THREAD + number);
    }
    let report = scene.watch(62_000).report();
    assert_eq!(report.status(), Status::FAILED);
    assert!(report.cpus[0].threads.len() <= 32 && report.limits[0].text.contains("500 ms"));
}

#[test]
fn ten_thousand_living_threads_keep_their_gaps_and_periods() {
    let mut scene = scene_with(Limits::default());
    for round in 0..3 {
        for number in 0..10_000 {
            scene.activate(20_000 * round + 2 * Nanos::from(number), LOOP_THREAD + number);
        }
    }
    let cpu = scene.activate(90_000, LOOP_THREAD + 9_999).until(90_001);
    // The first thread has slept since 40,001 ms.
    assert_eq!((cpu.sleeps.count, cpu.sleeps.max_us.0), (30_001, 50_000 * MS));
    assert_eq!((cpu.threads[0].tid, cpu.threads[0].period.max_us.0), (LOOP_THREAD, 50_001 * MS));
    let last = &cpu.threads[1];
    assert_eq!((last.activations, last.period.max_us.0, last.period.p99_us), (3, 30_002 * MS, None));
}

#[test]
fn threads_beyond_all_room_keep_a_limit_from_passing() {
    let mut scene = scene_with(Limits { preemption: Some(MS), ..Limits::default() });
    let mut previous = IDLE;
    for tid in (LOOP_THREAD..).take(MOST_THREADS + 2) {
        scene.switch(Nanos::from(tid - LOOP_THREAD), previous, Blocked, tid);
        previous = tid;
    }
    let report = scene.watch(200_000).report();
    assert!(report.status() == Status::UNMEASURABLE && report.limits[0].text.contains("too many tasks"));
}

#[test]
fn a_thread_that_takes_over_the_id_of_an_exited_one_is_followed() {
    let mut scene = scene_with(Limits::default());
    scene.activate(0, LOOP_THREAD).activate(10, LOOP_THREAD).activate(20, LOOP_THREAD).exit(21, LOOP_THREAD);
    scene.switch(500, IDLE, Preempted, LOOP_THREAD).switch(510, LOOP_THREAD, Preempted, OTHER);
    assert_eq!(ms(&scene.switch(540, OTHER, Blocked, LOOP_THREAD).until(600).preemptions), (1, 30, 30));
}

#[test]
fn a_process_that_was_dropped_for_room_passes_no_limit_as_the_workload() {
    let mut scene = Scene::new(&[]);
    scene.setup.limits.preemption = Some(MS);
    scene.activate(0, LOOP);
    for number in 1..=300 {
        scene.activate(2 * Nanos::from(number), 100 + number);
    }
    let report = scene.switch(1000, IDLE, Preempted, LOOP).watch(2000).report();
    assert!(report.status() == Status::UNMEASURABLE && report.limits[0].text.contains("too many tasks"));
}
