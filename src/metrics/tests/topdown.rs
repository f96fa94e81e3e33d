//! Each way of counting top-down, against counts made up from known shares by the vendor's definition of each event.

use super::figure;
use crate::{
    compare::CommandFigures,
    machine::CpuId,
    metrics::{eval::plausibility, *},
    sample::{CommandRun, Context, Counted, Reason, Sample, StatRun, Subject},
    testing::{FakeRoot, Load, ScriptedPmu, sample, snapshot},
};
use std::sync::Arc;

const LEVEL_1: [&str; 4] = ["retiring_pct", "bad_speculation_pct", "frontend_bound_pct", "backend_bound_pct"];
const SHARES: [f64; 4] = [25.0, 10.0, 20.0, 45.0];
const CYCLES: f64 = 2e9;

/// One second in which the `busy` CPUs run and the others are halted. `count` is given an event's name and its CPU.
pub fn counting(context: &Context, busy: &[CpuId], count: impl Fn(&str, CpuId) -> Option<f64>) -> Sample {
    let mut sample = sample(context, |cpu| Load { busy: busy.contains(&cpu).into(), ghz: 2.0, ipc: 0.5 });
    for ((_, group, cpu), reading) in context.plan.placements().zip(&mut sample.readings) {
        for (counter, value) in group.counters.iter().zip(&mut reading.as_mut().unwrap().values) {
            if let Some(count) = count(&counter.names[0], cpu) {
                *value = count as u64;
            }
        }
    }
    sample
}

/// The slots that a CPU gets of a core that is `width` wide.
fn slots_of(context: &Context, busy: &[CpuId], cpu: CpuId, width: f64) -> f64 {
    let is_shared = context.machine.siblings(cpu).iter().any(|sibling| busy.contains(&sibling));
    f64::from(busy.contains(&cpu)) * CYCLES * width / if is_shared { 2.0 } else { 1.0 }
}

fn with_watchdog(root: &FakeRoot, general: usize, metrics: &str) -> Arc<Context> {
    let pmu = ScriptedPmu::with(general);
    pmu.script().watchdog = true;
    root.context(&pmu, &[metrics], &[])
}

#[track_caller]
fn assert_shares(snapshot: &Snapshot, label: &str, keys: &[&str], expected: &[f64]) {
    for (key, expected) in keys.iter().zip(expected) {
        let figure = figure(snapshot, label, key);
        assert!(figure.value().is_some_and(|value| (value - expected).abs() < 0.01), "{label} {key}: {figure:?}");
    }
}

fn skylake(root: &FakeRoot, busy: &[CpuId]) -> Snapshot {
    let context = with_watchdog(root, 4, "topdown");
    let slots = |cpu| slots_of(&context, busy, cpu, 4.0);
    let sample = counting(&context, busy, |name, cpu| match name {
        "uops" => Some(0.25 * slots(cpu)),
        "UOPS_ISSUED.ANY" => Some(0.31 * slots(cpu)),
        "IDQ_UOPS_NOT_DELIVERED.CORE" => Some(0.2 * slots(cpu)),
        "INT_MISC.RECOVERY_CYCLES" => Some(0.01 * slots(cpu)),
        "INT_MISC.RECOVERY_CYCLES_ANY" => Some(0.01 * (slots(cpu) + slots(cpu ^ 2))),
        _ => None,
    });
    snapshot(&context, &sample)
}

#[test]
fn skylake_gives_a_thread_its_figures_only_while_its_sibling_rests() {
    let snapshot = skylake(&FakeRoot::skylake(), &[0, 1, 3]);
    for label in ["cpu0", "core 0", "core 1", "all"] {
        assert_shares(&snapshot, label, &LEVEL_1, &SHARES);
    }
    for key in LEVEL_1 {
        assert_eq!(figure(&snapshot, "cpu1", key).missing(), Some(Reason::SharedCore));
    }
}

#[test]
fn a_skylake_thread_whose_sibling_ran_a_little_is_an_estimate() {
    let context = with_watchdog(&FakeRoot::skylake(), 4, "topdown");
    let retiring = |sibling_busy: f64| {
        // At an IPC of 1.6, `sample` counts two uops in each cycle.
        let load = |cpu| Load { busy: if cpu == 0 { 1.0 } else { sibling_busy }, ghz: 2.0, ipc: 1.6 };
        figure(&snapshot(&context, &sample(&context, load)), "cpu0", "retiring_pct").marked(|pct| format!("{pct:.1}"))
    };
    assert_eq!([0.0, 0.1, 0.2].map(retiring), ["50.0", "~52.6", "-"]);
}

