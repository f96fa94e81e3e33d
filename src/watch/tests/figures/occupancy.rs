//! Runs, gaps and intruders.

use super::*;

#[test]
fn a_spinner_that_never_switches_is_exclusive() {
    let cpu = Scene::new(&[LOOP]).until(1000);
    assert_eq!((cpu.verdict, cpu.workload.unwrap().held_pct), (Verdict::Exclusive, 100.0));
    assert!(cpu.evidence.contains("Not measured: time spent in interrupts"));
}

#[test]
fn an_intruder_has_its_runs_and_its_period_despite_late_starts() {
    let mut scene = Scene::new(&[LOOP]);
    for run in 1..=20 {
        let start = 100 * run + run % 3;
        scene.switch(start, LOOP, Preempted, OTHER).switch(start + 2, OTHER, Blocked, LOOP);
    }
    let cpu = scene.until(2100);
    assert_eq!((cpu.verdict, ms(&cpu.preemptions), cpu.sleeps.count), (Verdict::Disturbed, (20, 40, 2), 0));
    assert_eq!((cpu.intruders[0].tasks, cpu.intruders[0].runs, cpu.worst_gaps[0].cause.as_str()), (1, 20, "other"));
    assert!(cpu.intruders[0].period_us.unwrap().0.abs_diff(100 * MS) < MS / 4);
    assert_eq!(
        scene.watch(2100).timelines(&scene.watch(2100).report())[0],
        [Slice { length: 2100 * MS, workload: 2060 * MS, intruders: 40 * MS, idle: 0, worst_delay: 2 * MS }]
    );
}

#[test]
fn one_sleep_may_be_several_idle_slices() {
    let cpu = Scene::new(&[LOOP])
        .switch(100, LOOP, Blocked, IDLE)
        .switch(103, IDLE, Preempted, OTHER)
        .switch(104, OTHER, Blocked, IDLE)
        .switch(110, IDLE, Preempted, LOOP)
        .until(200);
    assert_eq!(
        [ms(&cpu.sleeps), ms(cpu.idle.as_ref().unwrap()), ms(&cpu.preemptions)],
        [(1, 10, 10), (2, 9, 6), (0, 0, 0)]
    );
}

#[test]
fn an_open_gap_counts_and_an_exit_is_no_sleep() {
    let open = Scene::new(&[LOOP]).switch(600, LOOP, Preempted, OTHER).until(1000);
    assert_eq!(
        (ms(&open.preemptions), open.worst_gaps[0].open, open.intruders[0].max_us.0),
        ((1, 400, 400), true, 400 * MS)
    );
    assert_eq!(Scene::new(&[LOOP]).exit(599, LOOP).switch(600, LOOP, Blocked, IDLE).until(1000).sleeps.count, 0);
    assert_eq!(Scene::new(&[LOOP]).switch(600, Task::EXITING, Blocked, IDLE).until(1000).sleeps.count, 0);
}

#[test]
fn a_task_that_moved_away_is_not_still_waiting() {
    let mut scene = Scene::new(&[LOOP]);
    let task = scene.switch(600, LOOP, Preempted, OTHER).switch(601, OTHER, Blocked, IDLE).index(LOOP);
    assert_eq!(ms(&scene.note(900, EventKind::Moved { task }).until(1000).preemptions), (1, 1, 1));
}

#[test]
fn throttling_disturbs() {
    let cpu = Scene::new(&[LOOP]).switch(950, LOOP, Preempted, IDLE).switch(1000, IDLE, Preempted, LOOP).until(1500);
    assert_eq!((cpu.verdict, cpu.throttles, cpu.intruders.len()), (Verdict::Disturbed, 1, 0));
}

#[test]
fn runs_without_records_of_their_own_still_show() {
    let cpu = Scene::new(&[LOOP]).switch(100, LOOP, Preempted, OTHER).switch(105, 30, Unrecorded, LOOP).until(200);
    assert_eq!(cpu.intruders.iter().map(|intruder| intruder.name.as_str()).collect::<Vec<_>>(), ["other", "blip"]);
    assert_eq!(ms(&cpu.preemptions), (1, 5, 5));
}

#[test]
fn the_first_record_overrules_proc() {
    let cpu = Scene::new(&[OTHER]).switch(500, LOOP, Blocked, IDLE).until(600);
    assert_eq!((cpu.verdict, cpu.workload.unwrap().name), (Verdict::Exclusive, "loop".into()));
}

#[test]
fn a_loss_is_never_exclusive_and_hides_no_intruder() {
    let mut scene = Scene::new(&[LOOP]);
    scene.setup.limits.intrusions = Some(0);
    let report = scene.note(50, EventKind::Lost { records: 7 }).watch(100).report();
    assert_eq!(
        (report.cpus[0].verdict, report.cpus[0].lost_records, report.status()),
        (Verdict::Unknown, 7, Status::UNMEASURABLE)
    );
    let report = scene.switch(60, LOOP, Preempted, OTHER).switch(61, OTHER, Blocked, LOOP).watch(100).report();
    assert_eq!((report.cpus[0].verdict, report.status()), (Verdict::Disturbed, Status::FAILED));

    let mut skipped = Scene::new(&[LOOP]);
    skipped.trace.sequence = 1;
    assert_eq!(skipped.until(100).verdict, Verdict::Unknown);
}

