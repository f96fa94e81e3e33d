//! The Cores, CPUs and Map views: the rows or the map, then the charts in what is left, then the findings.

use crate::{
    config::View,
    metrics::Snapshot,
    ui::{
        draw::{Canvas, REST, length},
        model::Model,
        panes::{
            chart,
            cpus::{map, table},
            status::findings,
        },
        state::State,
    },
};

/// How much of `room` goes to a table or map that would like `wanted` rows.
fn list_height(state: &State, wanted: usize, room: usize) -> usize {
    if state.hides_charts {
        room
    } else if wanted + chart::LOWEST <= room {
        wanted.max(room.saturating_sub(chart::HIGHEST))
    } else if wanted > room && room >= 3 * chart::LOWEST && state.view != View::Map {
        // A table that has to scroll anyway gives up a third to the charts.
        room - room / 3
    } else {
        room
    }
}

pub fn draw(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, state: &mut State) {
    let list = state.row_list(snapshot);
    let notes = findings::lines(canvas.theme, model, snapshot, canvas.width().saturating_sub(1));
    let note_rows = notes.len().min(canvas.height() / 3);
    let room = canvas.height() - note_rows;
    let wanted = match state.view {
        View::Map => map::height(snapshot, &list, canvas.width(), room),
        _ => table::height(&list),
    };
    let [list_area, chart_area, note_area] =
        canvas.split_rows([length(list_height(state, wanted, room)), REST, length(note_rows)]);
    match state.view {
        View::Map => map::render(&mut canvas.within(list_area), model, snapshot, &list, state),
        _ => table::render(&mut canvas.within(list_area), model, snapshot, &list, state),
    }
    let charted = chart::row_and_threads(canvas.theme, snapshot, list.selected_row);
    chart::render(&mut canvas.within(chart_area), model, snapshot, &charted, list.selected_metric);
    findings::render(&mut canvas.within(note_area), notes);
}
