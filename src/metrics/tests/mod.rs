mod channels;
pub mod topdown;

use super::*;
use crate::{
    base::units::SECOND,
    compare::*,
    sample::{CommandRun, Context, Reason, Sample, Subject, TaskSample, Ticks},
    testing::{FakeRoot, Findings, Load, ScriptedPmu, sample, set_ticks, snapshot, uneven},
};
use std::sync::Arc;

pub fn figure(snapshot: &Snapshot, label: &str, key: &str) -> Figure {
    let row = snapshot.evaluator.rows.iter().position(|row| row.label(&snapshot.context().machine) == label).unwrap();
    snapshot.row(row)[snapshot.evaluator.column_of(key).unwrap()]
}

#[track_caller]
fn assert_near(snapshot: &Snapshot, label: &str, key: &str, expected: f64) {
    let figure = figure(snapshot, label, key);
    assert!(
        figure.value().is_some_and(|value| (value - expected).abs() < 1e-6),
        "{label} {key}: {figure:?}, expected {expected}"
    );
}

fn finding_ids(snapshot: &Snapshot) -> Vec<&str> {
    snapshot.findings().iter().map(|finding| finding.id).collect()
}

fn nehalem(metrics: &[&str], events: &[&str]) -> Arc<Context> {
    FakeRoot::nehalem(2, 2).context(&ScriptedPmu::with(4), metrics, events)
}

fn set_count(context: &Context, sample: &mut Sample, name: &str, value: u64) {
    for ((_, group, _), reading) in context.plan.placements().zip(&mut sample.readings) {
        group.position(name).into_iter().for_each(|index| reading.as_mut().unwrap().values[index] = value);
    }
}

#[test]
fn a_core_divides_by_its_active_cycles_and_the_system_by_the_sum() {
    let context = nehalem(&[], &[]);
    let snapshot = snapshot(&context, &sample(&context, uneven));
    for (label, key, expected) in [
        ("cpu2", "busy_pct", 50.0),
        ("cpu2", "ghz", 3.0),
        ("cpu2", "avg_ghz", 1.5),
        ("cpu2", "uops_per_inst", 1.25),
        ("cpu2", "cache_mpki", 4.0),
        ("core 0", "ipc", 2.5),
        ("core 0", "busy_pct", 100.0),
        ("core 0", "smt_pct", 50.0),
        ("core 0", "irq_per_s", 500.0),
        ("all", "ipc", 7.6 / 4.7),
        ("all", "busy_pct", 42.5),
        ("all", "ghz", 4.7 / 1.7),
    ] {
        assert_near(&snapshot, label, key, expected);
        assert!(!figure(&snapshot, label, key).is_approximate());
    }
    assert!(snapshot.findings().is_empty());
}

#[test]
fn without_a_core_event_the_core_is_an_estimate() {
    let context = FakeRoot::x86("GenuineIntel", 6, 0x1a, 2, 2).context(&ScriptedPmu::with(4), &[], &[]);
    let snapshot = snapshot(&context, &sample(&context, |_| Load { busy: 0.5, ghz: 2.0, ipc: 1.5 }));
    assert_near(&snapshot, "core 0", "ipc", 2.0);
    assert!(figure(&snapshot, "core 0", "ipc").is_approximate());
}

#[test]
fn a_hands_off_sibling_leaves_its_core_without_an_ipc() {
    let root = FakeRoot::nehalem(2, 2);
    root.set_cpus("nohz_full", "2");
    let context = root.context(&ScriptedPmu::with(4), &[], &[]);
    let snapshot = snapshot(&context, &sample(&context, uneven));
    assert_near(&snapshot, "cpu2", "busy_pct", 50.0);
    assert_eq!(figure(&snapshot, "cpu2", "ipc").missing(), Some(Reason::HandsOff));
    assert_eq!(figure(&snapshot, "core 0", "ipc").value(), None);
    assert!(figure(&snapshot, "all", "ipc").has(Mark::Partial));
    assert_eq!(finding_ids(&snapshot), ["sibling_busy"]);
}

