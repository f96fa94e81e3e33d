//! A thread that is throttled for what it used before the figures began.

use super::*;
use crate::sample::{
    Ticks,
    trace::{Policy, Quota},
};

const DEADLINE: Policy = Policy::Deadline { runtime: 100 * MS, period: 500 * MS };
const FIFO: Policy = Policy::RealTime { priority: 50 };
const ALLOWANCES: [(Policy, Throttle); 2] = [(FIFO, Throttle::RealTime), (Policy::Normal, Throttle::Quota)];

/// `/proc` shows the loop alone as runnable, in a search of 10 ms. `OTHER` is an ordinary task, and is allowed.
fn found(policy: Policy) -> Scene {
    let mut scene = Scene::new(&[LOOP]).naming_the_loop();
    let quota = Quota { file: "/sys/fs/cgroup/job/cpu.max".into(), runtime: 100 * MS, period: 500 * MS };
    let own = Scheduling { policy, quota: (policy == Policy::Normal).then_some(quota), ..Scheduling::default() };
    scene.setup.cpus[0].runnable[0].scheduling = own.clone();
    scene.scheduling.extend([(LOOP, own), (OTHER, Scheduling { policy: Policy::Normal, ..Scheduling::default() })]);
    scene.setup.system.rt_throttle = Some((500_000, 1_000_000));
    scene.setup.searched_until = 10 * MS;
    scene.setup.limits = Limits { preemption: Some(100 * MS), allowed: vec!["other".into()], ..Limits::default() };
    scene
}

#[track_caller]
fn assert_throttled_once(scene: &Scene, until: Nanos, by: Throttle) {
    let cpu = scene.until(until);
    let throttles = Vec::from_iter(cpu.throttled_by.iter().map(|own| (own.cause, own.count)));
    assert_eq!((cpu.verdict, throttles, scene.status(until)), (Verdict::Disturbed, vec![(by, 1)], Status::FAILED));
    assert!(cpu.worst_gaps[0].cause.starts_with(by.cause()), "{}", cpu.worst_gaps[0].cause);
    assert!(cpu.spikes.iter().all(|spike| spike.parts[0].cause == Cause::Throttle), "{:?}", cpu.spikes);
}

#[test]
fn a_thread_that_is_found_waiting_for_an_idle_cpu_is_throttled() {
    for (policy, by) in ALLOWANCES {
        assert_throttled_once(found(policy).switch(400, IDLE, Preempted, LOOP), 450, by);
        // Another task comes by first, in the search or after it.
        for visit in [5, 50] {
            let mut scene = found(policy);
            scene.switch(visit, IDLE, Preempted, OTHER).switch(visit + 1, OTHER, Blocked, IDLE);
            assert_throttled_once(&scene, 300, by);
            assert_throttled_once(scene.switch(400, IDLE, Preempted, LOOP), 450, by);
        }
    }
}

#[test]
fn with_no_switch_at_all_the_idle_time_shows_that_the_thread_never_ran() {
    for (policy, by) in ALLOWANCES {
        let mut scene = found(policy);
        scene.refresh.ticks = Some(Ticks { user: 29, idle: 1, ..Ticks::default() });
        assert_eq!((scene.until(300).verdict, scene.status(300)), (Verdict::Exclusive, Status::FINE));
        scene.refresh.ticks = Some(Ticks { idle: 30, ..Ticks::default() });
        assert_throttled_once(&scene, 300, by);
        assert_eq!(scene.until(300).workload.unwrap().held_pct, 0.0);
    }
}

#[test]
fn a_thread_that_has_run_since_before_the_start_can_be_throttled_at_once() {
    let mut scene = found(FIFO);
    assert_throttled_once(scene.switch(20, LOOP, Preempted, OTHER), 300, Throttle::RealTime);
    assert_throttled_once(scene.switch(400, OTHER, Preempted, LOOP), 450, Throttle::RealTime);
}

#[test]
fn a_stop_that_began_in_the_warm_up_counts() {
    for (policy, by) in ALLOWANCES {
        let mut scene = found(policy);
        scene.setup.limits.warmup = Some(200 * MS);
        assert_throttled_once(scene.switch(100, LOOP, Preempted, IDLE), 400, by);
        assert_throttled_once(scene.switch(500, IDLE, Preempted, LOOP), 550, by);
    }
}

#[test]
fn a_thread_that_the_search_saw_just_as_it_woke_was_not_throttled() {
    for (policy, _) in ALLOWANCES {
        assert_eq!(found(policy).switch(10, IDLE, Preempted, LOOP).until(450).verdict, Verdict::Exclusive);
    }
}

#[test]
fn a_wait_for_an_idle_cpu_that_no_known_allowance_explains_is_never_exclusive() {
    let mut scene = found(FIFO);
    scene.setup.system.has_fair_server = true;
    let cpu = scene.switch(50, IDLE, Preempted, LOOP).until(450);
    assert_eq!((cpu.verdict, cpu.throttles), (Verdict::Unknown, 0));
    assert!(cpu.evidence.contains("loop may have been throttled"), "{}", cpu.evidence);
}

#[test]
fn a_deadline_threads_first_stop_is_in_doubt_until_a_whole_run_shows_its_habit() {
    for was_running in [false, true] {
        for (run, verdict) in [(10, Verdict::Exclusive), (100, Verdict::Disturbed)] {
            let mut scene = found(DEADLINE);
            if was_running {
                scene.switch(20, LOOP, Preempted, IDLE);
            }
            let cpu = scene.switch(90, IDLE, Preempted, LOOP).until(95);
            assert_eq!(
                (cpu.verdict, cpu.preemptions.count, scene.status(95)),
                (Verdict::Unknown, 0, Status::UNMEASURABLE)
            );
            scene.switch(90 + run, LOOP, Preempted, IDLE).switch(590, IDLE, Preempted, LOOP);
            assert_eq!(scene.switch(590 + run, LOOP, Preempted, IDLE).until(700).verdict, verdict);
        }
    }
}
