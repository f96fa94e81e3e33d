//! A busy CPU mostly waits for data.

use super::busy_cpu::{BusyCpu, Wording};
use crate::findings::{
    facts::Facts,
    finding::Finding,
    rule::Rule,
    survey::{self, Affected, Symptom},
};

pub const RULE: Rule = Rule::Lasting { symptoms, describe };
const WORDING: Wording =
    Wording { id: "memory_bound", state: "memory-bound", culprit: "the code that misses", event: "cache-misses" };

/// Intel's method flags 20%, which much healthy server code exceeds.
const LEAST_SLOTS_PCT: f64 = 35.0;
/// Above this, the misses are hidden behind other work.
const HIGHEST_IPC: f64 = 0.7;

/// The nearer the cache, the less one of its misses costs.
fn least_mpki(cache_level: &str) -> f64 {
    match cache_level {
        "L1D" => 40.0,
        "L2" => 20.0,
        _ => 10.0,
    }
}

/// Level 2 of top-down decides where it is counted. Elsewhere it takes many misses, and a sign that they cost time.
fn degree(cpu: BusyCpu) -> Option<f64> {
    if let Some(waiting) = cpu.value("memory_bound_pct") {
        return (waiting >= LEAST_SLOTS_PCT).then_some(waiting);
    }
    let mpki = cpu.value("cache_mpki")?;
    let is_stalled = match cpu.value("backend_bound_pct") {
        Some(backend) => backend >= LEAST_SLOTS_PCT,
        None => true,
    };
    (mpki >= least_mpki(cpu.cache_level()?) && cpu.value("ipc")? <= HIGHEST_IPC && is_stalled).then_some(mpki)
}

fn symptoms(facts: &Facts) -> Vec<Symptom> {
    survey::symptoms(facts, |cpu| degree(BusyCpu::new(facts, cpu)?))
}

fn describe(facts: &Facts, affected: &Affected) -> Option<Finding> {
    let cpu = BusyCpu::new(facts, affected.worst)?;
    let mut evidence = match (cpu.value("memory_bound_pct"), cpu.value("backend_bound_pct")) {
        (Some(waiting), _) => format!("{waiting:.0}% of the pipeline's slots wait for data, and "),
        (None, Some(backend)) => format!("{backend:.0}% of the pipeline's slots stall in the back end, and "),
        (None, None) => String::new(),
    };
    evidence += &format!("IPC is {:.2}", cpu.value("ipc")?);
    if let Some((mpki, level)) = cpu.value("cache_mpki").zip(cpu.cache_level()) {
        evidence += &format!(" with {mpki:.0} {level} misses per 1000 instructions");
    }
    Some(WORDING.finding(facts, affected, &evidence))
}
