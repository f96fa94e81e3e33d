//! Opens a recording, a folder or a demo on the screen.

use super::{
    past::{Excerpt, Past},
    player::{Player, Stop},
    scan, targets,
    watch_seeker::Checkpoints,
};
use crate::{
    base::units::Nanos,
    config::View,
    events::{Catalog, VendorEvents},
    metrics::Grouping,
    recording::{Demo, Position, Recording, Timeline},
    ui::{
        draw::Theme,
        model::{Model, Playback},
        screen,
        shared::{RequestQueue, Shared},
        state::State,
    },
};
use anyhow::{Context as _, Result};
use std::{
    iter::successors,
    ops::RangeInclusive,
    sync::{Arc, mpsc},
    thread,
};

/// A demo opens this many samples before its end, so that its first screen has the fault and the time before it.
const DEMO_SAMPLES_LEFT: usize = 12;

pub struct Replay {
    excerpt: Excerpt,
    checkpoints: Arc<Checkpoints>,
    player: Player<Excerpt>,
}

/// A folder opens at its newest sample unless a time was given, and a file at its first whole one.
fn first_shown(excerpt: &mut Excerpt, is_demo: bool) -> Option<Position> {
    if is_demo {
        let last = excerpt.last()?;
        return Some(excerpt.timeline.back(last, DEMO_SAMPLES_LEFT - 1));
    }
    let mut reader = excerpt.clone();
    let is_whole = |position: &Position| reader.sample(*position).is_some();
    if excerpt.timeline.is_folder() && excerpt.from().is_none() {
        successors(excerpt.last(), |&later| excerpt.previous(later)).find(is_whole)
    } else {
        successors(excerpt.first(), |&earlier| excerpt.next(earlier)).find(is_whole)
    }
}

impl Replay {
    /// Also returns the model of its first frame.
    pub fn open(timeline: Timeline, times: RangeInclusive<Nanos>, demo: Option<Demo>) -> Result<(Self, Model)> {
        let mut model = Model::default();
        model.playback = Some(Playback { demo, scan_progress: Some(0.0), ..Playback::default() });
        let mut excerpt = Excerpt::new(timeline, times)?;
        let first = first_shown(&mut excerpt, demo.is_some()).context("no sample can be read: -b says why")?;
        // Whoever gives a time wants to see that moment.
        if let Some(from) = excerpt.from() {
            model.is_paused = true;
            model.notice = targets::remark_on(&mut excerpt, first, from);
        }
        let checkpoints = Arc::new(Checkpoints::new(excerpt.recording().map_or(0, |file| file.trace_count())));
        let mut player = Player::new(excerpt.clone(), checkpoints.clone());
        player.open_at(first, &mut model)?;
        if let Some(evaluator) = &model.stream.evaluator() {
            model.catalog = Some(Arc::new(Catalog::for_machine(&evaluator.context.machine, &VendorEvents::default())));
        }
        Ok((Self { excerpt, checkpoints, player }, model))
    }

    fn of_demo(demo: Demo) -> Result<(Self, Model)> {
        Self::open(Timeline::of(Recording::new(demo.source())?), 0..=Nanos::MAX, Some(demo))
    }

    /// Plays it, and then any demo that the user goes on to.
    pub fn run(mut self, shared: &Arc<Shared>, queue: &RequestQueue) -> Result<()> {
        loop {
            let Self { excerpt, checkpoints, mut player } = self;
            let for_scan = shared.clone();
            let (has_grown, growth) = mpsc::sync_channel(1);
            let scan = thread::Builder::new().name("pmctop-scan".into()).spawn(move || {
                if let Err(error) = scan::run(excerpt, &checkpoints, &for_scan, &growth) {
                    for_scan.notify(format!("The list of episodes is not whole: {error:#}"));
                }
            })?;
            let stop = player.run(shared, queue, move || _ = has_grown.try_send(()))?;
            let Stop::ForDemo(demo) = stop else { return Ok(()) };
            // It would write its marks into the next demo's timeline.
            let _ = scan.join();
            let (next, model) = Self::of_demo(demo)?;
            *shared.model() = model;
            shared.redraw();
            self = next;
        }
    }
}

/// It shows the samples that end at these `times`.
pub fn run_replay(
    timeline: Timeline,
    times: RangeInclusive<Nanos>,
    theme: Theme,
    view: View,
    grouping: Option<Grouping>,
) -> Result<()> {
    let (replay, model) = Replay::open(timeline, times, None)?;
    let subject = model.stream.evaluator().map(|evaluator| evaluator.context.plan.subject).unwrap_or_default();
    let state = State::at_start(view, subject).grouped_by(grouping);
    screen::show(model, state, theme, move |shared, queue| replay.run(shared, queue))
}

/// Without a `view`, it opens on the one that shows its fault.
pub fn run_demo(demo: Demo, theme: Theme, view: Option<View>) -> Result<()> {
    let (replay, model) = Replay::of_demo(demo)?;
    let mut state = State::for_demo(demo);
    state.view = view.unwrap_or(state.view);
    screen::show(model, state, theme, move |shared, queue| replay.run(shared, queue))
}
