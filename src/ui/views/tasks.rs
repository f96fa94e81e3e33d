//! The Tasks view: who is behind the CPUs' figures, above the findings.

use crate::{
    metrics::Snapshot,
    ui::{
        draw::{Canvas, REST, length},
        model::Model,
        panes::{status::findings, tasks::list},
        state::State,
    },
};

pub fn draw(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, state: &mut State) {
    let notes = findings::lines(canvas.theme, model, snapshot, canvas.width().saturating_sub(1));
    let [list_area, note_area] = canvas.split_rows([REST, length(notes.len().min(canvas.height() / 4))]);
    list::render(&mut canvas.within(list_area), model, snapshot, state);
    findings::render(&mut canvas.within(note_area), notes);
}
