//! Chains of threads on several CPUs, and the limit on them.

use super::*;
use crate::{machine::CpuId, sample::trace::WaitCall};
use std::ops::Range;

const SENSOR: Pid = LOOP_THREAD;
const FILTER: Pid = LOOP_THREAD + 1;
const MOTOR: Pid = LOOP_THREAD + 2;

/// Each thread has a CPU to itself.
fn cpu_of(tid: Pid) -> CpuId {
    3 + tid - LOOP_THREAD
}

struct Pipeline(Scene);

impl Pipeline {
    fn of(stages: &[Pid], most_ms: Nanos) -> Self {
        let chains = vec![stages.iter().map(Pid::to_string).collect()];
        let mut scene = Scene::limited(Limits { chains, chain: Some(most_ms * MS), ..Limits::default() });
        scene.setup.cpus = stages.iter().map(|&tid| WatchedCpu { cpu: cpu_of(tid), ..WatchedCpu::default() }).collect();
        Self(scene)
    }

    /// The thread is woken by another, or else by its timer, runs, and blocks in a place.
    fn run_until(&mut self, tid: Pid, time: Range<Nanos>, waker: Option<Pid>, wait: Wait) -> &mut Self {
        let scene = &mut self.0;
        let first = scene.trace.events.len();
        let waker = waker.map_or(Waker::Timer { delay: 0 }, |tid| Waker::Task { task: scene.index(tid) });
        let (function, call) = (scene.name(&format!("{wait:?}")), Some(WaitCall::default()));
        scene.wake(time.start, tid, waker).switch(time.start, IDLE, Preempted, tid);
        scene.note(time.end, EventKind::Blocking { wait, function, due_in: None, call });
        scene.switch(time.end, tid, Blocked, IDLE);
        for event in &mut scene.trace.events[first..] {
            event.cpu = cpu_of(tid);
        }
        self
    }

    fn run(&mut self, tid: Pid, time: Range<Nanos>, waker: Option<Pid>) -> &mut Self {
        self.run_until(tid, time, waker, if waker.is_some() { Wait::Futex } else { Wait::Clock })
    }

    /// Every 50 ms, the sensor runs for 3 ms and wakes the motor after 2, which ends after 5.
    fn steady(&mut self, time: Range<Nanos>) -> &mut Self {
        for ms in time.step_by(50) {
            self.run(SENSOR, ms..ms + 3, None).run(MOTOR, ms + 2..ms + 5, Some(SENSOR));
        }
        self
    }

    fn report(&mut self, ms: Nanos) -> Report {
        let events = &mut self.0.trace.events;
        events.sort_by_key(|event| event.at);
        events.retain(|event| event.at <= ms * MS);
        let mut watch = Watch::new(Arc::new(self.0.setup.clone()));
        let refreshes = self.0.setup.cpus.iter().map(|own| CpuRefresh { cpu: own.cpu, ..CpuRefresh::default() });
        watch.apply(Trace { until: ms * MS, refreshes: refreshes.collect(), ..self.0.trace.clone() });
        watch.report()
    }

    /// The count of cycles, the longest, and the status.
    fn result(&mut self, ms: Nanos) -> (u64, Nanos, u8) {
        let report = self.report(ms);
        let time = report.chains[0].time.clone().unwrap_or_default();
        (time.count, time.max_us.0 / MS, report.status().0)
    }
}

fn pair() -> Pipeline {
    let mut pipeline = Pipeline::of(&[SENSOR, MOTOR], 20);
    pipeline.steady(0..500);
    pipeline
}

#[test]
fn stages_that_each_keep_the_limit_can_break_it_together() {
    assert_eq!(pair().result(490), (10, 5, 0));
    let mut pipeline = Pipeline::of(&[SENSOR, FILTER, MOTOR], 20);
    for start in (0..500).step_by(50) {
        let work = if start == 300 { 10 } else { 1 };
        let leg = |stage: Nanos| start + stage * work..start + (stage + 1) * work;
        pipeline.run(SENSOR, leg(0), None).run(FILTER, leg(1), Some(SENSOR)).run(MOTOR, leg(2), Some(FILTER));
    }
    assert_eq!(pipeline.result(490), (10, 30, 1));
    let report = pipeline.report(490);
    let spike = report.worst_spike(&report.cpus[0]).unwrap();
    assert_eq!((spike.kind, spike.at_s), (SpikeKind::Chain, 0.3));
    assert_eq!(Vec::from_iter(spike.parts.iter().map(|part| (part.cause, part.us.0))), [(Cause::Own, 30 * MS)]);
}

#[test]
fn cycles_that_queue_behind_a_slow_stage_end_when_it_has_caught_up() {
    let mut pipeline = pair();
    pipeline.run(SENSOR, 500..503, None).run(MOTOR, 502..630, Some(SENSOR));
    pipeline.run(SENSOR, 550..553, None).run(SENSOR, 600..603, None).steady(650..800);
    let time = pipeline.report(790).chains.remove(0).time.unwrap();
    assert_eq!(ms(&time), (16, 13 * 5 + 130 + 80 + 30, 130));
}

#[test]
fn a_stage_with_its_own_timer_takes_what_was_ready_when_it_began() {
    let mut pipeline = Pipeline::of(&[SENSOR, MOTOR], 100);
    for ms in (0..500).step_by(50) {
        pipeline.run(SENSOR, ms..ms + 3, None).run(MOTOR, ms + 2..ms + 5, None);
    }
    assert_eq!(pipeline.result(490), (9, 55, 0));
}

