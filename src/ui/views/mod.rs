//! How the panes share the screen. A view only divides its area among panes, so any pane can serve in several views.

mod cpus;
mod events;
mod functions;
mod overlay;
mod overview;
mod tasks;
mod watch;

use super::{
    draw::{Canvas, REST, length},
    model::Model,
    panes::{
        overlays::help::Cost,
        status::{footer, header, timeline},
    },
    state::State,
};
use crate::{collect::ThreadDetail, config::View};

pub fn draw(canvas: &mut Canvas, model: &Model, state: &mut State, cost: Option<Cost>) {
    let Some(snapshot) = &model.snapshot else { return };
    if let Some(demo) = model.demo().filter(|&demo| state.demo != Some(demo)) {
        *state = State::for_demo(demo);
    }
    // A tiny window spends its lines on figures, once it has said that they are emulated.
    let height = canvas.height();
    let header_rows = match height {
        ..5 => usize::from(model.demo().is_some()),
        5..8 => 1,
        _ => 2,
    };
    let timeline_rows = if height >= 8 && model.playback.is_some() { 1 } else { 0 };
    let footer_lines = footer::lines(canvas.theme, model, state, canvas.width());
    let footer_rows = if height < 5 { 0 } else { footer_lines.len().min(height / 4) };
    let [header_area, timeline_area, body_area, footer_area] =
        canvas.split_rows([length(header_rows), length(timeline_rows), REST, length(footer_rows)]);

    header::render(&mut canvas.within(header_area), model, snapshot, state);
    timeline::render(&mut canvas.within(timeline_area), model, snapshot);
    canvas.within(footer_area).paragraph(footer_lines);
    let named = model.findings().flat_map(|finding| &finding.tasks).map(|task| task.pid);
    state.thread_detail =
        ThreadDetail::BusiestAnd(named.chain(state.opened_task.iter().filter_map(|task| task.pid)).collect());
    let body = &mut canvas.within(body_area);
    match state.view {
        View::Overview => overview::draw(body, model, snapshot, state),
        View::Cores | View::Cpus | View::Map => cpus::draw(body, model, snapshot, state),
        View::Watch => watch::draw(body, model, state),
        View::Tasks => tasks::draw(body, model, snapshot, state),
        View::Events => events::draw(body, model, snapshot, state),
        View::Functions => functions::draw(body, model, &mut state.functions, &state.search),
    }
    overlay::draw(body, model, snapshot, state, cost);
}
