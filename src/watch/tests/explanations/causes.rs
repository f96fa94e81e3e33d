//! The cause that is named is the true one.

use super::*;
use crate::{
    sample::trace::{Policy, Quota, Throttled},
    watch::report::Throttle,
};

const DEADLINE: Policy = Policy::Deadline { runtime: 10 * MS, period: 20 * MS };
const FIFO: Policy = Policy::RealTime { priority: 50 };

impl Scene {
    fn with_policy(mut self, tid: Pid, policy: Policy) -> Self {
        self.scheduling.entry(tid).or_default().policy = policy;
        self
    }
}

fn named_loop(policy: Policy) -> Scene {
    let mut scene = Scene::new(&[LOOP]).naming_the_loop().with_policy(LOOP, policy);
    scene.setup.system.rt_throttle = Some((950_000, 1_000_000));
    scene
}

fn throttles(cpu: &CpuReport) -> Vec<(Throttle, u64)> {
    cpu.throttled_by.iter().map(|report| (report.cause, report.count)).collect()
}

fn advice(scene: &Scene, ms: Nanos) -> String {
    scene.watch(ms).report().audit.into_iter().map(|finding| finding.text).collect()
}

#[test]
fn a_deadline_threads_yield_is_a_sleep_whoever_runs_next() {
    for successor in [Policy::Normal, FIFO, DEADLINE] {
        let mut scene = named_loop(DEADLINE).with_policy(OTHER, successor);
        for start in (0..200).step_by(20) {
            scene.switch(start + 1, LOOP, Preempted, OTHER).switch(start + 2, OTHER, Blocked, IDLE);
            scene.switch(start + 20, IDLE, Preempted, LOOP);
        }
        let cpu = scene.until(200);
        assert_eq!((cpu.throttles, cpu.preemptions.count, ms(&cpu.sleeps)), (0, 0, (10, 190, 19)), "{successor:?}");
        assert_eq!((cpu.threads[0].period.max_us.0, cpu.threads[0].run.max_us.0), (20 * MS, MS));
    }
}

#[test]
fn a_deadline_thread_can_be_preempted_by_another() {
    let mut scene = named_loop(DEADLINE).with_policy(OTHER, DEADLINE);
    let cpu = scene.switch(1, LOOP, Preempted, OTHER).switch(4, OTHER, Preempted, LOOP).until(5);
    assert_eq!((ms(&cpu.preemptions), cpu.sleeps.count), ((1, 3, 3), 0));
}

#[test]
fn a_deadline_thread_that_uses_up_its_runtime_is_throttled() {
    let mut scene = named_loop(DEADLINE);
    // The overrun of 3 ms is taken from the next period.
    for (start, length) in (0..).step_by(20).zip([1, 13, 7, 1, 7]) {
        scene.switch(start + length, LOOP, Preempted, IDLE).switch(start + 20, IDLE, Preempted, LOOP);
    }
    let cpu = scene.until(100);
    assert_eq!((throttles(&cpu), cpu.sleeps.count), (vec![(Throttle::Deadline, 2)], 3));
    assert_eq!((cpu.throttles, cpu.overruns, cpu.verdict.into_str()), (0, 2, "disturbed"));
    assert!(advice(&scene, 100).contains("SCHED_DEADLINE") && !advice(&scene, 100).contains("sched_rt_runtime_us"));
}

#[test]
fn a_quota_is_named_even_if_another_task_runs_first() {
    let mut scene = named_loop(Policy::Normal);
    let quota = Quota { file: "/sys/fs/cgroup/job/cpu.max".into(), runtime: 50 * MS, period: 100 * MS };
    scene.scheduling.entry(LOOP).or_default().quota = Some(quota);
    scene.switch(50, LOOP, Preempted, IDLE).switch(100, IDLE, Preempted, LOOP);
    scene.switch(150, LOOP, Preempted, OTHER).switch(151, OTHER, Blocked, IDLE).switch(200, IDLE, Preempted, LOOP);
    let cpu = scene.until(210);
    assert_eq!(throttles(&cpu), [(Throttle::Quota, 2)]);
    assert!(cpu.worst_gaps.iter().all(|gap| gap.cause.contains("CPU quota")));
    let advice = advice(&scene, 210);
    assert!(advice.contains("/sys/fs/cgroup/job/cpu.max") && !advice.contains("sched_rt_runtime_us"), "{advice}");
}

/// The loop has a quota, which has lately stopped it for 60 ms at a time if it `has_throttled`.
fn loop_with_quota(has_throttled: bool, other: Policy) -> Scene {
    let mut scene = Scene::traced().with_policy(OTHER, other);
    let quota = Some(Quota { file: "/sys/fs/cgroup/job/cpu.max".into(), runtime: 40 * MS, period: 100 * MS });
    let throttled = has_throttled.then_some(Throttled { count: 10, time: 600 * MS });
    scene.scheduling.insert(LOOP, Scheduling { policy: Policy::Normal, quota, throttled, ..Scheduling::default() });
    scene
}

fn worst_cause(scene: &Scene, ms: Nanos) -> Cause {
    scene.until(ms).spikes[0].parts.iter().max_by_key(|part| part.us).unwrap().cause
}

