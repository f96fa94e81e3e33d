//! The data thread of a live screen: drives the collector, records, and carries out the screen's requests.

use super::{
    draw::Theme,
    model::{Mode, Model},
    profiling::{start::start_profile, wish::Wish},
    replay::Rewinder,
    screen,
    shared::{Request, RequestQueue, Shared},
    state::{Level, State},
};
use crate::{
    base::{text::counted, units::Nanos},
    collect::{Collector, WatchRequest, profile::profiler::Profiler, signal},
    config::View,
    findings::Episodes,
    machine::CpuChoice,
    metrics::{Grouping, registry, selection::Selection},
    recording::{Backlog, RecentSamples, Recorder},
    sample::{Record, Sample, Subject, trace::Ending},
    watch::{Report, Watch},
};
use anyhow::{Context, Result};
use std::{
    path::Path,
    sync::{Arc, atomic::Ordering},
};

/// What `+` and `-` step through.
const DELAYS_MS: [Nanos; 10] = [50, 100, 200, 500, 1000, 2000, 5000, 10_000, 30_000, 60_000];

pub struct Live {
    pub collector: Collector,
    pub recorder: Option<Recorder>,
    /// Quit after this many.
    pub refreshes: Option<u64>,
    /// What the Tasks view adds up at first.
    pub grouping: Option<Grouping>,
}

struct Monitor<'a> {
    live: Live,
    shared: &'a Arc<Shared>,
    profiler: Option<Profiler>,
    recent: RecentSamples,
    /// From the first key that looks back.
    rewinder: Option<Rewinder>,
    /// It has the recorder until the samples in memory are written.
    backlog: Option<Backlog>,
    /// The columns and the hands-off CPUs that pmctop was started with, to return to.
    initial_selection: Selection,
    initial_hands_off: Option<CpuChoice>,
    /// The index of the preset that `m` chose; none for the initial columns.
    preset: Option<usize>,
    went_down_from_initial: bool,
}

