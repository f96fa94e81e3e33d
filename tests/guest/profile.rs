//! The profiler on a chip, against what profile.sh told the chip to count in each of two functions.

use crate::{common::*, harness::Guest};
use serde_json::json;

/// Four standard errors of the rarest event's samples.
const TOLERANCE: f64 = 0.25;

#[test]
#[ignore = "boots a guest"]
fn each_function_has_its_own_ipc_and_misses() {
    let results = Guest::new("alder-lake").with("--overflow").isolating(3).run("profile");
    let function = |label, name| find(&results.last(label)["functions"], "name", name);
    for (name, ipc, mpki) in [("fast_part", 2.0, 4.0), ("slow_part", 0.5, 40.0)] {
        let function = function("cycles", name);
        assert_close(&function["ipc"], ipc, TOLERANCE);
        assert_close(&function["cache_mpki"], mpki, TOLERANCE);
        assert_eq!(function["marks"], json!({"ipc": ["estimated"], "cache_mpki": ["estimated"]}));
    }
    // The kernel has a share too, which depends on the host. The two take equal time, and miss 0.5 * 40 to 2 * 4.
    for (label, slow_pct) in [("cycles", 50.0), ("misses", 100.0 * 20.0 / 28.0)] {
        let [slow, fast] = ["slow_part", "fast_part"].map(|name| number(&function(label, name)["share_pct"]));
        assert_close(&json!(100.0 * slow / (slow + fast)), slow_pct, 0.15);
    }
    assert!(results.last("misses")["notes"].to_string().contains("Not sampled: cpu3"));
    assert_eq!(results.last("nmis"), 0);
    let in_cgroup = results.last("cgroup")["functions"].as_array().unwrap();
    assert!(in_cgroup[0]["process"] == "inside" && in_cgroup.iter().all(|function| function["name"] != "fast_part"));
}
