//! A gate passes only on evidence.

use super::*;

/// A named spinner that holds its limit.
fn gate() -> Scene {
    let mut scene = Scene::new(&[LOOP]).naming_the_loop();
    scene.setup.limits.intrusions = Some(0);
    scene
}

#[test]
fn a_workload_that_never_ran_here_is_not_exclusive_and_passes_no_limit() {
    let mut scene = gate();
    assert_eq!(scene.watch(1000).report().status(), Status::FINE);
    scene.setup.cpus[0].runnable.clear();
    let report = scene.watch(1000).report();
    assert_eq!((report.cpus[0].verdict, report.status()), (Verdict::Unknown, Status::UNMEASURABLE));
    // An idle CPU is still exclusive if no workload was expected there.
    assert_eq!(Scene::new(&[]).until(1000).verdict, Verdict::Exclusive);
}

#[test]
fn missing_frames_hide_interrupts_as_well_as_switches() {
    let report_after = |sequence, interrupts| {
        let mut scene = gate();
        scene.setup.limits = Limits { irq_rate: Some(10.0), ..Limits::default() };
        scene.trace.sequence = sequence;
        scene.refresh.interrupts = Some(vec![("LOC".into(), interrupts)]);
        scene.watch(1000).report()
    };
    assert_eq!(report_after(0, 5).status(), Status::FINE);
    assert_eq!((report_after(1, 5).status(), report_after(1, 5).cpus[0].irq_per_s), (Status::UNMEASURABLE, None));
    assert_eq!(report_after(1, 11).status(), Status::FAILED);
}

#[test]
fn a_limit_on_the_period_needs_a_periodic_thread() {
    let mut scene = gate();
    scene.setup.limits.period = Some(10 * MS);
    let report = scene.watch(1000).report();
    assert_eq!(report.status(), Status::UNMEASURABLE);
    assert!(report.limits[1].text.ends_with("no thread woke twice"));
}

const CRASH: Ending = Ending::CommandKilled { signal: 11, dumped_core: false };

/// The status of a gate that held its limit for 1 s, and then ended so.
fn status_of(planned_length: PlannedLength, ending: Option<Ending>) -> u8 {
    let mut scene = gate();
    scene.setup.planned_length = planned_length;
    scene.trace.ending = ending;
    scene.watch(1000).report().status().0
}

#[test]
fn each_ending_has_its_status() {
    let exited = |code, left_processes| Some(Ending::CommandExited { code, left_processes });
    let plans =
        [PlannedLength::Open, PlannedLength::For(1000 * MS), PlannedLength::For(5000 * MS), PlannedLength::Unrecorded];
    for (ending, statuses) in [
        (Some(Ending::TimeUp), [0, 0, 0, 0]),
        (exited(0, false), [0, 0, 0, 0]),
        (exited(0, true), [0, 0, 3, 3]),
        (exited(7, false), [1, 1, 1, 1]),
        (Some(CRASH), [1, 1, 1, 1]),
        (Some(Ending::ProcessExited), [0, 0, 3, 3]),
        (Some(Ending::Interrupted), [0, 0, 3, 3]),
        (None, [3, 3, 3, 3]),
    ] {
        assert_eq!(plans.map(|plan| status_of(plan, ending.clone())), statuses, "{ending:?}");
    }
}

#[test]
fn a_broken_limit_fails_however_the_watch_ended() {
    let mut scene = gate();
    scene.setup.planned_length = PlannedLength::For(5000 * MS);
    scene.switch(10, LOOP, Preempted, OTHER).switch(11, OTHER, Blocked, LOOP);
    for ending in [None, Some(Ending::Interrupted)] {
        scene.trace.ending = ending;
        assert_eq!(scene.watch(1000).report().status(), Status::FAILED);
    }
}

#[test]
fn without_limits_a_failed_command_changes_no_status_unless_it_died_at_the_start() {
    let mut scene = Scene::new(&[LOOP]).naming_the_loop();
    scene.trace.ending = Some(CRASH);
    let report = scene.watch(1000).report();
    assert!(report.status() == Status::FINE && report.gate.is_none());
    for ending in [CRASH, Ending::ProcessExited] {
        scene.trace.ending = Some(ending);
        assert_eq!(scene.until(5).verdict, Verdict::Unknown);
    }
}

#[test]
fn a_cpu_that_went_offline_passes_no_limit() {
    let mut scene = gate();
    scene.setup.limits = Limits { smi: Some(0), ..Limits::default() };
    scene.refresh.counts = vec![("smi".into(), 0.0)];
    assert_eq!(scene.watch(1000).report().status(), Status::FINE);
    let report = scene.note(900, EventKind::Offline).watch(1000).report();
    assert_eq!((report.cpus[0].verdict, report.status()), (Verdict::Unknown, Status::UNMEASURABLE));

    let mut scene = gate();
    scene.setup.limits.intrusions = Some(30);
    scene.switch(500, LOOP, Preempted, OTHER).trace.tasks[1].name = "cpuhp/3".into();
    assert!(scene.watch(1000).report().limits[0].text.ends_with("the CPU went offline"));
}

#[test]
fn figures_from_counters_that_took_turns_are_marked_and_pass_no_limit() {
    let mut scene = gate();
    scene.setup.limits.smi = Some(0);
    scene.refresh.counts = vec![("instructions".into(), 4e9), ("cycles".into(), 2e9), ("smi".into(), 0.0)];
    let report = scene.watch(1000).report();
    assert!(report.status() == Status::FINE && report.cpus[0].marks.is_empty());

    scene.refresh.estimated = vec!["instructions".into(), "cycles".into(), "smi".into()];
    scene.refresh.own_interrupts = 2;
    scene.refresh.counter_interrupts = 250;
    let report = scene.watch(1000).report();
    assert_eq!((report.status(), report.cpus[0].own_interrupts), (Status::UNMEASURABLE, 252));
    let marks = serde_json::json!({"smi": ["scaled"], "ipc": ["scaled"], "own_interrupts": ["estimated"]});
    assert_eq!(serde_json::json!(report.cpus[0])["marks"], marks);
}
