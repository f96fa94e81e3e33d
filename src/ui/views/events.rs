//! The Events view: a live search of the catalogue, with the selected event explained below.

use crate::{
    metrics::Snapshot,
    ui::{
        draw::{Canvas, REST, length},
        model::Model,
        panes::events,
        state::State,
    },
};

/// The description's height at most, and the view's at least for there to be one.
const DESCRIPTION_ROWS: usize = 14;

pub fn draw(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, state: &mut State) {
    let Some(catalog) = &model.catalog else { return };
    let found = catalog.search(&state.search);
    let height = canvas.height();
    let description_rows = if height >= DESCRIPTION_ROWS { DESCRIPTION_ROWS.min(height / 2) } else { 0 };
    let [list_area, description_area] = canvas.split_rows([REST, length(description_rows)]);
    events::render_list(&mut canvas.within(list_area), model.latest_context(snapshot), &found, state);
    if let Some(&selected) = found.get(state.cursor) {
        events::render_description(&mut canvas.within(description_area), selected);
    }
}
