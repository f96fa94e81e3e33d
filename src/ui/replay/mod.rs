//! Shows a recording on the screen.

mod player;
mod scan;
mod watch_seeker;

use super::{
    draw::Theme,
    model::{Model, Playback},
    screen,
    shared::{RequestQueue, Shared},
    state::State,
};
use crate::{
    config::View,
    events::{Catalog, VendorEvents},
    metrics::Grouping,
    recording::{Demo, Recording},
};
use anyhow::Result;
use player::{Player, Stop};
use std::{sync::Arc, thread};
use watch_seeker::Checkpoints;

/// A demo opens this many samples before its end, so that its first screen has the fault and the time before it.
const DEMO_SAMPLES_LEFT: usize = 12;

struct Replay {
    recording: Recording,
    checkpoints: Arc<Checkpoints>,
    player: Player,
}

impl Replay {
    /// Also returns the model of its first frame.
    fn open(recording: Recording, demo: Option<Demo>) -> Result<(Self, Model)> {
        let mut model = Model::default();
        model.playback = Some(Playback { length: recording.len(), speed: 1.0, demo, ..Playback::default() });
        let checkpoints = Arc::new(Checkpoints::new(recording.trace_count()));
        let first = if demo.is_some() { recording.len().saturating_sub(DEMO_SAMPLES_LEFT) } else { 0 };
        let player = Player::start(recording.clone(), first, checkpoints.clone(), &mut model)?;
        if let Some(evaluator) = &model.stream.evaluator() {
            model.catalog = Some(Arc::new(Catalog::for_machine(&evaluator.context.machine, &VendorEvents::default())));
        }
        Ok((Self { recording, checkpoints, player }, model))
    }

    /// Plays it, and then any demo that the user goes on to.
    fn run(mut self, shared: &Arc<Shared>, queue: &RequestQueue) -> Result<()> {
        loop {
            let Self { recording, checkpoints, mut player } = self;
            let for_scan = shared.clone();
            let scan = thread::Builder::new()
                .name("pmctop-scan".into())
                .spawn(move || scan::run(recording, &checkpoints, &for_scan))?;
            let Stop::ForDemo(demo) = player.run(shared, queue)? else { return Ok(()) };
            // It would write its marks into the next demo's timeline.
            let _ = scan.join();
            let (next, model) = Self::open(Recording::new(demo.source())?, Some(demo))?;
            *shared.model() = model;
            shared.redraw();
            self = next;
        }
    }
}

pub fn run_replay(recording: Recording, theme: Theme, view: View, grouping: Option<Grouping>) -> Result<()> {
    let (replay, model) = Replay::open(recording, None)?;
    let subject = model.stream.evaluator().map(|evaluator| evaluator.context.plan.subject).unwrap_or_default();
    let state = State::at_start(view, subject).grouped_by(grouping);
    screen::show(model, state, theme, move |shared, queue| replay.run(shared, queue))
}

/// Without a `view`, it opens on the one that shows its fault.
pub fn run_demo(demo: Demo, theme: Theme, view: Option<View>) -> Result<()> {
    let (replay, model) = Replay::open(Recording::new(demo.source())?, Some(demo))?;
    let mut state = State::for_demo(demo);
    state.view = view.unwrap_or(state.view);
    screen::show(model, state, theme, move |shared, queue| replay.run(shared, queue))
}
