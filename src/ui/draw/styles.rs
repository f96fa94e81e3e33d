//! How things look that several panes show.

use super::theme::Theme;
use crate::{
    metrics::{Figure, Snapshot},
    watch::report::Verdict,
};
use ratatui::{
    style::Style,
    text::{Line, Span},
};

/// `share` runs from 0 to 1. ratatui's gauges cannot stand in a table's cell.
pub fn bar(theme: Theme, length: usize, share: f64, style: Style) -> Line<'static> {
    let filled = ((share * length as f64).round() as usize).min(length);
    Line::from(vec![
        Span::styled(theme.glyphs.bar.repeat(filled), style),
        Span::styled(theme.glyphs.dot.repeat(length - filled), theme.frame()),
    ])
}

/// A figure that is absent or zero recedes.
pub fn figure_style(theme: Theme, figure: Figure, base: Style) -> Style {
    if figure.value().is_none_or(|value| value == 0.0) { theme.dim() } else { base }
}

pub fn metric_title(theme: Theme, snapshot: &Snapshot, metric: usize) -> [Span<'_>; 2] {
    let definition = &snapshot.evaluator.metrics[metric].definition;
    [Span::styled(&definition.title, theme.key()), Span::styled(format!("  {}", definition.key), theme.dim())]
}

pub fn verdict_style(theme: Theme, verdict: Verdict) -> Style {
    let colour = match verdict {
        Verdict::Exclusive => theme.good(),
        Verdict::Disturbed => theme.bad(),
        Verdict::Unknown => theme.warn(),
    };
    colour.patch(Theme::BOLD)
}
