//! Reads all of a replay once, while it already plays, for its episodes and the worst gap of its watch.

use super::{
    past::{Excerpt, Past},
    watch_seeker::{Checkpoints, WatchState},
};
use crate::{
    base::units::{Nanos, SECOND},
    collect::clock,
    findings::{Episodes, Stream, WARM_UP_SAMPLES},
    recording::Position,
    ui::shared::Shared,
    watch::Watch,
};
use anyhow::Result;
use std::sync::mpsc::Receiver;

/// Of a long folder that opens at its end, this much is read first, so that last night's episodes come soon.
const LATEST_PART: Nanos = 12 * 3600 * SECOND;
const SHOW_EVERY: Nanos = SECOND / 2;

struct Scan<'a> {
    excerpt: Excerpt,
    checkpoints: &'a Checkpoints,
    shared: &'a Shared,
    /// The latest sample that was read.
    position: Option<Position>,
    stream: Stream,
    episodes: Episodes,
    watch: WatchState,
    longest_gap: Nanos,
    longest_gap_at: Option<Nanos>,
}

impl<'a> Scan<'a> {
    fn new(excerpt: Excerpt, checkpoints: &'a Checkpoints, shared: &'a Shared) -> Self {
        Self {
            excerpt,
            checkpoints,
            shared,
            position: None,
            stream: Stream::default(),
            episodes: Episodes::default(),
            watch: WatchState::default(),
            longest_gap: 0,
            longest_gap_at: None,
        }
    }

    /// Returns the time of the sample, or none after the last.
    fn read_next(&mut self) -> Result<Option<Nanos>> {
        let Some(position) = self.excerpt.timeline.next_within(self.position, &self.excerpt.times) else {
            return Ok(None);
        };
        if let Some(breaks) = self.excerpt.timeline.entry(self.position.replace(position), position) {
            self.episodes.interrupt(breaks);
            // A finding needs some intervals before it is reported, and they may lie before the chosen times.
            for (context, sample) in self.excerpt.timeline.samples_before(position, WARM_UP_SAMPLES) {
                self.stream.set_context(&context)?;
                self.stream.observe(sample);
            }
        }
        let time = self.excerpt.period(position).unwrap_or_default().to;
        if let Some(recording) = self.excerpt.recording() {
            while self.watch.traces < recording.traces_before(position.index) {
                self.watch.apply_next(recording);
                self.checkpoints.offer(&self.watch);
            }
        }
        let gap = self.watch.watch.as_ref().map_or(0, Watch::latest_worst);
        if gap > self.longest_gap {
            (self.longest_gap, self.longest_gap_at) = (gap, Some(time));
        }
        if let Some((context, sample)) = self.excerpt.sample(position) {
            self.stream.set_context(&context)?;
            if let Some(observed) = self.stream.observe(sample) {
                self.episodes.add(&observed);
            }
        }
        Ok(Some(time))
    }

    fn show_marks(&self) {
        let episodes = self.episodes.clone();
        let mut model = self.shared.model();
        model.episodes = Some(episodes);
        if let Some(playback) = &mut model.playback {
            playback.worst_gap = self.longest_gap_at;
        }
    }

    fn show_progress(&self, progress: Option<f64>) {
        if let Some(playback) = &mut self.shared.model().playback {
            playback.scan_progress = progress;
        }
        self.shared.redraw();
    }

    /// `on_progress` gets the time that it has reached, now and then.
    fn read_to_end(&mut self, on_progress: impl Fn(&Self, Nanos)) -> Result<()> {
        let mut shown_at = clock::now();
        while let Some(time) = self.read_next()? {
            if clock::now() >= shown_at + SHOW_EVERY {
                on_progress(self, time);
                shown_at = clock::now();
            }
        }
        self.show_marks();
        Ok(())
    }
}

/// It reads on whenever `growth` has a message, and ends when that has no sender.
pub fn run(excerpt: Excerpt, checkpoints: &Checkpoints, shared: &Shared, growth: &Receiver<()>) -> Result<()> {
    let span = excerpt.span();
    let reads_latest_first =
        excerpt.timeline.is_folder() && excerpt.from().is_none() && span.length() > 2 * LATEST_PART;
    if reads_latest_first {
        let latest = Excerpt { times: span.to - LATEST_PART..=span.to, ..excerpt.clone() };
        Scan::new(latest, checkpoints, shared).read_to_end(|scan, _| scan.show_marks())?;
    }
    let mut scan = Scan::new(excerpt, checkpoints, shared);
    scan.read_to_end(|scan, time| {
        if !reads_latest_first {
            scan.show_marks();
        }
        scan.show_progress(Some(time.saturating_sub(span.from) as f64 / span.length().max(1) as f64));
    })?;
    let warnings = scan.excerpt.timeline.warnings();
    if !warnings.is_empty() {
        shared.notify(warnings.join(". "));
    }
    scan.show_progress(None);
    for () in growth {
        scan.excerpt.refresh();
        scan.episodes.forget_before(scan.excerpt.span().from);
        scan.read_to_end(|_, _| {})?;
        shared.redraw();
    }
    Ok(())
}
