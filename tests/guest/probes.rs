//! The probes beside cyclictest and under hogs, with stacks. The guest of `latency` runs their script.

use crate::{common::*, harness::Results};
use serde_json::Value;

fn spikes<'a>(results: &'a Results, label: &str) -> &'a [Value] {
    results.last(label)["cpus"][0]["spikes"].as_array().unwrap()
}

fn has_part(spike: &Value, cause: &str, name: &str) -> bool {
    let is_it = |part: &Value| part["cause"] == cause && part["name"].as_str().unwrap().contains(name);
    spike["parts"].as_array().unwrap().iter().any(is_it)
}

pub fn check(results: &Results) {
    let tick = &results.last("probe-tick")["cpus"][0];
    assert_close(&tick["latency"]["max_us"], number(&results.last("probe-cyclictest")["thread"]["0"]["max"]), 0.02);
    assert!(spikes(results, "probe-tick").iter().any(|own| own["kind"] == "latency" && has_part(own, "task", "hog")));

    let noise = spikes(results, "probe-spin").iter().filter(|spike| spike["kind"] == "noise");
    let mut hogged = noise.filter(|spike| has_part(spike, "task", "dd"));
    assert!(hogged.any(|spike| spike["stack"]["holder"]["kernel"].to_string().contains("vfs_read")));
    let probe = &results.last("probe-spin")["cpus"][0]["probe"];
    let of_sources = probe["sources"].as_array().unwrap().iter().map(|source| number(&source["total_us"]));
    assert_close(&probe["noise"]["total_us"], of_sources.sum(), 1e-9);
    for label in ["probe-tick", "probe-spin"] {
        assert_eq!(results.last(label), results.last(&format!("{label}-replayed")));
    }

    assert_eq!(results.last("probe-everywhere")["ended"], "its time was up");
    assert_eq!(results.last("probes-left"), 0);
}
