//! Plays, steps and seeks through the past, of a recording or of a live screen. It reads the samples without holding
//! the model, so keys never wait.

use super::{
    past::{End, Past},
    targets::{self, Marks, Target},
    watch_seeker::{Checkpoints, WatchSeeker},
};
use crate::{
    base::{
        units::{Nanos, SECOND},
        zone::Zone,
    },
    collect::clock::{self, Woken},
    recording::Demo,
    ui::{
        history,
        model::{Model, Playback, WatchSummary},
        shared::{Jump, Request, RequestQueue, Shared},
    },
    watch::Report,
};
use anyhow::Result;
use std::sync::Arc;

const SLOWEST: f64 = 0.125;
const FASTEST: f64 = 1024.0;
/// How long a watch's traces are applied before the next look at the requests.
const TIME_SLICE: Nanos = 50_000_000;
/// Between two looks for new samples.
const REFRESH_EVERY: Nanos = SECOND;

/// Why a player stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Quit,
    ForDemo(Demo),
}

pub struct Player<P: Past> {
    past: P,
    /// The sample on show; none while a live screen shows the present.
    position: Option<P::Position>,
    /// It has played to the end, and shows each new sample as it comes.
    is_following: bool,
    seeker: WatchSeeker,
    stored_report: Option<Report>,
}

impl<P: Past> Player<P> {
    pub fn new(mut past: P, checkpoints: Arc<Checkpoints>) -> Self {
        let stored_report = past.recording().and_then(|recording| recording.stored_report());
        Self { stored_report, past, position: None, is_following: false, seeker: WatchSeeker::new(checkpoints) }
    }

    /// Puts a replay's first frame into `model`.
    pub fn open_at(&mut self, position: P::Position, model: &mut Model) -> Result<()> {
        model.take_samples_of(self.rebuild(position)?);
        self.is_following = !model.is_paused && self.past.end() == End::Open && self.past.next(position).is_none();
        self.arrive_at(position);
        self.show_progress(model);
        Ok(())
    }

    /// The charts and the findings need the samples before the target too.
    fn rebuild(&mut self, target: P::Position) -> Result<Model> {
        let mut rebuilt = Model::default();
        let mut number = self.past.number(target);
        for position in self.past.lead_in(target, history::CAPACITY).into_iter().chain([target]) {
            if let Some((context, sample)) = self.past.sample(position) {
                rebuilt.replay(&context, &sample)?;
            }
        }
        // The number keeps a sample in its column of the charts. In a folder, the time has to stand in for it.
        if let Some(snapshot) = &rebuilt.snapshot {
            number.get_or_insert((snapshot.unix_time / snapshot.context().settings.delay.max(1)) as usize);
        }
        rebuilt.history.count = rebuilt.history.count.max(number.map_or(0, |number| number + 1));
        Ok(rebuilt)
    }

    fn arrive_at(&mut self, position: P::Position) {
        self.position = Some(position);
        if let Some((number, recording)) = self.past.number(position).zip(self.past.recording()) {
            self.seeker.seek(recording.traces_before(number));
        }
    }

    fn show_progress(&mut self, model: &mut Model) {
        let Some(playback) = &mut model.playback else { return };
        let number = self.position.and_then(|position| self.past.number(position));
        playback.sample_of = number.zip(self.past.recording()).map(|(number, file)| (number + 1, file.len()));
        playback.span = self.past.span();
        playback.breaks = self.past.breaks();
        playback.is_following = self.is_following && !model.is_paused;
        playback.watch_progress = if self.seeker.has_arrived() { None } else { Some(self.seeker.progress()) };
    }

    /// None is the present.
    fn go_to(&mut self, target: Option<P::Position>, shared: &Shared) -> Result<()> {
        if target == self.position {
            return Ok(());
        }
        let Some(target) = target else {
            self.position = None;
            shared.model().return_to_present();
            return Ok(());
        };
        let is_jump = self.position.is_none_or(|here| self.past.previous(target) != Some(here));
        if is_jump {
            let rebuilt = self.rebuild(target)?;
            let mut model = shared.model();
            if self.position.is_none() {
                model.leave_present(rebuilt, Playback { span: self.past.span(), ..Playback::default() });
            } else {
                model.take_samples_of(rebuilt);
            }
        } else if let Some((context, sample)) = self.past.sample(target) {
            let mut model = shared.model();
            if let Some(crossed) = model.replay(&context, &sample)? {
                let text = format!("After {}: {}", Zone::local().date_time(crossed.from), crossed.text());
                // A key that led here may have said something of its own.
                model.notice = model.notice.take().filter(|_| model.is_paused).or(Some(text));
            }
        }
        self.arrive_at(target);
        self.advance_watch(shared);
        // Figures from a moment ago can stay while the next are worked out, but not those from somewhere else.
        if is_jump && !self.seeker.has_arrived() {
            shared.model().watched = None;
        }
        Ok(())
    }

