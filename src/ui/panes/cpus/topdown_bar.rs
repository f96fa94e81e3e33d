//! One row's pipeline slots as a stacked bar, at either level of top-down.

use crate::{
    metrics::Snapshot,
    sample::Reason,
    ui::{draw::Theme, state::Level},
};
use ratatui::{
    style::Style,
    text::{Line, Span},
};

/// Without colour, there are too few shades for level 2.
const PLAIN_FILLS: [&str; 8] = ["#", "H", "x", "X", "=", "-", "M", "c"];
/// With colour, the second part of each pair. A full block would join the bars of neighbouring rows.
const HOLLOW: &str = "□";
/// The theme's series for each part of level 1. Useful work has the colour of what is good.
const SERIES: [usize; 4] = [1, 2, 3, 0];

fn style(theme: Theme, level: Level, part: usize) -> Style {
    theme.series(SERIES[part * SERIES.len() / level.keys().len()])
}

/// The colour of a figure's part of the bar, for its heading.
pub fn style_of(theme: Theme, level: Level, key: &str) -> Option<Style> {
    Some(style(theme, level, level.keys().iter().position(|own| *own == key)?))
}

fn fill(theme: Theme, level: Level, part: usize) -> &'static str {
    match level {
        Level::One if theme.has_colour() && !theme.is_ascii => theme.glyphs.bar,
        Level::One => theme.glyphs.shades[part],
        Level::Two if !theme.has_colour() || theme.is_ascii => PLAIN_FILLS[part],
        Level::Two => [theme.glyphs.bar, HOLLOW][part % 2],
    }
}

/// Each part's fill and heading.
pub fn legend(theme: Theme, snapshot: &Snapshot, level: Level) -> Vec<Span<'static>> {
    let evaluator = &snapshot.evaluator;
    let mut spans = Vec::new();
    for (part, metric) in level.keys().iter().filter_map(|key| evaluator.column_of(key)).enumerate() {
        let text = format!(" {} {} ", fill(theme, level, part), evaluator.heading(metric));
        spans.push(Span::styled(text, style(theme, level, part)));
    }
    spans
}

/// A space, and then the bar. One with a part missing would put the others in the wrong places.
pub fn bar(theme: Theme, snapshot: &Snapshot, level: Level, row: usize, length: usize) -> Line<'static> {
    let metrics: Vec<_> = level.keys().iter().filter_map(|key| snapshot.evaluator.column_of(key)).collect();
    let figures = || metrics.iter().map(|&metric| snapshot.row(row)[metric]);
    let Some(shares) = figures().map(|figure| figure.value()).collect::<Option<Vec<_>>>() else {
        let is_shared = figures().any(|figure| figure.missing() == Some(Reason::SharedCore));
        return Line::styled(if is_shared { " see its core" } else { "" }, theme.dim());
    };
    // Groups that took turns give shares that do not quite add up.
    let total: f64 = shares.iter().sum();
    let is_idle = metrics.iter().any(|&metric| snapshot.is_idle_ratio(row, metric));
    let mut line = Line::raw(" ");
    let mut sum = 0.0;
    let mut start = 0;
    for (part, share) in shares.into_iter().enumerate() {
        // Each end comes from the running sum, so that rounding does not add up.
        sum += share;
        let end = ((sum / total * length as f64).round() as usize).clamp(start, length);
        let style = if is_idle { theme.frame() } else { style(theme, level, part) };
        line.push_span(Span::styled(fill(theme, level, part).repeat(end - start), style));
        start = end;
    }
    line
}