#[test]
fn in_a_pid_namespace_an_unseen_task_is_never_idle() {
    let in_namespace = |runnable| Scene {
        setup: WatchSetup { in_pid_namespace: true, ..Scene::new(runnable).setup },
        ..Scene::default()
    };
    let quiet = in_namespace(&[]).until(100);
    assert!(quiet.verdict == Verdict::Unknown && quiet.idle.is_none());
    assert_eq!(
        in_namespace(&[LOOP]).switch(10, LOOP, Blocked, IDLE).switch(20, IDLE, Preempted, LOOP).until(100).verdict,
        Verdict::Unknown
    );
    let preempted = in_namespace(&[LOOP]).switch(10, LOOP, Preempted, IDLE).switch(20, IDLE, Blocked, LOOP).until(100);
    assert_eq!((preempted.verdict, preempted.throttles, preempted.idle.unwrap().count), (Verdict::Disturbed, 0, 0));
}

#[test]
fn a_late_wake_up_is_jitter_and_breaks_the_limit() {
    let mut scene = Scene::new(&[LOOP]);
    scene.setup.limits = Limits { period: Some(11 * MS), ..Limits::default() };
    for wake in [10, 20, 30, 44, 50] {
        scene.switch(wake - 3, LOOP, Blocked, IDLE).switch(wake, IDLE, Preempted, LOOP);
    }
    let report = scene.watch(52).report();
    let thread = &report.cpus[0].threads[0];
    assert_eq!([thread.period.min_us, thread.period.max_us, thread.run.min_us].map(|length| length.0 / MS), [6, 14, 3]);
    assert_eq!(report.status(), Status::FAILED);
}

#[test]
fn a_named_workload_is_not_displaced_by_a_hog() {
    let mut scene = Scene::new(&[]);
    scene.setup.workload = Workload::Process { pid: LOOP, name: "loop".into() };
    let cpu = scene.switch(1, LOOP, Preempted, OTHER).until(1000);
    assert_eq!((cpu.workload.unwrap().pid, cpu.intruders[0].name.as_str()), (Some(LOOP), "other"));
}

#[test]
fn a_storm_of_short_lived_tasks_is_counted_in_bounded_memory() {
    let mut scene = Scene::new(&[LOOP]);
    for visit in 1..=20_000 {
        let (at, tid) = (10 * Nanos::from(visit), 100 + visit);
        scene.switch(at, LOOP, Preempted, tid).exit(at, tid).switch(at + 1, Task::EXITING, Blocked, LOOP);
    }
    let watch = scene.watch(200_010);
    assert!(watch.cpus.states[0].occupancy.processes.iter().count() <= 256);
    let blips = watch.report().cpus.remove(0).intruders.remove(0);
    assert_eq!((blips.tasks, blips.runs, blips.period_us), (20_000, 20_000, Some(Length(10 * MS))));
}

#[test]
fn the_events_that_were_asked_for_are_reported_or_absent() {
    let mut scene = Scene::new(&[LOOP]);
    scene.setup.events = vec!["branches".into(), "r10".into()];
    scene.refresh.counts = vec![("cycles".into(), 9.0), ("branches".into(), 7.0)];
    scene.refresh.estimated = vec!["cycles".into(), "branches".into()];
    let cpu = scene.until(1000);
    assert_eq!(Vec::from_iter(cpu.counts.clone()), [("branches".into(), Some(7.0)), ("r10".into(), None)]);
    assert_eq!(serde_json::json!(cpu)["marks"], serde_json::json!({"branches": ["scaled"]}));
}

#[test]
fn a_wait_from_before_the_start_survives_a_wrong_guess_of_the_occupant() {
    let guessed_wrongly = Scene::new(&[LOOP, OTHER]).naming_the_loop().switch(900, OTHER, Blocked, LOOP).until(1000);
    assert_eq!(ms(&guessed_wrongly.preemptions), (1, 900, 900));

    let switching_during_the_search = |first_run| {
        let mut scene = Scene::new(&[OTHER, LOOP]).naming_the_loop();
        scene.setup.searched_until = 10 * MS;
        scene.switch(1, OTHER, Preempted, 30).switch(2, 30, Blocked, OTHER).switch(first_run, OTHER, Blocked, LOOP);
        ms(&scene.until(1000).preemptions)
    };
    assert_eq!([switching_during_the_search(900), switching_during_the_search(5)], [(1, 890, 890), (0, 0, 0)]);
}

#[test]
fn steal_is_unknown_without_the_kernels_accounting() {
    let mut scene = Scene::new(&[LOOP]);
    assert_eq!(scene.until(1000).steal_us, None);
    scene.refresh.ticks = Some(crate::sample::Ticks { steal: 3, ..Default::default() });
    assert_eq!(scene.until(1000).steal_us, Some(Length(30 * MS)));
}
