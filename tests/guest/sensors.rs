//! Temperatures, power limits and memory bandwidth under the kernel's real drivers, the findings that rest on them, and
//! what reading them costs.

use crate::{
    common::*,
    harness::{Guest, Results},
};
use serde_json::{Value, json};

/// The four loads of sensors.sh each run 5.4 billion instructions a second, and 20 in 1000 read a line of 64 bytes.
const READ_GBS: f64 = 4.0 * 5.4 * 0.020 * 64.0;
const WRITE_GBS: f64 = 0.4 * READ_GBS;

fn assert_bandwidth(results: &Results) {
    let figures = results.last("figures");
    let packages = figures["packages"].as_array().unwrap();
    for (key, peer, model) in [("mem_read_gbs", "perf-read", READ_GBS), ("mem_write_gbs", "perf-write", WRITE_GBS)] {
        assert_close(&figures["system"]["metrics"][key], model, 0.05);
        assert_close(&figures["system"]["metrics"][key], number(results.last(peer)), 0.05);
        for package in packages {
            assert_close(&package["metrics"][key], model / packages.len() as f64, 0.05);
        }
    }
    // The chip takes three misses in ten for local fills, and one for a remote one.
    let loaded = &find(&figures["cpus"], "cpu", 4)["metrics"];
    assert_close(&loaded["local_fill_pki"], 6.0, 0.02);
    assert_close(&loaded["remote_fill_pki"], 2.0, 0.02);
}

fn assert_as_turbostat(results: &Results) {
    let figures = results.last("figures");
    let turbostat = |column: &str| number(results.last(&format!("turbostat-{column}")));
    for (core, cpu, celsius) in [(0, 0, 61.0), (1, 2, 77.0), (2, 4, 61.0), (3, 6, 61.0)] {
        let own = number(&figures["cores"][core]["metrics"]["celsius"]);
        assert_eq!([own, turbostat(&format!("CoreTmp-{cpu}"))], [celsius; 2]);
    }
    for (package, cpu) in [(0, 0), (1, 4)] {
        let metrics = &figures["packages"][package]["metrics"];
        assert_eq!(metrics["celsius"], turbostat(&format!("PkgTmp-{cpu}")));
        assert_close(&metrics["watts"], turbostat(&format!("PkgWatt-{cpu}")), 0.02);
        assert_eq!(metrics["power_limit_watts"], turbostat("limit-1"));
        assert_eq!(metrics["burst_limit_watts"], turbostat("limit-2"));
    }
}

/// The findings of a report are `id` on these CPUs, and the released finding that says no more than that they are slow.
#[track_caller]
fn assert_only(report: &Value, id: &str, cpus: &[u32]) {
    let findings = report["findings"].as_array().unwrap();
    let found: Vec<_> = findings.iter().map(|finding| json!([finding["id"], finding["cpus"]])).collect();
    assert_eq!(found, [json!([id, cpus]), json!(["below_base_frequency", cpus])]);
}

fn assert_heat_alone_is_found(results: &Results) {
    let healthy: Vec<_> = results.all("healthy").iter().map(|report| &report["findings"]).collect();
    assert_eq!(healthy, [&json!([]); 2]);
    assert_only(results.last("hot"), "thermal_throttle", &[2]);
    assert_only(results.last("unexplained"), "slow_core", &[2]);
    assert_only(results.last("replayed"), "thermal_throttle", &[2]);
    assert_eq!(results.all("replayed"), results.all("live"));
}

fn assert_interrupts(results: &Results) {
    let count = |label: &str| number(results.last(label));
    for cpu in [0, 2, 3, 4, 5, 6, 7] {
        // A refresh may straddle either end of the trace.
        assert!((count(&format!("default-{cpu}")) - count("default-refreshes")).abs() <= 1.0, "cpu{cpu}");
    }
    assert_eq!(count("hands-off-2"), 0.0);
    assert_eq!(results.last("hands-off-figures")["cores"][1]["missing"]["celsius"], "hands_off");
    // The trace does see a sensor being read.
    assert!(count("hands-off-6") > count("hands-off-refreshes") + 1.0);
}

fn run_on(chip: &str) -> Results {
    Guest::new(chip).with("--perf --tool turbostat").run("sensors")
}

#[test]
#[ignore = "boots a guest"]
fn skylake_sp() {
    let results = run_on("skylake-sp");
    assert_as_turbostat(&results);
    assert_bandwidth(&results);
    assert_interrupts(&results);
    assert_heat_alone_is_found(&results);
    assert_only(results.last("capped"), "frequency_cap", &[2]);
    assert_only(results.last("reported-limit"), "power_limit", &[0, 2, 4, 6]);
    assert_only(results.last("at-limit"), "power_limit", &[0, 2, 4, 6]);
}

#[test]
#[ignore = "boots a guest"]
fn zen4() {
    let results = run_on("zen4");
    assert_eq!(results.last("figures")["packages"][0]["metrics"]["celsius"], 77.0);
    assert_bandwidth(&results);
    assert_heat_alone_is_found(&results);
}
