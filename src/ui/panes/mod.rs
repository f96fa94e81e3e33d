//! The panes, one file each, and how they share the screen.

mod chart;
mod columns;
mod detail;
mod events;
mod explain;
mod findings;
mod footer;
mod header;
mod help;
mod map;
mod table;
mod tasks;
mod timeline;
mod watch;

pub use help::Cost;

use super::{
    canvas::{Canvas, Line, span},
    model::Model,
    state::{Overlay, State, View},
    theme::Theme,
};
use crate::metrics::Snapshot;

const SMALLEST_CHART: usize = 7;
const WIDEST_OVERLAY: usize = 100;

fn metric_title(theme: Theme, snapshot: &Snapshot, metric: usize) -> Line {
    let definition = &snapshot.evaluator.metrics[metric].definition;
    vec![span(&definition.title, theme.key()), span(format!("  {}", definition.key), theme.dim())]
}

/// The rows or the map, then the charts in what is left, then the findings.
fn overview(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, state: &mut State) {
    let notes = findings::lines(canvas.theme, model, snapshot, canvas.width.saturating_sub(1));
    let noted = notes.len().min(canvas.height / 3);
    let room = canvas.height - noted;
    let wanted = if state.view == View::Map {
        map::height(snapshot, state, canvas.width, room)
    } else {
        state.rows(snapshot).len().max(1) + table::MARGINS
    };
    // A long list gives up a third to the charts if it has to scroll anyway; the map gives up nothing.
    let listed = match wanted + SMALLEST_CHART {
        _ if state.hides_charts => room,
        both if both <= room => wanted,
        _ if wanted > room && room >= 3 * SMALLEST_CHART && state.view != View::Map => room - room / 3,
        _ => room,
    };
    match state.view {
        View::Map => map::render(&mut canvas.rows(0, listed), snapshot, state),
        _ => table::render(&mut canvas.rows(0, listed), model, snapshot, state),
    }
    chart::render(&mut canvas.rows(listed, room - listed), model, snapshot, state);
    findings::render(&mut canvas.rows(room, noted), &notes);
}

fn overlay(canvas: &mut Canvas, state: &mut State, title: &str, lines: impl FnOnce(Theme, &State, usize) -> Vec<Line>) {
    let width = canvas.width.min(WIDEST_OVERLAY);
    let lines = lines(canvas.theme, state, width.saturating_sub(4));
    let height = (lines.len() + 2).max(4).min(canvas.height);
    let mut area = canvas.part((canvas.width - width) / 2, (canvas.height - height) / 2, width, height);
    area.clear();
    state.page = height.saturating_sub(3);
    let footnote = if lines.len() + 2 > height { "Down for more, Esc closes" } else { "Esc closes" };
    area.framed(&[span(title, area.theme.key())], footnote).lines(&lines, &mut state.overlay_line);
}

pub fn draw(canvas: &mut Canvas, model: &Model, state: &mut State, cost: Option<Cost>) {
    let Some(snapshot) = &model.snapshot else { return };
    // A tiny window spends its lines on figures.
    let top = match canvas.height {
        ..5 => 0,
        5..8 => 1,
        _ => 2 + usize::from(model.playback.is_some()),
    };
    header::render(&mut canvas.rows(0, top.min(2)), model, snapshot, state);
    timeline::render(&mut canvas.rows(2, top.saturating_sub(2)), model, snapshot);
    let foot = if canvas.height < 5 { Vec::new() } else { footer::lines(canvas.theme, model, state, canvas.width) };
    let bottom = canvas.height - foot.len().min(canvas.height / 4);
    canvas.rows(bottom, foot.len()).lines(&foot, &mut 0);

    let body = &mut canvas.rows(top, bottom - top);
    match state.view {
        View::Cores | View::Cpus | View::Map => overview(body, model, snapshot, state),
        View::Watch => watch::render(body, model, state),
        View::Tasks => tasks::render(body, model, snapshot, state),
        View::Events => events::render(body, model, snapshot, state),
    }
    match state.overlay {
        Some(Overlay::Help) => overlay(body, state, "Help", |theme, _, width| help::lines(theme, model, cost, width)),
        Some(Overlay::Explain) if state.view == View::Events => {
            overlay(body, state, "Event", |theme, state, width| events::selected_lines(theme, model, state, width))
        }
        Some(Overlay::Explain) => {
            overlay(body, state, "Explain", |theme, state, width| explain::lines(theme, snapshot, state, width))
        }
        Some(Overlay::Detail) => {
            overlay(body, state, "Detail", |theme, state, width| detail::lines(theme, snapshot, state, width))
        }
        Some(Overlay::Findings) => {
            overlay(body, state, "Findings", |theme, _, width| findings::all_lines(theme, model, snapshot, width))
        }
        None => {}
    }
}
