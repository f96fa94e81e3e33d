//! Which waits end a run, and which are part of it.

use super::*;
use crate::sample::trace::WaitCall;

#[derive(Clone, Copy)]
struct Place {
    wait: Wait,
    call: Option<WaitCall>,
    waker: Waker,
}

const fn place(wait: Wait, site: u32, object: u32) -> Place {
    Place { wait, call: Some(WaitCall { site, object: Some(object), is_like_lock: false }), waker: Waker::Interrupt }
}

const fn like_lock(site: u32, object: u32) -> Place {
    Place { call: Some(WaitCall { site, object: Some(object), is_like_lock: true }), ..place(Wait::Futex, 0, 0) }
}

const EVENTFD: Place = place(Wait::Other, 1, 1);
const SEMAPHORE: Place = place(Wait::Futex, 2, 2);
/// Called from the same function, so that the call site looks the same.
const OTHER_SEMAPHORE: Place = place(Wait::Futex, 2, 3);
const CONDITION: Place = place(Wait::Futex, 4, 4);
const MUTEX: Place = like_lock(5, 5);
const TIMER: Place = Place { waker: Waker::Timer { delay: 0 }, ..place(Wait::Clock, 6, 0) };
const DELAY: Place = Place { call: Some(WaitCall { site: 7, object: None, is_like_lock: false }), ..TIMER };

/// The loop works for 1 ms before each wait, whose length is in milliseconds. The limit on a run is 100 ms.
fn watch_after(warmup: Option<Nanos>, waits: &[(Place, Nanos)]) -> Report {
    let mut scene = Scene::traced();
    scene.setup.limits = Limits { run: Some(100 * MS), warmup, ..Limits::default() };
    scene.switch(0, IDLE, Preempted, LOOP);
    let mut now = 1;
    for &(Place { wait, call, waker }, length) in waits {
        let function = scene.name(&format!("in_{wait:?}").to_lowercase());
        scene.note(now, EventKind::Blocking { wait, function, due_in: None, call }).switch(now, LOOP, Blocked, IDLE);
        scene.wake(now + length, LOOP, waker).switch(now + length, IDLE, Preempted, LOOP);
        now += length + 1;
    }
    scene.watch(now).report()
}

fn longest_run(waits: &[(Place, Nanos)]) -> (Nanos, Status) {
    let report = watch_after(None, waits);
    (report.cpus[0].max_run_us.unwrap().0 / MS, report.status())
}

#[test]
fn a_wait_elsewhere_is_part_of_the_run_however_early_it_comes() {
    for usual in [EVENTFD, SEMAPHORE, TIMER] {
        for elsewhere in [MUTEX, CONDITION, OTHER_SEMAPHORE, DELAY] {
            for position in [1, 2, 4, 15] {
                let mut waits = vec![(usual, 20); 20];
                waits.insert(position, (elsewhere, 150));
                assert_eq!(longest_run(&waits), (152, Status::FAILED), "{position}");
                let spike = &watch_after(None, &waits).cpus[0].spikes[0];
                assert!(
                    spike.text.contains("took 152 ms for a run") && spike.text.contains("waited 150 ms"),
                    "{spike:?}"
                );
            }
        }
    }
}

#[test]
fn the_waits_from_before_the_usual_place_was_known_leave_no_short_periods_behind() {
    for usual in [EVENTFD, SEMAPHORE, TIMER] {
        for first in 0..3 {
            let waits = [(usual, 20), (CONDITION, 1), (DELAY, 1)].repeat(20);
            let report = watch_after(None, &waits[first..]);
            let thread = &report.cpus[0].threads[0];
            let shortest = [&thread.period, &thread.run].map(|spread| spread.min_us.0 / MS);
            assert_eq!(shortest, [25, 5], "{first}");
            assert!((19..=20).contains(&thread.activations), "{first}: {}", thread.activations);
        }
    }
}

