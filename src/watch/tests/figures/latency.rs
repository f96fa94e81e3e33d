//! Wake-up latency, and the limits on it and on runs.

use super::*;

#[test]
fn a_late_wake_up_is_latency_and_not_sleep() {
    let mut scene = Scene::paced();
    scene.setup.limits.latency = Some(100 * MS);
    assert_eq!(scene.status(45), Status::FINE);
    scene.switch(45, IDLE, Preempted, OTHER).wake(52, LOOP, Waker::Timer { delay: 2 * MS });
    let cpu = scene.switch(357, OTHER, Blocked, LOOP).until(358);
    let wakeups = &cpu.threads[0].wakeups;
    let parts = [&wakeups.latency, &wakeups.timer_latency, &wakeups.thread_latency];
    assert_eq!(parts.map(|gaps| ms(gaps.as_ref().unwrap())), [(5, 307, 307), (5, 2, 2), (5, 305, 305)]);
    assert_eq!(ms(&cpu.sleeps), (4, 36, 9));
    assert_eq!(scene.status(358), Status::FAILED);
    assert_eq!(scene.watch(358).latest_worst(), 307 * MS);
}

#[test]
fn a_thread_has_its_policy_and_priority_if_they_are_known() {
    let facts = |scene: &Scene| {
        let thread = scene.until(45).threads.remove(0);
        (thread.policy, thread.priority)
    };
    let mut scene = Scene::paced();
    assert_eq!(facts(&scene), (None, None));
    let policy = crate::sample::trace::Policy::RealTime { priority: 80 };
    scene.scheduling.insert(LOOP, Scheduling { policy, policy_number: Some(2), ..Scheduling::default() });
    scene.tick(43).block(44, Wait::Clock, None);
    assert_eq!(facts(&scene), (Some("rr".into()), Some(80)));
}

#[test]
fn a_thread_that_never_runs_again_is_late_even_if_its_timer_never_fires() {
    let mut scene = Scene::paced();
    let cpu = scene.switch(45, IDLE, Preempted, OTHER).until(250);
    assert_eq!((ms(&cpu.latency.unwrap()), ms(&cpu.sleeps)), ((5, 200, 200), (4, 36, 9)));
}

#[test]
fn a_waking_that_kept_a_thread_from_blocking_starts_no_wait() {
    let mut scene = Scene::traced();
    scene.tick(10).wake(11, LOOP, Waker::Interrupt).block(12, Wait::Other, None);
    assert_eq!(ms(&scene.until(500).latency.unwrap()), (1, 0, 0));
    scene.wake(600, LOOP, Waker::Interrupt).switch(603, IDLE, Preempted, LOOP);
    assert_eq!(ms(&scene.until(604).latency.unwrap()), (2, 3, 3));
}

#[test]
fn without_tracepoints_a_sleep_may_be_a_late_wake_up_and_the_limit_cannot_pass() {
    let mut scene = Scene::new(&[]).naming_the_loop();
    scene.setup.wakeups = WakeupTracing::NoTracefs;
    scene.setup.limits.latency = Some(MS);
    scene.activate(10, LOOP).activate(20, LOOP).switch(25, IDLE, Preempted, OTHER).switch(300, OTHER, Blocked, LOOP);
    let report = scene.watch(301).report();
    let cpu = &report.cpus[0];
    assert_eq!(cpu.worst_gaps[0].cause, "a sleep, or a late wake-up behind other");
    assert!(cpu.threads[0].wakeups.latency.is_none() && report.limits[0].text.contains("sudo"));
    assert_eq!(report.status(), Status::UNMEASURABLE);
}

#[test]
fn a_latency_limit_does_not_pass_on_missing_records() {
    let spoilers: [fn(&mut Scene); 4] = [
        |scene| _ = scene.note(42, EventKind::TracepointsLost { records: 1 }),
        |scene| _ = scene.note(42, EventKind::Lost { records: 1 }),
        |scene| _ = scene.switch(44, IDLE, Preempted, LOOP),
        // It ran elsewhere in between, so the waking here says nothing about its return.
        |scene| {
            let task = scene.wake(42, LOOP, Waker::Interrupt).index(LOOP);
            scene.note(42, EventKind::Migrated { task, to: 0 }).switch(44, IDLE, Preempted, LOOP);
        },
    ];
    for spoil in spoilers {
        let mut scene = Scene::paced();
        scene.setup.limits.latency = Some(MS);
        spoil(&mut scene);
        assert_eq!(scene.status(45), Status::UNMEASURABLE);
    }
}

#[test]
fn a_block_in_the_middle_of_a_run_counts_against_its_deadline() {
    for wait in [Wait::Futex, Wait::PageFault] {
        let mut scene = Scene::paced();
        scene.setup.limits.run = Some(5 * MS);
        scene.tick(50).block(51, wait, None);
        assert_eq!([scene.status(54), scene.status(56)], [Status::FINE, Status::FAILED]);
        scene.wake(57, LOOP, Waker::Interrupt).switch(57, IDLE, Preempted, LOOP).block(58, Wait::Clock, Some(2 * MS));
        let cpu = scene.until(59);
        assert_eq!((cpu.max_run_us, cpu.threads[0].activations), (Some(Length(8 * MS)), 5));
    }
}

#[test]
fn a_thread_that_is_woken_through_a_futex_sleeps_there() {
    let mut scene = Scene::traced();
    for ms in [10, 20, 30, 40, 50] {
        scene.wake(ms, LOOP, Waker::Interrupt).switch(ms, IDLE, Preempted, LOOP).block(ms + 1, Wait::Futex, None);
    }
    assert_eq!(scene.until(99).max_run_us, Some(Length(MS)));
}

#[test]
fn a_timer_that_fires_before_its_thread_has_blocked_counts_once() {
    let timer = Waker::Timer { delay: 0 };
    let mut scene = Scene::traced();
    // It never blocks, then blocks just too late, and then is preempted on its way to sleep.
    scene.tick(10).wake(11, LOOP, timer);
    scene
        .note(12, EventKind::Blocking { wait: Wait::Clock, function: 0, due_in: Some(0), call: None })
        .wake(12, LOOP, timer);
    scene.switch(12, LOOP, Blocked, IDLE).switch(14, IDLE, Preempted, LOOP);
    scene.switch(15, LOOP, Preempted, OTHER).wake(20, LOOP, timer).switch(27, OTHER, Blocked, LOOP);
    scene.setup.limits.latency = Some(7 * MS);
    assert_eq!((ms(&scene.until(28).latency.unwrap()), scene.status(28)), ((4, 9, 7), Status::FINE));
}
