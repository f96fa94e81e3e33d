//! How the panes share the screen. A view only divides its area among panes, so any pane can serve in several views.

mod cpus;
mod events;
mod functions;
mod hosts;
mod overlay;
mod overview;
mod tasks;
mod watch;

use super::{
    draw::{Canvas, REST, length},
    host_table::HostTable,
    model::Model,
    panes::{
        hosts::render_silence,
        overlays::help::Cost,
        status::{footer, header, timeline},
    },
    state::State,
};
use crate::{collect::ThreadDetail, config::View};

pub fn draw(canvas: &mut Canvas, model: &Model, state: &mut State, cost: Option<Cost>) {
    let mut snapshot = model.snapshot.as_ref();
    if let Some(table) = &model.hosts {
        snapshot = snapshot.filter(|_| table.open == state.hosts.selected);
        state.await_host(snapshot.is_some());
    } else if snapshot.is_none() {
        return;
    }
    let shown_host = model.hosts.as_ref().filter(|_| state.view != View::Hosts).map(HostTable::open_row);
    let silent_host = shown_host.filter(|host| !host.is_current());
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
    let timeline_rows = usize::from(height >= 8 && model.playback.is_some() || silent_host.is_some());
    let footer_lines = footer::lines(canvas.theme, model, state, canvas.width());
    let footer_rows = if height < 5 { 0 } else { footer_lines.len().min(height / 4) };
    let [header_area, timeline_area, body_area, footer_area] =
        canvas.split_rows([length(header_rows), length(timeline_rows), REST, length(footer_rows)]);

    match (&model.hosts, snapshot) {
        (Some(table), _) if state.view == View::Hosts => {
            header::render_hosts(&mut canvas.within(header_area), model, table)
        }
        (_, Some(snapshot)) => header::render(&mut canvas.within(header_area), model, snapshot, state),
        (_, None) => {}
    }
    if let Some(host) = silent_host {
        render_silence(&mut canvas.within(timeline_area), host);
    } else if let Some(snapshot) = snapshot {
        timeline::render(&mut canvas.within(timeline_area), model, snapshot);
    }
    canvas.within(footer_area).paragraph(footer_lines);
    let named = model.findings().flat_map(|finding| &finding.tasks).map(|task| task.pid);
    state.thread_detail =
        ThreadDetail::BusiestAnd(named.chain(state.opened_task.iter().filter_map(|task| task.pid)).collect());
    let body = &mut canvas.within(body_area);
    match (state.view, snapshot) {
        (View::Hosts, _) | (_, None) => hosts::draw(body, model, state),
        (View::Overview, Some(snapshot)) => overview::draw(body, model, snapshot, state),
        (View::Cores | View::Cpus | View::Map, Some(snapshot)) => cpus::draw(body, model, snapshot, state),
        (View::Watch, _) => watch::draw(body, model, state),
        (View::Tasks, Some(snapshot)) => tasks::draw(body, model, snapshot, state),
        (View::Events, Some(snapshot)) => events::draw(body, model, snapshot, state),
        (View::Functions, _) => functions::draw(body, model, &mut state.functions, &state.search),
    }
    overlay::draw(body, model, snapshot, state, cost);
}
