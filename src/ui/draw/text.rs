//! Prepares text for ratatui: makes it safe to draw, and wraps it, since a pane's height can depend on its lines.

use super::theme::Theme;
use crate::base::text::{printable, width, wrap};
use ratatui::{
    style::Style,
    text::{Line, Span},
};
use unicode_width::UnicodeWidthChar;

/// All text passes here, so that none can drive or rearrange the terminal, or be other than ASCII where that is asked for.
/// It also takes on no style from the cells that it is drawn over, as it otherwise would.
pub fn drawable<'a>(theme: Theme, line: impl Into<Line<'a>>) -> Line<'a> {
    let mut line = line.into();
    let is_ours = |glyph| matches!(glyph, ' '..='~') || !theme.is_ascii && matches!(glyph, '·' | '─'..='□');
    let is_safe = |span: &Span| span.content.chars().all(is_ours);
    line.spans.retain(|span| !span.content.is_empty());
    for span in &mut line.spans {
        span.style = Style::reset().patch(line.style).patch(span.style);
    }
    if line.spans.iter().all(is_safe) {
        return Line::from(line.spans);
    }
    let mut spans = Vec::new();
    for span in line.spans {
        let style = span.style;
        if is_safe(&span) {
            spans.push(span);
            continue;
        }
        // Terminals disagree about the width of joined characters, and ratatui joins none across spans.
        for glyph in printable(&span.content).chars() {
            match glyph.width().unwrap_or(0) {
                0 => {}
                columns if theme.is_ascii && !glyph.is_ascii() => spans.push(Span::styled("?".repeat(columns), style)),
                _ => spans.push(Span::styled(glyph.to_string(), style)),
            }
        }
    }
    Line::from(spans)
}

/// `Line::width` looks every character up in a table, and most text is ASCII.
pub fn line_width(line: &Line) -> usize {
    line.spans.iter().map(|span| width(&span.content)).sum()
}

/// Cut to `columns`, with a mark if it was. `line` is `drawable` already.
pub fn cut(theme: Theme, mut line: Line<'_>, columns: usize) -> Line<'_> {
    if line_width(&line) <= columns {
        return line;
    }
    let mut room = columns.saturating_sub(1);
    for span in std::mem::take(&mut line.spans) {
        if let Some(left) = room.checked_sub(span.width()) {
            room = left;
            line.push_span(span);
            continue;
        }
        // A wide character has a span to itself, and is left out whole.
        let is_narrow = |glyph: &char| glyph.width() == Some(1);
        let start: String = span.content.chars().take_while(is_narrow).take(room).collect();
        line.push_span(Span::styled(start + theme.glyphs.more, span.style));
        break;
    }
    line
}

/// Those of `parts` that fit whole in `room`, each with `gap` blanks before it. Half a number would be a wrong one.
pub fn fitting<'a>(parts: impl IntoIterator<Item = Span<'a>>, gap: usize, mut room: usize) -> Vec<Span<'a>> {
    let mut spans = Vec::new();
    for part in parts {
        if let Some(left) = room.checked_sub(gap + width(&part.content)) {
            room = left;
            spans.extend([Span::raw(" ".repeat(gap)), part]);
        }
    }
    spans
}

/// `text` wrapped to `columns`, after a label that the later lines are indented by.
pub fn labelled(label: Span<'static>, text: &str, style: Style, columns: usize) -> Vec<Line<'static>> {
    let indent = width(&label.content);
    let mut lines = Vec::new();
    for piece in wrap(text, columns.saturating_sub(indent)) {
        let start = if lines.is_empty() { label.clone() } else { Span::styled(" ".repeat(indent), style) };
        lines.push(Line::from(vec![start, Span::styled(piece, style)]));
    }
    lines
}

pub fn paragraph(text: &str, style: Style, columns: usize) -> Vec<Line<'static>> {
    labelled(Span::styled("", Theme::PLAIN), text, style, columns)
}
