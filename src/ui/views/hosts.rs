//! The Hosts view: a row for each host, and below them the selected one in full.

use crate::ui::{
    draw::{Canvas, REST, Theme, length, paragraph},
    model::Model,
    panes::hosts,
    state::State,
};
use ratatui::text::Span;

const INTRODUCTION: &str = "This view has a row for each machine of a rack. Start pmctop with --host a,b or with \
                            --hosts FILE, and it reaches them through your own ssh.";
const SELECTED_ROWS: usize = 6;
/// In a lower window, the table gets every row.
const HEIGHT_FOR_SELECTED: usize = 12;

pub fn draw(canvas: &mut Canvas, model: &Model, state: &mut State) {
    let Some(table) = &model.hosts else {
        let inside = &mut canvas.framed(&[Span::styled("Hosts", canvas.theme.key())], "");
        return inside.paragraph(paragraph(INTRODUCTION, Theme::PLAIN, inside.width()));
    };
    let selected_rows = if canvas.height() >= HEIGHT_FOR_SELECTED { SELECTED_ROWS } else { 0 };
    let [table_area, selected_area] = canvas.split_rows([REST, length(selected_rows)]);
    hosts::render_list(&mut canvas.within(table_area), table, state);
    hosts::render_selected(&mut canvas.within(selected_area), &table.rows[state.hosts.selected]);
}
