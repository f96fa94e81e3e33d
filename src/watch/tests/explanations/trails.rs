//! The chain of wakers behind a spike.

use super::{machine::*, *};

#[test]
fn a_lock_holder_that_is_preempted_on_another_cpu_is_an_inversion_also_after_a_warm_up() {
    for warmup in [None, Some(35 * MS)] {
        let mut machine = Machine::new();
        machine.scene.setup.limits.warmup = warmup;
        let spike = machine.trace(44, 1).invert(Wait::Futex).spike();
        let trail = "loop (SCHED_FIFO 80) waited 152 ms for a lock that low (SCHED_FIFO 10) held, and low was preempted \
                     by hog (SCHED_FIFO 50) on cpu1 for 150 ms. This is a priority inversion.";
        assert!(spike.text.ends_with(trail), "{}", spike.text);
        assert!(spike.fix.unwrap().contains("PTHREAD_PRIO_INHERIT") && spike.command.is_none());
        let parties: Vec<_> = spike.parties.iter().map(|party| (party.tid, party.priority)).collect();
        assert_eq!(parties, [(LOOP, Some(80)), (LOW, Some(10)), (HOG, Some(50))]);
        let [cost] = &machine.scene.watch(400).report().traced_cpus[..] else { panic!("one traced CPU") };
        assert_eq!((cost.cpu, cost.records, cost.traced_s), (1, 4, 0.356));
    }
}

#[test]
fn threads_that_share_a_name_are_told_apart() {
    let unnamed = |machine: &mut Machine| {
        machine.scene.trace.tasks.iter_mut().for_each(|task| task.name = "app".into());
        machine.spike()
    };
    let spike = unnamed(Machine::new().trace(44, 1).invert(Wait::Futex));
    let trail = "app (10, SCHED_FIFO 80) waited 152 ms for a lock that app (31, SCHED_FIFO 10) held, and app (31) was \
                 preempted by app (33, SCHED_FIFO 50) on cpu1 for 150 ms. This is a priority inversion.";
    assert!(spike.text.ends_with(trail), "{}", spike.text);
    assert!(spike.fix.unwrap().contains("the mutex that app (31) held"));
    let text = unnamed(Machine::new().intrude(HOG)).text;
    assert!(text.contains("late: another task named app ran for"), "{text}");
}

#[test]
fn a_first_inversion_is_told_from_the_switches_of_the_workloads_own_threads() {
    let mut own = Machine::new();
    let text = own.follow(44, LOW).follow(44, HOG).invert(Wait::Futex).spike().text;
    assert!(text.ends_with("by hog (SCHED_FIFO 50) on cpu1 for 150 ms. This is a priority inversion."), "{text}");
    let report = own.scene.watch(400).report();
    let [cost] = &report.followed_threads[..] else { panic!("one CPU") };
    assert_eq!((report.traced_cpus.len(), cost.cpu, cost.records, cost.traced_s), (0, 1, 4, 0.356));

    let text = Machine::new().follow(44, LOW).invert(Wait::Futex).spike().text;
    assert!(text.ends_with("on cpu1 for up to 150 ms. This is a priority inversion."), "{text}");
}

#[test]
fn strangers_that_took_turns_on_an_untraced_cpu_get_no_blame() {
    for (first, last) in [(KWORKER, HOG), (IDLE, IDLE)] {
        let mut machine = Machine::new();
        machine.follow(44, LOW).switch(46, IDLE, Preempted, LOW).switch(48, LOW, Preempted, first).lock(Wait::Futex);
        let spike = machine.on(1).switch(201, last, Blocked, LOW).unlock(203, LOW).spike();
        assert!(spike.text.ends_with("low waited 150 ms for cpu1, which was not being traced."), "{}", spike.text);
        assert_eq!((&*spike.trail.unwrap().end, spike.parties.len()), ("untraced", 2));
    }
}

#[test]
fn a_followed_threads_wait_outlasts_a_change_in_the_tracing_of_its_cpu_but_not_a_loss() {
    let with = |what| {
        let mut machine = Machine::new();
        machine.follow(44, LOW).follow(44, HOG).trace(44, 1).switch(48, LOW, Preempted, HOG).lock(Wait::Futex);
        let spike = machine.on(1).note(190, what).switch(201, HOG, Blocked, LOW).unlock(203, LOW).spike();
        (spike.trail.unwrap().end, spike.text.contains("on cpu1 for 150 ms"))
    };
    assert_eq!(with(EventKind::Remote { tracing: RemoteTracing::Ended, task: None }), ("preempted".into(), true));
    assert_eq!(with(EventKind::Lost { records: 1 }), ("lost".into(), false));
}

#[test]
fn a_long_wait_names_its_waker_even_if_that_was_not_traced() {
    let mut machine = Machine { scene: Scene::traced(), on: 1 };
    machine.scene.tick(10).block(11, Wait::Other, None);
    machine.wake_by(201, LOOP, 3, LOW).switch(201, IDLE, Preempted, LOOP);
    assert_eq!(machine.scene.until(202).worst_gaps[0].cause, "a wait until low woke it");
}