#[test]
fn multiplexing_scales_counts_and_leaves_ratios_exact() {
    let context = nehalem(&[], &["branches"]);
    let mut sample = sample(&context, uneven);
    for counts in sample.readings.iter_mut().flatten() {
        counts.running /= 4;
        counts.values.iter_mut().for_each(|value| *value /= 4);
    }
    sample.readings[1].as_mut().unwrap().running = 0;
    let snapshot = snapshot(&context, &sample);
    assert_near(&snapshot, "cpu0", "branches", 1000.0);
    assert_near(&snapshot, "cpu0", "ipc", 2.0);
    assert_eq!(["branches", "ipc"].map(|key| figure(&snapshot, "cpu0", key).is_approximate()), [true, false]);
    assert_eq!(figure(&snapshot, "cpu1", "ipc").missing(), Some(Reason::NotCounted));
    assert_eq!(finding_ids(&snapshot), ["multiplexed"]);
}

#[test]
fn shared_counts_are_added_once() {
    let root = FakeRoot::x86("GenuineIntel", 6, 0x17, 4, 1);
    root.pmu(
        "power",
        20,
        &[
            ("cpumask", "0"),
            ("format/event", "config:0-7"),
            ("events/energy-pkg", "event=2"),
            ("events/energy-pkg.scale", "0.05"),
        ],
    );
    let context = root.context(
        &ScriptedPmu::with(2),
        &["watts", "nj = 1e9 * {energy-pkg} / instructions"],
        &["L2_LINES_IN:BOTH_CORES:ANY"],
    );
    let snapshot = snapshot(&context, &sample(&context, |_| Load { busy: 1.0, ghz: 2.0, ipc: 1.0 }));
    assert_near(&snapshot, "all", "L2_LINES_IN:BOTH_CORES:ANY", 2000.0);
    assert_near(&snapshot, "all", "watts", 50.0);
    assert_near(&snapshot, "all", "nj", 6.25);
    assert_eq!(figure(&snapshot, "cpu0", "watts").missing(), Some(Reason::OtherScope));
}

#[test]
fn user_metrics_build_on_metrics_and_events() {
    let context =
        nehalem(&["twice = 2 * cpi", "cpi = 1 / ipc", "none = ipc / (smi - smi)", "ipc2 = instructions / cycles"], &[]);
    let snapshot = snapshot(&context, &sample(&context, uneven));
    assert_near(&snapshot, "cpu0", "twice", 1.0);
    assert_near(&snapshot, "core 0", "cpi", 0.4);
    assert_near(&snapshot, "all", "ipc2", 7.6 / 4.7);
    assert_eq!(figure(&snapshot, "cpu0", "none").value(), None);

    let mut circular = selection::Selection::default();
    circular.apply_flags(&["a = b, b = a".into()], &[]).unwrap();
    assert!(
        circular.columns(&FakeRoot::nehalem(1, 1).catalog()).unwrap_err().to_string().contains("defined by itself")
    );
}

#[test]
fn an_idle_cpu_has_no_ratios() {
    let context = nehalem(&[], &[]);
    let snapshot = snapshot(&context, &sample(&context, |_| Load { busy: 0.0, ghz: 1.0, ipc: 1.0 }));
    assert_near(&snapshot, "core 0", "busy_pct", 0.0);
    assert_eq!(["ipc", "ghz"].map(|key| figure(&snapshot, "cpu0", key).missing()), [Some(Reason::Idle); 2]);
}

#[test]
fn without_reference_cycles_a_polling_cpu_gets_no_clock() {
    let context = FakeRoot::x86("AuthenticAMD", 0x19, 1, 2, 1).context(&ScriptedPmu::with(6), &[], &[]);
    let mut sample = sample(&context, |_| Load { busy: 1.0, ghz: 3.0, ipc: 1.0 });
    set_ticks(&mut sample, 1, Ticks { user: 10, idle: 90, ..Ticks::default() });
    let snapshot = snapshot(&context, &sample);
    assert_eq!(figure(&snapshot, "cpu1", "ghz").value(), None);
    assert_near(&snapshot, "all", "ghz", 3.0);
    assert_eq!(finding_ids(&snapshot), ["idle_polling"]);
}

