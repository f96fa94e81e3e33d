//! What there is to show, as built from the stream.

use super::{history::History, host_table::HostTable};
use crate::{
    base::units::{Nanos, SECOND},
    events::Catalog,
    findings::{Episodes, Finding, Observation, Severity, Stream, shortcomings},
    machine::CpuSet,
    metrics::Snapshot,
    recording::Demo,
    sample::{Break, Context, Period, Record, Sample},
    ui::profiling::{status::ProfileStatus, wish::Wish},
    watch::{Report, Slice, Watch, report::Verdict},
};
use anyhow::Result;
use std::{mem::swap, sync::Arc};

/// The findings about passing events that come from outside the kernel.
pub const FROM_OUTSIDE: [&str; 2] = ["smi", "steal"];
/// Such a finding stays this long, so that it can be read.
const LINGER: Nanos = 10 * SECOND;

/// What the screen shows, which decides the keys that it has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Live,
    /// The past of a live screen, which goes on measuring.
    Rewound,
    Replay,
    /// The present of another machine.
    Remote,
}

impl Mode {
    pub const ONLY_LOCALLY: &str = "That key works only locally: run pmctop on the host for it.";
}

/// Where a screen is in the past.
#[derive(Debug)]
pub struct Playback {
    pub span: Period,
    /// Those between the files of a folder. The episodes have the others.
    pub breaks: Vec<Break>,
    /// In a single file: the number of the sample on show, from 1, and how many there are.
    pub sample_of: Option<(usize, usize)>,
    pub speed: f64,
    /// It shows each new sample as it is recorded.
    pub is_following: bool,
    pub worst_gap: Option<Nanos>,
    /// How much has been read for the episodes, from 0 to 1; none once that is all.
    pub scan_progress: Option<f64>,
    /// How far the watch has been worked out towards the sample on show, from 0 to 1; none once it is there.
    pub watch_progress: Option<f64>,
    pub demo: Option<Demo>,
}

impl Default for Playback {
    fn default() -> Self {
        Self {
            span: Period::default(),
            breaks: Vec::new(),
            sample_of: None,
            speed: 1.0,
            is_following: false,
            worst_gap: None,
            scan_progress: None,
            watch_progress: None,
            demo: None,
        }
    }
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
        let report = watch.report();
        let timelines = watch.timelines(&report);
        Self::new(report, timelines)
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
    /// While a live screen shows the past, what follows from the new samples goes here.
    present: Option<Box<Self>>,
    /// The latest that a paused screen has not shown.
    withheld: Option<Observation>,
    /// Those of all that the screen can go back to.
    pub episodes: Option<Episodes>,
    /// The memory that the past of a live screen takes.
    pub past_bytes: Option<usize>,
    /// With `--host`. All else here is of its open host.
    pub hosts: Option<HostTable>,
    pub refreshes: u64,
}

impl Model {
    /// Takes a record that has just been measured.
    pub fn apply(&mut self, record: Record) -> Result<()> {
        match record {
            Record::Context(context) => self.present().set_context(&context)?,
            Record::Sample(sample) => self.observe(sample),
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

    /// The model that follows the new samples, whatever is on show.
    pub fn present(&mut self) -> &mut Self {
        match self.present {
            Some(ref mut present) => present,
            None => self,
        }
    }

    fn set_context(&mut self, context: &Arc<Context>) -> Result<()> {
        self.stream.set_context(context)?;
        // Until the first sample, the screen shows the machine's rows without figures.
        if let Some(evaluator) = self.stream.evaluator().filter(|_| self.snapshot.is_none()) {
            let snapshot = Snapshot::new(evaluator, Sample::default());
            self.show(Observation { findings: shortcomings(context), snapshot });
        }
        Ok(())
    }

    /// A paused screen keeps its figures, and misses no episode.
    fn observe(&mut self, sample: Sample) {
        let Some(observed) = self.present().stream.observe(sample) else { return };
        if let Some(episodes) = &mut self.episodes {
            episodes.add(&observed);
        }
        match &mut self.present {
            Some(present) => present.refresh(observed),
            None if self.is_paused => self.withheld = Some(observed),
            None => {
                self.refresh(observed);
                self.refreshes += 1;
            }
        }
    }

    /// Shows the next sample of the past. Returns what lay between it and the one before.
    pub fn replay(&mut self, context: &Arc<Context>, sample: &Sample) -> Result<Option<Break>> {
        let crossed = self.snapshot.as_ref().and_then(|shown| {
            let gap = Period { from: shown.unix_time, to: Period::ending(sample.unix_time, sample.interval).from };
            Break::find(gap, shown.context().series.as_ref(), context.series.as_ref())
        });
        if crossed.is_some() {
            self.history.forget();
        }
        self.stream.set_context(context)?;
        if let Some(observed) = self.stream.observe(sample.clone()) {
            self.refresh(observed);
            // `-n` counts a live screen's own refreshes.
            self.refreshes += u64::from(self.present.is_none());
        }
        Ok(crossed)
    }

    fn refresh(&mut self, observed: Observation) {
        self.withheld = None;
        self.history.push(&observed.snapshot);
        self.show(observed);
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

    pub fn mode(&self) -> Mode {
        match (&self.present, &self.playback) {
            (Some(_), _) => Mode::Rewound,
            (None, Some(_)) => Mode::Replay,
            (None, None) if self.hosts.is_some() => Mode::Remote,
            (None, None) => Mode::Live,
        }
    }

    pub fn demo(&self) -> Option<Demo> {
        self.playback.as_ref()?.demo
    }

    pub fn is_watching(&self) -> bool {
        self.watch.as_ref().is_some_and(|watch| !watch.has_ended())
    }

    fn swap_samples(&mut self, other: &mut Self) {
        swap(&mut self.stream, &mut other.stream);
        swap(&mut self.snapshot, &mut other.snapshot);
        swap(&mut self.history, &mut other.history);
        swap(&mut self.findings, &mut other.findings);
    }

    /// Shows the samples of `past` on a live screen. A watch has no past there: its traces are too many to keep.
    pub fn leave_present(&mut self, mut past: Self, playback: Playback) {
        if let Some(latest) = self.withheld.take() {
            self.refresh(latest);
        }
        self.swap_samples(&mut past);
        self.present = Some(Box::new(past));
        self.playback = Some(playback);
        self.watched = None;
    }

    pub fn return_to_present(&mut self) {
        let Some(mut present) = self.present.take() else { return };
        self.swap_samples(&mut present);
        self.playback = None;
        self.is_paused = false;
        self.summarise_watch();
    }

    /// After a jump in the past, takes over all that follows from samples.
    pub fn take_samples_of(&mut self, mut other: Self) {
        // If the recording is damaged all around the target, there is nothing newer to show.
        if other.snapshot.is_some() {
            self.swap_samples(&mut other);
        }
    }
}