impl Monitor<'_> {
    /// A full disk ends the recording, not the monitor.
    fn record(&mut self, write: impl FnOnce(&mut Recorder) -> Result<()>) {
        let Some(recorder) = &mut self.live.recorder else { return };
        let mut notice = write(recorder).err().map(|error| format!("{error:#}"));
        if recorder.is_finished() {
            notice.get_or_insert(format!("{} is full, so the recording has ended.", recorder.path.display()));
            self.live.recorder = None;
            self.shared.model().recording_to = None;
        }
        if let Some(notice) = notice {
            self.shared.notify(notice);
        }
    }

    /// The disk may be slow, so the recorder gets a copy of the watch, and the model is free meanwhile.
    fn record_report(&mut self, is_last: bool) {
        let Some(recorder) = &self.live.recorder else { return };
        let watch =
            self.shared.model().watch.as_ref().filter(|watch| is_last || recorder.is_report_due(watch)).cloned();
        if let Some(watch) = watch {
            self.record(|recorder| recorder.write_report(&watch));
        }
    }

    fn remember(&mut self, sample: &mut Sample) {
        let Some(evaluator) = self.shared.model().present().stream.evaluator().cloned() else { return };
        self.recent.add(&evaluator.context, sample);
        let mut model = self.shared.model();
        model.past_bytes = Some(self.recent.size());
        if let Some(span) = self.recent.span() {
            model.episodes.get_or_insert_with(Episodes::default).forget_before(span.from);
        }
    }

    fn handle_record(&mut self, mut record: Record) -> Result<()> {
        if self.backlog.as_ref().is_some_and(Backlog::is_written) {
            self.finish_backlog();
        }
        self.record(|recorder| recorder.write(&record));
        if let Record::Sample(sample) = &mut record {
            self.remember(sample);
        }
        // Traces come whenever a ring fills, and are shown with the next sample.
        let is_trace = matches!(record, Record::Trace(_));
        let is_sample = matches!(record, Record::Sample(_));
        let mut model = self.shared.model();
        if matches!(record, Record::Context(_)) {
            model.catalog = Some(self.live.collector.catalog().clone());
        }
        model.apply(record)?;
        if self.live.refreshes.is_some_and(|most| model.refreshes >= most) {
            self.live.collector.stop(Ending::RefreshesUp);
        }
        if !is_trace && !model.is_paused && model.mode() == Mode::Live {
            model.summarise_watch();
            drop(model);
            self.shared.redraw();
        } else {
            drop(model);
        }
        if is_sample {
            self.record_report(false);
        }
        Ok(())
    }

    fn stop_recording(&mut self) {
        self.finish_backlog();
        self.record_report(true);
        let Some(recorder) = self.live.recorder.take() else { return };
        self.shared.model().recording_to = None;
        let samples = counted(recorder.samples, "sample");
        self.shared.notify(format!("Recorded {samples} to {}.", recorder.path.display()));
    }

    /// From here on, the recorder gets each record as it comes.
    fn adopt(&mut self, mut recorder: Recorder) -> Result<()> {
        let evaluator = self.shared.model().present().stream.evaluator().cloned();
        if let Some(evaluator) = evaluator {
            recorder.write(&Record::Context(evaluator.context.clone()))?;
        }
        let watch = self.shared.model().watch.clone();
        if let Some(watch) = watch.filter(|watch| !watch.has_ended()) {
            recorder.join(&watch)?;
        }
        self.live.recorder = Some(recorder);
        Ok(())
    }

    fn finish_backlog(&mut self) {
        let Some(backlog) = self.backlog.take() else { return };
        if let Err(error) = backlog.finish().and_then(|recorder| self.adopt(recorder)) {
            self.shared.model().recording_to = None;
            self.shared.notify(format!("{error:#}"));
        }
    }

    fn start_recording(&mut self, name: String, includes_past: bool) -> Result<()> {
        self.stop_recording();
        let was_given_tasks = self.live.collector.options().subject == Subject::CpusAndTasks;
        let recorder = Recorder::create(Path::new(&name), false)?.keeping_commands(was_given_tasks);
        if includes_past {
            self.backlog = Some(Backlog::start(self.recent.clone(), recorder)?);
        } else {
            self.adopt(recorder)?;
        }
        let notice = format!("Recording to {name}.");
        self.shared.model().recording_to = Some(name);
        self.shared.notify(notice);
        Ok(())
    }

    fn ask_rewinder(&mut self, request: Request) -> Result<()> {
        let rewinder = match self.rewinder.take() {
            Some(rewinder) => rewinder,
            None => Rewinder::start(self.recent.clone(), self.shared.clone())?,
        };
        self.rewinder.insert(rewinder).request(request);
        Ok(())
    }

    fn next_preset(&mut self) -> Result<()> {
        let presets = registry::presets();
        let next = match self.preset {
            Some(preset) => preset + 1,
            // The first preset is the default, which is on the screen already.
            None if self.initial_selection.is_default() => 1,
            None => 0,
        };
        // After the last preset come the initial columns again.
        self.show_preset(if next < presets.len() { Some(next) } else { None })
    }

    fn show_topdown(&mut self, level: Level) -> Result<()> {
        let own = registry::presets().iter().position(|preset| preset.name == level.preset());
        // The initial columns may have more than the preset, so going up returns to them.
        let returns = std::mem::replace(&mut self.went_down_from_initial, level == Level::Two && self.preset.is_none());
        self.show_preset(if level == Level::One && returns { None } else { own })
    }

    /// `None` for the initial columns.
    fn show_preset(&mut self, preset: Option<usize>) -> Result<()> {
        self.preset = preset;
        let began_with_default = self.initial_selection.is_default();
        let name = preset.map(|preset| registry::presets()[preset].name.as_str());
        self.live.collector.change(|options| options.selection.show_as(name, &self.initial_selection))?;
        let initial_name = if began_with_default { registry::DEFAULT_PRESET } else { "your own" };
        self.shared.notify(format!("Metrics: {}", name.unwrap_or(initial_name)));
        Ok(())
    }

    fn toggle_hands_off(&mut self) -> Result<()> {
        let collector = &mut self.live.collector;
        if collector.options().hands_off == Some(CpuChoice::None) {
            // If pmctop was started with `--hands-off none`, the default takes its place.
            let restored = self.initial_hands_off.clone().filter(|choice| *choice != CpuChoice::None);
            collector.change(|options| options.hands_off = restored)?;
            self.shared.notify("Hands-off CPUs are left alone again.");
        } else {
            collector.change(|options| options.hands_off = Some(CpuChoice::None))?;
            self.shared.notify("Reading every CPU, at one interrupt per refresh.");
        }
        Ok(())
    }

    fn profile(&mut self, wish: Option<Wish>) {
        self.profiler = None;
        self.shared.model().profile = None;
        if let Some((wish, context)) = wish.zip(self.live.collector.context()) {
            let catalog = self.live.collector.catalog();
            self.profiler = start_profile(wish, self.initial_hands_off.as_ref(), &context, catalog, self.shared);
        }
    }

    fn carry_out(&mut self, request: Request) -> Result<()> {
        let collector = &mut self.live.collector;
        let delay = collector.options().delay;
        let mut delays = DELAYS_MS.into_iter().map(|ms| ms * 1_000_000);
        let is_rewound = self.shared.model().mode() == Mode::Rewound;
        match request {
            Request::Jump(_) => self.ask_rewinder(request)?,
            Request::Pause | Request::Faster | Request::Slower | Request::Column(_) if is_rewound => {
                self.ask_rewinder(request)?
            }
            Request::Stop => collector.stop(Ending::Quit),
            Request::Pause => {
                let mut model = self.shared.model();
                model.is_paused = !model.is_paused;
                self.shared.redraw();
            }
            Request::Faster => collector.set_delay(delays.rfind(|&step| step < delay).unwrap_or(delay)),
            Request::Slower => collector.set_delay(delays.find(|&step| step > delay).unwrap_or(delay)),
            Request::NextPreset => self.next_preset()?,
            Request::Topdown(level) => self.show_topdown(level)?,
            Request::Record(name) => self.start_recording(name, false)?,
            Request::RecordWithPast(name) => self.start_recording(name, true)?,
            Request::StopRecording => self.stop_recording(),
            Request::Signal(agreed) => {
                let (name, process) = (agreed.signal(), &agreed.process);
                signal::send(agreed.pid, agreed.started, name)
                    .with_context(|| format!("{name} was not sent to {process}"))?;
                self.shared.notify(format!("Sent {name} to {process}."));
            }
            Request::ReadThreads(detail) => collector.set_thread_detail(detail),
            Request::HandsOff => self.toggle_hands_off()?,
            Request::Column(name) => {
                let mut is_added = false;
                collector.change(|options| is_added = options.selection.toggle_event(&name))?;
                self.shared.notify(format!("{} the column {name}.", if is_added { "Added" } else { "Removed" }));
            }
            Request::Watch(cpus) => _ = collector.start_watch(WatchRequest { cpus, ..WatchRequest::default() })?,
            Request::Profile(wish) => self.profile(wish),
            Request::StopWatch => collector.stop_watch(Ending::Stopped)?,
            Request::NextDemo => {}
        }
        Ok(())
    }

    fn run(&mut self, queue: &RequestQueue) -> Result<()> {
        while !self.live.collector.has_ended() {
            if let Some(record) = self.live.collector.next(&queue.poller)? {
                self.handle_record(record)?;
                continue;
            }
            for request in queue.requests.try_iter() {
                // After a storm of keys, quitting does not wait for all that they asked.
                if request != Request::Stop && self.shared.is_quitting() {
                    continue;
                }
                if let Err(error) = self.carry_out(request) {
                    self.shared.notify(format!("{error:#}"));
                }
                while let Some(record) = self.live.collector.next_ready() {
                    self.handle_record(record)?;
                }
            }
        }
        Ok(())
    }
}

