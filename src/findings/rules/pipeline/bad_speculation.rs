//! A busy CPU throws much of its work away.

use super::busy_cpu::{BusyCpu, Wording};
use crate::findings::{
    facts::Facts,
    finding::Finding,
    rule::Rule,
    survey::{self, Affected, Symptom},
};

pub const RULE: Rule = Rule::Lasting { symptoms, describe };
const WORDING: Wording = Wording {
    id: "bad_speculation",
    state: "slowed by bad speculation",
    culprit: "the branches that are guessed wrong",
    event: "branch-misses",
};

/// Intel's method flags 15%, which ordinary branchy code reaches.
const LEAST_LOST_PCT: f64 = 25.0;
/// A wrong guess costs some 10 to 20 cycles, according to the core.
const CYCLES_PER_MISS: f64 = 15.0;

/// From top-down where that is counted, and otherwise reckoned from the mispredicted branches.
fn lost_pct(cpu: BusyCpu) -> Option<f64> {
    cpu.value("bad_speculation_pct").or_else(|| {
        let misses_per_cycle = cpu.value("branch_mpki")? / 1000.0 * cpu.value("ipc")?;
        Some(100.0 * misses_per_cycle * CYCLES_PER_MISS)
    })
}

fn symptoms(facts: &Facts) -> Vec<Symptom> {
    survey::symptoms(facts, |cpu| lost_pct(BusyCpu::new(facts, cpu)?).filter(|&lost| lost >= LEAST_LOST_PCT))
}

fn describe(facts: &Facts, affected: &Affected) -> Option<Finding> {
    let cpu = BusyCpu::new(facts, affected.worst)?;
    let evidence = match cpu.value("bad_speculation_pct") {
        Some(lost) => format!("{lost:.0}% of the pipeline's slots go to work that is thrown away"),
        None => format!(
            "{:.0} branches are mispredicted per 1000 instructions, which at {CYCLES_PER_MISS} cycles each is roughly \
             {:.0}% of the time",
            cpu.value("branch_mpki")?,
            affected.degree.min(100.0)
        ),
    };
    Some(WORDING.finding(facts, affected, &evidence))
}
