//! The chain of wakers behind a spike, and the advice that follows from the facts.

use super::*;
use crate::{
    machine::{CpuId, CpuSet},
    sample::trace::{Policy, RemoteTracing, WaitCall},
};

const LOW: Pid = 31;
const MIDDLE: Pid = 32;
const HOG: Pid = 33;
const KTIMERS: Pid = 34;
const IRQ: Pid = 35;
const KWORKER: Pid = 36;
const HELPER: Pid = 37;
const NAMESAKE: Pid = 38;

fn under(policy: Policy, policy_number: u32) -> Scheduling {
    Scheduling { policy, policy_number: Some(policy_number), ..Scheduling::default() }
}

fn fifo(priority: u32) -> Scheduling {
    under(Policy::RealTime { priority }, 1)
}

fn ordinary() -> Scheduling {
    under(Policy::Normal, 0)
}

fn of_kernel(scheduling: Scheduling) -> Scheduling {
    Scheduling { is_kernel_thread: true, affinity: Some(CpuSet::one(3)), ..scheduling }
}

/// A paced loop under SCHED_FIFO 80 on the last of four CPUs, which is due at 50 ms. Events go to the CPU `on`.
struct Machine {
    scene: Scene,
    on: CpuId,
}

impl Machine {
    fn new() -> Self {
        let mut scene = Scene::paced();
        scene.setup.system.online = (0..4).collect();
        scene.scheduling.extend([
            (LOOP, fifo(80)),
            (LOW, fifo(10)),
            (MIDDLE, fifo(20)),
            (HOG, fifo(50)),
            (KTIMERS, of_kernel(fifo(1))),
            (IRQ, of_kernel(fifo(50))),
            (KWORKER, of_kernel(ordinary())),
        ]);
        Self { scene, on: 3 }
    }

    fn with(mut self, tid: Pid, scheduling: Scheduling) -> Self {
        self.scene.scheduling.insert(tid, scheduling);
        self
    }

    fn index(&mut self, tid: Pid) -> u32 {
        let index = self.scene.index(tid);
        let names =
            ["low", "middle", "hog", "ktimers/N", "irq/41-can0", "kworker/3:1", "pmctop-symbols", "pmctop-test"];
        if let Some(name) = tid.checked_sub(LOW).and_then(|place| names.get(place as usize)) {
            self.scene.trace.tasks[index as usize].name = (*name).into();
        }
        index
    }

    fn on(&mut self, cpu: CpuId) -> &mut Self {
        self.on = cpu;
        self
    }

    fn note(&mut self, ms: Nanos, what: EventKind) -> &mut Self {
        self.scene.trace.events.push(Event { at: ms * MS, cpu: self.on, what });
        self
    }

    fn trace(&mut self, ms: Nanos, cpu: CpuId) -> &mut Self {
        let task = Some(self.index(LOW));
        self.on(cpu).note(ms, EventKind::Remote { tracing: RemoteTracing::Begun, task })
    }

    /// The switches of a task on cpu1 are recorded, and no others.
    fn follow(&mut self, ms: Nanos, tid: Pid) -> &mut Self {
        let task = Some(self.index(tid));
        self.on(1).note(ms, EventKind::Remote { tracing: RemoteTracing::Followed, task })
    }

    fn switch(&mut self, ms: Nanos, from: Pid, departure: Departure, to: Pid) -> &mut Self {
        let what = EventKind::Switch { from: self.index(from), to: self.index(to), departure };
        self.note(ms, what)
    }

    /// From the CPU that has the events so far. Those that follow go to the woken task's.
    fn wake(&mut self, ms: Nanos, tid: Pid, cpu: CpuId, waker: Waker) -> &mut Self {
        let what = EventKind::Woken { task: self.index(tid), on: self.on, waker };
        self.on(cpu).note(ms, what)
    }

    fn wake_by(&mut self, ms: Nanos, tid: Pid, cpu: CpuId, waker: Pid) -> &mut Self {
        let task = self.index(waker);
        self.wake(ms, tid, cpu, Waker::Task { task })
    }

    /// The loop runs at 50 ms, and blocks on a lock at 51.
    fn lock(&mut self, wait: Wait) -> &mut Self {
        let call = Some(WaitCall { is_like_lock: wait == Wait::Futex, ..WaitCall::default() });
        self.scene.tick(50);
        self.on(3)
            .note(51, EventKind::Blocking { wait, function: 0, due_in: None, call })
            .switch(51, LOOP, Blocked, IDLE)
    }

    /// The loop gets the lock, and ends its run.
    fn unlock(&mut self, ms: Nanos, holder: Pid) -> &mut Self {
        self.wake_by(ms, LOOP, 3, holder).switch(ms, IDLE, Preempted, LOOP).scene.block(ms + 1, Wait::Clock, None);
        self
    }

    /// The holder runs on cpu1, and the hog takes that for 150 ms.
    fn invert(&mut self, wait: Wait) -> &mut Self {
        self.on(1).switch(46, IDLE, Preempted, LOW).switch(48, LOW, Preempted, HOG).lock(wait);
        self.on(1).switch(201, HOG, Blocked, LOW).unlock(203, LOW)
    }

    /// The hog keeps the thread that has the loop's timer off a CPU for 100 ms.
    fn starve_timer(&mut self, cpu: CpuId) -> &mut Self {
        self.on(cpu).switch(45, IDLE, Preempted, HOG).wake(50, KTIMERS, cpu, Waker::Interrupt);
        let waker = Waker::SoftTimer { delay: 101 * MS, thread: Some(self.index(KTIMERS)) };
        self.switch(150, HOG, Blocked, KTIMERS).wake(151, LOOP, 3, waker);
        self.switch(151, if cpu == 3 { KTIMERS } else { IDLE }, Preempted, LOOP).scene.block(152, Wait::Clock, None);
        self
    }

    /// The loop is woken on time, and waits for its CPU for 100 ms.
    fn intrude(&mut self, tid: Pid) -> &mut Self {
        self.switch(45, IDLE, Preempted, tid).wake(50, LOOP, 3, Waker::Timer { delay: 0 });
        self.switch(150, tid, Blocked, LOOP).scene.block(151, Wait::Clock, None);
        self
    }

    fn spike(&self) -> SpikeReport {
        let cpus = self.scene.watch(400).report().cpus;
        cpus.into_iter().flat_map(|cpu| cpu.spikes).find(|spike| !spike.open).unwrap()
    }

    fn fix(&self) -> (String, Option<String>) {
        let spike = self.spike();
        (spike.fix.unwrap(), spike.command)
    }

    fn command(&self) -> Option<String> {
        self.spike().command
    }
}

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
    let mut machine = Machine::new().with(KWORKER, ordinary()).with(HOG, ordinary());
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
