//! The data thread of a live screen: drives the collector, records, and carries out the screen's requests.

use super::{
    draw::Theme,
    model::{Mode, Model},
    profiling::{start::start_profile, wish::Wish},
    replay::Rewinder,
    screen,
    shared::{Request, RequestQueue, Shared},
    state::State,
    tuning::{self, Tuning},
};
use crate::{
    base::text::counted,
    collect::{Collector, WatchRequest, profile::profiler::Profiler, signal},
    config::View,
    findings::Episodes,
    metrics::Grouping,
    recording::{Backlog, RecentSamples, Recorder},
    sample::{Record, Sample, Subject, trace::Ending},
    watch::{Report, Watch},
};
use anyhow::{Context, Result};
use std::{
    path::Path,
    sync::{Arc, atomic::Ordering},
};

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
    tuning: Tuning,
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

    fn tune(&mut self, request: &Request) -> Result<()> {
        let mut notice = None;
        self.live.collector.change(|options| notice = self.tuning.apply(request, options))?;
        self.shared.notify(notice.unwrap_or_default());
        Ok(())
    }

    fn profile(&mut self, wish: Option<Wish>) {
        self.profiler = None;
        self.shared.model().profile = None;
        if let Some((wish, context)) = wish.zip(self.live.collector.context()) {
            let catalog = self.live.collector.catalog();
            self.profiler = start_profile(wish, self.tuning.initial_hands_off.as_ref(), &context, catalog, self.shared);
        }
    }

    fn carry_out(&mut self, request: Request) -> Result<()> {
        let collector = &mut self.live.collector;
        let delay = collector.options().delay;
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
            Request::Faster => collector.set_delay(tuning::shorter_than(delay)),
            Request::Slower => collector.set_delay(tuning::longer_than(delay)),
            Request::NextPreset | Request::Topdown(_) | Request::HandsOff | Request::Column(_) => {
                self.tune(&request)?
            }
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
            Request::Watch(cpus) => _ = collector.start_watch(WatchRequest { cpus, ..WatchRequest::default() })?,
            Request::Profile(wish) => self.profile(wish),
            Request::StopWatch => collector.stop_watch(Ending::Stopped)?,
            Request::NextDemo | Request::OpenHost(_) | Request::FollowTasks(_) => {}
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
            tuning: Tuning::new(&options),
            profiler: None,
            recent: RecentSamples::default(),
            rewinder: None,
            backlog: None,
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
