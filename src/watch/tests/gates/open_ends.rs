//! What is open at the start, at the end of the warm-up, at an exit and at the end.

use super::*;
use crate::sample::trace::Sleeper;

const HEALTHY: Pid = LOOP_THREAD;
const HELPER: Pid = LOOP_THREAD + 1;
const SUCCESS: Ending = Ending::CommandExited { code: 0, left_processes: false };

fn period() -> Limits {
    Limits { period: Some(100 * MS), ..Limits::default() }
}

fn run() -> Limits {
    Limits { run: Some(100 * MS), ..Limits::default() }
}

impl Scene {
    pub fn limited(limits: Limits) -> Self {
        let mut scene = Self::traced();
        scene.setup.limits = limits;
        scene
    }

    fn naming_threads(mut self, tids: &[Pid]) -> Self {
        self.setup.limits.threads = tids.iter().map(Pid::to_string).collect();
        self
    }

    pub fn with_sleeper(mut self, tid: Pid, wakeups: u64) -> Self {
        self.setup.cpus[0].asleep.push(Sleeper { task: Task { chosen: true, ..task(tid) }, wakeups: Some(wakeups) });
        self
    }

    /// Each thread is woken every 10 ms.
    fn loops(&mut self, time: std::ops::Range<Nanos>, tids: &[Pid]) -> &mut Self {
        for ms in time.step_by(10) {
            for (turn, &tid) in (0..).zip(tids) {
                self.wake(ms + 2 * turn, tid, Waker::Interrupt).activate(ms + 2 * turn, tid);
            }
        }
        self
    }
}

#[test]
fn a_thread_that_is_asleep_from_the_start_fails_if_named_and_is_in_doubt_if_it_may_be_idle() {
    let status =
        |scene: Scene, tid, wakeups| scene.with_sleeper(tid, wakeups).loops(0..1000, &[HEALTHY]).status(1000).0;
    let named = |limits| Scene::limited(limits).naming_threads(&[HEALTHY, HELPER]);
    assert_eq!([status(named(period()), HELPER, 50), status(named(run()), HELPER, 50)], [1, 3]);
    for (limits, statuses) in [(period(), [3, 3, 3, 0]), (run(), [3, 3, 0, 0])] {
        let threads = [(HELPER, 50), (LOOP, 50), (HELPER, 0), (LOOP, 3)];
        assert_eq!(threads.map(|(tid, wakeups)| status(Scene::limited(limits.clone()), tid, wakeups)), statuses);
    }
    let alone = Scene::limited(period()).naming_threads(&[HELPER]).with_sleeper(HELPER, 50);
    assert_eq!(alone.until(1000).threads[0].period.max_us, Length(1000 * MS));
}

#[test]
fn a_new_thread_that_is_stuck_before_it_ever_woke_cannot_pass_even_if_its_end_wakes_it() {
    let mut scene = Scene::limited(period());
    scene.activate(0, HELPER).loops(10..1000, &[HEALTHY]);
    assert_eq!(scene.status(1000), Status::UNMEASURABLE);
    scene.wake(1000, HELPER, Waker::Interrupt).switch(1000, IDLE, Preempted, HELPER).exit(1001, HELPER);
    assert_eq!(scene.switch(1001, Task::EXITING, Blocked, IDLE).status(1002), Status::UNMEASURABLE);
}

#[test]
fn a_loop_that_stops_in_the_warm_up_fails_and_an_idle_main_thread_does_not() {
    for (tid, wakes_until, status) in [(HELPER, 200, 1), (LOOP, 200, 1), (LOOP, 30, 0), (HELPER, 30, 3)] {
        let mut scene = Scene::limited(Limits { warmup: Some(300 * MS), ..period() });
        scene.loops(0..wakes_until, &[HEALTHY, tid]).loops(wakes_until..1000, &[HEALTHY]);
        assert_eq!(scene.status(1000).0, status, "{tid} {wakes_until}");
    }
}

