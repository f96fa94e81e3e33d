//! The fix that follows from each party's policy, priority and affinity.

use super::{machine::*, *};

#[test]
fn the_advice_on_an_intruder_follows_from_both_policies() {
    let deadline = || under(Policy::Deadline { runtime: MS, period: 2 * MS }, 6);
    let pinned = |cpus: &[CpuId]| Scheduling { affinity: Some(cpus.to_vec().into()), ..ordinary() };
    for (own, intruder, theirs, command) in [
        (fifo(40), HOG, fifo(50), Some("chrt -f -p 51 10")),
        (fifo(50), HOG, fifo(50), Some("chrt -f -p 51 10")),
        (under(Policy::RealTime { priority: 5 }, 2), HOG, fifo(50), Some("chrt -r -p 51 10")),
        (fifo(40), HOG, fifo(98), Some("taskset -p -c 0-2 33")),
        (fifo(80), HOG, ordinary(), Some("taskset -p -c 0-2 33")),
        (ordinary(), HOG, pinned(&[1, 3]), Some("taskset -p -c 1 33")),
        (deadline(), HOG, deadline(), None),
        (fifo(80), HOG, Scheduling::default(), None),
        (ordinary(), KWORKER, of_kernel(ordinary()), Some("chrt -f -p 1 10")),
        (fifo(80), KWORKER, of_kernel(ordinary()), None),
        (fifo(80), IRQ, of_kernel(fifo(90)), Some("chrt -f -p 91 10")),
        (fifo(80), IRQ, of_kernel(fifo(99)), Some("echo 0-2 > /proc/irq/41/smp_affinity_list")),
    ] {
        let (may_rise, is_movable) = (!own.outranks(&theirs), !theirs.is_kernel_thread);
        let (text, given) = Machine::new().with(LOOP, own).with(intruder, theirs).intrude(intruder).fix();
        assert_eq!(given.as_deref(), command, "{text}");
        assert!((may_rise || !text.contains("chrt")) && (is_movable || !text.contains("taskset")), "{text}");
    }
}

#[test]
fn a_real_time_rival_is_moved_only_if_nothing_else_helps_and_never_one_that_spins() {
    assert!(!Machine::new().with(LOOP, fifo(40)).intrude(HOG).fix().0.contains("taskset"));
    let mut machine = Machine::new().with(HOG, fifo(99));
    machine.switch(45, IDLE, Preempted, HOG).wake(50, LOOP, 3, Waker::Timer { delay: 0 });
    let [soon, later] = [500, 5000].map(|ms| machine.scene.until(ms).spikes.remove(0).command);
    assert_eq!((soon.as_deref(), later), (Some("taskset -p -c 0-2 33"), None));
}

#[test]
fn against_a_crowd_the_priority_comes_first_and_a_move_takes_every_rival() {
    let mut machine = Machine::new().with(LOOP, ordinary()).with(LOW, ordinary()).with(HOG, ordinary());
    machine.switch(45, IDLE, Preempted, HOG).wake(50, LOOP, 3, Waker::Timer { delay: 0 });
    machine.switch(120, HOG, Preempted, LOW).switch(150, LOW, Blocked, LOOP).scene.block(151, Wait::Clock, None);
    let expected = "Let loop run ahead of hog: run 'chrt -f -p 1 10'. Or move hog and low off cpu3: run \
                    'taskset -p -c 0-2 33; taskset -p -c 0-2 31'.";
    assert_eq!(machine.fix().0, expected);
    // What the thread did still counts once it has exited.
    machine.scene.exit(200, LOOP);
    assert!(machine.fix().0.contains("'chrt -f 1 PROGRAM'"));
}

#[test]
fn no_command_names_a_task_that_has_exited_or_an_interrupt_that_cannot_move() {
    let mut exited = Machine::new().with(HOG, ordinary());
    exited.intrude(HOG).scene.exit(300, HOG);
    assert!(exited.command().is_none() && exited.fix().0.contains("taskset -c 0-2 PROGRAM"));
    let mut fixed = Machine::new().with(IRQ, of_kernel(fifo(99)));
    fixed.scene.setup.cpus[0].fixed_irqs = vec![41];
    assert_eq!(fixed.intrude(IRQ).command(), None);
}

#[test]
fn a_thread_that_spins_gets_no_priority_with_which_to_starve_the_kernel() {
    let mut machine = Machine::new().with(LOOP, ordinary());
    machine.scene.tick(50);
    let (text, command) = machine.switch(100, LOOP, Preempted, KWORKER).switch(110, KWORKER, Blocked, LOOP).fix();
    assert!(command.is_none() && !text.contains("chrt") && text.contains("starve"), "{text}");
}