#[test]
fn skylake_gives_no_figure_for_half_of_a_busy_core() {
    let root = FakeRoot::skylake();
    root.set_cpus("nohz_full", "3");
    let snapshot = skylake(&root, &[0, 1, 3]);
    assert_eq!(figure(&snapshot, "core 1", "retiring_pct").missing(), Some(Reason::HandsOff));
    assert_shares(&snapshot, "all", &LEVEL_1, &SHARES);
    assert!(figure(&snapshot, "all", "retiring_pct").has(Mark::Partial));
}

#[test]
fn sandy_bridge_without_smt_needs_no_any_thread() {
    assert_shares(&skylake(&FakeRoot::x86("GenuineIntel", 6, 0x2a, 2, 1), &[1]), "cpu1", &LEVEL_1, &SHARES);
}

#[test]
fn a_share_of_nothing_has_no_sign() {
    let shown = |value| plausibility::check_result(value, None, true).marked(|pct| format!("{pct:.0}"));
    assert_eq!([-0.0, -0.3, -30.0].map(shown), ["0", "0", "-"]);
}

#[test]
fn nehalem_has_no_topdown() {
    let snapshot = skylake(&FakeRoot::nehalem(2, 2), &[0]);
    assert_eq!(LEVEL_1.map(|key| figure(&snapshot, "cpu0", key).missing()), [Some(Reason::NotSupported); 4]);
}

#[test]
fn zen_gives_shares_of_the_slots_that_a_thread_kept() {
    for (family, width) in [(0x19, 6.0), (0x1a, 8.0)] {
        let context = with_watchdog(&FakeRoot::x86("AuthenticAMD", family, 0x11, 2, 2), 5, "topdown,topdown2");
        let busy = [0, 1, 3];
        let slots = |cpu| slots_of(&context, &busy, cpu, width);
        let sample = counting(&context, &busy, |name, cpu| {
            let share = match name.trim_start_matches("de_no_dispatch_per_slot.") {
                "uops" => 0.25,
                "de_src_op_disp.all" => 0.35,
                "no_ops_from_frontend" => 0.2,
                "backend_stalls" => 0.45,
                "smt_contention" => f64::from(cpu != 0),
                "ex_ret_ucode_ops" => 0.05,
                "frontend_empty_cycles" => 0.12 / width,
                "branch_misses" => 0.0009,
                "pipeline_restarts" => 0.0001,
                "ex_no_retire.not_complete" => 0.03,
                "ex_no_retire.load_not_complete" => 0.02,
                _ => return None,
            };
            Some(share * slots(cpu))
        });
        let snapshot = snapshot(&context, &sample);
        for (label, contention) in [("cpu0", 0.0), ("cpu1", 50.0), ("core 1", 50.0)] {
            assert_shares(&snapshot, label, &LEVEL_1, &SHARES);
            assert_level_2(&snapshot, label);
            assert_shares(&snapshot, label, &["smt_contention_pct"], &[contention]);
        }
    }
}

#[track_caller]
fn assert_level_2(snapshot: &Snapshot, label: &str) {
    assert_shares(snapshot, label, &["light_ops_pct", "heavy_ops_pct"], &[20.0, 5.0]);
    assert_shares(snapshot, label, &["mispredict_pct", "machine_clears_pct"], &[9.0, 1.0]);
    assert_shares(snapshot, label, &["fetch_latency_pct", "fetch_bandwidth_pct"], &[12.0, 8.0]);
    assert_shares(snapshot, label, &["memory_bound_pct", "core_bound_pct"], &[30.0, 15.0]);
}