#[test]
fn a_thread_that_spins_from_the_start_or_from_its_birth_is_in_a_run() {
    let mut scene = Scene::new(&[LOOP]).naming_the_loop();
    assert_eq!(scene.until(1000).max_run_us, None);
    scene.setup.limits = run();
    assert_eq!(scene.until(1000).max_run_us, Some(Length(1000 * MS)));

    let mut scene = Scene::limited(run());
    scene.loops(0..100, &[HEALTHY]).switch(100, IDLE, Preempted, HELPER);
    assert_eq!(scene.status(1000), Status::FAILED);
    // If it then sleeps, that was its start-up.
    assert_eq!(scene.switch(900, HELPER, Blocked, IDLE).status(1000), Status::FINE);
}

#[test]
fn a_thread_that_is_found_waiting_is_late_unless_its_waking_is_on_record() {
    let mut scene = Scene::new(&[OTHER, LOOP]).naming_the_loop();
    scene.setup.wakeups = WakeupTracing::On;
    assert_eq!(ms(&scene.until(300).latency.unwrap()), (1, 300, 300));
    let cpu = scene.wake(5, LOOP, Waker::Interrupt).switch(7, OTHER, Blocked, LOOP).until(300);
    assert_eq!((ms(&cpu.latency.unwrap()), cpu.preemptions.count), ((1, 2, 2), 0));
}

#[test]
fn a_guess_at_who_has_the_cpu_passes_no_limit() {
    let mut scene = Scene::new(&[LOOP, OTHER]).naming_the_loop();
    scene.setup.limits.preemption = Some(MS);
    assert_eq!(scene.status(1000), Status::UNMEASURABLE);
}

#[test]
fn a_run_that_ends_in_an_exit_counts_but_not_the_shutdown_by_a_main_thread() {
    for (tid, status) in [(HEALTHY, Status::FAILED), (LOOP, Status::FINE)] {
        let mut scene = Scene::limited(run());
        scene.loops(0..100, &[HEALTHY]).wake(100, tid, Waker::Interrupt).switch(100, IDLE, Preempted, tid);
        assert_eq!(scene.exit(400, tid).switch(400, Task::EXITING, Blocked, IDLE).status(410), status);
    }
}

#[test]
fn a_named_thread_must_live_to_the_end() {
    let command = Workload::Command { line: "loop".into() };
    let process = Workload::Process { pid: LOOP, name: "loop".into() };
    for (workload, ending, statuses) in [
        (&command, SUCCESS, [0, 3]),
        (&command, Ending::TimeUp, [3, 3]),
        (&process, Ending::ProcessExited, [0, 3]),
        (&process, Ending::TimeUp, [3, 3]),
        (&Workload::Threads, Ending::Interrupted, [3, 3]),
    ] {
        let mut scene = Scene::limited(period()).naming_threads(&[HELPER]);
        scene.setup.workload = workload.clone();
        scene.loops(0..500, &[HELPER]).exit(500, HELPER).trace.ending = Some(ending.clone());
        assert_eq!([520, 1000].map(|end| scene.status(end).0), statuses, "{workload:?} {ending:?}");
    }
}

#[test]
fn a_loop_that_leaves_for_an_unwatched_cpu_cannot_pass_and_a_helper_may_move_itself_there() {
    let limits = Limits { preemption: Some(100 * MS), ..Limits::default() };
    for (tid, status) in [(HEALTHY, Status::UNMEASURABLE), (HELPER, Status::FINE)] {
        let mut scene = Scene::limited(limits.clone());
        scene.loops(0..100, &[HEALTHY]).switch(100, IDLE, Preempted, tid).switch(101, tid, Preempted, MIGRATION);
        let task = scene.index(tid);
        scene.note(101, EventKind::Migrated { task, to: 0 }).switch(102, MIGRATION, Blocked, IDLE);
        assert_eq!(scene.status(1000), status);
    }
}
