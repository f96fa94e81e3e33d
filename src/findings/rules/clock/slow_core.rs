//! A CPU's clock lags those of like cores under a like load, and no sensor says why.

use super::{diagnosis::Diagnosis, wording};
use crate::findings::{
    facts::Facts,
    finding::Finding,
    rule::Rule,
    survey::{self, Affected, Symptom},
};

pub const ID: &str = "slow_core";
pub const RULE: Rule = Rule::Lasting { symptoms: |facts| lagging(facts, Diagnosis::is_fault), describe };
pub const NOTICE: Rule = Rule::Lasting { symptoms: |facts| lagging(facts, |own| !own.is_fault()), describe };

fn lagging(facts: &Facts, test: fn(&Diagnosis) -> bool) -> Vec<Symptom> {
    survey::symptoms(facts, |cpu| {
        let own = facts.clock(cpu).filter(|own| own.cause.is_none() && test(own))?;
        Some(1.0 - own.ghz / own.peers_ghz?)
    })
}

fn describe(facts: &Facts, slow: &Affected) -> Option<Finding> {
    let id = facts.context().machine.cpus[slow.worst].id;
    let own = facts.clock(slow.worst)?;
    let text = format!(
        "cpu{id} runs at {:.2} GHz, {:.0}% below the {:.2} of like cores that are as busy at a like IPC. {}{}",
        own.ghz,
        100.0 * slow.degree,
        own.peers_ghz?,
        wording::without_cause(facts, id, own),
        survey::others_are(&slow.cpus, id, "slow"),
    );
    Some(Finding::new(ID, own.severity(), slow.cpus.clone(), text))
}
