//! CPUs that come and go, and a clock that is set.

use crate::{common::*, harness::Guest};

#[test]
#[ignore = "boots a guest"]
fn hotplug_smt_and_clock_steps_are_survived() {
    let results = Guest::new("x86").run("hotplug");
    assert!(find(&results.last("back")["cpus"], "cpu", 5)["metrics"]["ctx_per_s"].is_number());
    let reports = results.all("report");
    assert!(reports.iter().any(|report| report["cpus"].as_array().unwrap().len() == 4));
    for report in &reports {
        assert!((0.0..60.0).contains(&number(&report["interval_s"])));
        assert!(
            report["cpus"]
                .as_array()
                .unwrap()
                .iter()
                .all(|cpu| cpu["metrics"]["ctx_per_s"].as_f64().is_none_or(|rate| (0.0..1e5).contains(&rate)))
        );
    }
    // A host that stalls the guest can cost any one report its ticks.
    let is_whole = |report: &&serde_json::Value| {
        report["time"].as_str().unwrap().starts_with("2001-")
            && !report["system"]["marks"].to_string().contains("partial")
            && report["cpus"].as_array().unwrap().len() == 8
    };
    assert!(reports.iter().any(is_whole));
    assert_eq!(Vec::from_iter(results.all("complete").into_iter().map(number)), [1.0, 0.0, 1.0, 1.0]);
    assert!(number(results.all("intrusions")[0]) < number(results.last("intrusions")));
    let exported: Vec<_> = results.all("exported").into_iter().map(number).collect();
    assert!(exported.len() >= 2 && exported.is_sorted() && results.last("absent") == 0, "{exported:?}");
}
