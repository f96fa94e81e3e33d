//! Which stacks a spike gets.

use super::*;

fn take(scene: &mut Scene, ms: Nanos, tid: Pid, departure: Option<Departure>, kernel: &str, user: Option<u32>) {
    let what = EventKind::Stack { task: scene.index(tid), departure, kernel: scene.name(kernel), user };
    scene.note(ms, what);
}

fn stack_of(scene: &Scene, ms: Nanos, kind: SpikeKind) -> SpikeStack {
    scene.until(ms).spikes.into_iter().find(|spike| spike.kind == kind).unwrap().stack.unwrap()
}

#[test]
fn a_latency_has_the_stack_in_which_timers_found_the_longest_holder_most() {
    let mut scene = Scene::paced();
    scene.switch(45, IDLE, Preempted, OTHER);
    for ms in [46, 47, 48] {
        take(&mut scene, ms, OTHER, None, "before_the_spike", None);
    }
    scene.wake(50, LOOP, Waker::Timer { delay: 0 });
    for (ms, kernel) in [(51, "clear_page\nvfs_read"), (52, "clear_page\nvfs_read"), (53, "")] {
        take(&mut scene, ms, OTHER, None, kernel, None);
    }
    take(&mut scene, 60, OTHER, Some(Blocked), "do_nanosleep", None);
    scene.switch(60, OTHER, Blocked, MIGRATION);
    take(&mut scene, 61, MIGRATION, None, "multi_cpu_stop", None);
    scene.switch(61, MIGRATION, Blocked, LOOP);
    let holder = stack_of(&scene, 61, SpikeKind::Latency).holder.unwrap();
    assert_eq!((holder.tid, holder.kernel), (OTHER, vec!["clear_page".into(), "vfs_read".into()]));
}

#[test]
fn a_run_has_its_longest_block_with_names_that_come_later() {
    let mut scene = Scene::paced();
    scene.tick(50);
    for (id, from, to) in [(0, 51, 52), (1, 53, 70), (2, 71, 72)] {
        take(&mut scene, from, LOOP, Some(Blocked), "filemap_fault", Some(id));
        scene.block(from, Wait::PageFault, None).wake(to, LOOP, Waker::Interrupt).switch(to, IDLE, Preempted, LOOP);
    }
    take(&mut scene, 73, LOOP, Some(Blocked), "do_nanosleep", Some(3));
    scene.block(73, Wait::Clock, Some(100 * MS));
    assert!(stack_of(&scene, 99, SpikeKind::Run).holder.is_none());
    assert_eq!(stack_of(&scene, 99, SpikeKind::Run).blocked.unwrap().user, [""; 0]);
    let functions = scene.name("load_table (loop)\nmain (loop)");
    scene.note(80, EventKind::UserStack { id: 1, functions });
    assert_eq!(stack_of(&scene, 99, SpikeKind::Run).blocked.unwrap().user, ["load_table (loop)", "main (loop)"]);
}

#[test]
fn a_task_that_only_ran_while_the_thread_was_blocked_is_no_holder() {
    let mut scene = Scene::paced();
    scene.tick(50).block(51, Wait::PageFault, None).switch(52, IDLE, Preempted, OTHER);
    take(&mut scene, 60, OTHER, None, "clear_page", None);
    scene.switch(69, OTHER, Blocked, IDLE).wake(70, LOOP, Waker::Interrupt).switch(70, IDLE, Preempted, LOOP);
    scene.block(71, Wait::Clock, Some(100 * MS));
    assert!(stack_of(&scene, 99, SpikeKind::Run).holder.is_none());
}
