//! The data thread of a replay: plays, steps and seeks. It reads the file without holding the model, so keys never wait.

use super::watch_seeker::{Checkpoints, WatchSeeker};
use crate::{
    base::units::Nanos,
    collect::clock::{self, Woken},
    recording::{Demo, Recording},
    sample::Record,
    ui::{
        history,
        model::{Model, WatchSummary},
        shared::{Request, RequestQueue, Shared},
        state::Direction,
    },
    watch::Report,
};
use anyhow::Result;
use std::sync::Arc;

const SLOWEST: f64 = 0.125;
const FASTEST: f64 = 1024.0;
const SEEK_STEPS: usize = 20;
/// How long a watch's traces are applied before the next look at the requests.
const TIME_SLICE: Nanos = 50_000_000;

/// Why a player stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Quit,
    ForDemo(Demo),
}

pub struct Player {
    recording: Recording,
    /// The sample on show.
    position: usize,
    seeker: WatchSeeker,
    stored_report: Option<Report>,
}

/// Returns the sample to show after `request`, given the one that the requests before it led to.
fn carry_out(request: &Request, model: &mut Model, here: usize) -> usize {
    let Some(playback) = &mut model.playback else { return here };
    let length = playback.length;
    let jump = match *request {
        Request::Pause => {
            model.is_paused = !model.is_paused;
            // Playing on from the end starts again.
            return if !model.is_paused && here + 1 >= length { 0 } else { here };
        }
        Request::Faster | Request::Slower => {
            let factor = if *request == Request::Faster { 2.0 } else { 0.5 };
            playback.speed = (playback.speed * factor).clamp(SLOWEST, FASTEST);
            return here;
        }
        Request::Seek(direction) => {
            return direction.advance(here, (length.saturating_sub(1) / SEEK_STEPS).max(1), length);
        }
        Request::Column(_) => {
            model.notice = Some("A recording holds only the events that it was made with.".into());
            return here;
        }
        Request::Step(direction) => Ok(direction.advance(here, 1, length)),
        Request::NextFinding(Direction::Forward) => {
            playback.onsets.range(here + 1..).next().map(|(&sample, _)| sample).ok_or("later finding")
        }
        Request::NextFinding(Direction::Backward) => {
            playback.onsets.range(..here).next_back().map(|(&sample, _)| sample).ok_or("earlier finding")
        }
        Request::WorstGap => playback.worst_gap.ok_or("gap of a watch"),
        _ => return here,
    };
    match jump {
        Ok(target) => {
            model.is_paused = true;
            target
        }
        Err(missing) => {
            let caveat = if playback.is_scanned { "" } else { " so far; the recording is still being read" };
            model.notice = Some(format!("There is no {missing}{caveat}."));
            here
        }
    }
}

impl Player {
    /// Puts the samples into `model`, as far as the first whole one from `first` on.
    pub fn start(
        mut recording: Recording,
        first: usize,
        checkpoints: Arc<Checkpoints>,
        model: &mut Model,
    ) -> Result<Self> {
        let position = (first..recording.len()).find(|&index| recording.sample(index).is_some()).unwrap_or(0);
        let stored_report = recording.stored_report();
        let mut player = Self { stored_report, recording, position, seeker: WatchSeeker::new(checkpoints) };
        for index in 0..=position {
            player.read_sample(index, model)?;
        }
        player.seeker.seek(player.recording.traces_before(position));
        player.show_progress(model);
        Ok(player)
    }

    fn last(&self) -> usize {
        self.recording.len().saturating_sub(1)
    }

    fn read_sample(&mut self, index: usize, model: &mut Model) -> Result<()> {
        if let Some((context, sample)) = self.recording.sample(index) {
            model.apply(Record::Context(context))?;
            model.apply(Record::Sample(sample))?;
        }
        Ok(())
    }

    fn show_progress(&self, model: &mut Model) {
        if let Some(playback) = &mut model.playback {
            playback.position = self.position;
            playback.watch_progress = if self.seeker.has_arrived() { None } else { Some(self.seeker.progress()) };
        }
    }

    fn go_to(&mut self, target: usize, shared: &Shared) -> Result<()> {
        if target == self.position {
            return Ok(());
        }
        let is_jump = target != self.position + 1;
        if is_jump {
            // The charts need the samples before the target too.
            let first = target.saturating_sub(history::CAPACITY);
            let mut rebuilt = Model::after_samples(first);
            for index in first..=target {
                self.read_sample(index, &mut rebuilt)?;
            }
            shared.model().take_samples_of(rebuilt);
        } else {
            self.read_sample(target, &mut shared.model())?;
        }
        self.position = target;
        self.seeker.seek(self.recording.traces_before(target));
        self.advance_watch(shared);
        // Figures from a moment ago can stay while the next are worked out, but not those from somewhere else.
        if is_jump && !self.seeker.has_arrived() {
            shared.model().watched = None;
        }
        Ok(())
    }

    /// Applies traces for one time slice, and shows the watch if that was enough.
    fn advance_watch(&mut self, shared: &Shared) {
        let deadline = clock::now() + TIME_SLICE;
        while !self.seeker.has_arrived() && clock::now() < deadline {
            self.seeker.step(&mut self.recording);
        }
        if self.seeker.has_arrived() {
            let mut summary = self.seeker.watch().map(WatchSummary::of);
            // Where the traces cover only a part of the watch, the stored report has the true figures.
            if let Some(stored) = &self.stored_report
                && summary.as_ref().is_none_or(|own| own.report.started == stored.started)
            {
                let mut timelines = summary.map(|own| own.timelines).unwrap_or_default();
                timelines.resize(stored.cpus.len(), Vec::new());
                summary = Some(WatchSummary::new(stored.clone(), timelines));
            }
            shared.model().watched = summary;
        }
        self.show_progress(&mut shared.model());
    }

    pub fn run(&mut self, shared: &Shared, queue: &RequestQueue) -> Result<Stop> {
        let mut shown_at = clock::now();
        loop {
            // Playing waits for the watch to catch up, and meanwhile the poller is only glanced at.
            let due = if self.seeker.has_arrived() { next_due(&shared.model(), shown_at) } else { Some(0) };
            if queue.poller.wait(due, &[])? == Woken::ByWaker {
                // A held key makes many requests, and only the place where they end is read.
                let mut target = self.position;
                for request in queue.requests.try_iter() {
                    if request == Request::Stop || shared.is_quitting() {
                        return Ok(Stop::Quit);
                    }
                    if request == Request::NextDemo
                        && let Some(demo) = shared.model().demo()
                    {
                        return Ok(Stop::ForDemo(demo.next()));
                    }
                    target = carry_out(&request, &mut shared.model(), target);
                }
                self.go_to(target, shared)?;
                shown_at = clock::now();
            } else if !self.seeker.has_arrived() {
                self.advance_watch(shared);
                shown_at = clock::now();
            } else if let Some(due) = due
                && clock::now() >= due
            {
                self.go_to(self.last().min(self.position + 1), shared)?;
                shared.model().is_paused = self.position == self.last();
                shown_at = due;
            }
            shared.redraw();
        }
    }
}

/// When the next sample is to be shown; never while paused.
fn next_due(model: &Model, shown_at: Nanos) -> Option<Nanos> {
    if model.is_paused {
        return None;
    }
    let interval = model.snapshot.as_ref().map_or(0, |snapshot| snapshot.interval);
    Some(shown_at.saturating_add((interval as f64 / model.playback.as_ref()?.speed) as Nanos))
}
