//! Threads that move between watched CPUs, and a workload of several processes.

use super::*;
use crate::{
    machine::CpuId,
    sample::trace::{ListedProcess, WaitCall},
};

impl Scene {
    /// CPUs 1 to 3 are watched, as the loop may run on any of them.
    fn following(limits: Limits) -> Self {
        let mut scene = Self::limited(Limits { follows_workload: true, ..limits });
        scene.setup.cpus = (1..=3).map(|cpu| WatchedCpu { cpu, ..WatchedCpu::default() }).collect();
        scene
    }

    fn on(&mut self, cpu: CpuId, script: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let first = self.trace.events.len();
        for event in &mut script(self).trace.events[first..] {
            event.cpu = cpu;
        }
        self
    }

    /// The loop is due every 10 ms, on CPUs 2 and 3 in turn.
    fn hopping(&mut self, time: std::ops::Range<Nanos>) -> &mut Self {
        for ms in time.step_by(10) {
            self.on(2 + (ms / 10 % 2) as CpuId, |scene| scene.tick(ms).block(ms + 1, Wait::Clock, Some(9 * MS)));
        }
        self
    }
}

#[test]
fn a_process_that_only_sleeps_is_reported_where_it_does_and_cannot_pass() {
    let mut scene = Scene::following(Limits { preemption: Some(MS), ..Limits::default() }).with_sleeper(LOOP, 5);
    scene.setup.cpus[2].asleep = std::mem::take(&mut scene.setup.cpus[0].asleep);
    let report = scene.watch(100).report();
    assert_eq!(
        (Vec::from_iter(report.cpus.iter().map(|cpu| cpu.cpu)), report.status()),
        (vec![3], Status::UNMEASURABLE)
    );
}

#[test]
fn a_thread_that_was_found_on_one_cpu_and_first_runs_on_another_leaves_no_wait_behind() {
    for rivals in [&[][..], &[OTHER]] {
        for (searched_until, wait) in [(5, 10), (15, 0)] {
            let mut scene = Scene::following(Limits { preemption: Some(50 * MS), ..Limits::default() });
            let found = Task { chosen: true, ..task(LOOP) };
            scene.setup.cpus[0].runnable = [found].into_iter().chain(rivals.iter().copied().map(task)).collect();
            scene.setup.searched_until = searched_until * MS;
            let occupant = rivals.first().copied().unwrap_or(IDLE);
            scene.switch(10, IDLE, Preempted, LOOP).on(1, |scene| scene.switch(20, occupant, Preempted, 77));
            let report = scene.watch(200).report();
            let waited: Nanos = report.cpus.iter().map(|cpu| cpu.preemptions.total_us.0).sum();
            assert_eq!((waited / MS, report.status()), (wait, Status::FINE), "{rivals:?} {searched_until}");
        }
    }
}

#[test]
fn a_thread_keeps_its_figures_as_it_moves_and_each_limit_is_judged_once() {
    let limits = Limits { period: Some(11 * MS), run: Some(2 * MS), missed: Some(0), ..Limits::default() };
    let report = Scene::following(limits).hopping(0..200).watch(195).report();
    assert_eq!(Vec::from_iter(report.cpus.iter().map(|cpu| (cpu.cpu, cpu.threads.len()))), [(2, 0), (3, 1)]);
    let thread = &report.cpus[1].threads[0];
    assert_eq!((thread.activations, thread.migrations, thread.period.max_us), (20, Some(19), Length(10 * MS)));
    assert_eq!((report.migrations, report.limits.len(), report.status()), (Some(19), 3, Status::FINE));
}

#[test]
fn a_run_that_goes_on_on_another_cpu_is_whole_and_blames_only_what_held_the_thread_up() {
    let mut scene = Scene::following(Limits { run: Some(20 * MS), ..Limits::default() });
    scene.hopping(0..100).on(1, |scene| scene.switch(99, IDLE, Preempted, 77));
    scene.on(3, |scene| scene.tick(100).switch(110, LOOP, Preempted, OTHER));
    scene.on(1, |scene| scene.switch(115, 77, Blocked, LOOP).block(125, Wait::Clock, Some(5 * MS)));
    let report = scene.watch(128).report();
    assert_eq!((report.status(), report.limits[0].cpu), (Status::FAILED, 1));
    let parts = &report.worst_spike(&report.cpus[0]).unwrap().parts;
    assert_eq!(Vec::from_iter(parts.iter().map(|part| (&*part.name, part.us.0 / MS))), [("loop", 20), ("other", 5)]);
}

