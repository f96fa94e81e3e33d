//! A metric that has only a source and an entry in the metric table reaches every output.

use crate::common::{pty::Terminal, *};

/// Records a metric of the whole system, and follows it through every command. Returns its figure.
fn follow_everywhere(key: &str, heading: &str, title: &str) -> f64 {
    let folder = folder();
    let columns = format!("-m busy_pct,{key} -m 'twice = 2 * {key} + 1'");
    let live = run_in(&folder, &format!("$P record -o r -n 1 -d 0.2 --format json {columns}")).with_status(0);
    let report = live.json();
    let figure = number(&report["system"]["metrics"][key]);
    assert_close(&report["system"]["metrics"]["twice"], 2.0 * figure + 1.0, 1e-9);
    assert_eq!(report["cpus"][0]["missing"][key], "other_scope");
    assert_eq!(run_in(&folder, "$P replay r --format json").out, live.out);

    let csv = run_in(&folder, "$P replay r --format csv").out;
    assert_eq!(csv.lines().next(), Some(format!("time,scope,cpus,busy_pct,{key},twice,marks").as_str()));
    let system = csv.lines().find(|line| line.contains(",system,")).unwrap();
    let cell: f64 = system.rsplit(',').nth(2).unwrap().parse().unwrap();
    assert!((cell - figure).abs() < 1e-3, "{system}");

    assert!(run(&format!("$P explain {key}")).with_status(0).out.contains(title));

    let mut server = Job::start(&format!("$P serve --listen 0 -d 0.1 {columns}"));
    let address = server.address();
    let series = format!("pmctop_metric{{key=\"{key}\",scope=\"system\"");
    eventually("the series", || get(&address, "/metrics").filter(|page| page.contains(&series)));

    let mut terminal = Terminal::start(&format!("exec $P replay {}/r", folder.path().display()));
    terminal.expect(heading);
    figure
}

#[test]
fn the_load_average_is_everywhere() {
    assert!(follow_everywhere("load1", "load", "Load average") >= 0.0);
}

#[test]
fn cpu_pressure_is_everywhere_or_missing_with_a_reason() {
    if std::fs::read("/proc/pressure/cpu").is_err() {
        let report = run("$P -n 1 -d 0.1 -m cpu_pressure_pct --format json").with_status(0).json();
        return assert_eq!(report["system"]["missing"]["cpu_pressure_pct"], "unreadable");
    }
    // Of two spinners on one CPU, one is always waiting.
    let _spinners = [0, 1].map(|_| Job::start("taskset -c 0 sh -c 'while :; do :; done'"));
    let figure = follow_everywhere("cpu_pressure_pct", "CPU wait", "CPU pressure");
    assert!(figure > 0.0 && figure <= 100.0, "{figure}");
}

#[test]
fn a_crowd_of_spinners_is_runnable_everywhere() {
    let _spinners = [0, 1, 2].map(|_| Job::start("taskset -c 0 sh -c 'while :; do :; done'"));
    assert!(follow_everywhere("runnable", "runnable", "Runnable tasks") >= 3.0);
}
