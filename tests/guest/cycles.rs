//! Missed cycles, chains and migrations, held against what the programs say of themselves.

use crate::{common::*, harness::Results};
use serde_json::Value;

fn of_every_cpu<'a>(report: &'a Value, list: &'a str) -> impl Iterator<Item = &'a Value> {
    report["cpus"].as_array().unwrap().iter().flat_map(move |cpu| cpu[list].as_array().unwrap())
}

fn check_missed_cycles(results: &Results) {
    for kind in ["catch-up", "skip", "timerfd"] {
        let thread = find(&results.last(kind)["cpus"][0]["threads"], "name", "loop");
        let (seen, own) = (number(&thread["missed_cycles"]), number(&results.last(&format!("{kind}-own"))["missed"]));
        // The program sees neither a stall after its look at the clock, nor one in its exit.
        let beyond_its_cycles_s = number(&results.last(kind)["duration_s"]) - 12.0 * 0.2;
        let unseen = ((beyond_its_cycles_s + number(&thread["latency"]["total_us"]) / 1e6) / 0.2).floor();
        assert!((3.0..=own + unseen).contains(&seen), "{kind}: {own} {thread}");
        assert_eq!(results.last(&format!("{kind}-status")), 1);
    }
}

fn check_chains(results: &Results) {
    for label in ["threads", "processes"] {
        let report = results.last(label);
        let longest = &report["chains"][0]["time"]["max_us"];
        let own = number(&results.last(&format!("{label}-own"))["end_to_end_us"]);
        // It looks at the clock within its last stage's run, and the emulator can stall after that.
        let motor = of_every_cpu(report, "threads").find(|thread| thread["name"] == "motor").unwrap();
        let stall = number(&motor["run"]["max_us"]) - 120_000.0;
        assert_eq!(results.last(&format!("{label}-status")), 1, "{}", report["limits"]);

        // The last cycle ends with an exit, which the program cannot time and which may take longer.
        let is_own = |spike: &&Value| (-0.01 * own..0.1 * own + stall).contains(&(number(&spike["duration_us"]) - own));
        let spike = of_every_cpu(report, "spikes").filter(|spike| spike["kind"] == "chain").find(is_own).expect(label);
        assert!(number(longest) >= number(&spike["duration_us"]));
        let parts = spike["parts"].as_array().unwrap();
        assert_close(&spike["duration_us"], parts.iter().map(|part| number(&part["us"])).sum(), 1e-9);
    }
    assert_eq!(results.last("threads-replayed"), results.last("threads"));
}

fn check_following(results: &Results) {
    let report = results.last("followed");
    let cpus = Vec::from_iter(report["cpus"].as_array().unwrap().iter().map(|cpu| &cpu["cpu"]));
    assert!(cpus.contains(&&1.into()) && cpus.contains(&&2.into()) && !cpus.contains(&&3.into()), "{cpus:?}");
    let threads = Vec::from_iter(of_every_cpu(report, "threads"));
    assert_eq!(threads.len(), 2);
    // Each cycle has a move. One during the search of /proc may count for a CPU and not for its thread.
    assert!(threads.iter().all(|thread| 2.0 * number(&thread["migrations"]) >= number(&thread["activations"]) - 1.0));
    assert!(number(&report["migrations"]) >= threads.iter().map(|thread| number(&thread["migrations"])).sum::<f64>());
    assert_eq!(report["limits"].as_array().unwrap().len(), 1);
}

pub fn check(results: &Results) {
    check_missed_cycles(results);
    check_chains(results);
    check_following(results);
}
