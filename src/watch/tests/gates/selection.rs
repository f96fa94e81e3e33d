//! `--warmup`, `--allow`, `--thread` and `--stop-on-breach`.

use super::*;

#[test]
fn a_warm_up_is_left_out_and_a_watch_that_ends_in_it_cannot_pass() {
    let mut scene = Scene::traced();
    scene.setup.limits = Limits { warmup: Some(100 * MS), latency: Some(5 * MS), ..Limits::default() };
    scene.activate(1, OTHER).wake(10, LOOP, Waker::Interrupt).switch(60, IDLE, Preempted, LOOP);
    assert_eq!(scene.status(90), Status::UNMEASURABLE);
    scene.block(98, Wait::Clock, Some(4 * MS)).wake(104, LOOP, Waker::Timer { delay: 2 * MS });
    let report = scene.switch(105, IDLE, Preempted, LOOP).watch(300).report();
    let cpu = &report.cpus[0];
    assert_eq!((report.duration_s, cpu.intrusions(), ms(cpu.latency.as_ref().unwrap())), (0.2, 0, (1, 3, 3)));
    assert_eq!(report.status(), Status::FINE);
}

#[test]
fn a_preemption_that_outlasts_the_warm_up_counts_from_its_end() {
    let mut scene = Scene::new(&[LOOP]).naming_the_loop();
    scene.setup.limits.warmup = Some(100 * MS);
    let cpu = scene.switch(50, LOOP, Preempted, OTHER).switch(130, OTHER, Blocked, LOOP).until(200);
    assert_eq!((ms(&cpu.preemptions), cpu.intruders[0].total_us), ((1, 30, 30), Length(30 * MS)));
}

#[test]
fn an_allowed_visitor_is_listed_and_its_time_still_counts() {
    let mut scene = Scene::new(&[LOOP]).naming_the_loop();
    scene.setup.limits = Limits { allowed: vec!["other".into()], intrusions: Some(0), ..Limits::default() };
    let cpu = scene.switch(50, LOOP, Preempted, OTHER).switch(53, OTHER, Blocked, LOOP).until(200);
    assert!(cpu.intruders[0].allowed && cpu.verdict == Verdict::Exclusive && scene.status(200) == Status::FINE);
    scene.setup.limits.preemption = Some(MS);
    assert_eq!(scene.status(200), Status::FAILED);
}

#[test]
fn a_thread_joins_the_workload_when_it_takes_its_name_and_a_name_that_none_has_cannot_pass() {
    let mut scene = Scene::new(&[]).naming_the_loop();
    scene.setup.limits = Limits { threads: vec!["loop".into()], preemption: Some(MS), ..Limits::default() };
    scene.switch(10, IDLE, Preempted, LOOP);
    scene.trace.tasks[1] = Task { name: "main".into(), ..task(LOOP) };
    let renamed = scene.index(LOOP);
    let cpu = scene.note(20, EventKind::Renamed { task: renamed }).until(100);
    assert_eq!((cpu.workload.unwrap().held_pct, &*cpu.intruders[0].name), (80.0, "main"));
    assert_eq!(scene.status(100), Status::FINE);
    scene.setup.limits.threads.push("typo".into());
    assert_eq!(scene.status(100), Status::UNMEASURABLE);
}

#[test]
fn a_breach_stops_the_watch_once_its_spike_is_whole() {
    let mut scene = Scene::paced();
    scene.setup.limits.latency = Some(MS);
    let mut stop = BreachStop::default();
    scene.switch(45, IDLE, Preempted, OTHER);
    assert!(!stop.is_due(&scene.watch(46)) && !stop.is_due(&scene.watch(100)));
    assert!(stop.is_due(&scene.watch(9000)));
    scene.wake(50, LOOP, Waker::Timer { delay: 0 }).switch(150, OTHER, Blocked, LOOP);
    assert!(stop.is_due(&scene.watch(150)));
}
