//! Turns records into snapshots and findings. It does not know where they come from, or who shows them.

use super::{finding::Finding, needs, tracker::Tracker};
use crate::{
    metrics::{Evaluator, Snapshot},
    sample::{Context, Record, Sample},
};
use anyhow::Result;
use std::sync::Arc;

/// All that there is to say of one interval.
#[derive(Debug)]
pub struct Observation {
    pub snapshot: Snapshot,
    pub findings: Vec<Finding>,
}

#[derive(Debug)]
pub struct Stream {
    evaluator: Option<Arc<Evaluator>>,
    tracker: Option<Tracker>,
}

impl Default for Stream {
    fn default() -> Self {
        Self { evaluator: None, tracker: Some(Tracker::default()) }
    }
}

impl Stream {
    /// For a consumer that has no place for them.
    pub fn without_findings() -> Self {
        Self { evaluator: None, tracker: None }
    }

    /// That of the latest context.
    pub fn evaluator(&self) -> Option<&Arc<Evaluator>> {
        self.evaluator.as_ref()
    }

    /// Takes the next record. Only a sample gives an observation.
    pub fn apply(&mut self, record: &Record) -> Result<Option<Observation>> {
        match record {
            Record::Context(context) => self.set_context(context).map(|()| None),
            Record::Sample(sample) => Ok(self.observe(sample.clone())),
            _ => Ok(None),
        }
    }

    /// A replay gives the context again with every sample, which costs nothing.
    pub fn set_context(&mut self, context: &Arc<Context>) -> Result<()> {
        if !self.evaluator.as_ref().is_some_and(|known| Arc::ptr_eq(&known.context, context)) {
            let unshown: &[&str] = if context.plan.access.has_pmu { &needs::METRICS } else { &[] };
            self.evaluator = Some(Arc::new(Evaluator::with_unshown(context.clone(), unshown)?));
        }
        Ok(())
    }

    /// `None` before the first context.
    pub fn observe(&mut self, sample: Sample) -> Option<Observation> {
        let snapshot = Snapshot::new(self.evaluator.as_ref()?, sample);
        let findings = self.tracker.as_mut().map(|tracker| tracker.findings(&snapshot)).unwrap_or_default();
        Some(Observation { findings, snapshot })
    }
}