#[test]
fn a_missing_figure_names_the_true_cause() {
    let context = FakeRoot::nehalem(2, 1).context(&ScriptedPmu::with(0), &[], &[]);
    let snapshot = snapshot(&context, &sample(&context, uneven));
    assert_eq!(
        ["ipc", "ghz", "uops_per_inst"].map(|key| figure(&snapshot, "cpu0", key).missing()),
        [Some(Reason::NoPmu); 3]
    );
    assert_eq!(finding_ids(&snapshot), ["no_pmu"]);
}

#[test]
fn a_virtual_pmu_that_counts_next_to_nothing_is_not_believed() {
    let context = nehalem(&[], &[]);
    let mut sample = sample(&context, uneven);
    ["cycles", "instructions", "ref_cycles"].into_iter().for_each(|name| set_count(&context, &mut sample, name, 4000));
    let snapshot = snapshot(&context, &sample);
    assert_eq!(figure(&snapshot, "cpu0", "ipc").missing(), Some(Reason::Implausible));
    assert_near(&snapshot, "cpu0", "busy_pct", 100.0);
    assert_eq!(finding_ids(&snapshot), ["implausible_counts"]);
}

#[test]
fn only_in_a_guest_is_a_cache_event_that_never_counts_withheld() {
    let events = ["LLC-load-misses", "r4f2e", "r0114"];
    for is_guest in [false, true] {
        let mut context = (*FakeRoot::nehalem(2, 1).context(&ScriptedPmu::with(8), &["default"], &events)).clone();
        context.machine.processor.virtualised = is_guest;
        context.plan.subject = Subject::CpusAndTasks;
        let mut context = Arc::new(context);
        let mut sample = sample(&context, uneven);
        for name in events.into_iter().chain(["cache_misses"]) {
            set_count(&context, &mut sample, name, 0);
        }
        let readings = vec![(0, sample.readings[0].clone())];
        sample.tasks = vec![TaskSample { run_time: SECOND, readings: readings.clone(), ..TaskSample::default() }];
        let expected = if is_guest { Figure::absent(Reason::DeadEvent) } else { Figure::exact(0.0) };

        let silent = snapshot(&context, &sample);
        for (label, key) in [("cpu0", "cache_mpki"), ("all", "cache_mpki"), ("all", events[0]), ("all", events[1])] {
            assert_eq!(figure(&silent, label, key), expected, "{label} {key}");
        }
        assert_near(&silent, "cpu0", "ipc", 2.0);
        // A program may well never divide.
        assert_near(&silent, "cpu0", events[2], 0.0);
        let mpki = silent.evaluator.column_of("cache_mpki").unwrap();
        assert_eq!(silent.tasks.grouped(None, Grouping::Process)[0].figures[mpki], expected);

        // A miss on another CPU shows that the event works.
        let place = context.plan.groups[0].position("cache_misses").unwrap();
        sample.readings[1].as_mut().unwrap().values[place] = 1;
        let counting = snapshot(&context, &sample);
        assert_near(&counting, "cpu0", "cache_mpki", 0.0);
        assert_eq!(counting.tasks.grouped(None, Grouping::Process)[0].figures[mpki].value(), Some(0.0));

        Arc::make_mut(&mut context).plan.subject = Subject::Command;
        let run = CommandRun { elapsed: SECOND, readings, ..CommandRun::default() };
        let stat = CommandFigures::new(&context, &[run.into()]).unwrap();
        let own = stat.metrics.iter().find(|own| stat.evaluator.metrics[own.metric].key() == "cache_mpki").unwrap();
        assert_eq!(own.average.mean, expected);
    }
}

