//! Missed cycles, and the limit on them.

use super::*;

impl Scene {
    fn allowing_missed(most: u64) -> Self {
        Self::limited(Limits { missed: Some(most), ..Limits::default() })
    }

    /// The loop is due every 10 ms, and runs for 1 ms.
    fn on_time(&mut self, time: std::ops::Range<Nanos>) -> &mut Self {
        for ms in time.step_by(10) {
            self.tick(ms).block(ms + 1, Wait::Clock, Some(9 * MS));
        }
        self
    }

    fn missed(&self, ms: Nanos) -> Option<u64> {
        self.until(ms).threads[0].missed_cycles
    }
}

#[test]
fn an_overrun_misses_the_same_cycles_whether_the_loop_skips_them_or_catches_up() {
    for blocks_while_behind in [false, true] {
        let mut scene = Scene::allowing_missed(2);
        scene.on_time(10..100).tick(100);
        if blocks_while_behind {
            scene.block(135, Wait::Clock, Some(0)).tick(135).block(136, Wait::Clock, Some(0)).tick(136);
        }
        scene.block(137, Wait::Clock, Some(3 * MS));
        assert_eq!(scene.missed(139), Some(3));
        assert_eq!((scene.on_time(140..200).missed(195), scene.status(195)), (Some(3), Status::FAILED));
        scene.setup.limits.missed = Some(3);
        assert_eq!(scene.status(195), Status::FINE);
    }
}

#[test]
fn a_late_wake_up_misses_only_the_cycles_that_fall_due_before_it_has_finished() {
    for (ran_at, next, missed) in [(108, 110, 0), (125, 130, 2)] {
        let mut scene = Scene::traced();
        scene.on_time(10..100).wake(100, LOOP, Waker::Timer { delay: 0 }).switch(ran_at, IDLE, Preempted, LOOP);
        scene.block(ran_at + 1, Wait::Clock, Some((next - ran_at - 1) * MS)).on_time(next..200);
        assert_eq!(scene.missed(195), Some(missed));
    }
}

#[test]
fn a_loop_that_is_stopped_by_a_signal_misses_its_cycles() {
    let mut scene = Scene::traced();
    let task = scene.on_time(10..100).index(OTHER);
    // No tracepoint tells of a stop.
    scene.wake(94, LOOP, Waker::Task { task }).activate(94, LOOP);
    scene.wake(193, LOOP, Waker::Task { task }).switch(193, IDLE, Preempted, LOOP).block(
        194,
        Wait::Clock,
        Some(6 * MS),
    );
    assert_eq!(scene.on_time(200..300).missed(295), Some(10));
}

#[test]
fn a_wait_in_the_start_up_or_within_a_run_is_no_cycle() {
    let mut scene = Scene::traced();
    scene.switch(0, IDLE, Preempted, LOOP).block(1, Wait::Other, None);
    scene.wake(2, LOOP, Waker::Interrupt).switch(2, IDLE, Preempted, LOOP).block(3, Wait::Clock, Some(497 * MS));
    for ms in (500..600).step_by(10) {
        scene.tick(ms).block(ms + 1, Wait::Other, None);
        scene.wake(ms + 2, LOOP, Waker::Interrupt).switch(ms + 2, IDLE, Preempted, LOOP);
        scene.block(ms + 3, Wait::Clock, Some(7 * MS));
    }
    assert_eq!(scene.missed(595), Some(0));
}

#[test]
fn the_warm_up_gives_the_period_and_keeps_its_own_misses() {
    let mut scene = Scene::allowing_missed(0);
    scene.setup.limits.warmup = Some(205 * MS);
    scene.on_time(10..100).tick(100).block(135, Wait::Clock, Some(5 * MS)).on_time(140..210);
    assert_eq!(scene.status(1000), Status::FAILED);
    assert_eq!(scene.on_time(210..1000).status(995), Status::FINE);
}

#[test]
fn lost_records_are_neither_misses_nor_a_pass() {
    for loss in [EventKind::Lost { records: 1 }, EventKind::TracepointsLost { records: 1 }] {
        let mut scene = Scene::allowing_missed(0);
        scene.on_time(10..100).note(195, loss).on_time(200..300);
        assert_eq!((scene.missed(295), scene.status(295)), (Some(0), Status::UNMEASURABLE));
    }
}

#[test]
fn a_thread_with_no_known_pace_keeps_the_limit_from_passing() {
    let mut scene = Scene::allowing_missed(0).with_sleeper(LOOP_THREAD, 50);
    assert_eq!(scene.on_time(10..100).status(95), Status::UNMEASURABLE);
    assert_eq!(Scene::allowing_missed(0).on_time(10..30).status(25), Status::UNMEASURABLE);
}
