//! The two sorts of rule.

use super::{
    facts::Facts,
    finding::Finding,
    survey::{Affected, Symptom},
};

pub enum Rule {
    /// For an event, or a fact about the figures of one interval.
    Instant(fn(&Facts) -> Option<Finding>),
    /// For a state, which is reported only on the CPUs where it lasts.
    Lasting {
        /// Judges one interval alone.
        symptoms: fn(&Facts) -> Vec<Symptom>,
        /// Words the finding for the CPUs where the symptom has lasted. The worst of them shows it in this interval.
        describe: fn(&Facts, &Affected) -> Option<Finding>,
    },
}