#[test]
fn golden_cove_has_both_levels_in_one_group() {
    let context = with_watchdog(&FakeRoot::sapphire_rapids(), 8, "topdown,topdown2");
    assert_eq!(context.plan.groups.len(), 1);
    let sample = counting(&context, &[0], |name, _| {
        let parts = ["retiring", "bad-spec", "fe-bound", "be-bound", "heavy-ops", "br-mispredict", "fetch-lat"];
        let place = parts.iter().chain(&["mem-bound"]).position(|part| name.strip_prefix("topdown-") == Some(part))?;
        Some([25.0, 10.0, 20.0, 45.0, 5.0, 9.0, 12.0, 30.0][place] * 1e8)
    });
    let snapshot = snapshot(&context, &sample);
    assert_shares(&snapshot, "cpu0", &LEVEL_1, &SHARES);
    assert_level_2(&snapshot, "cpu0");
}

fn neoverse(part: u32, revision: u32) -> FakeRoot {
    let root = FakeRoot::empty();
    let identity =
        format!("CPU implementer : 0x41\nCPU variant : 0x0\nCPU part : {part:#x}\nCPU revision : {revision}");
    root.set("proc/cpuinfo", &format!("processor : 0\n{identity}"));
    root.set_cpus("present", "0");
    root.set_cpus("cpu0/topology/thread_siblings_list", "0");
    root.set_online(&[0].into_iter().collect());
    root.pmu("armv8_pmuv3_0", 8, &[("cpus", "0"), ("format/event", "config:0-15")]);
    for (code, name) in
        (0x3a..).zip("op_retired op_spec stall stall_slot_backend stall_slot_frontend stall_slot".split(' '))
    {
        root.pmu("armv8_pmuv3_0", 8, &[(&format!("events/{name}"), &format!("event={code}"))]);
    }
    root
}

#[test]
fn each_neoverse_gets_its_own_corrections() {
    // Of the slots, 22% stall in the front end and 48% in the back end. Recovering from wrong guesses takes 4%, which
    // each core counts among those stalls in its own way.
    let cases = [
        (0xd40, 0, 8.0, 0.0, [18.0, 48.0]),
        (0xd49, 2, 5.0, 1.0, [21.0, 45.0]),
        (0xd49, 3, 5.0, 0.0, [21.0, 45.0]),
        (0xd4f, 0, 8.0, 0.0, [21.0, 45.0]),
        (0xd8e, 0, 5.0, 0.0, [18.0, 48.0]),
        (0xd84, 0, 10.0, 0.0, [18.0, 48.0]),
    ];
    for (part, revision, width, erratum, [frontend, backend]) in cases {
        let context = with_watchdog(&neoverse(part, revision), 7, "topdown");
        let sample = counting(&context, &[0], |name, _| {
            let per_cycle = match name {
                "uops" => 0.25 * width,
                "OP_SPEC" => 0.3 * width,
                "STALL_SLOT_FRONTEND" => 0.22 * width + erratum,
                "STALL_SLOT_BACKEND" => 0.48 * width,
                "STALL_SLOT" => 0.7 * width + erratum,
                "branch_misses" => 0.01,
                "STALL_FRONTEND_FLUSH" => 0.04,
                _ => return None,
            };
            Some(per_cycle * CYCLES)
        });
        assert_shares(&snapshot(&context, &sample), "cpu0", &LEVEL_1, &[25.0, 9.0, frontend, backend]);
    }
}

#[test]
fn a_commands_shares_are_estimates_if_the_register_was_rounded_at_many_switches() {
    let mut context = (*FakeRoot::sapphire_rapids().context(&ScriptedPmu::with(8), &["topdown"], &[])).clone();
    let reading = counting(&context, &[0], |name, _| name.starts_with("topdown").then_some(1e9)).readings.remove(0);
    context.plan.subject = Subject::Command;
    let is_estimate = |(topdown_is_uncleared, switches)| {
        let readings = vec![(0, reading.clone())];
        let run = CommandRun { elapsed: 1 << 30, topdown_is_uncleared, switches, readings, ..CommandRun::default() };
        let runs = [StatRun { counted: Counted::Tasks(run), joules: Err(Reason::NotSupported) }];
        let figures = CommandFigures::new(&context, &runs).unwrap();
        let retiring = figures.evaluator.column_of("retiring_pct").unwrap();
        figures.metrics.iter().find(|own| own.metric == retiring).unwrap().average.mean.is_approximate()
    };
    assert_eq!([(false, 9000), (true, 9), (true, 9000)].map(is_estimate), [false, false, true]);
}
