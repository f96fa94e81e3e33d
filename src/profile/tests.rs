use super::{
    frame::{Frame, Mode, Site},
    report::{Incidents, Report},
    sample::{Roles, Sample},
    settings::Settings,
    tally::Tally,
    tree::ROOT,
    window::Window,
};
use crate::base::units::SECOND;
use std::sync::Arc;

const NO_ROLE: Roles = Roles { share: false, cycles: false, instructions: false, misses: false };
pub const CYCLES: Roles = Roles { share: true, cycles: true, ..NO_ROLE };
pub const INSTRUCTIONS: Roles = Roles { instructions: true, ..NO_ROLE };
pub const MISSES: Roles = Roles { misses: true, ..NO_ROLE };

/// `sys_read` is the kernel's, `libc+1` has no symbol, and any other is the program's.
fn frame(name: &str) -> Arc<Frame> {
    match name.split_once('+') {
        Some(("libc", _)) => Frame::at_offset("libc.so.6", 1),
        Some((module, _)) => Frame::at_offset(module, 1),
        None if name.starts_with("sys_") => Frame::function(name, "[kernel]", Mode::Kernel),
        None => Frame::function(name, "server", Mode::User),
    }
}

/// `path` is the process and its functions from the outermost, with spaces between.
pub fn sample(path: &str, roles: Roles, weight: u64) -> Sample {
    let (process, functions) = path.split_once(' ').unwrap();
    Sample { roles, weight, process: Frame::process(process), stack: functions.rsplit(' ').map(frame).collect() }
}

pub fn tally() -> Tally {
    let settings = Settings {
        subject: "all CPUs".into(),
        event: "cycles".into(),
        frequency: 499,
        has_stacks: true,
        has_ipc: true,
        missed_cache: Some("L3".into()),
        ..Settings::default()
    };
    Tally::new(Arc::new(settings), 0)
}

/// Each entry is a path, its roles, how many samples it has, and the weight of each.
pub fn report(samples: &[(&str, Roles, usize, u64)]) -> Report {
    let mut tally = tally();
    for &(path, roles, count, weight) in samples {
        (0..count).for_each(|_| tally.add(&sample(path, roles, weight)));
    }
    tally.report(2 * SECOND)
}

/// A server that parses at IPC 2 and looks up at IPC 0.25, beside a stripped program without frame pointers.
pub fn server() -> Report {
    report(&[
        ("server main serve parse", CYCLES, 400, 1000),
        ("server parse", INSTRUCTIONS, 400, 2000),
        ("server main serve look_up", CYCLES, 200, 1000),
        ("server main expire look_up", CYCLES, 100, 1000),
        ("server look_up", INSTRUCTIONS, 150, 500),
        ("server look_up", MISSES, 300, 10),
        ("server main serve read sys_read", CYCLES, 150, 1000),
        ("server main serve", CYCLES, 50, 1000),
        ("gzip gzip+1", CYCLES, 100, 1000),
    ])
}

fn shares(report: &Report) -> Vec<(&str, f64)> {
    report.rows.iter().map(|row| (row.site.function.name.as_str(), row.share_pct)).collect()
}

#[test]
fn shares_go_by_weight_and_only_one_event_makes_them() {
    let report = report(&[("p often", CYCLES, 30, 1), ("p heavy", CYCLES, 1, 90), ("p other", INSTRUCTIONS, 500, 9)]);
    assert_eq!(shares(&report), [("heavy", 75.0), ("often", 25.0)]);
    assert_eq!(report.samples, 31);
}

#[test]
fn ratios_divide_the_weights_of_a_functions_own_samples() {
    let ratios = Vec::from_iter(server().rows.iter().take(3).map(|row| (row.ipc, row.mpki)));
    assert_eq!(ratios, [(Some(2.0), None), (Some(0.25), Some(40.0)), (None, None)]);
}