#[test]
fn a_run_keeps_the_stack_of_its_longest_block_when_it_is_woken_onto_another_cpu() {
    let mut scene = Scene::following(Limits { run: Some(20 * MS), ..Limits::default() });
    scene.hopping(0..100).on(3, |scene| scene.tick(100));
    for (cpu, from, to, function) in [(3, 101, 130, "filemap_fault"), (1, 131, 132, "do_swap_page")] {
        let (task, kernel) = (scene.index(LOOP), scene.name(function));
        let stack = EventKind::Stack { task, departure: Some(Blocked), kernel, user: None };
        scene.on(cpu, |scene| scene.note(from, stack).block(from, Wait::PageFault, None));
        scene.on(1, |scene| scene.wake(to, LOOP, Waker::Interrupt).switch(to, IDLE, Preempted, LOOP));
    }
    let report = scene.on(1, |scene| scene.block(133, Wait::Clock, Some(7 * MS))).watch(135).report();
    let stack = report.worst_spike(&report.cpus[0]).unwrap().stack.as_ref().unwrap();
    assert_eq!(stack.blocked.as_ref().unwrap().kernel, ["filemap_fault"]);
}

#[test]
fn a_followed_workload_cannot_pass_unless_all_its_threads_were_seen() {
    let scene = || Scene::following(Limits { period: Some(50 * MS), ..Limits::default() });
    assert_eq!(scene().status(195), Status::UNMEASURABLE);
    // A thread is stuck on a CPU where the others never run.
    assert_eq!(scene().with_sleeper(LOOP_THREAD, 50).hopping(0..200).status(195), Status::UNMEASURABLE);
    let lost = |scene: &mut Scene| scene.on(1, |scene| scene.note(195, EventKind::Lost { records: 1 })).status(195);
    assert_eq!(lost(scene().hopping(0..200)), Status::UNMEASURABLE);

    let mut leaves = scene();
    let task = leaves.hopping(0..200).switch(192, IDLE, Preempted, LOOP_THREAD).index(LOOP_THREAD);
    leaves.switch(193, LOOP_THREAD, Preempted, MIGRATION).note(193, EventKind::Migrated { task, to: 7 });
    assert_eq!(leaves.switch(194, MIGRATION, Blocked, IDLE).status(195), Status::UNMEASURABLE);

    let mut unwatched = scene();
    unwatched.setup.system.workload_cpus = [2, 7].into_iter().collect();
    assert_eq!(unwatched.hopping(0..200).status(195), Status::UNMEASURABLE);
}

#[test]
fn a_main_thread_may_supervise_from_another_cpu() {
    let mut scene = Scene::following(Limits { period: Some(50 * MS), ..Limits::default() }).with_sleeper(LOOP, 2);
    for ms in (0..200).step_by(10) {
        scene.wake(ms, LOOP_THREAD, Waker::Interrupt).activate(ms, LOOP_THREAD);
    }
    assert_eq!(scene.status(195), Status::FINE);
}

/// `OTHER` is of the workload too.
fn with_both_chosen(scene: &mut Scene) -> &mut Scene {
    for task in &mut scene.trace.tasks {
        task.chosen = task.tid != IDLE;
    }
    scene
}

#[test]
fn each_of_several_processes_must_run_and_live_to_the_end() {
    let status = |script: fn(&mut Scene) -> &mut Scene| {
        let mut scene = Scene::limited(Limits { intrusions: Some(0), ..Limits::default() });
        let listed = |pid| ListedProcess { pid, name: task(pid).name };
        scene.setup.workload = Workload::Processes(vec![listed(LOOP), listed(OTHER)]);
        with_both_chosen(script(scene.activate(10, LOOP))).status(1000).0
    };
    assert_eq!(status(|scene| scene.activate(20, OTHER)), 0);
    assert_eq!(status(|scene| scene), 3);
    assert_eq!(status(|scene| scene.activate(20, OTHER).exit(30, OTHER)), 3);
}

#[test]
fn a_child_process_that_never_gets_work_is_in_doubt_and_a_parent_that_waits_for_it_is_not() {
    for (function, status) in [("pipe_read", 3), ("do_wait", 0)] {
        let mut scene = Scene::limited(Limits { period: Some(50 * MS), ..Limits::default() });
        let (function, call) = (scene.name(function), Some(WaitCall::default()));
        scene
            .switch(0, IDLE, Preempted, OTHER)
            .note(1, EventKind::Blocking { wait: Wait::Other, function, due_in: None, call });
        scene.switch(1, OTHER, Blocked, IDLE);
        for ms in (10..200).step_by(10) {
            scene.tick(ms).block(ms + 1, Wait::Clock, Some(9 * MS));
        }
        assert_eq!(with_both_chosen(&mut scene).status(195).0, status);
    }
}
