//! A busy CPU mostly waits for its own instructions. Only top-down can tell.

use super::busy_cpu::{BusyCpu, Wording};
use crate::findings::{
    facts::Facts,
    finding::Finding,
    rule::Rule,
    survey::{self, Affected, Symptom},
};

pub const RULE: Rule = Rule::Lasting { symptoms, describe };
const WORDING: Wording = Wording {
    id: "frontend_bound",
    state: "front-end bound",
    culprit: "the code that does not stay cached",
    event: "L1-icache-load-misses",
};

/// Intel's method flags 15%, but a compiler or a database commonly loses twice that.
const LEAST_SLOTS_PCT: f64 = 40.0;

fn symptoms(facts: &Facts) -> Vec<Symptom> {
    survey::symptoms(facts, |cpu| {
        BusyCpu::new(facts, cpu)?.value("frontend_bound_pct").filter(|&empty| empty >= LEAST_SLOTS_PCT)
    })
}

fn describe(facts: &Facts, affected: &Affected) -> Option<Finding> {
    let evidence = format!("{:.0}% of the pipeline's slots wait for instructions to be fetched", affected.degree);
    Some(WORDING.finding(facts, affected, &evidence))
}
