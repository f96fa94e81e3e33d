//! Wake-up latency, spikes and the counters of each run, held against what the programs say of themselves.

use crate::{
    common::*,
    harness::{Guest, Results},
};
use serde_json::Value;

fn cpu<'a>(results: &'a Results, label: &str) -> &'a Value {
    &results.last(label)["cpus"][0]
}

fn spikes<'a>(cpu: &'a Value, kind: &str) -> Vec<&'a Value> {
    cpu["spikes"].as_array().unwrap().iter().filter(|spike| spike["kind"] == kind).collect()
}

fn largest_part(spike: &Value) -> &Value {
    let parts = spike["parts"].as_array().unwrap();
    assert_close(&spike["duration_us"], parts.iter().map(|part| number(&part["us"])).sum(), 1e-9);
    parts.iter().max_by(|a, b| number(&a["us"]).total_cmp(&number(&b["us"]))).unwrap()
}

fn has_event(spike: &Value, text: &str) -> bool {
    spike["events"].as_array().unwrap().iter().any(|event| event["text"].as_str().unwrap().contains(text))
}

/// The thread's spike that the hog caused, once its largest latency has been held against its own figure.
fn hogged_spike<'a>(cpu: &'a Value, thread: &Value, own_max_us: &Value) -> &'a Value {
    // It looks at the clock within its run, and a loaded host can stall the emulator before that.
    let stall = number(&thread["run"]["max_us"]) - number(&thread["run"]["min_us"]);
    let shortfall = number(own_max_us) - number(&thread["latency"]["max_us"]);
    assert!((-2.0..0.02 * number(own_max_us) + stall).contains(&shortfall), "{own_max_us} {thread}");
    let mut own = spikes(cpu, "latency").into_iter().filter(|spike| spike["tid"] == thread["tid"]);
    own.find(|spike| largest_part(spike)["name"] == "hog").expect("a spike that names the hog")
}

fn check_latencies(results: &Results) {
    let tick = cpu(results, "tick");
    let own = results.last("tick-own");
    let spike = hogged_spike(tick, &tick["threads"][0], &own["max_latency_us"]);
    assert_eq!(tick["threads"][0]["latency"]["count"], own["events"]);
    assert!(number(&spike["duration_us"]) > 50_000.0 && results.last("tick-status") == 1);
    assert_eq!(results.last("tick-replayed"), results.last("tick"));

    // Its main thread sleeps here too, and has the lower id.
    let cyclictest = cpu(results, "cyclictest");
    let thread = cyclictest["threads"].as_array().unwrap().iter().max_by_key(|thread| thread["tid"].as_u64()).unwrap();
    let own = &results.last("cyclictest-json")["thread"]["0"];
    hogged_spike(cyclictest, thread, &own["max"]);
    assert_eq!(thread["latency"]["count"], own["cycles"]);

    let pipe = cpu(results, "pipe");
    let spike = hogged_spike(pipe, &pipe["threads"][0], &results.last("pipe-own")["max_latency_us"]);
    assert!(has_event(spike, "pipe is woken by writer"), "{spike}");

    let soft = cpu(results, "soft");
    assert!(spikes(soft, "latency").iter().any(|spike| {
        has_event(spike, "is woken by its timer") && !has_event(spike, "is woken by its timer on cpu3")
    }));
    assert_eq!(soft["latency"]["count"], results.last("soft-own")["events"]);
}

fn check_runs(results: &Results) {
    let blocked = largest_part(spikes(cpu(results, "lock"), "run")[0]);
    assert!(blocked["name"].as_str().unwrap().starts_with("a futex") && results.last("lock-status") == 1);

    let load = cpu(results, "load");
    let typical = &load["threads"][0]["typical"];
    assert_close(&typical["ipc"], 2.0, 0.1);
    let is_slow = |spike: &&Value| (number(&spike["counters"]["ipc"]) / 0.5 - 1.0).abs() < 0.1;
    let slow = spikes(load, "run").into_iter().filter(is_slow).map(|spike| number(&spike["counters"]["instructions"]));
    let fewest = slow.reduce(f64::min).expect("a slow run");
    // The load spins by the clock, for 21 million instructions. On a busy host the emulator lets every run overshoot.
    if number(&typical["instructions"]) < 1.1 * 21e6 {
        assert_close(&typical["instructions"], fewest, 0.1);
    }
    assert!(fewest > 0.9 * 21e6);
}

fn check_visits(results: &Results) {
    let visits = cpu(results, "visits")["spikes"].to_string();
    assert!(visits.contains("(refresh_vm_stats) ran for") && visits.contains("a call of do_sync_core from sh on cpu"));
}

/// What holds however the emulator is scheduled.
fn check_the_rest(results: &Results) {
    assert_eq!(results.last("from"), results.last("to"));
    assert_eq!(results.last("tracefs-mounts"), 0);
    let breach = results.last("breach");
    assert!(breach["ended"] == "a limit was broken" && results.last("breach-status") == 1);
    assert!(number(results.last("soft-size")) <= 32_000.0);
    assert_eq!(results.last("soft-replayed")["cpus"][0]["threads"], cpu(results, "soft")["threads"]);
    assert!(number(&cpu(results, "soft")["interrupt_time"]["count"]) > 0.0);
}

#[test]
#[ignore = "boots a guest"]
fn latencies_and_runs_agree_with_the_programs_own() {
    let boot = || {
        let results = Guest::new("skylake-sp").isolating(3).with("--tool cyclictest").run("latency probes");
        check_the_rest(&results);
        results
    };
    let check = |results: &Results| {
        check_latencies(results);
        check_runs(results);
        check_visits(results);
        crate::probes::check(results);
    };
    // On a loaded host, the hog can fall into a run or be outdone by a stall of the emulator.
    let first = boot();
    if std::panic::catch_unwind(|| check(&first)).is_err() {
        check(&boot());
    }
}