#[test]
fn a_lock_that_inherits_is_not_told_to_and_a_rival_that_outranks_the_waiter_is_no_inversion() {
    for wait in [Wait::PiFutex, Wait::Futex] {
        let spike = Machine::new().with(HOG, fifo(90)).trace(44, 1).invert(wait).spike();
        assert!(!spike.text.contains("inversion") && !spike.fix.unwrap().contains("PRIO_INHERIT"));
        let expected = if wait == Wait::PiFutex { "chrt -f -p 91 10" } else { "taskset -p -c 0,2 33" };
        assert_eq!(spike.command.as_deref(), Some(expected));
    }
}

#[test]
fn a_trail_goes_through_several_wakers_and_cpus() {
    let mut machine = Machine::new();
    machine.trace(42, 0).trace(42, 1).switch(43, MIDDLE, Blocked, IDLE);
    machine.on(0).switch(44, LOW, Blocked, HOG).lock(Wait::Futex).on(0).wake(60, LOW, 0, Waker::Timer { delay: 0 });
    machine.switch(200, HOG, Blocked, LOW).wake_by(201, MIDDLE, 1, LOW).switch(202, IDLE, Preempted, MIDDLE);
    let spike = machine.unlock(205, MIDDLE).spike();
    let trail = spike.trail.unwrap();
    let times =
        |step: &StepReport| [step.wait_us, step.running_us, step.runnable_us, step.blocked_us].map(|us| us.0 / MS);
    let steps: Vec<_> = trail.steps.iter().map(|step| (step.tid, step.cpu, times(step))).collect();
    assert_eq!(steps, [(MIDDLE, 1, [154, 3, 1, 150]), (LOW, 0, [150, 1, 140, 9])]);
    // Nothing says that the second wait is for a lock, through which a priority would pass.
    assert!(trail.inversion && spike.command.as_deref() == Some("chrt -f -p 51 31"));
}

#[test]
fn a_trail_says_where_it_is_lost_and_blames_nobody() {
    let mut unseen = Machine::new();
    let mut hands_off = Machine::new();
    hands_off.scene.setup.system.hands_off = CpuSet::one(1);
    let mut lossy = Machine::new();
    let mut silent = Machine::new();
    unseen.lock(Wait::Futex).on(1).unlock(203, LOW);
    hands_off.lock(Wait::Futex).on(1).unlock(203, LOW);
    lossy.trace(44, 1).switch(48, LOW, Preempted, HOG).lock(Wait::Futex);
    lossy.on(1).note(200, EventKind::Lost { records: 9 }).switch(201, HOG, Blocked, LOW).unlock(203, LOW);
    // The holder may have slept for all the time that the hog ran.
    silent.trace(44, 1).switch(48, LOW, Blocked, HOG).lock(Wait::Futex);
    silent.on(1).switch(201, HOG, Blocked, LOW).unlock(203, LOW);
    for (machine, end) in [(&unseen, "untraced"), (&hands_off, "hands_off"), (&lossy, "lost"), (&silent, "no_waking")] {
        let spike = machine.spike();
        assert!(spike.text.contains("The trail is lost there") && !spike.text.contains("hog"), "{}", spike.text);
        assert_eq!((&*spike.trail.unwrap().end, spike.command), (end, None));
    }
    let report = lossy.scene.watch(400).report();
    assert_eq!((report.traced_cpus[0].losses.len(), report.cpus[0].lost_records), (1, 0));
}

#[test]
fn a_holder_that_works_or_sleeps_is_the_end_of_the_trail() {
    let mut works = Machine::new();
    works.trace(44, 1).switch(46, IDLE, Preempted, LOW).lock(Wait::Futex).on(1).unlock(203, LOW);
    assert!(works.spike().text.ends_with("low itself ran for 152 ms.") && works.fix().0.starts_with("Shorten"));
    let mut sleeps = Machine::new();
    sleeps.trace(44, 1).switch(46, LOW, Blocked, HOG).lock(Wait::Futex).on(1);
    sleeps.wake(200, LOW, 1, Waker::Timer { delay: 0 }).switch(201, HOG, Blocked, LOW).unlock(203, LOW);
    assert!(sleeps.spike().text.ends_with("until its own timer fired.") && sleeps.fix().0.contains("release the lock"));
}

#[test]
fn a_long_wait_for_work_is_a_spike_only_if_the_waker_was_preempted() {
    for (woken, spikes) in [(25, 1), (190, 0)] {
        let mut machine =
            Machine { scene: Scene { scheduling: Machine::new().scene.scheduling, ..Scene::traced() }, on: 3 };
        machine.scene.tick(10).block(11, Wait::Other, None);
        machine.trace(11, 1).switch(12, LOW, Blocked, HOG).wake(woken, LOW, 1, Waker::Timer { delay: 0 });
        machine.switch(200, HOG, Blocked, LOW).wake_by(201, LOOP, 3, LOW).switch(201, IDLE, Preempted, LOOP);
        let waits = machine.scene.block(202, Wait::Other, None).until(203).spikes;
        assert_eq!(waits.len(), spikes);
        for wait in waits {
            assert!(wait.kind == SpikeKind::Wait && wait.text.contains("by hog (SCHED_FIFO 50) on cpu1 for 175 ms"));
            assert_eq!(wait.command.as_deref(), Some("chrt -f -p 51 31"));
        }
    }
}