#[test]
fn a_wake_up_that_a_quota_made_late_is_throttling_whatever_has_the_cpu() {
    for (has_throttled, occupant, policy, cause) in [
        (true, IDLE, Policy::Normal, Cause::Throttle),
        (true, OTHER, Policy::Normal, Cause::Throttle),
        (true, OTHER, FIFO, Cause::Task),
        (false, IDLE, Policy::Normal, Cause::Unknown),
        (false, OTHER, Policy::Normal, Cause::Task),
    ] {
        let mut scene = loop_with_quota(has_throttled, policy);
        scene.tick(10).switch(11, LOOP, Blocked, occupant).wake(20, LOOP, Waker::Timer { delay: 0 });
        let throttles = u64::from(cause == Cause::Throttle);
        assert_eq!((worst_cause(&scene, 69), scene.until(69).throttles), (cause, throttles), "still late");
        scene.switch(70, occupant, Preempted, LOOP);
        assert_eq!((worst_cause(&scene, 71), scene.until(71).throttles), (cause, throttles));
    }
}

#[test]
fn a_quota_is_named_on_a_cpu_that_never_idles() {
    let mut scene = loop_with_quota(true, Policy::Normal);
    scene.switch(0, IDLE, Preempted, LOOP).switch(4, LOOP, Preempted, OTHER).switch(8, OTHER, Preempted, LOOP);
    assert_eq!((worst_cause(&scene, 9), scene.until(9).throttles), (Cause::Task, 0));
    scene.switch(40, LOOP, Preempted, OTHER);
    assert_eq!(worst_cause(&scene, 99), Cause::Throttle);
    let cpu = scene.switch(100, OTHER, Preempted, LOOP).until(101);
    assert_eq!((worst_cause(&scene, 101), throttles(&cpu)), (Cause::Throttle, vec![(Throttle::Quota, 1)]));
}

#[test]
fn an_ordinary_task_that_runs_ahead_of_a_real_time_one_shows_its_throttling() {
    for (has_fair_server, cause) in [(false, Cause::Throttle), (true, Cause::Task)] {
        let mut scene = named_loop(FIFO).with_policy(OTHER, Policy::Normal);
        scene.setup.system.has_fair_server = has_fair_server;
        scene.switch(950, LOOP, Preempted, OTHER).switch(1000, OTHER, Preempted, LOOP);
        assert_eq!(worst_cause(&scene, 1100), cause);
    }
}

#[test]
fn real_time_throttling_takes_a_cpu_that_has_been_busy() {
    let stopped_at = |at| {
        let mut scene = named_loop(FIFO);
        scene.switch(1, LOOP, Blocked, IDLE).switch(2, IDLE, Preempted, LOOP);
        scene.switch(at, LOOP, Preempted, OTHER).switch(at + 1, OTHER, Blocked, IDLE);
        scene.switch(at + 50, IDLE, Preempted, LOOP);
        scene
    };
    assert_eq!(throttles(&stopped_at(950).until(1100)), [(Throttle::RealTime, 1)]);
    assert!(advice(&stopped_at(950), 1100).contains("sched_rt_runtime_us"));
    let early = stopped_at(20).until(1100);
    assert!(early.throttles == 0 && !early.worst_gaps[0].cause.contains("throttl"));
}

#[test]
fn a_visit_to_another_cpu_is_neither_throttling_nor_a_long_preemption() {
    let mut scene = named_loop(Policy::Normal);
    scene.switch(100, LOOP, Preempted, MIGRATION).switch(101, MIGRATION, Blocked, IDLE);
    let cpu = scene.switch(600, IDLE, Preempted, LOOP).until(1000);
    assert_eq!((cpu.throttles, ms(&cpu.preemptions), cpu.worst_gaps[0].cause.as_str()), (0, (1, 1, 1), "migration/3"));
}

#[test]
fn a_thread_that_turns_up_elsewhere_was_not_throttled() {
    let mut scene = named_loop(FIFO);
    let task = scene.switch(100, LOOP, Preempted, IDLE).index(LOOP);
    let cpu = scene.note(900, EventKind::Moved { task }).until(1000);
    assert_eq!((cpu.throttles, throttles(&cpu)), (0, vec![]));
}

/// `LOOP` runs for 1 ms of every 10, but for 300 ms in which `OTHER` has the CPU.
fn loop_beside_hog(mut scene: Scene) -> WorkloadReport {
    for start in (0..200).step_by(10) {
        scene.activate(start, LOOP);
    }
    scene.switch(200, IDLE, Preempted, OTHER).switch(500, OTHER, Blocked, IDLE).activate(500, LOOP);
    scene.until(510).workload.unwrap()
}

#[test]
fn a_real_time_loop_comes_before_a_hog_of_any_policy() {
    for hog in [Policy::Normal, Policy::RealTime { priority: 90 }] {
        let workload = loop_beside_hog(Scene::new(&[]).with_policy(LOOP, FIFO).with_policy(OTHER, hog));
        assert_eq!((workload.pid, workload.chosen_by), (Some(LOOP), ChosenBy::RealTime), "{hog:?}");
    }
}

#[test]
fn a_real_time_spinner_comes_before_the_hog_that_preempts_it() {
    let mut scene = Scene::new(&[LOOP]).with_policy(LOOP, FIFO).with_policy(OTHER, Policy::RealTime { priority: 90 });
    assert_eq!(scene.switch(100, LOOP, Preempted, OTHER).until(1000).workload.unwrap().pid, Some(LOOP));
}

#[test]
fn a_kernel_thread_or_a_passing_visitor_does_not_become_the_workload_by_its_policy() {
    let mut scene = Scene::new(&[]).with_policy(LOOP, FIFO);
    scene.scheduling.entry(LOOP).or_default().is_kernel_thread = true;
    assert_eq!(loop_beside_hog(scene).pid, Some(OTHER));

    let mut scene = Scene::new(&[LOOP]).with_policy(OTHER, FIFO);
    let cpu = scene.switch(100, LOOP, Preempted, OTHER).switch(101, OTHER, Blocked, LOOP).until(1000);
    assert_eq!(cpu.workload.unwrap().pid, Some(LOOP));
}
