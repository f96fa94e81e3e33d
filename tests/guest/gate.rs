//! A gate passes only on evidence, and the cause that a watch names is the true one.

use crate::{common::*, cycles, harness::Guest};

#[test]
#[ignore = "boots a guest"]
fn a_watch_judges_endings_and_names_causes_on_a_real_kernel() {
    let results = Guest::new("x86").isolating(3).with_program("loops").run("cycles gate");
    cycles::check(&results);
    for (label, status) in [("crash", 1), ("background", 3), ("elsewhere", 3), ("offline", 3)] {
        assert_eq!(results.last(&format!("{label}-status")), status, "{label}");
    }
    assert!(results.last("offline")["limits"][0]["text"].as_str().unwrap().ends_with("the CPU went offline"));

    let cpu = |label| &results.last(label)["cpus"][0];
    assert_ne!(cpu("elsewhere")["verdict"], "exclusive");
    assert_eq!(find(&cpu("quota")["throttled_by"], "cause", "quota")["file"], "/sys/fs/cgroup/job/cpu.max");
    // A busy host can make the emulated task overrun now and then.
    assert!(number(&cpu("deadline")["sleeps"]["count"]) > number(&cpu("deadline")["overruns"]));
    assert_eq!(cpu("deadline")["throttles"], 0);
    assert_eq!(cpu("real-time")["workload"]["name"], "tick");
}
