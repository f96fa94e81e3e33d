//! The list of events that match the search, and the description of one.

use crate::{
    events::{EventInfo, ListedEvent},
    output::explain::{Fact, code, event_facts},
    sample::Context,
    ui::{
        draw::{Canvas, Column, FRAME_COLUMNS, FRAME_ROWS, KEPT, Target, Theme, fit, labelled, render_table},
        model::Model,
        state::State,
    },
};
use ratatui::{
    text::{Line, Span},
    widgets::Row,
};

const NARROWEST_CODE: usize = 11;
/// 64 bits in hex. Only the name of a PMU, which stands in for a code, can be longer.
const WIDEST_CODE: usize = 18;

#[derive(Clone, Copy)]
enum Content {
    /// Of an event that has a column.
    Mark,
    Name,
    Code,
    Title,
}

fn span<'a>(theme: Theme, context: &Context, info: &'a EventInfo, content: Content, is_selected: bool) -> Span<'a> {
    let has_column = || context.plan.columns.events.iter().flatten().any(|name| info.is_named(name));
    match content {
        Content::Mark => Span::styled(if has_column() { "+" } else { "" }, theme.good().patch(Theme::BOLD)),
        Content::Name if is_selected => Span::styled(&info.event.mnemonic, theme.selected()),
        Content::Name if info.is_countable() => Span::raw(&info.event.mnemonic),
        Content::Name => Span::styled(&info.event.mnemonic, theme.dim()),
        Content::Code => Span::styled(code(info), theme.accent()),
        Content::Title => Span::styled(&info.event.title, theme.dim()),
    }
}

fn describe(theme: Theme, ListedEvent { table, info }: ListedEvent, width: usize) -> Vec<Line<'static>> {
    let name = Span::styled(format!("{}  ", info.event.mnemonic), theme.key());
    let mut lines = labelled(name, &info.event.title, Theme::BOLD, width);
    for Fact { label, text } in event_facts(table, info) {
        lines.extend(labelled(Span::styled(format!("{label:<13}"), theme.dim()), &text, Theme::PLAIN, width));
    }
    lines
}

pub fn selected_lines(theme: Theme, model: &Model, state: &State, width: usize) -> Vec<Line<'static>> {
    let Some(catalog) = &model.catalog else { return Vec::new() };
    match catalog.search(&state.search).get(state.cursor) {
        Some(&selected) => describe(theme, selected, width),
        None => Vec::new(),
    }
}

pub fn render_description(canvas: &mut Canvas, event: ListedEvent) {
    let lines = describe(canvas.theme, event, canvas.width().saturating_sub(FRAME_COLUMNS));
    let footnote = if lines.len() + FRAME_ROWS > canvas.height() { "e for all of it" } else { "" };
    canvas.framed(&[], footnote).paragraph(lines);
}

pub fn render_list(canvas: &mut Canvas, context: &Context, events: &[ListedEvent], state: &mut State) {
    let theme = canvas.theme;
    state.cursor = state.cursor.min(events.len().saturating_sub(1));
    let query = match state.search.as_str() {
        "" => " / searches names and descriptions".into(),
        search => format!(" with '{search}'"),
    };
    let title = [Span::styled("Events", theme.key()), Span::styled(query, theme.dim())];
    let inside = &mut canvas.framed(&title, &format!("{} of {}", events.len().min(state.cursor + 1), events.len()));
    if events.is_empty() {
        inside.text(0, 0, "No name matches. Enter adds what you typed, such as r01c2.", theme.dim());
    }
    state.page = inside.height();
    let visible = state.scroll.follow(state.cursor, events.len(), inside.height());
    // A code is never cut, since half of one is another event's.
    let code_width =
        events[visible.clone()].iter().map(|event| code(event.info).len()).fold(NARROWEST_CODE, usize::max);
    let code_width = code_width.min(WIDEST_CODE);
    let name_width = (inside.width() * 2 / 5).clamp(12, 48);
    let columns = fit(
        vec![
            Column::new(Content::Mark, "", KEPT, 1..=1),
            Column::new(Content::Name, "", KEPT, name_width..=name_width),
            Column::new(Content::Code, "", KEPT, code_width..=code_width),
            Column::new(Content::Title, "", KEPT, 1..=usize::MAX),
        ],
        inside.width(),
    );
    let row = |index: usize| {
        let span = |content| span(theme, context, events[index].info, content, index == state.cursor);
        (Target::Item(index), Row::new(columns.iter().map(|column| column.cell(theme, span(column.content)))))
    };
    render_table(inside, &columns, None, visible.map(row).collect());
}
