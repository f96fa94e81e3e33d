//! How much of a latency goes to the exit from an idle state.

use super::*;
use crate::sample::trace::Policy;

/// The loop is due at 50 ms, and the CPU has entered these states since 41 ms.
fn sleeping_in(states: &[(&str, Nanos)], policy: Policy) -> Scene {
    let mut scene = Scene::paced();
    scene.scheduling.insert(LOOP, Scheduling { policy, ..Scheduling::default() });
    for (place, &(name, ms)) in (0..).zip(states) {
        let state = scene.name(name);
        scene.note(42 + place, EventKind::IdleEntered { state, exit_latency: ms * MS });
    }
    scene
}

fn parts_after_waking_at(ms: Nanos, scene: &mut Scene) -> Vec<(Cause, Nanos)> {
    scene.wake(ms, LOOP, Waker::Timer { delay: (ms - 50) * MS }).switch(ms, IDLE, Preempted, LOOP);
    scene.until(ms).spikes[0].parts.iter().map(|part| (part.cause, part.us.0)).collect()
}

const FIFO: Policy = Policy::RealTime { priority: 80 };

#[test]
fn the_latest_state_takes_its_declared_latency_at_most() {
    let mut scene = sleeping_in(&[("C10", 9), ("C6", 3)], FIFO);
    assert_eq!(parts_after_waking_at(55, &mut scene), [(Cause::IdleExit, 3 * MS), (Cause::Timer, 2 * MS)]);
    assert!(scene.until(55).spikes[0].text.contains("the idle state C6 (declared latency 3.00 ms)"));
    assert_eq!(parts_after_waking_at(52, &mut sleeping_in(&[("C6", 3)], FIFO)), [(Cause::IdleExit, 2 * MS)]);
}

#[test]
fn timer_slack_is_not_put_down_to_an_idle_state() {
    let parts = parts_after_waking_at(52, &mut sleeping_in(&[("C6", 3)], Policy::Normal));
    assert_eq!(parts, [(Cause::Timer, 50_000), (Cause::IdleExit, 2 * MS - 50_000)]);
}

#[test]
fn a_cpu_that_has_woken_since_leaves_no_state() {
    let mut visited = sleeping_in(&[("C6", 3)], FIFO);
    visited.switch(45, IDLE, Preempted, OTHER).switch(46, OTHER, Blocked, IDLE);
    let mut interrupted = sleeping_in(&[("C6", 3)], FIFO);
    let name = interrupted.name("LOC");
    interrupted.note(46, EventKind::Handled { name, length: MS / 2, is_softirq: false });
    for mut scene in [visited, interrupted] {
        assert_eq!(parts_after_waking_at(52, &mut scene), [(Cause::Timer, 2 * MS)]);
    }
}

#[test]
fn after_a_waking_from_another_cpu_the_exit_is_in_the_threads_delay() {
    let mut scene = sleeping_in(&[("C6", 3)], FIFO);
    let task = scene.index(LOOP);
    scene.note(51, EventKind::Woken { task, on: 0, waker: Waker::Timer { delay: MS } });
    let parts = &scene.switch(55, IDLE, Preempted, LOOP).until(55).spikes[0].parts;
    let parts = Vec::from_iter(parts.iter().map(|part| (part.cause, part.us.0 / MS)));
    assert_eq!(parts, [(Cause::Timer, 1), (Cause::IdleExit, 3), (Cause::Unknown, 1)]);
}

#[test]
fn the_fix_disables_each_state_that_could_break_the_limit_and_enables_none() {
    let mut scene = sleeping_in(&[("C6", 3)], FIFO);
    parts_after_waking_at(53, &mut scene);
    let states = [("POLL", 0), ("C3", 1000), ("C6", 3000), ("C8", 5000)];
    scene.setup.cpus[0].idle_states = states.map(|(name, latency)| (name.into(), latency)).into();
    let command = |scene: &Scene| scene.until(53).spikes.remove(0).command.unwrap();
    assert_eq!(command(&scene), "cpupower -c 3 idle-set -D 3000");
    scene.setup.limits.latency = Some(MS / 2);
    assert_eq!(command(&scene), "cpupower -c 3 idle-set -D 1000");
    scene.setup.cpus[0].disabled_idle_states = vec![(1, 2), (5, 9000)];
    assert_eq!(command(&scene), "cpupower -c 3 idle-set -D 1000; cpupower -c 3 idle-set -d 1");
    let audit = scene.watch(53).report().audit;
    assert!(audit.iter().any(|finding| finding.text.ends_with("-D 11; cpupower -c 3 idle-set -d 1'.")));
}
