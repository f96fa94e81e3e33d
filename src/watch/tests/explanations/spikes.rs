//! What a spike is put down to.

use super::*;

fn parts(spike: &SpikeReport) -> Vec<(Cause, &str, Nanos)> {
    assert_eq!(spike.parts.iter().map(|part| part.us.0).sum::<Nanos>(), spike.duration_us.0);
    spike.parts.iter().map(|part| (part.cause, part.name.as_str(), part.us.0 / MS)).collect()
}

#[test]
fn a_late_wake_up_names_the_timer_the_kworkers_function_and_a_calls_sender() {
    let mut scene = Scene::paced();
    let work = EventKind::WorkStarted { function: scene.name("vmstat_update") };
    let call = EventKind::Called { sender: Some(scene.index(MIGRATION)), on: 1, function: scene.name("flush_tlb") };
    scene.wake(52, LOOP, Waker::Timer { delay: 2 * MS }).switch(53, IDLE, Preempted, OTHER);
    let cpu = scene.note(54, work).note(60, call).switch(90, OTHER, Blocked, LOOP).until(90);
    let spike = &cpu.spikes[0];
    assert_eq!(
        spike.text,
        "loop woke 40.0 ms late: its timer fired 2.00 ms late, 1.00 ms is unknown and other (vmstat_update) ran for \
         37.0 ms."
    );
    assert_eq!(parts(spike).len(), 3);
    let last = spike.events.last().unwrap();
    assert_eq!((last.at_us.0, &*last.text), (10 * MS, "migration/3 (21) on cpu1 sends a call of flush_tlb"));
}

#[test]
fn a_task_that_keeps_a_soft_timer_from_firing_is_the_cause() {
    let mut scene = Scene::paced();
    scene.switch(45, IDLE, Preempted, OTHER);
    let open = scene.until(100).spikes.remove(0);
    assert!(open.open && parts(&open) == [(Cause::Task, "other", 50)]);
    scene.wake(150, LOOP, Waker::SoftTimer { delay: 100 * MS, thread: None }).switch(150, OTHER, Blocked, LOOP);
    assert_eq!(parts(&scene.until(150).spikes[0]), [(Cause::Task, "other", 100)]);
}

#[test]
fn a_long_run_says_what_it_waited_for_and_ordinary_runs_are_no_spikes() {
    let mut scene = Scene::paced();
    scene.tick(50).block(51, Wait::PageFault, None).switch(52, IDLE, Preempted, OTHER);
    scene.wake(57, LOOP, Waker::Interrupt).switch(59, OTHER, Blocked, LOOP).block(60, Wait::Clock, None);
    scene.refresh.ticks = Some(crate::sample::Ticks { steal: 1, ..Default::default() });
    let [spike] = &scene.until(61).spikes[..] else { panic!("one spike") };
    let blocked = (Cause::Blocked, "a page fault (in_pagefault)", 6);
    assert_eq!(parts(spike), [(Cause::Own, "loop", 2), blocked, (Cause::Task, "other", 2)]);
    assert!(spike.fix.as_ref().unwrap().contains("mlockall") && spike.text.contains("hypervisor"));
}

#[test]
fn the_ten_worst_of_a_kind_are_kept() {
    let mut scene = Scene::new(&[LOOP]).naming_the_loop();
    for turn in 1..=25 {
        scene.switch(100 * turn, LOOP, Preempted, OTHER).switch(100 * turn + turn * 7 % 26, OTHER, Blocked, LOOP);
    }
    let lengths = Vec::from_iter(scene.until(9000).spikes.iter().map(|spike| spike.duration_us.0 / MS));
    assert_eq!(lengths, Vec::from_iter((16..=25).rev()));
}

#[test]
fn interrupts_are_lost_time_and_one_within_another_counts_once() {
    let mut scene = Scene::new(&[LOOP]).naming_the_loop();
    scene.setup.lists_handlers = true;
    scene.setup.limits.irq_time = Some(9 * MS);
    let disk = EventKind::Handled { name: scene.name("41 (nvme0q3)"), length: 2 * MS, is_softirq: false };
    let softirq = EventKind::Handled { name: scene.name("softirq BLOCK"), length: 10 * MS, is_softirq: true };
    scene.note(15, disk).note(20, softirq).switch(50, LOOP, Preempted, OTHER).note(53, disk);
    let cpu = scene.switch(55, OTHER, Blocked, LOOP).until(100);
    assert_eq!((ms(cpu.interrupt_time.as_ref().unwrap()), cpu.available_pct), ((3, 12, 10), Some(85.0)));
    let irq = (Cause::Interrupt, "IRQ 41 (nvme0q3)", 2);
    assert_eq!(parts(&cpu.spikes[0]), [(Cause::Softirq, "softirq BLOCK", 8), irq]);
    assert_eq!(parts(&cpu.spikes[1]), [(Cause::Task, "other", 3), irq]);
    assert_eq!(scene.status(100), Status::FAILED);
}

#[test]
fn a_slow_run_stands_beside_the_typical_one_unless_part_of_it_was_not_counted() {
    let counted = |instructions, cycles, misses| EventKind::Counted {
        instructions: Some(instructions),
        cycles: Some(cycles),
        cache_misses: Some(misses),
        page_faults: Some(0),
    };
    let mut scene = Scene::traced();
    for ms in [10, 20, 30, 40] {
        scene.tick(ms).note(ms + 1, counted(4_000_000, 2_000_000, 4000)).block(ms + 1, Wait::Clock, None);
    }
    let half = counted(2_000_000, 4_000_000, 20_000);
    scene.tick(50).note(52, half).switch(52, LOOP, Preempted, OTHER).switch(53, OTHER, Blocked, LOOP);
    scene.note(55, half).block(55, Wait::Clock, None);
    scene.tick(60).switch(61, LOOP, Preempted, OTHER).switch(62, OTHER, Blocked, LOOP);
    let cpu = scene.note(64, half).block(64, Wait::Clock, None).until(65);
    let ending = "It ran the same 4.00M instructions, at IPC 0.50 for 2.00, with 10 times the cache misses.";
    assert!(cpu.spikes[0].text.ends_with(ending), "{}", cpu.spikes[0].text);
    assert_eq!((cpu.spikes[1].kind, cpu.spikes[1].counters), (SpikeKind::Run, None));
    assert_eq!(cpu.threads[0].typical.unwrap().ghz, Some(2.0));
}
