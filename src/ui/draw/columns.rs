//! The columns of a `Table`. They are fitted to the window here, since ratatui's layout cannot drop the least important
//! first, and would cut a number in half.

use super::{
    canvas::{Canvas, length},
    targets::Target,
    text::{cut, drawable, line_width},
    theme::Theme,
};
use crate::{base::text::width, ui::state::Sorting};
use ratatui::{
    style::Style,
    text::{Line, Span, Text},
    widgets::{Cell, Row, Table},
};
use std::ops::RangeInclusive;

/// Room for `~1.23k` or `*100%`.
const NARROWEST_FIGURE: usize = 6;
const WIDEST_HEADING: usize = 26;
const GAP_TEXT: &str = " ";
const GAP: usize = GAP_TEXT.len();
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
    is_right_aligned: bool,
}

impl<T> Column<T> {
    pub fn new(content: T, heading: impl Into<String>, priority: u8, widths: RangeInclusive<usize>) -> Self {
        let (width, widest) = widths.into_inner();
        Self { content, heading: heading.into(), priority, width, widest, x: 0, is_right_aligned: false }
    }

    pub fn right_aligned(self) -> Self {
        Self { is_right_aligned: true, ..self }
    }

    pub fn of_figures(content: T, heading: impl Into<String>, priority: u8) -> Self {
        let heading = heading.into();
        // One more than the heading, for the arrow that marks the sorted column.
        let columns = (width(&heading) + 1).clamp(NARROWEST_FIGURE, WIDEST_HEADING);
        Self::new(content, heading, priority, columns..=columns + 1).right_aligned()
    }

    pub fn end(&self) -> usize {
        self.x + self.width
    }

    /// The gap before a column is a part of its cells, so that a long figure or the arrow of a heading can use it.
    fn gap(&self) -> usize {
        GAP.min(self.x)
    }

    /// Text that is too long is cut, and a figure is left out.
    pub fn cell<'a>(&self, theme: Theme, content: impl Into<Line<'a>>) -> Cell<'a> {
        let mut line = drawable(theme, content);
        if line.spans.is_empty() {
            // `Cell::default` spans no column, and the next cell would take its place.
            return Cell::new(Text::default());
        }
        if self.is_right_aligned {
            let fits = line_width(&line) <= self.gap() + self.width;
            return if fits { line } else { cut(theme, line, 1) }.right_aligned().into();
        }
        line = cut(theme, line, self.width);
        line.spans.insert(0, Span::raw(&GAP_TEXT[..self.gap()]));
        line.into()
    }

    pub fn head(&self, theme: Theme, style: Style, sorting: Option<Sorting>) -> Cell<'_> {
        let mut line = cut(theme, drawable(theme, Span::styled(&self.heading, style)), self.width);
        if let Some(sorting) = sorting {
            let arrow = if sorting.inverted { theme.glyphs.ascending } else { theme.glyphs.descending };
            line.spans.insert(0, Span::styled(arrow, style));
        }
        self.cell(theme, line)
    }
}

/// `rows` are those in view, each with what a click on it means.
pub fn render_table<T>(canvas: &mut Canvas, columns: &[Column<T>], header: Option<Row>, rows: Vec<(Target, Row)>) {
    let mut table = Table::default().widths(columns.iter().map(|column| length(column.gap() + column.width)));
    for (place, (target, _)) in rows.iter().enumerate() {
        canvas.on_click_of_line(usize::from(header.is_some()) + place, *target);
    }
    if let Some(header) = header {
        table = table.header(header);
    }
    canvas.render(table.column_spacing(0).rows(rows.into_iter().map(|(_, row)| row)));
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
        column.width = column.width.min(room.saturating_sub(x));
        x = column.end() + GAP;
    }
    columns.retain(|column| column.width > 0);
    columns
}
