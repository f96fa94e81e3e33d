//! One row's pipeline slots as a stacked bar, at either level of top-down.

use crate::{
    machine::TopdownMethod,
    metrics::Snapshot,
    sample::Reason,
    ui::{canvas::Canvas, theme::Theme},
};
use ratatui::{style::Style, text::Span};

/// In the order in which the bar stacks them. Each part of level 1 is two of level 2.
const LEVEL_1: [&str; 4] = ["retiring_pct", "bad_speculation_pct", "frontend_bound_pct", "backend_bound_pct"];
const LEVEL_2: [&str; 8] = [
    "light_ops_pct",
    "heavy_ops_pct",
    "mispredict_pct",
    "machine_clears_pct",
    "fetch_latency_pct",
    "fetch_bandwidth_pct",
    "memory_bound_pct",
    "core_bound_pct",
];
/// Without colour, there are too few shades for level 2.
const PLAIN_FILLS: [&str; 8] = ["#", "H", "x", "X", "=", "-", "M", "c"];
/// With colour, the second part of each pair. A full block would join the bars of neighbouring rows.
const HOLLOW: &str = "□";
/// The theme's series for each part of level 1. Useful work has the colour of what is good.
const SERIES: [usize; 4] = [1, 2, 3, 0];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    One,
    Two,
}

impl Level {
    /// The deepest whose figures are all among the columns.
    pub fn shown(snapshot: &Snapshot) -> Option<Self> {
        let evaluator = &snapshot.evaluator;
        let has_column = |key: &&str| evaluator.column_of(key).is_some_and(|metric| evaluator.is_available(metric));
        [Self::Two, Self::One].into_iter().find(|level| level.keys().iter().all(has_column))
    }

    pub fn preset(self) -> &'static str {
        match self {
            Self::One => "topdown",
            Self::Two => "topdown2",
        }
    }

    /// Whether the processor has a level below this one.
    pub fn has_next(self, snapshot: &Snapshot) -> bool {
        self == Self::One && TopdownMethod::has_level_2(&snapshot.context().machine)
    }

    fn keys(self) -> &'static [&'static str] {
        match self {
            Self::One => &LEVEL_1,
            Self::Two => &LEVEL_2,
        }
    }

    /// A replay cannot change what was counted, so it has no keys to mention.
    pub fn heading(self, snapshot: &Snapshot, is_live: bool) -> &'static str {
        match self {
            Self::One if is_live && self.has_next(snapshot) => " slots; Enter goes down",
            Self::Two if is_live => " slots; Esc goes up",
            _ => " pipeline slots",
        }
    }

    fn style(self, theme: Theme, part: usize) -> Style {
        theme.series(SERIES[part * LEVEL_1.len() / self.keys().len()])
    }

    /// The colour of a figure's part of the bar, for its heading.
    pub fn style_of(self, theme: Theme, key: &str) -> Option<Style> {
        Some(self.style(theme, self.keys().iter().position(|own| *own == key)?))
    }

    fn fill(self, theme: Theme, part: usize) -> &'static str {
        match self {
            Self::One if theme.has_colour() && !theme.is_ascii => theme.glyphs.bar,
            Self::One => theme.glyphs.shades[part],
            Self::Two if !theme.has_colour() || theme.is_ascii => PLAIN_FILLS[part],
            Self::Two => [theme.glyphs.bar, HOLLOW][part % 2],
        }
    }

    /// Each part's fill and heading.
    pub fn legend(self, theme: Theme, snapshot: &Snapshot) -> Vec<Span<'static>> {
        let evaluator = &snapshot.evaluator;
        let mut spans = Vec::new();
        for (part, metric) in self.keys().iter().filter_map(|key| evaluator.column_of(key)).enumerate() {
            let text = format!(" {} {} ", self.fill(theme, part), evaluator.heading(metric));
            spans.push(Span::styled(text, self.style(theme, part)));
        }
        spans
    }

    /// Fills the first line of the canvas. A bar with a part missing would put the others in the wrong places.
    pub fn render(self, canvas: &mut Canvas, snapshot: &Snapshot, row: usize) {
        let theme = canvas.theme;
        let metrics: Vec<_> = self.keys().iter().filter_map(|key| snapshot.evaluator.column_of(key)).collect();
        let figures = || metrics.iter().map(|&metric| snapshot.row(row)[metric]);
        let Some(shares) = figures().map(|figure| figure.value()).collect::<Option<Vec<_>>>() else {
            if figures().any(|figure| figure.missing() == Some(Reason::SharedCore)) {
                canvas.text(0, 0, "see its core", theme.dim());
            }
            return;
        };
        // Groups that took turns give shares that do not quite add up.
        let total: f64 = shares.iter().sum();
        let is_idle = metrics.iter().any(|&metric| snapshot.is_idle_ratio(row, metric));
        let mut sum = 0.0;
        let mut start = 0;
        for (part, share) in shares.into_iter().enumerate() {
            // Each end comes from the running sum, so that rounding does not add up.
            sum += share;
            let end = (sum / total * canvas.width() as f64).round() as usize;
            let style = if is_idle { theme.frame() } else { self.style(theme, part) };
            canvas.fill(start, 0, end.saturating_sub(start), self.fill(theme, part), style);
            start = end;
        }
    }
}
