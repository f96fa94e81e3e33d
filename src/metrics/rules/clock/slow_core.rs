//! A CPU's clock lags those of like cores under a like load, and no sensor says why.

use super::{
    diagnosis::{self, Diagnosis},
    wording,
};
use crate::metrics::{
    finding::Finding,
    rules::{
        Rule,
        survey::{self, Affected, Symptom},
    },
    snapshot::Snapshot,
};

pub const ID: &str = "slow_core";
pub const RULE: Rule = Rule::Lasting { symptoms: |snapshot| lagging(snapshot, Diagnosis::is_fault), describe };
pub const NOTICE: Rule = Rule::Lasting { symptoms: |snapshot| lagging(snapshot, |own| !own.is_fault()), describe };

fn lagging(snapshot: &Snapshot, test: fn(&Diagnosis) -> bool) -> Vec<Symptom> {
    survey::symptoms(snapshot, |cpu| {
        let own = diagnosis::of(snapshot, cpu).filter(|own| own.cause.is_none() && test(own))?;
        Some(1.0 - own.ghz / own.peers_ghz?)
    })
}

fn describe(snapshot: &Snapshot, slow: &Affected) -> Option<Finding> {
    let id = snapshot.context().machine.cpus[slow.worst].id;
    let own = diagnosis::of(snapshot, slow.worst)?;
    let text = format!(
        "cpu{id} runs at {:.2} GHz, {:.0}% below the {:.2} of like cores that are as busy at a like IPC. {}{}",
        own.ghz,
        100.0 * slow.degree,
        own.peers_ghz?,
        wording::without_cause(snapshot, id, own),
        survey::others_are(&slow.cpus, id, "slow"),
    );
    Some(Finding::new(ID, own.severity(), slow.cpus.clone(), text))
}