#[test]
fn a_mutex_that_is_contended_in_every_cycle_is_never_the_usual_place() {
    assert_eq!(longest_run(&[(MUTEX, 150), (SEMAPHORE, 5)].repeat(20)), (152, Status::FAILED));
    assert_eq!(longest_run(&[(MUTEX, 2), (SEMAPHORE, 500)].repeat(20)), (4, Status::FINE));
}

#[test]
fn a_futex_paces_the_thread_only_if_its_timer_nearly_always_ends_the_wait() {
    let timed_out = Place { waker: TIMER.waker, ..CONDITION };
    // A Python loop sleeps, and then asks a busy thread for the interpreter lock.
    let python = [(TIMER, 20), (timed_out, 5), (timed_out, 5), (CONDITION, 1)];
    assert_eq!(longest_run(&python.repeat(20)), (15, Status::FINE));
    assert_eq!(longest_run(&[(timed_out, 5), (DELAY, 20)].repeat(20)), (22, Status::FINE));
}

#[test]
fn short_waits_in_every_run_do_not_outweigh_the_sleep_between_runs() {
    for short in [DELAY, OTHER_SEMAPHORE, EVENTFD] {
        let cycle = [(short, 1), (short, 1), (short, 1), (short, 1), (SEMAPHORE, 300)];
        assert_eq!(longest_run(&cycle.repeat(20)), (9, Status::FINE));
    }
}

#[test]
fn a_timer_paces_a_thread_that_waits_longer_for_something_else() {
    let mut waits = [(SEMAPHORE, 15), (TIMER, 3)].repeat(20);
    waits[30].1 = 150;
    assert_eq!(longest_run(&waits), (152, Status::FAILED));
}

#[test]
fn a_healthy_thread_may_change_its_futex_or_its_call_site() {
    let scripts: [fn(u32) -> Place; 6] = [
        |cycle| place(Wait::Futex, 2, cycle),
        |cycle| place(Wait::Futex, 2, cycle % 2),
        |cycle| place(Wait::Futex, 2, cycle / 25),
        |cycle| place(Wait::Futex, cycle % 7 / 6, 2),
        // A counter passes the value of a contended lock.
        |cycle| if cycle == 2 { like_lock(2, 2) } else { SEMAPHORE },
        // It polls as it starts up.
        |cycle| if cycle < 6 { DELAY } else { SEMAPHORE },
    ];
    for (index, script) in scripts.into_iter().enumerate() {
        let waits = Vec::from_iter((0..40).map(|cycle| (script(cycle), 200)));
        assert_eq!(longest_run(&waits), (1, Status::FINE), "{index}");
        assert_eq!(watch_after(Some(1300 * MS), &waits).status(), Status::FINE, "{index}");
    }
}

#[test]
fn a_long_run_stands_when_the_thread_later_waits_in_another_place() {
    let waits = [vec![(EVENTFD, 20); 10], vec![(CONDITION, 150), (EVENTFD, 20)], vec![(SEMAPHORE, 20); 50]];
    assert_eq!(longest_run(&waits.concat()), (152, Status::FAILED));
}

#[test]
fn the_limit_cannot_pass_if_a_wait_may_have_been_part_of_a_run() {
    assert_eq!(longest_run(&[(SEMAPHORE, 20), (CONDITION, 150), (SEMAPHORE, 20)]), (1, Status::UNMEASURABLE));
    assert_eq!(longest_run(&[(SEMAPHORE, 200), (CONDITION, 5), (SEMAPHORE, 200)]), (1, Status::FINE));
    // As in a recording without registers.
    let vague = |place| Place { call: None, ..place };
    assert_eq!(longest_run(&[(vague(SEMAPHORE), 20)].repeat(20)), (1, Status::UNMEASURABLE));
    assert_eq!(longest_run(&[(vague(EVENTFD), 200)].repeat(20)), (1, Status::FINE));
}