#[test]
fn advice_spares_hands_off_cpus_and_suits_a_watch_that_follows_its_workload() {
    let machine = |follows: bool| {
        let mut machine = Machine::new().with(HOG, ordinary());
        let setup = &mut machine.scene.setup;
        setup.limits.follows_workload = follows;
        setup.system.hands_off = vec![1, 2, 3].into();
        if follows {
            setup.cpus.push(WatchedCpu { cpu: 0, ..WatchedCpu::default() });
            setup.system.hands_off = (0..4).collect();
        }
        machine
    };
    for (follows, hands_off) in [(false, "2-3"), (true, "2")] {
        assert_eq!(machine(follows).intrude(HOG).command().as_deref(), Some("taskset -p -c 0 33"));
        let (text, _) = machine(follows).lock(Wait::Futex).on(1).unlock(203, LOW).fix();
        assert!(text.ends_with(&format!("--hands-off {hands_off}.")), "{text}");
    }
}

#[test]
fn a_thread_that_could_follow_its_rival_is_kept_behind() {
    for (cpus, command) in [(0..4, "taskset -p -c 0-2 33; taskset -p -c 3 10"), (3..4, "taskset -p -c 0-2 33")] {
        let own = Scheduling { affinity: Some(cpus.collect()), ..fifo(80) };
        let machine = || Machine::new().with(LOOP, own.clone()).with(HOG, ordinary());
        assert_eq!(machine().intrude(HOG).command().as_deref(), Some(command));
        assert_eq!(machine().trace(44, 1).invert(Wait::PiFutex).command().as_deref(), Some("taskset -p -c 0,2 33"));
    }
}

#[test]
fn no_thread_is_raised_above_a_more_urgent_one_of_its_own_workload() {
    let (text, command) = Machine::new().with(LOOP_THREAD, fifo(90)).intrude(LOOP_THREAD).fix();
    assert!(command.is_none() && text.contains("a CPU each"), "{text}");
}

#[test]
fn a_kworker_that_wakes_the_thread_gets_no_priority() {
    let unbound = Scheduling { is_kernel_thread: true, ..ordinary() };
    let mut machine = Machine::new().with(KWORKER, unbound).with(HOG, ordinary());
    machine.trace(44, 1).switch(45, KWORKER, Blocked, HOG).lock(Wait::Other).on(1);
    machine.wake(52, KWORKER, 1, Waker::Interrupt).switch(201, HOG, Blocked, KWORKER).unlock(203, KWORKER);
    assert_eq!(machine.fix().0, "Move hog off cpu1: run 'taskset -p -c 0,2 33'.");
    assert!(!machine.spike().trail.unwrap().inversion);
}

#[test]
fn a_brief_sleep_now_and_then_earns_a_busy_thread_or_waker_no_priority() {
    let mut own = Machine::new().with(LOOP, ordinary()).with(HOG, ordinary());
    own.scene.tick(50);
    own.switch(100, LOOP, Preempted, HOG).switch(5000, HOG, Preempted, LOOP);
    let fixes = |ms| Vec::from_iter(own.scene.until(ms).spikes.into_iter().filter_map(|spike| spike.fix)).concat();
    assert!(fixes(5010).contains("chrt") && !fixes(9000).contains("chrt"));

    let mut waker = Machine::new().with(LOW, ordinary());
    waker.trace(42, 1).switch(43, LOW, Blocked, IDLE).switch(44, IDLE, Preempted, LOW).lock(Wait::Other).on(1);
    waker.switch(60, LOW, Preempted, HOG).switch(201, HOG, Blocked, LOW).unlock(203, LOW);
    assert_eq!(waker.command().as_deref(), Some("taskset -p -c 0,2 33"));
}

#[test]
fn no_advice_moves_or_raises_a_part_of_pmctop() {
    let machine = |own| {
        let mut machine = Machine::new().with(LOOP, own);
        machine.scene.scheduling.extend([HOG, LOW, HELPER, NAMESAKE].map(|tid| (tid, ordinary())));
        machine.scene.setup.own_pid = Some(HOG);
        machine
    };
    for ours in [HOG, HELPER] {
        let (text, command) = machine(ordinary()).intrude(ours).fix();
        assert!(text.contains("is part of the watch") && !text.contains("taskset"), "{text}");
        assert_eq!(command.as_deref(), Some("chrt -f -p 1 10"));

        let mut crowd = machine(fifo(80));
        crowd.switch(45, IDLE, Preempted, LOW).wake(50, LOOP, 3, Waker::Timer { delay: 0 });
        crowd.switch(120, LOW, Preempted, ours).switch(150, ours, Blocked, LOOP).scene.block(151, Wait::Clock, None);
        assert_eq!(crowd.command().as_deref(), Some("taskset -p -c 0-2 31"));

        let mut waker = machine(fifo(80));
        waker.trace(44, 1).switch(45, ours, Blocked, LOW).lock(Wait::Other).on(1).wake(100, ours, 1, Waker::Interrupt);
        waker.switch(201, LOW, Blocked, ours).unlock(203, ours);
        assert_eq!(waker.fix().0, "Move low off cpu1: run 'taskset -p -c 0,2 31'.");
    }
    assert_eq!(machine(fifo(80)).intrude(NAMESAKE).command().as_deref(), Some("taskset -p -c 0-2 38"));
}

