//! Fits a table's columns to the window, dropping the least important first.

use crate::{
    base::text::width,
    metrics::Figure,
    ui::{canvas::Canvas, state::Sorting, theme::Theme},
};
use ratatui::style::Style;

/// Room for `~1.23k` or `*100%`.
const NARROWEST_FIGURE: usize = 6;
const WIDEST_HEADING: usize = 26;
pub const KEPT: u8 = u8::MAX;

#[derive(Debug, Clone)]
pub struct Column<T> {
    pub shows: T,
    pub heading: String,
    pub priority: u8,
    pub width: usize,
    /// It takes spare room up to this.
    pub widest: usize,
    pub x: usize,
}

impl<T> Column<T> {
    pub fn flexible(shows: T, heading: impl Into<String>, priority: u8, width: usize, widest: usize) -> Self {
        Self { shows, heading: heading.into(), priority, width, widest, x: 0 }
    }

    pub fn of_figures(shows: T, heading: impl Into<String>, priority: u8) -> Self {
        let heading = heading.into();
        let columns = (width(&heading) + 1).clamp(NARROWEST_FIGURE, WIDEST_HEADING);
        Self::flexible(shows, heading, priority, columns, columns + 1)
    }

    pub fn end(&self) -> usize {
        self.x + self.width
    }

    /// Right-aligned; it may use the gap before the column, and no more.
    pub fn figure(&self, canvas: &mut Canvas, y: usize, text: &str, style: Style) {
        match width(text) <= self.width + 1 {
            true => canvas.text_right(self.end(), y, text, style),
            false => canvas.text_right(self.end(), y, &canvas.theme.glyphs.more.to_string(), style),
        }
    }

    pub fn head(&self, canvas: &mut Canvas, style: Style, sorting: Option<Sorting>) {
        let x = self.end() - width(&self.heading).min(self.width);
        canvas.text_within(x, 0, self.width, &self.heading, style);
        if let Some((sorting, x)) = sorting.zip(x.checked_sub(1)) {
            canvas.put(x, 0, canvas.theme.glyphs.arrows[usize::from(sorting.inverted)], style);
        }
    }
}

pub fn fit<T>(mut columns: Vec<Column<T>>, room: usize) -> Vec<Column<T>> {
    let used = |columns: &[Column<T>]| columns.iter().map(|column| column.width + 1).sum::<usize>().saturating_sub(1);
    while used(&columns) > room {
        // Of equals, the one furthest right goes first.
        match columns
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, column)| column.priority < KEPT)
            .min_by_key(|(_, column)| column.priority)
        {
            Some((index, _)) => drop(columns.remove(index)),
            None => break,
        }
    }
    let mut spare = room.saturating_sub(used(&columns));
    while spare > 0 && columns.iter().any(|column| column.width < column.widest) {
        for column in columns.iter_mut().filter(|column| column.width < column.widest).take(spare) {
            (column.width, spare) = (column.width + 1, spare - 1);
        }
    }
    columns.iter_mut().fold(0, |x, column| {
        column.x = x;
        column.end() + 1
    });
    columns
}

/// Colour repeats what the marks say: a figure that is absent or less than exact recedes.
pub fn figure_style(theme: Theme, figure: Figure, base: Style) -> Style {
    if figure.value().is_none_or(|value| value == 0.0) { theme.dim() } else { base }
}