#[test]
fn a_ratio_needs_enough_samples_that_carry_weight() {
    let ipc = |instructions: &[(usize, u64)]| {
        let mut samples = vec![("p f", CYCLES, 100, 1000)];
        samples.extend(instructions.iter().map(|&(count, weight)| ("p f", INSTRUCTIONS, count, weight)));
        report(&samples).rows[0].ipc
    };
    assert_eq!(ipc(&[(100, 1000)]), Some(1.0));
    assert_eq!(ipc(&[(99, 1000)]), None);
    assert_eq!(ipc(&[(500, 1), (3, 30_000)]), None);
}

fn calls(report: &Report, function: &str) -> String {
    let calls = report.calls_of(&Site { process: Frame::process("p"), function: frame(function) }).unwrap();
    let [callers, callees] = [&calls.callers, &calls.callees].map(|calls| {
        Vec::from_iter(calls.iter().map(|call| format!("{}:{}", call.function.name, call.weight))).join(" ")
    });
    format!("{callers} > {} of {} > {callees}", calls.own, calls.total)
}

#[test]
fn recursion_counts_once_and_processes_stay_apart() {
    let report = report(&[
        ("p main walk walk walk leaf", CYCLES, 5, 1),
        ("p main walk walk", CYCLES, 2, 1),
        ("p main leaf", CYCLES, 1, 1),
        ("q other walk", CYCLES, 9, 1),
    ]);
    assert_eq!(calls(&report, "walk"), "main:7 walk:7 > 2 of 7 > walk:7 leaf:5");
    assert_eq!(calls(&report, "leaf"), "walk:5 main:1 > 6 of 6 > ");
    assert_eq!(calls(&report, "main"), " > 0 of 8 > walk:7 leaf:1");
}

#[test]
fn a_stack_is_cut_short_unless_it_reaches_the_start_of_its_thread() {
    for whole in ["p libc+1 f", "p main", "p start_thread f sys_read", "kworker sys_work", "p go+1 a b c"] {
        assert!(!sample(whole, CYCLES, 1).is_cut_short(), "{whole}");
    }
    for cut in ["p f", "p libc+1", "p libc+1 sys_read", "p a b c d e", "p gzip+1 f", "p main_loop"] {
        assert!(sample(cut, CYCLES, 1).is_cut_short(), "{cut}");
    }
    assert!(server().cut_stacks.unwrap().starts_with("Stacks are cut short in gzip (10%):"));
}

#[test]
fn only_the_idle_tasks_waiting_is_idle() {
    assert!(sample("swapper sys_safe_halt", CYCLES, 1).is_idle(true));
    assert!(!sample("swapper sys_idle sys_net_rx", CYCLES, 1).is_idle(true));
    assert!(!sample("server find_idle_worker", CYCLES, 1).is_idle(false));
}

#[test]
fn ever_new_names_take_bounded_memory_and_lose_no_weight() {
    let mut tally = tally();
    for index in 0..150_000 {
        tally.add(&sample(&format!("test{index} f{index}"), CYCLES, 1));
        if index >= 100_000 {
            tally.add(&sample("late main hot", CYCLES, 1));
        }
    }
    let report = tally.report(SECOND);
    assert!(report.rows.len() <= 20_000 && report.tree.nodes.len() <= 100_000);
    assert_eq!(report.samples, 200_000);
    assert_eq!(shares(&report)[1], ("hot", 25.0));
    assert_eq!(report.tree.nodes.iter().map(|node| node.own).sum::<u64>(), report.tree.nodes[ROOT].total);
    let hot = report.tree.find(&[Frame::process("late"), frame("main"), frame("hot")]);
    assert_eq!(report.tree.nodes[hot].own, 50_000);
}

#[test]
fn a_live_window_forgets_an_old_load() {
    let mut window = Window::of_latest(tally());
    window.add(&sample("p old", CYCLES, 1));
    window.add_incidents(Incidents { lost: 3, throttled: 1, ..Incidents::default() });
    let early = window.report(15 * SECOND);
    assert!(early.notes[0].contains("lost 3 records") && early.notes[1].contains("throttled the sampling 1 time"));
    window.add(&sample("p new", CYCLES, 1));
    assert_eq!(window.report(29 * SECOND).rows.len(), 2);
    let late = window.report(30 * SECOND);
    assert_eq!((shares(&late), late.elapsed, late.incidents.lost), (vec![("new", 100.0)], 15 * SECOND, 0));
}
