//! What there is to show, as built from the stream.

use super::history::History;
use crate::{
    base::units::{Nanos, SECOND},
    events::Catalog,
    findings::{Finding, Observation, Severity, Stream, shortcomings},
    machine::CpuSet,
    metrics::Snapshot,
    recording::Demo,
    sample::{Context, Record, Sample},
    ui::profiling::{status::ProfileStatus, wish::Wish},
    watch::{Report, Slice, Watch, report::Verdict},
};
use anyhow::Result;
use std::{collections::BTreeMap, sync::Arc};

/// The findings about passing events that come from outside the kernel.
pub const FROM_OUTSIDE: [&str; 2] = ["smi", "steal"];
/// Such a finding stays this long, so that it can be read.
const LINGER: Nanos = 10 * SECOND;

#[derive(Debug, Default)]
pub struct Playback {
    pub position: usize,
    pub length: usize,
    pub speed: f64,
    /// The samples at which a finding begins, each with the worst that does.
    pub onsets: BTreeMap<usize, Severity>,
    pub worst_gap: Option<usize>,
    pub is_scanned: bool,
    /// How far the watch has been worked out towards `position`, from 0 to 1; none once it is there.
    pub watch_progress: Option<f64>,
    pub demo: Option<Demo>,
}

/// What the Watch view draws.
#[derive(Debug)]
pub struct WatchSummary {
    pub report: Report,
    /// In the order of the report's CPUs.
    pub timelines: Vec<Vec<Slice>>,
    /// So that no other view says that all is well while the watch knows better.
    disturbance: Option<Finding>,
}

impl WatchSummary {
    pub fn new(report: Report, timelines: Vec<Vec<Slice>>) -> Self {
        let disturbed = report.cpus.iter().filter(|cpu| cpu.verdict == Verdict::Disturbed);
        let cpus: CpuSet = disturbed.map(|cpu| cpu.cpu).collect();
        let verb = if cpus.len() == 1 { "is" } else { "are" };
        let text = format!("{} {verb} disturbed: the Watch view says by what.", cpus.phrase());
        let disturbance = (!cpus.is_empty()).then(|| Finding::new("disturbed", Severity::Warning, cpus, text));
        Self { report, timelines, disturbance }
    }

    pub fn of(watch: &Watch) -> Self {
        Self::new(watch.report(), watch.timelines())
    }
}

#[derive(Debug)]
struct RecentFinding {
    last_held: Nanos,
    finding: Finding,
}

#[derive(Debug, Default)]
pub struct Model {
    /// Its context is the latest; the snapshot keeps its own until the next sample.
    pub stream: Stream,
    pub snapshot: Option<Snapshot>,
    pub history: History,
    findings: Vec<RecentFinding>,
    /// A live watch. A replay keeps its own.
    pub watch: Option<Watch>,
    /// As of the last refresh.
    pub watched: Option<WatchSummary>,
    pub catalog: Option<Arc<Catalog>>,
    /// While the Functions view is open.
    pub profile: Option<ProfileStatus>,
    /// For the footer, until the next key.
    pub notice: Option<String>,
    pub is_paused: bool,
    pub recording_to: Option<String>,
    pub playback: Option<Playback>,
    pub refreshes: u64,
}

impl Model {
    pub fn apply(&mut self, record: Record) -> Result<()> {
        match record {
            Record::Context(context) => {
                self.stream.set_context(&context)?;
                // Until the first sample, the screen shows the machine's rows without figures.
                if let Some(evaluator) = self.stream.evaluator().filter(|_| self.snapshot.is_none()) {
                    let snapshot = Snapshot::new(evaluator, &Sample::default());
                    self.show(Observation { findings: shortcomings(&context), snapshot });
                }
            }
            // A paused live screen drops samples. A paused replay gets one only when the user steps.
            Record::Sample(_) if self.is_paused && self.playback.is_none() => {}
            Record::Sample(sample) => {
                if let Some(observed) = self.stream.observe(&sample) {
                    self.history.push(&observed.snapshot);
                    self.show(observed);
                    self.refreshes += 1;
                }
            }
            Record::WatchStart(setup) if self.watch.as_ref().is_some_and(|watch| watch.is_of(&setup)) => {}
            Record::WatchStart(setup) => self.watch = Some(Watch::new(setup)),
            Record::Trace(trace) => {
                if let Some(watch) = &mut self.watch {
                    watch.apply(trace);
                }
            }
        }
        Ok(())
    }

    fn show(&mut self, Observation { snapshot, findings }: Observation) {
        let now = snapshot.unix_time;
        let is_current = |id| findings.iter().any(|finding| finding.id == id);
        self.findings.retain(|RecentFinding { last_held, finding }| {
            FROM_OUTSIDE.contains(&finding.id) && !is_current(finding.id) && now.abs_diff(*last_held) < LINGER
        });
        let current = findings.into_iter().map(|finding| RecentFinding { last_held: now, finding });
        self.findings.splice(..0, current);
        // They come and go, and would change places with the others each time.
        self.findings.sort_by_key(|recent| FROM_OUTSIDE.iter().position(|&id| id == recent.finding.id));
        self.snapshot = Some(snapshot);
    }

    /// A change of settings shows at once, though the snapshot keeps its own context until the next sample.
    pub fn latest_context<'a>(&'a self, snapshot: &'a Snapshot) -> &'a Context {
        &self.stream.evaluator().unwrap_or(&snapshot.evaluator).context
    }

    pub fn summarise_watch(&mut self) {
        self.watched = self.watch.as_ref().map(WatchSummary::of);
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        // A watch that was stopped says nothing of the present.
        let watched = self.watched.as_ref().filter(|_| self.playback.is_some() || self.is_watching());
        let own = self.findings.iter().map(|recent| &recent.finding).filter(|finding| !finding.is_repetition);
        own.chain(watched.and_then(|watched| watched.disturbance.as_ref()))
    }

    pub fn memory_bound_cpus(&self) -> Option<&CpuSet> {
        self.findings().find(|finding| finding.id == "memory_bound").map(|finding| &finding.cpus)
    }

    /// None until the data thread has taken up this wish.
    pub fn profile_for(&self, wish: &Wish) -> Option<&ProfileStatus> {
        self.profile.as_ref().filter(|status| status.wish == *wish)
    }

    pub fn demo(&self) -> Option<Demo> {
        self.playback.as_ref()?.demo
    }

    pub fn is_watching(&self) -> bool {
        self.watch.as_ref().is_some_and(|watch| !watch.has_ended())
    }

    /// An empty model whose charts go on from where `count` samples would have left them.
    pub fn after_samples(count: usize) -> Self {
        let mut model = Self::default();
        model.history.count = count;
        model
    }

    /// After a jump in a replay, takes over all that follows from samples.
    pub fn take_samples_of(&mut self, other: Self) {
        self.history = other.history;
        self.findings = other.findings;
        self.refreshes += other.refreshes;
        // If the recording is damaged all around the target, there is nothing newer to show.
        if other.snapshot.is_some() {
            self.stream = other.stream;
            self.snapshot = other.snapshot;
        }
    }
}
