//! What there is to show, as built from the stream.

use super::history::History;
use crate::{
    base::units::{Nanos, SECOND},
    events::Catalog,
    metrics::{Evaluator, Finding, Snapshot},
    sample::{Record, Sample},
    watch::{Report, Slice, Watch},
};
use anyhow::Result;
use std::{collections::BTreeSet, sync::Arc};

/// A finding about a passing event stays this long, so that it can be read.
const LINGER: Nanos = 10 * SECOND;

#[derive(Debug, Default)]
pub struct Playback {
    pub position: usize,
    pub length: usize,
    pub speed: f64,
    /// The samples at which a finding begins.
    pub onsets: BTreeSet<usize>,
    pub worst_gap: Option<usize>,
    pub is_scanned: bool,
}

#[derive(Debug, Default)]
pub struct Model {
    /// That of the latest context; the snapshot keeps its own until the next sample.
    pub evaluator: Option<Arc<Evaluator>>,
    pub snapshot: Option<Snapshot>,
    pub history: History,
    /// Each with when it last held.
    findings: Vec<(Nanos, Finding)>,
    pub watch: Option<Watch>,
    /// As of the last refresh.
    pub watched: Option<(Report, Vec<Vec<Slice>>)>,
    pub catalog: Option<Arc<Catalog>>,
    pub notice: Option<String>,
    pub is_paused: bool,
    pub recording_to: Option<String>,
    pub playback: Option<Playback>,
    pub refreshes: u64,
}

impl Model {
    pub fn apply(&mut self, record: Record) -> Result<()> {
        match record {
            Record::Context(context)
                if self.evaluator.as_ref().is_some_and(|known| Arc::ptr_eq(&known.context, &context)) => {}
            Record::Context(context) => {
                let evaluator = self.evaluator.insert(Arc::new(Evaluator::new(context)?)).clone();
                if self.snapshot.is_none() {
                    self.show(Snapshot::new(&evaluator, &Sample::default()));
                }
            }
            Record::Sample(sample) => {
                // A paused replay is the one that steps.
                if let Some(evaluator) = self.evaluator.as_ref().filter(|_| !self.is_paused || self.playback.is_some())
                {
                    let snapshot = Snapshot::new(evaluator, &sample);
                    self.history.push(&snapshot);
                    self.show(snapshot);
                    self.refreshes += 1;
                }
            }
            Record::WatchStart(setup) if self.watch.as_ref().is_some_and(|watch| watch.is_of(&setup)) => {}
            Record::WatchStart(setup) => self.watch = Some(Watch::new(setup)),
            Record::Trace(trace) => self.watch.iter_mut().zip([trace]).for_each(|(watch, trace)| watch.apply(trace)),
        }
        Ok(())
    }

    fn show(&mut self, snapshot: Snapshot) {
        let now = snapshot.unix_time;
        let is_current = |id| snapshot.findings().iter().any(|finding| finding.id == id);
        self.findings.retain(|(seen, finding)| {
            matches!(finding.id, "smi" | "steal") && !is_current(finding.id) && now.abs_diff(*seen) < LINGER
        });
        self.findings.splice(..0, snapshot.findings().iter().map(|finding| (now, finding.clone())));
        self.snapshot = Some(snapshot);
    }

    pub fn summarise_watch(&mut self) {
        self.watched = self.watch.as_ref().map(|watch| (watch.report(), watch.timelines()));
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().map(|(_, finding)| finding)
    }

    pub fn is_watching(&self) -> bool {
        self.watch.as_ref().is_some_and(|watch| !watch.has_ended())
    }

    /// Before a jump in a replay; `count` is the number of samples before the place that it lands on.
    pub fn forget_samples(&mut self, count: usize) {
        self.history = History::default();
        self.history.count = count;
        self.findings.clear();
    }
}
