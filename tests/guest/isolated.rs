//! What pmctop does to an isolated CPU.

use crate::{
    common::*,
    harness::{Guest, Results},
};
use serde_json::json;

/// Function calls, reschedules, irq work and timer ticks on CPU 3 between two marks.
fn interrupts(results: &Results, from: &str, to: &str) -> [f64; 4] {
    ["CAL", "RES", "IWI", "LOC"].map(|name| number(&results.last(to)[name]) - number(&results.last(from)[name]))
}

#[test]
#[ignore = "boots a guest"]
fn an_isolated_cpu_is_left_alone() {
    let results = Guest::new("x86").isolating(3).run("isolated");
    assert_eq!(interrupts(&results, "default-from", "default-to")[..3], [0.0; 3]);
    assert_eq!(interrupts(&results, "tasks-from", "tasks-to")[..3], [0.0; 3]);
    let spinner = find(&results.last("tasks-report")["processes"], "name", "spin");
    assert!(spinner["cpus"] == json!([3]) && number(&spinner["metrics"]["share_pct"]) > 50.0, "{spinner}");
    let refreshes = number(&results.last("read-to")["reports"]) - number(&results.last("read-from")["reports"]);
    assert!(refreshes >= 8.0 && (interrupts(&results, "read-from", "read-to")[0] - refreshes).abs() <= 1.0);
    for policy in ["normal", "fifo"] {
        let mark = |name| format!("{policy}-{name}");
        let [during, whole] =
            [("from", "to"), ("before", "after")].map(|(from, to)| interrupts(&results, &mark(from), &mark(to)));
        // Set-up and teardown take 20 function calls here, and a stray reschedule may come on top.
        assert!(
            during[..3] == [0.0; 3] && during[3] <= 1.0 && whole[..3].iter().sum::<f64>() <= 24.0,
            "{policy}: {during:?} {whole:?}"
        );
        assert_eq!(results.last(&mark("report"))["cpus"][0]["verdict"], "exclusive");
    }
    assert!(results.last("hogged-monitor")["cpus"][3]["metrics"]["ctx_per_s"].is_number());
    assert!(
        results.last("hogged-check")["checks"]
            .as_array()
            .unwrap()
            .iter()
            .any(|check| check["cpus"] == json!([3]) && check["status"] == "skipped")
    );
    assert!(number(&results.last("traced")["cpus"][0]["handlers"][0]["max_us"]) > 0.0);
    assert!(
        find(&results.last("nobody")["findings"], "id", "no_permission")["text"].as_str().unwrap().contains("is 3")
    );
}
