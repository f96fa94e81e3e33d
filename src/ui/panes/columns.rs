//! Fits a table's columns to the window, dropping the least important first, which ratatui's layout cannot do.

use crate::{
    base::text::width,
    ui::{canvas::Canvas, state::Sorting},
};
use ratatui::style::Style;
use std::ops::RangeInclusive;

/// Room for `~1.23k` or `*100%`.
const NARROWEST_FIGURE: usize = 6;
const WIDEST_HEADING: usize = 26;
const GAP: usize = 1;
/// The priority of a column that is never dropped.
pub const KEPT: u8 = u8::MAX;

#[derive(Debug, Clone)]
pub struct Column<T> {
    pub content: T,
    pub heading: String,
    priority: u8,
    pub width: usize,
    /// It takes spare room up to this.
    widest: usize,
    pub x: usize,
}

impl<T> Column<T> {
    pub fn new(content: T, heading: impl Into<String>, priority: u8, widths: RangeInclusive<usize>) -> Self {
        Self { content, heading: heading.into(), priority, width: *widths.start(), widest: *widths.end(), x: 0 }
    }

    pub fn of_figures(content: T, heading: impl Into<String>, priority: u8) -> Self {
        let heading = heading.into();
        // One more than the heading, for the arrow that marks the sorted column.
        let columns = (width(&heading) + 1).clamp(NARROWEST_FIGURE, WIDEST_HEADING);
        Self::new(content, heading, priority, columns..=columns + 1)
    }

    pub fn end(&self) -> usize {
        self.x + self.width
    }

    pub fn text(&self, canvas: &mut Canvas, y: usize, text: &str, style: Style) {
        canvas.text_within(self.x, y, self.width, text, style);
    }

    /// Right-aligned; it may use the gap before the column, and no more.
    pub fn figure(&self, canvas: &mut Canvas, y: usize, text: &str, style: Style) {
        if width(text) <= self.width + GAP {
            canvas.text_right(self.end(), y, text, style);
        } else {
            canvas.text(self.end() - 1, y, canvas.theme.glyphs.more, style);
        }
    }

    /// The heading of a column of figures.
    pub fn head(&self, canvas: &mut Canvas, style: Style, sorting: Option<Sorting>) {
        let x = self.end() - width(&self.heading).min(self.width);
        canvas.text_within(x, 0, self.width, &self.heading, style);
        if let Some(sorting) = sorting
            && x > 0
        {
            let glyphs = canvas.theme.glyphs;
            canvas.text(x - 1, 0, if sorting.inverted { glyphs.ascending } else { glyphs.descending }, style);
        }
    }
}

fn total_width<T>(columns: &[Column<T>]) -> usize {
    columns.iter().map(|column| column.width + GAP).sum::<usize>().saturating_sub(GAP)
}

pub fn fit<T>(mut columns: Vec<Column<T>>, room: usize) -> Vec<Column<T>> {
    while total_width(&columns) > room {
        // Of equals, the one furthest right goes first.
        match (0..columns.len()).rev().min_by_key(|&index| columns[index].priority) {
            Some(index) if columns[index].priority < KEPT => columns.remove(index),
            _ => break,
        };
    }
    // Spare room is dealt out a cell at a time.
    let mut spare = room.saturating_sub(total_width(&columns));
    while spare > 0 && columns.iter().any(|column| column.width < column.widest) {
        for column in &mut columns {
            if spare > 0 && column.width < column.widest {
                column.width += 1;
                spare -= 1;
            }
        }
    }
    let mut x = 0;
    for column in &mut columns {
        column.x = x;
        x = column.end() + GAP;
    }
    columns
}