#[test]
fn slow_polling_stolen_and_interrupted_cpus_are_findings() {
    let context = nehalem(&[], &[]);
    let mut sample = sample(&context, |_| Load { busy: 1.0, ghz: 1.2, ipc: 1.0 });
    set_ticks(&mut sample, 1, Ticks { idle: 100, ..Ticks::default() });
    set_ticks(&mut sample, 2, Ticks { user: 80, steal: 20, ..Ticks::default() });
    set_count(&context, &mut sample, "smi", 3);
    let snapshot = snapshot(&context, &sample);
    assert_eq!(finding_ids(&snapshot), ["below_base_frequency", "idle_polling", "smi", "steal"]);
    assert_eq!(
        snapshot.findings().iter().map(|finding| finding.cpus.to_string()).collect::<Vec<_>>(),
        ["0,2-3", "1", "0-3", "2"]
    );
    assert!(snapshot.findings()[0].text.contains("THREAD/REF is 0.60"));
    assert_near(&snapshot, "all", "smi", 3.0);
}

#[test]
fn a_comparison_refuses_different_units() {
    let summary = |context: Arc<Context>| Summary::of_snapshot(&snapshot(&context, &sample(&context, uneven)));
    let own = "upi = UOPS_RETIRED.ANY / instructions";
    let core2 = summary(FakeRoot::x86("GenuineIntel", 6, 0x17, 4, 1).context(&ScriptedPmu::with(4), &[own], &[]));
    let lines = compare(&core2, &summary(nehalem(&[own], &[])), None);
    let line = |key| lines.iter().find(|line| line.key == key).unwrap();
    assert_eq!(line("uops_per_inst").change_pct, Some(0.0));
    assert_eq!(line("upi").change_pct, None);
    assert!(line("upi").note.as_ref().unwrap().contains("count UOPS_RETIRED.RETIRE_SLOTS (0x02C2) on B"));

    let user = summary(nehalem(&["x = {cycles:u}"], &[]));
    let lines = compare(&user, &summary(nehalem(&["x = cycles"], &[])), None);
    assert!(lines.iter().find(|line| line.key == "x").unwrap().note.as_ref().unwrap().contains("user mode only"));
}

/// Makes one CPU's groups run for a quarter of the interval.
fn multiplex(context: &Context, sample: &mut Sample, cpu: u32) {
    for ((_, _, own), reading) in context.plan.placements().zip(&mut sample.readings) {
        if own == cpu {
            let counts = reading.as_mut().unwrap();
            counts.running /= 4;
            counts.values.iter_mut().for_each(|value| *value /= 4);
        }
    }
}

#[test]
fn a_roll_up_of_scaled_counts_is_marked() {
    let context = nehalem(&[], &[]);
    let mut sample = sample(&context, uneven);
    multiplex(&context, &mut sample, 2);
    let snapshot = snapshot(&context, &sample);
    for (label, key) in
        [("core 0", "ipc"), ("core 0", "busy_pct"), ("core 0", "smt_pct"), ("all", "ipc"), ("cpu2", "avg_ghz")]
    {
        assert_eq!(figure(&snapshot, label, key).marks(), [Mark::Scaled], "{label} {key}");
    }
    // The scale cancels in one CPU's ratio, and the other core had the counters all the time.
    assert_eq!(figure(&snapshot, "cpu2", "ipc").marks(), []);
    assert_eq!(figure(&snapshot, "core 1", "ipc").marks(), []);
}

#[test]
fn a_share_of_time_from_a_part_of_the_interval_is_marked() {
    let metrics = ["default", "twice = 2 * busy_pct", "awake = ref_cycles / {msr/tsc/}", "rate = cycles / {cpu-clock}"];
    // The second machine has no event for a core's active cycles.
    for root in [FakeRoot::nehalem(2, 2), FakeRoot::x86("GenuineIntel", 6, 0x1a, 2, 2)] {
        let context = root.context(&ScriptedPmu::with(8), &metrics, &[]);
        let mut sample = sample(&context, uneven);
        multiplex(&context, &mut sample, 2);
        let snapshot = snapshot(&context, &sample);
        for key in ["busy_pct", "twice", "awake", "rate"] {
            assert_eq!(figure(&snapshot, "cpu2", key).marks(), [Mark::Scaled], "{key}");
            assert_eq!(figure(&snapshot, "cpu0", key).marks(), [], "{key}");
        }
        for (label, key) in [("all", "busy_pct"), ("core 0", "busy_pct"), ("core 0", "smt_pct")] {
            assert!(figure(&snapshot, label, key).has(Mark::Scaled), "{label} {key}");
        }
        // The kernel's accounting covers the whole interval.
        assert_eq!(figure(&snapshot, "cpu2", "user_pct").marks(), []);
    }
}

