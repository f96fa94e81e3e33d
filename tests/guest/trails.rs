//! Which other CPUs a watch traces, and a stop that began before it. These scripts run in the guests of `advice`.

use crate::{common::*, harness::Results};

pub fn check_tracing(results: &Results) {
    let unrelated = results.last("unrelated");
    assert_eq!(unrelated["traced_cpus"].as_array().unwrap().len(), 0, "{unrelated}");
    // The thread sleeps for 10 ms at a time, and each turn has a waking and two switches.
    let followed = find(&unrelated["followed_threads"], "cpu", 1);
    let turns = 100.0 * number(&followed["traced_s"]) + 2.0;
    assert!((1.0..4.0 * turns).contains(&number(&followed["records"])), "{followed}");

    assert_eq!(results.last("from"), results.last("to"));
    let lapse = results.last("lapse");
    let traced = find(&lapse["traced_cpus"], "cpu", 1);
    assert!(number(&traced["records"]) > 0.0 && number(&traced["traced_s"]) < number(&lapse["duration_s"]) - 2.0);

    let spikes = &results.last("first-inversion")["cpus"][0]["spikes"];
    let is_told = |text: &str| text.contains("held, and low was preempted by medium (SCHED_FIFO 50) on cpu1");
    assert!(spikes.as_array().unwrap().iter().any(|spike| is_told(spike["text"].as_str().unwrap())), "{spikes}");
}

pub fn check_held_back(results: &Results) {
    assert_eq!(results.all("held-back-status"), [1, 1]);
    for cpu in results.all("held-back").into_iter().map(|report| &report["cpus"][0]) {
        assert!(cpu["verdict"] == "disturbed" && cpu["throttled_by"][0]["cause"] == "real_time", "{cpu}");
    }
}
