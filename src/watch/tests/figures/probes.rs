//! What a watch makes of a probe's own measurements.

use super::*;
use crate::sample::trace::Probe;

fn spinning() -> Scene {
    let mut scene = Scene::new(&[LOOP]).naming_the_loop();
    scene.setup.probe = Some(Probe::Spin { threshold: 1000 });
    scene.setup.lists_handlers = true;
    scene
}

/// It wakes on time at 10 and 20 ms, and is due at 30. Wake-ups are not traced.
fn ticking() -> Scene {
    let mut scene = Scene::new(&[]).naming_the_loop();
    scene.setup.probe = Some(Probe::Tick { period: 10 * MS, priority: 80 });
    scene.setup.wakeups = WakeupTracing::Declined;
    scene.setup.limits.latency = Some(20 * MS);
    for ms in [10, 20] {
        scene.switch(ms, IDLE, Preempted, LOOP).note(ms, EventKind::Ticked { late: 0, due_in: 10 * MS });
        scene.switch(ms + 1, LOOP, Blocked, IDLE);
    }
    scene
}

fn sources(cpu: &CpuReport) -> Vec<(NoiseSource, Nanos)> {
    cpu.probe.as_ref().unwrap().sources().iter().map(|share| (share.name, share.time.total_us.0)).collect()
}

#[test]
fn noise_is_divided_among_tasks_interrupts_and_what_the_kernel_never_saw() {
    let mut scene = spinning();
    let handled = EventKind::Handled { name: scene.name("LOC"), length: 2 * MS, is_softirq: false };
    scene.switch(10, LOOP, Preempted, OTHER).switch(40, OTHER, Blocked, LOOP);
    scene.note(40, EventKind::Noise { length: 30 * MS });
    scene.note(50, handled).note(50, EventKind::Noise { length: 2 * MS + 5000 });
    scene.note(60, EventKind::Noise { length: 3000 });
    // A timer that expires during an SMI fires when that ends.
    scene.note(80, handled).note(80, EventKind::Noise { length: 9 * MS });
    let cpu = scene.until(100);
    use NoiseSource::*;
    assert_eq!(sources(&cpu), [(Tasks, 30 * MS), (Interrupts, 4 * MS + 5000), (Unseen, 7 * MS + 3000)]);
    assert!((cpu.available_pct.unwrap() - 58.992).abs() < 1e-9);
    let worst = cpu.spikes.iter().find(|spike| spike.kind == SpikeKind::Noise).unwrap();
    assert_eq!(worst.text, "loop lost 30.0 ms: other ran for 30.0 ms.");
}

#[test]
fn without_all_interrupts_no_noise_is_called_unseen() {
    let mut untraced = spinning();
    untraced.setup.lists_handlers = false;
    let mut lossy = spinning();
    lossy.note(1, EventKind::TracepointsLost { records: 1 });
    for mut scene in [untraced, lossy] {
        scene.note(60, EventKind::Noise { length: MS });
        assert_eq!(sources(&scene.until(100)), [(NoiseSource::Unknown, MS)]);
    }
}

#[test]
fn a_limit_on_noise_counts_what_is_open_and_leaves_out_the_warm_up() {
    let status = |warmup: Option<Nanos>, plant: fn(&mut Scene) -> &mut Scene| {
        let mut scene = spinning();
        scene.setup.limits = Limits { noise: Some(20 * MS), warmup, ..Limits::default() };
        plant(&mut scene).status(100)
    };
    assert_eq!(status(None, |scene| scene), Status::FINE);
    assert_eq!(status(None, |scene| scene.note(40, EventKind::Noise { length: 30 * MS })), Status::FAILED);
    assert_eq!(status(Some(25 * MS), |scene| scene.note(40, EventKind::Noise { length: 30 * MS })), Status::FINE);
    assert_eq!(status(None, |scene| scene.switch(70, LOOP, Preempted, OTHER)), Status::FAILED);
    assert_eq!(status(None, |scene| scene.note(70, EventKind::ProbeLost { records: 1 })), Status::UNMEASURABLE);
}

#[test]
fn a_tick_has_latencies_and_spikes_without_tracing() {
    let mut scene = ticking();
    assert_eq!(scene.status(29), Status::FINE);
    scene.switch(25, IDLE, Preempted, OTHER);
    assert!(scene.status(60) == Status::FAILED && scene.until(60).spikes[0].open);
    scene.switch(65, OTHER, Blocked, LOOP).note(65, EventKind::Ticked { late: 35 * MS, due_in: 5 * MS });
    let cpu = scene.switch(66, LOOP, Blocked, IDLE).until(69);
    assert_eq!(ms(cpu.latency.as_ref().unwrap()), (3, 35, 35));
    assert_eq!(cpu.spikes[0].text, "loop woke 35.0 ms late: other ran for 35.0 ms.");
    assert!(cpu.evidence.contains("wakes every 10.0 ms under SCHED_FIFO 80"), "{}", cpu.evidence);
}

fn kinds(cpu: &CpuReport) -> Vec<SpikeKind> {
    cpu.spikes.iter().map(|spike| spike.kind).collect()
}

#[test]
fn a_spinner_has_one_spike_for_each_delay_and_of_the_kind_that_a_limit_bounds() {
    let mut scene = spinning();
    let handled = EventKind::Handled { name: scene.name("LOC"), length: 2 * MS, is_softirq: false };
    scene.switch(10, LOOP, Preempted, OTHER).note(20, handled).switch(40, OTHER, Blocked, LOOP);
    scene.note(40, EventKind::Noise { length: 30 * MS + 5000 });
    scene.note(50, handled).note(50, EventKind::Noise { length: 2 * MS + 5000 });
    assert_eq!(kinds(&scene.until(100)), [SpikeKind::Noise; 2]);
    scene.setup.limits.preemption = Some(10 * MS);
    assert_eq!(kinds(&scene.until(100)), [SpikeKind::Preemption, SpikeKind::Noise]);
    scene.setup.limits.preemption = None;
    scene.switch(110, LOOP, Preempted, OTHER);
    assert_eq!(kinds(&scene.until(200)), [SpikeKind::Noise; 3]);
}

#[test]
fn a_ticks_run_is_a_spike_only_if_it_breaks_a_limit() {
    let mut scene = Scene::paced();
    scene.setup.probe = Some(Probe::Tick { period: 10 * MS, priority: 80 });
    scene.tick(50).block(55, Wait::Clock, Some(5 * MS));
    scene.tick(60).switch(61, LOOP, Preempted, OTHER).switch(63, OTHER, Blocked, LOOP).block(63, Wait::Clock, None);
    assert_eq!(kinds(&scene.until(64)), [SpikeKind::Preemption]);
    scene.setup.limits.run = Some(4 * MS);
    let cpu = scene.until(64);
    assert_eq!(kinds(&cpu), [SpikeKind::Run, SpikeKind::Preemption]);
    assert!(cpu.spikes[0].fix.as_ref().unwrap().starts_with("Look at the firmware"));
}

#[test]
fn a_stored_report_keeps_its_probe() {
    for mut scene in [spinning(), ticking()] {
        let json = serde_json::to_value(scene.note(25, EventKind::Noise { length: MS }).until(29)).unwrap();
        let stored: CpuReport = serde_json::from_value(json.clone()).unwrap();
        assert_eq!(serde_json::to_value(stored).unwrap()["probe"], json["probe"]);
    }
}