    /// Applies traces for one time slice, and shows the watch if that was enough.
    fn advance_watch(&mut self, shared: &Shared) {
        let Some(recording) = self.past.recording() else { return };
        let deadline = clock::now() + TIME_SLICE;
        while !self.seeker.has_arrived() && clock::now() < deadline {
            self.seeker.step(recording);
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
    }

    /// Returns the sample to show at the end, which on a live screen is none.
    fn reach_end(&mut self, shared: &Shared) -> Option<P::Position> {
        let end = self.past.end();
        self.is_following = end != End::Present;
        shared.model().is_paused = end == End::Closed;
        if end == End::Present { None } else { self.past.last().or(self.position) }
    }

    fn jump(&mut self, jump: &Jump, here: Option<P::Position>, shared: &Shared) -> Option<P::Position> {
        let model = shared.model();
        let (marks, shown_time) = (Marks::of(&model), model.snapshot.as_ref().map_or(0, |shown| shown.unix_time));
        drop(model);
        let target = match targets::find(jump, &mut self.past, here, shown_time, &marks) {
            Ok(Target::End) => return self.reach_end(shared),
            Ok(Target::Sample(target)) => target,
            Ok(Target::Nearest(target, why)) => {
                shared.notify(why);
                target
            }
            Err(why) => {
                shared.notify(why);
                return here;
            }
        };
        self.is_following = false;
        shared.model().is_paused = true;
        Some(target)
    }

    /// Returns the sample to show after `request`, given the one that the requests before it led to.
    fn carry_out(&mut self, request: &Request, here: Option<P::Position>, shared: &Shared) -> Option<P::Position> {
        match request {
            Request::Jump(jump) => return self.jump(jump, here, shared),
            Request::Pause => {
                self.is_following = false;
                let is_at_end =
                    self.past.end() == End::Closed && here.is_some_and(|here| self.past.next(here).is_none());
                let was_paused = shared.model().is_paused;
                shared.model().is_paused = !was_paused;
                // Playing on from the end starts again.
                if was_paused && is_at_end {
                    return self.past.first().or(here);
                }
            }
            Request::Faster | Request::Slower => {
                if let Some(playback) = &mut shared.model().playback {
                    let factor = if *request == Request::Faster { 2.0 } else { 0.5 };
                    playback.speed = (playback.speed * factor).clamp(SLOWEST, FASTEST);
                }
            }
            Request::Column(_) => shared.notify("The past holds only the events that were counted then."),
            _ => {}
        }
        here
    }

    fn play_next(&mut self, shared: &Shared) -> Result<()> {
        let next = self.position.and_then(|here| self.past.next(here));
        let is_last = next.is_none_or(|next| self.past.next(next).is_none());
        let target = if is_last { self.reach_end(shared) } else { next };
        self.go_to(target, shared)
    }

    /// When the next sample is to be shown.
    fn next_due(&self, model: &Model, shown_at: Nanos) -> Option<Nanos> {
        let playback = model.playback.as_ref().filter(|_| !model.is_paused && !self.is_following)?;
        let interval = model.snapshot.as_ref().map_or(0, |snapshot| snapshot.interval);
        Some(shown_at.saturating_add((interval as f64 / playback.speed) as Nanos))
    }

    /// Returns whether anything may have changed.
    fn refresh(&mut self, shared: &Shared) -> Result<bool> {
        let has_changed = self.past.refresh();
        if has_changed && self.is_following {
            let last = self.reach_end(shared);
            // A file that has just grown is likely to go on.
            shared.model().is_paused &= last == self.position;
            self.go_to(last, shared)?;
        }
        Ok(has_changed)
    }

    /// `on_growth` is called when there may be new samples.
    pub fn run(&mut self, shared: &Shared, queue: &RequestQueue, on_growth: impl Fn()) -> Result<Stop> {
        let mut shown_at = clock::now();
        let mut refresh_due = shown_at + REFRESH_EVERY;
        loop {
            // Playing waits for the watch to catch up, and meanwhile the poller is only glanced at.
            let due = if self.seeker.has_arrived() { self.next_due(&shared.model(), shown_at) } else { Some(0) };
            let until = self.position.map(|_| due.map_or(refresh_due, |due| due.min(refresh_due)));
            if queue.poller.wait(until, &[])? == Woken::ByWaker {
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
                    target = self.carry_out(&request, target, shared);
                }
                self.go_to(target, shared)?;
                shown_at = clock::now();
            } else if clock::now() >= refresh_due {
                refresh_due = clock::now() + REFRESH_EVERY;
                if !self.refresh(shared)? {
                    continue;
                }
                on_growth();
            } else if !self.seeker.has_arrived() {
                self.advance_watch(shared);
                shown_at = clock::now();
            } else if let Some(due) = due
                && clock::now() >= due
            {
                self.play_next(shared)?;
                shown_at = due;
            }
            self.show_progress(&mut shared.model());
            shared.redraw();
        }
    }
}
