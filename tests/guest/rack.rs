//! Finding the bad machine of a rack, the hot core of a machine, and the sensors of an exporter, under the kernel's real drivers.

use crate::{common::*, harness::Guest};
use serde_json::{Value, json};

fn failures(report: &Value) -> Vec<String> {
    let failed = report["checks"].as_array().unwrap().iter().filter(|check| check["status"] == "fail");
    failed.map(|check| format!("{} {}", check["id"], check["cpus"])).collect()
}

#[test]
#[ignore = "boots a guest"]
fn diff_names_the_slow_core_a_soak_the_hot_one_and_serve_has_every_sensor() {
    let results = Guest::new("skylake-sp").with("--append isolcpus=7").run("rack");
    let outliers = results.last("five")["outliers"].as_array().unwrap();
    assert!(!outliers.is_empty() && outliers[0]["text"].as_str().unwrap().starts_with("host3 CPUs 6-7: 2."));
    for outlier in outliers {
        assert_eq!([&outlier["file"], &outlier["cpus"]], [&json!("host3.pmc"), &json!([6, 7])], "{outlier}");
    }
    assert_eq!([&results.last("sound")["outliers"], &results.last("sound")["unjudged"]], [&json!([]); 2]);

    let cool = results.last("cool");
    assert_eq!((failures(cool), results.last("cool-status")), (vec![], &json!(0)));
    assert_eq!(cool["cores"][3]["cpus"], json!([6]), "the isolated CPU is left alone");
    assert_close(&cool["cores"][0]["metrics"]["ghz"], 2.1, 0.02);
    // 20 W, and 12 W for each of two cores. Each of four CPUs misses 5 times in 1000 instructions, at an IPC of 0.8.
    assert_close(&cool["packages"][0]["metrics"]["watts"], 44.0, 0.1);
    assert_close(&cool["packages"][0]["metrics"]["mem_read_gbs"], 4.0 * 2.1 * 0.8 * 0.005 * 64.0, 0.2);

    let hot = results.last("hot");
    assert_eq!((failures(hot), results.last("hot-status")), (vec![r#""thermal" [2,3]"#.into()], &json!(1)));
    assert_eq!(hot["cores"][1]["metrics"]["celsius"], 100.0);

    for channel in
        ["temperature", "thermal_limit", "core_throttles", "package_energy", "long_term_limit", "memory_read_bytes"]
    {
        assert!(results.all("channel").contains(&&json!(channel)), "{channel}");
    }
}