/// `save` gets the report of the last watch, if there was one. It runs whatever has become of the terminal, and
/// before the watch's command is ended.
pub fn run_live<T: Send + 'static>(
    mut live: Live,
    theme: Theme,
    view: View,
    save: impl FnOnce(Option<Report>) -> T + Send + 'static,
) -> Result<T> {
    let mut model = Model::default();
    model.catalog = Some(live.collector.catalog().clone());
    model.recording_to = live.recorder.as_ref().map(|recorder| recorder.path.display().to_string());
    // The context is ready, so the first frame can show the machine.
    while let Some(record) = live.collector.next_ready() {
        if let Some(recorder) = &mut live.recorder {
            recorder.write(&record)?;
        }
        model.apply(record)?;
    }
    model.summarise_watch();
    let options = live.collector.options().clone();
    let mut state = State::at_start(view, options.subject).grouped_by(live.grouping);
    state.functions.wish.event =
        live.collector.context().and_then(|context| context.plan.columns.events.concat().into_iter().next());
    screen::show(model, state, theme, move |shared, queue| {
        let mut monitor = Monitor {
            live,
            shared,
            initial_selection: options.selection,
            initial_hands_off: options.hands_off,
            preset: None,
            profiler: None,
            recent: RecentSamples::default(),
            rewinder: None,
            backlog: None,
            went_down_from_initial: false,
        };
        shared.flags.has_unsaved.store(true, Ordering::SeqCst);
        let ended = monitor.run(queue);
        monitor.profiler = None;
        monitor.finish_backlog();
        let report = shared.model().watch.as_ref().map(Watch::report);
        let saved = ended.map(|()| save(report));
        shared.flags.has_unsaved.store(false, Ordering::SeqCst);
        saved
    })
}
