//! Shows a recording on the screen.

mod player;
mod scan;
mod watch_seeker;

use super::{
    model::{Model, Playback},
    screen,
    state::State,
    theme::Theme,
    view::View,
};
use crate::{
    events::{Catalog, VendorEvents},
    recording::Recording,
    sample::Subject,
};
use anyhow::Result;
use player::Player;
use std::{sync::Arc, thread};
use watch_seeker::Checkpoints;

pub fn run_replay(recording: Recording, theme: Theme, view: View) -> Result<()> {
    let mut model = Model::default();
    model.playback = Some(Playback { length: recording.len(), speed: 1.0, ..Playback::default() });
    let checkpoints = Arc::new(Checkpoints::new(recording.trace_count()));
    let mut player = Player::start(recording.clone(), checkpoints.clone(), &mut model)?;

    let mut subject = Subject::default();
    if let Some(evaluator) = &model.evaluator {
        subject = evaluator.context.plan.subject;
        model.catalog = Some(Arc::new(Catalog::for_machine(&evaluator.context.machine, &VendorEvents::default())));
    }
    let state = State::at_start(view, subject);
    screen::show(model, state, theme, move |shared, queue| {
        let for_scan = shared.clone();
        thread::Builder::new()
            .name("pmctop-scan".into())
            .spawn(move || scan::run(recording, &checkpoints, &for_scan))?;
        player.run(shared, queue)
    })
}
