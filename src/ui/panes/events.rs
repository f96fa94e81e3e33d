//! The list of events that match the search, and the description of one.

use crate::{
    output::explain::{Fact, code, event_facts},
    sample::Context,
    ui::{
        canvas::{Canvas, FRAME_COLUMNS, FRAME_ROWS},
        click::Target,
        model::Model,
        state::{ListedEvent, State},
        text::labelled,
        theme::Theme,
    },
};
use ratatui::text::{Line, Span};

/// After the mark of an event that has a column.
const NAME_X: usize = 2;
const NARROWEST_CODE: usize = 11;
/// 64 bits in hex. Only the name of a PMU, which stands in for a code, can be longer.
const WIDEST_CODE: usize = 18;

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
    match state.events(catalog).get(state.cursor) {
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
    let code_x = NAME_X + name_width + 1;
    let title_x = code_x + code_width + 1;
    for (y, index) in visible.enumerate() {
        inside.on_click_of_line(y, Target::Item(index));
        let info = events[index].info;
        let style = if index == state.cursor {
            theme.selected()
        } else if info.is_countable() {
            Theme::PLAIN
        } else {
            theme.dim()
        };
        if context.plan.columns.events.iter().flatten().any(|name| info.is_named(name)) {
            inside.text(0, y, "+", theme.good().patch(Theme::BOLD));
        }
        inside.text_within(NAME_X, y, name_width, &info.event.mnemonic, style);
        inside.text_within(code_x, y, code_width, &code(info), theme.accent());
        inside.text_within(title_x, y, inside.width().saturating_sub(title_x), &info.event.title, theme.dim());
    }
}