#[test]
fn no_task_is_sent_to_a_cpu_to_which_the_workload_is_pinned() {
    let on = |cpus: &[CpuId], scheduling| Scheduling { affinity: Some(cpus.to_vec().into()), ..scheduling };
    // One thread pins itself during the watch. `at_start` are the CPUs of others, which never run.
    let command = |follows: bool, own: &[CpuId], sibling: CpuId, at_start: &[CpuId]| {
        let mut machine = Machine::new().with(HOG, ordinary()).with(LOOP, on(own, fifo(80)));
        machine = machine.with(LOOP_THREAD, on(&[sibling], ordinary()));
        let setup = &mut machine.scene.setup;
        setup.limits.follows_workload = follows;
        setup.system.workload_pins = at_start.to_vec().into();
        setup.cpus.extend((0..3).filter(|_| follows).map(|cpu| WatchedCpu { cpu, ..WatchedCpu::default() }));
        machine.on(sibling).switch(42, IDLE, Preempted, LOOP_THREAD).switch(43, LOOP_THREAD, Blocked, IDLE);
        machine.on(3).intrude(HOG).command().unwrap_or_default()
    };
    assert_eq!(command(true, &[3], 1, &[]), "taskset -p -c 0,2 33");
    assert_eq!(command(true, &[3], 1, &[2]), "taskset -p -c 0 33");
    assert_eq!(command(true, &[3], 1, &[0, 2]), "");
    assert_eq!(command(true, &[0, 3], 3, &[]), "taskset -p -c 0-2 33");
    // What -C leaves out is for housekeeping, even if the workload has its lesser threads there.
    assert_eq!(command(false, &[3], 3, &[1]), "taskset -p -c 0,2 33");
    assert_eq!(command(false, &[3], 3, &[0, 1, 2]), "taskset -p -c 0-2 33");
}

#[test]
fn a_task_is_moved_only_within_its_cpuset() {
    let fix = |cpuset: &[CpuId]| {
        let confined = Scheduling { cpuset: Some(cpuset.to_vec().into()), affinity: Some(CpuSet::one(3)), ..fifo(99) };
        Machine::new().with(HOG, confined).intrude(HOG).fix()
    };
    assert_eq!(fix(&[2, 3]).1.as_deref(), Some("taskset -p -c 2 33"));
    assert_eq!(fix(&[3]), ("taskset cannot move hog out of its cpuset. Give it a cpuset without cpu3.".into(), None));
}

#[test]
fn a_loop_may_rise_above_a_busy_ordinary_thread_of_its_own_which_its_id_tells_apart() {
    let fix = |worker| {
        let mut machine = Machine::new().with(LOOP, ordinary()).with(LOOP_THREAD, worker);
        machine.switch(45, IDLE, Preempted, LOOP_THREAD).wake(50, LOOP, 3, Waker::Timer { delay: 0 });
        machine.switch(70, LOOP_THREAD, Preempted, LOOP).switch(71, LOOP, Blocked, LOOP_THREAD);
        for task in machine.scene.trace.tasks.iter_mut().filter(|task| task.pid == LOOP) {
            task.name = "python".into();
        }
        machine.fix().0
    };
    assert_eq!(fix(ordinary()), "Let python (10) run ahead of python (1000000): run 'chrt -f -p 1 10'.");
    assert!(fix(fifo(5)).starts_with("Give python (10) and python (1000000) a CPU each"));
}

#[test]
fn neither_of_two_like_workers_is_told_to_run_ahead_of_the_other() {
    let mut machine = Machine::new().with(LOOP, ordinary()).with(LOOP_THREAD, ordinary());
    for (ms, first, second) in [(50, LOOP, LOOP_THREAD), (70, LOOP_THREAD, LOOP), (90, LOOP, LOOP_THREAD)] {
        machine.wake(ms, first, 3, Waker::Interrupt).switch(ms, IDLE, Preempted, first);
        machine.wake(ms + 1, second, 3, Waker::Interrupt).switch(ms + 4, first, Blocked, second);
        machine.switch(ms + 8, second, Blocked, IDLE);
    }
    let late = machine.scene.until(100).spikes.into_iter().filter(|spike| spike.kind == SpikeKind::Latency);
    let fixes = Vec::from_iter(late.filter_map(|spike| spike.fix));
    assert!(fixes.len() == 3 && fixes.iter().all(|fix| fix.contains("a CPU each")), "{fixes:?}");
}