#[test]
fn an_explanation_names_the_true_cause_of_an_estimate() {
    let context = FakeRoot::x86("AuthenticAMD", 0x19, 1, 2, 2).context(&ScriptedPmu::with(6), &[], &[]);
    let mut sample = sample(&context, |_| Load { busy: 0.5, ghz: 3.0, ipc: 1.0 });
    multiplex(&context, &mut sample, 1);
    let snapshot = snapshot(&context, &sample);
    let causes = |row, key| {
        let derivation = derivation::of(&snapshot, row, snapshot.evaluator.column_of(key).unwrap());
        derivation.caveats.iter().map(|caveat| caveat.text).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(causes(0, "ghz"), "It rests on the kernel's accounting, as there are no reference cycles.");
    assert!(causes(1, "avg_ghz").starts_with("Its counts were scaled up"));
    assert!(causes(4, "ipc").starts_with("No event gives this core's active cycles"));
    assert_eq!(causes(0, "ipc"), "");
}

#[test]
fn kinds_that_count_different_caches_get_no_level_in_the_heading() {
    let mut context = (*FakeRoot::alder_lake().context(&ScriptedPmu::with(8), &["cache_mpki"], &[])).clone();
    let heading = |context: &Context| {
        let evaluator = Evaluator::new(Arc::new(context.clone())).unwrap();
        evaluator.heading(evaluator.shown[0])
    };
    assert_eq!(heading(&context), "L2 MPKI");
    for group in context.plan.groups.iter_mut().filter(|group| group.kind == Some(0)) {
        if let Some(index) = group.position("cache_misses") {
            group.counters[index].event.unit = Some("L3".into());
        }
    }
    assert_eq!(heading(&context), "cache MPKI");
}

#[test]
fn a_command_has_formulas_over_its_accounted_time() {
    let mut context =
        (*nehalem(&["user_pct", "twice = 2 * user_pct", "own = user_seconds / busy_seconds"], &[])).clone();
    context.plan.subject = Subject::Command;
    let run = CommandRun { elapsed: SECOND, user: 3 * SECOND, system: SECOND, ..CommandRun::default() };
    let result = CommandFigures::new(&context, &[run.into()]).unwrap();
    let values: Vec<_> = result.metrics.iter().take(3).map(|own| own.average.mean.value()).collect();
    assert_eq!(values, [Some(300.0), Some(600.0), Some(0.75)]);
}

#[test]
fn a_process_is_partial_when_one_of_its_threads_was_not_counted() {
    let mut context = (*nehalem(&["ipc", "half = share_pct / 2"], &[])).clone();
    context.plan.subject = Subject::CpusAndTasks;
    let context = Arc::new(context);
    let mut sample = sample(&context, uneven);
    let thread = |tid, reading| TaskSample {
        pid: 7,
        tid,
        run_time: SECOND,
        readings: vec![(0, reading)],
        ..TaskSample::default()
    };
    sample.tasks = vec![thread(7, sample.readings[0].clone()), thread(8, Err(Reason::NoDescriptors))];
    let snapshot = snapshot(&context, &sample);
    let process = &snapshot.tasks.grouped(None, Grouping::Process)[0];
    let evaluator = &snapshot.evaluator;
    let cell = |&metric: &usize| {
        format!("{} {}", evaluator.metrics[metric].key(), evaluator.metrics[metric].cell(process.figures[metric]))
    };
    let cells: Vec<_> = evaluator.task_columns().iter().map(cell).collect();
    assert_eq!([&cells[0], &cells[2], &cells[3]], ["share_pct 200%", "ipc *2.00", "half 100"]);
}