#[test]
fn a_timer_whose_thread_starves_on_another_cpu_is_not_the_timers_fault() {
    let mut machine = Machine::new();
    let spike = machine.trace(44, 0).starve_timer(0).spike();
    let parts: Vec<_> = spike.parts.iter().map(|part| (part.cause, &*part.name, part.us.0 / MS)).collect();
    assert_eq!(parts, [(Cause::Timer, "timer", 1), (Cause::Task, "hog on cpu0", 100)]);
    assert_eq!(spike.command.as_deref(), Some("chrt -f -p 51 34"));
    machine.scene.setup.system.migrates_timers = true;
    assert_eq!(machine.command().as_deref(), Some("sysctl kernel.timer_migration=0"));
}

#[test]
fn a_loop_that_outranks_the_intruder_is_told_to_raise_its_timers_thread() {
    let mut machine = Machine::new();
    machine.scene.setup.system.migrates_timers = true;
    let (text, command) = machine.starve_timer(3).fix();
    assert!(text.starts_with("Let ktimers/N run ahead of hog") && command.as_deref() == Some("chrt -f -p 51 34"));
}

#[test]
fn a_thread_is_due_from_the_interrupt_whose_thread_wakes_it() {
    let mut machine = Machine::new().with(HOG, fifo(60));
    machine
        .trace(42, 0)
        .switch(43, IRQ, Blocked, HOG)
        .wake(44, IRQ, 0, Waker::Interrupt)
        .switch(144, HOG, Blocked, IRQ);
    machine.wake_by(145, LOOP, 3, IRQ).switch(145, IDLE, Preempted, LOOP).scene.block(146, Wait::Clock, None);
    // The same activation of that thread wakes the loop again, for an interrupt that came at an unknown time.
    machine.on(0).wake_by(300, LOOP, 3, IRQ).switch(300, IDLE, Preempted, LOOP).scene.block(301, Wait::Clock, None);
    let spike = machine.spike();
    assert!(spike.text.starts_with("loop woke 101 ms late") && spike.text.contains("hog on cpu0 ran for 100 ms"));
    assert!(!spike.text.contains("timer") && spike.command.as_deref() == Some("chrt -f -p 61 35"), "{}", spike.text);
    assert_eq!(ms(&machine.scene.until(400).latency.unwrap()).1, 101);
}

#[test]
fn a_timers_thread_that_starved_before_the_timer_was_due_delayed_nothing() {
    let mut machine = Machine::new();
    machine.scene.tick(50).block(51, Wait::Clock, Some(149 * MS));
    machine.switch(52, IDLE, Preempted, HOG).wake(53, KTIMERS, 3, Waker::Interrupt);
    machine.switch(160, HOG, Blocked, KTIMERS).switch(161, KTIMERS, Blocked, IDLE);
    let waker = Waker::SoftTimer { delay: 0, thread: Some(machine.index(KTIMERS)) };
    machine.wake(200, KTIMERS, 3, Waker::Interrupt).switch(200, IDLE, Preempted, KTIMERS).wake(200, LOOP, 3, waker);
    let spikes = machine.switch(200, KTIMERS, Preempted, LOOP).scene.block(201, Wait::Clock, None).until(202).spikes;
    assert!(spikes.is_empty(), "{}", spikes[0].text);
}

#[test]
fn a_run_with_more_switches_than_are_kept_is_not_the_firmwares_fault() {
    let mut machine = Machine::new().with(LOOP, ordinary()).with(HOG, ordinary());
    machine.scene.tick(50);
    for ms in (51..3051).step_by(3) {
        machine.switch(ms, LOOP, Preempted, HOG).switch(ms + 2, HOG, Preempted, LOOP);
    }
    let run = machine.scene.block(3051, Wait::Clock, None).until(3052).spikes.remove(0);
    assert!(run.kind == SpikeKind::Run && run.text.contains("is unknown"), "{}", run.text);
    assert_eq!(run.command.as_deref(), Some("taskset -p -c 0-2 33"));
}

#[test]
fn a_chain_whose_timer_starves_on_another_cpu_names_the_hog_too() {
    let mut machine = Machine::new();
    machine.scene.setup.limits.chains = vec![vec![LOOP.to_string()]];
    let spikes = machine.trace(44, 0).starve_timer(0).scene.until(160).spikes;
    let chain = spikes.iter().find(|spike| spike.kind == SpikeKind::Chain).unwrap();
    assert!(chain.text.contains("hog on cpu0 ran for 100 ms"), "{}", chain.text);
}
