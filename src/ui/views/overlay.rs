//! A box of text in the middle of any view.

use crate::{
    config::View,
    metrics::Snapshot,
    ui::{
        draw::{Canvas, FRAME_COLUMNS, FRAME_ROWS},
        model::Model,
        panes::{
            episodes, events,
            overlays::{
                detail, explain,
                help::{self, Cost},
                task_detail,
            },
            status::findings,
            watch::spikes,
        },
        state::{EpisodeList, Overlay, State},
    },
};
use ratatui::text::Span;

const WIDEST: usize = 100;
/// Any lower and it would have no frame.
const LOWEST: usize = 4;

/// An empty area in the middle.
fn popup<'a>(canvas: &'a mut Canvas, wanted_height: usize) -> Canvas<'a> {
    let (width, height) = (canvas.width().min(WIDEST), wanted_height.max(LOWEST).min(canvas.height()));
    let mut popup = canvas.part((canvas.width() - width) / 2, (canvas.height() - height) / 2, width, height);
    popup.clear();
    popup
}

pub fn draw(canvas: &mut Canvas, model: &Model, snapshot: Option<&Snapshot>, state: &mut State, cost: Option<Cost>) {
    let Some(overlay) = state.overlay else { return };
    let theme = canvas.theme;
    let columns = canvas.width().min(WIDEST).saturating_sub(FRAME_COLUMNS);
    let (title, lines) = match (overlay, snapshot) {
        (Overlay::Help, _) => ("Help", help::lines(theme, model, cost, columns)),
        // The selected host has given nothing.
        (_, None) => {
            state.overlay = None;
            return;
        }
        (Overlay::Episodes, _) => {
            let list = EpisodeList::of(model, state.episode.as_ref());
            return episodes::render(&mut popup(canvas, episodes::height(&list)), model, &list, state);
        }
        (Overlay::Explain, _) if state.view == View::Events => {
            ("Event", events::selected_lines(theme, model, state, columns))
        }
        (Overlay::Explain, Some(snapshot)) => {
            ("Explain", explain::lines(theme, snapshot, &state.row_list(snapshot), columns))
        }
        (Overlay::Detail, Some(snapshot)) => {
            ("Detail", detail::lines(theme, snapshot, state.row_list(snapshot).selected_row, columns))
        }
        (Overlay::Spike, _) => ("Spike", spikes::timeline(theme, state.opened_spike.as_ref(), columns)),
        (Overlay::Task, Some(snapshot)) => {
            let Some(opened) = &state.opened_task else { return };
            (
                if opened.pid.is_some() { "Process" } else { "Group" },
                task_detail::lines(theme, snapshot, opened, columns),
            )
        }
        (Overlay::Findings, Some(snapshot)) => ("Findings", findings::all_lines(theme, model, snapshot, columns)),
    };
    let wanted = lines.len() + FRAME_ROWS;
    let popup = &mut popup(canvas, wanted);
    let height = popup.height();
    // A page down keeps one line in view.
    state.page = height.saturating_sub(FRAME_ROWS + 1);
    let footnote = if wanted > height { "Down for more, Esc closes" } else { "Esc closes" };
    popup.framed(&[Span::styled(title, theme.key())], footnote).scrolled_paragraph(lines, &mut state.overlay_line);
}