#[test]
fn a_wait_within_a_run_counts_and_one_in_the_start_up_does_not_even_before_places_are_learnt() {
    let mut pipeline = Pipeline::of(&[SENSOR, MOTOR], 20);
    pipeline.0.switch(0, IDLE, Preempted, SENSOR);
    let function = pipeline.0.name("barrier");
    pipeline.0.note(0, EventKind::Blocking { wait: Wait::Futex, function, due_in: None, call: None });
    pipeline.0.switch(0, SENSOR, Blocked, IDLE);
    pipeline.run_until(SENSOR, 1..2, Some(LOOP), Wait::Clock).run(SENSOR, 100..103, None);
    pipeline.run_until(MOTOR, 102..104, Some(SENSOR), Wait::Other).run(MOTOR, 110..112, Some(OTHER));
    assert_eq!(pipeline.steady(150..600).result(590), (10, 12, 0));
}

#[test]
fn a_cycle_that_is_still_open_counts_as_far_as_it_has_come() {
    // The motor never ends its run, or is never woken again.
    assert_eq!(pair().run(SENSOR, 500..503, None).run(MOTOR, 502..9999, Some(SENSOR)).result(540), (11, 40, 1));
    assert_eq!(pair().run(SENSOR, 500..503, None).result(540), (11, 40, 1));
    let mut pipeline = pair();
    pipeline.0.wake(500, SENSOR, Waker::Timer { delay: 0 });
    assert_eq!(pipeline.result(540), (11, 40, 1));
    assert!(pipeline.report(540).cpus[0].spikes.iter().any(|spike| spike.kind == SpikeKind::Chain && spike.open));
}

#[test]
fn a_stage_that_is_blocked_or_stopped_does_not_blame_what_ran_meanwhile() {
    for (wait, name) in [(Some(Wait::PiFutex), "a futex"), (None, "a signal or a debugger")] {
        let mut pipeline = pair();
        let scene = pipeline.0.wake(500, SENSOR, Waker::Timer { delay: 0 }).switch(500, IDLE, Preempted, SENSOR);
        if let Some(wait) = wait {
            scene.note(501, EventKind::Blocking { wait, function: 0, due_in: None, call: None });
        }
        scene.switch(501, SENSOR, Blocked, OTHER);
        let report = pipeline.report(540);
        let part = &report.worst_spike(&report.cpus[0]).unwrap().parts[1];
        assert!(part.name.starts_with(name) && part.us.0 == 39 * MS, "{part:?}");
    }
}

#[test]
fn a_stage_that_dies_or_never_wakes_or_is_lost_cannot_pass() {
    for tid in [SENSOR, MOTOR] {
        let mut pipeline = pair();
        pipeline.0.exit(490, tid);
        assert_eq!(pipeline.result(1000), (10, 5, 3));
    }
    let mut pipeline = Pipeline::of(&[SENSOR, FILTER], 20);
    assert_eq!(pipeline.steady(0..500).result(490), (0, 0, 3));
    for loss in [EventKind::Lost { records: 1 }, EventKind::TracepointsLost { records: 1 }] {
        let mut pipeline = pair();
        pipeline.run(SENSOR, 500..503, None).0.note(590, loss);
        assert_eq!(pipeline.steady(600..700).result(690), (12, 5, 3));
    }
}

#[test]
fn a_name_that_fits_two_threads_is_no_stage() {
    let mut pipeline = pair();
    pipeline.0.setup.limits.chains[0][0] = "blip".into();
    assert!(pipeline.report(490).limits[0].text.ends_with("blip names several threads: give the id of one"));
}

#[test]
fn a_cycle_that_is_open_when_the_warm_up_ends_counts_from_there() {
    for (warmup, longest, status) in [(510, 30, 1), (530, 10, 0)] {
        let mut pipeline = pair();
        pipeline.0.setup.limits.warmup = Some(warmup * MS);
        pipeline.run(SENSOR, 500..503, None).run(MOTOR, 502..540, Some(SENSOR)).steady(550..800);
        assert_eq!(pipeline.result(790), (6, longest, status));
    }
}

#[test]
fn the_fix_and_the_stack_are_those_of_the_delay_and_not_of_a_longer_stages_usual_work() {
    let mut pipeline = Pipeline::of(&[MOTOR, SENSOR], 25);
    for ms in (0..500).step_by(50) {
        pipeline.run(MOTOR, ms..ms + 20, None).run(SENSOR, ms + 20..ms + 21, Some(MOTOR));
    }
    let scene = &mut pipeline.run(MOTOR, 500..520, None).0;
    let (task, kernel) = (scene.index(OTHER), scene.name("clear_page"));
    let waker = Waker::Task { task: scene.index(MOTOR) };
    scene.switch(519, IDLE, Preempted, OTHER).wake(520, SENSOR, waker);
    scene.note(525, EventKind::Stack { task, departure: None, kernel, user: None }).switch(530, OTHER, Blocked, SENSOR);
    let (function, call) = (scene.name("Futex"), Some(WaitCall::default()));
    scene.note(531, EventKind::Blocking { wait: Wait::Futex, function, due_in: None, call });
    scene.switch(531, SENSOR, Blocked, IDLE);
    let mut spikes = pipeline.report(540).cpus.into_iter().flat_map(|cpu| cpu.spikes);
    let spike = spikes.find(|spike| spike.kind == SpikeKind::Chain).unwrap();
    assert!(spike.fix.as_ref().unwrap().contains("other"), "{:?}", spike.fix);
    assert_eq!(spike.stack.unwrap().holder.unwrap().kernel, ["clear_page"]);
}
