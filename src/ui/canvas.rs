//! A rectangle of a frame to draw in. Whatever falls outside is dropped, so no pane can fail at any size.
//!
//! Text is written here and not by ratatui's `Paragraph` and `Table`. They would let direction overrides and non-ASCII
//! characters through, and cut a number in half where it does not fit.

use super::{
    click::{Target, Targets},
    frame::{Cell, Frame},
    theme::Theme,
};
use crate::base::text::{printable, width};
use ratatui::{
    layout::{Constraint, Layout, Rect},
    style::Style,
    text::{Line, Span},
};
use unicode_width::UnicodeWidthChar;

/// What a frame takes: its border, and at the sides a column of padding.
pub const FRAME_ROWS: usize = 2;
pub const FRAME_COLUMNS: usize = 4;
/// Below these, the room goes to the contents.
const NARROWEST_FRAMED: usize = 20;
const LOWEST_INSIDE_FRAME: usize = 2;
/// Whatever the other parts of a layout leave.
pub const REST: Constraint = Constraint::Fill(1);

/// ratatui measures in `u16`, and lists in `usize`.
fn cells(count: usize) -> u16 {
    u16::try_from(count).unwrap_or(u16::MAX)
}

/// A part of a layout with this many rows or columns.
pub fn length(count: usize) -> Constraint {
    Constraint::Length(cells(count))
}

/// Coordinates count from its own top left corner.
pub struct Canvas<'a> {
    frame: &'a mut Frame,
    targets: &'a mut Targets,
    pub area: Rect,
    pub theme: Theme,
    /// A frame is then only a line above the contents, for a view that has many panes and few rows.
    pub has_open_frames: bool,
}

impl<'a> Canvas<'a> {
    pub fn new(frame: &'a mut Frame, targets: &'a mut Targets, theme: Theme) -> Self {
        targets.clear();
        Self { area: frame.area, frame, targets, theme, has_open_frames: false }
    }

    pub fn width(&self) -> usize {
        self.area.width.into()
    }

    pub fn height(&self) -> usize {
        self.area.height.into()
    }

    pub fn split_rows<const N: usize>(&self, heights: [Constraint; N]) -> [Rect; N] {
        Layout::vertical(heights).areas(self.area)
    }

    pub fn split_columns<const N: usize>(&self, widths: [Constraint; N]) -> [Rect; N] {
        Layout::horizontal(widths).areas(self.area)
    }

    /// `area` is in the frame's coordinates, as a layout gives it.
    pub fn within(&mut self, area: Rect) -> Canvas<'_> {
        Canvas { frame: self.frame, targets: self.targets, area: area.intersection(self.area), ..*self }
    }

    pub fn part(&mut self, x: usize, y: usize, width: usize, height: usize) -> Canvas<'_> {
        let left = self.area.x.saturating_add(cells(x));
        let top = self.area.y.saturating_add(cells(y));
        self.within(Rect::new(left, top, cells(width), cells(height)))
    }

    /// Makes the whole canvas a target.
    pub fn on_click(&mut self, target: Target) {
        self.targets.add(self.area, target);
    }

    pub fn on_click_of_line(&mut self, y: usize, target: Target) {
        self.part(0, y, self.width(), 1).on_click(target);
    }

    pub fn clear(&mut self) {
        for y in 0..self.height() {
            self.fill(0, y, self.width(), ' ', Theme::PLAIN);
        }
    }

    /// The cells of a row from `x` on, which are none outside the canvas.
    fn cells_from(&mut self, x: usize, y: usize) -> &mut [Cell] {
        if x >= self.width() || y >= self.height() {
            return &mut [];
        }
        let row_start = (usize::from(self.area.y) + y) * usize::from(self.frame.area.width) + usize::from(self.area.x);
        let row_end = row_start + self.width();
        &mut self.frame.content[row_start + x..row_end]
    }

    pub fn put(&mut self, x: usize, y: usize, glyph: char, style: Style) {
        self.fill(x, y, 1, glyph, style);
    }

    pub fn fill(&mut self, x: usize, y: usize, length: usize, glyph: char, style: Style) {
        for cell in self.cells_from(x, y).iter_mut().take(length) {
            *cell = Cell::new(glyph, style);
        }
    }

    /// Returns the column after it. All foreign text passes here, so none can drive the terminal.
    pub fn text(&mut self, mut x: usize, y: usize, text: &str, style: Style) -> usize {
        // Nearly all text is plain ASCII, which needs no search and no table of widths.
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            for (cell, byte) in self.cells_from(x, y).iter_mut().zip(text.bytes()) {
                *cell = Cell::new(byte.into(), style);
            }
            return x + text.len().min(self.width().saturating_sub(x));
        }
        for glyph in printable(text).chars() {
            let columns = glyph.width().unwrap_or(0);
            if x + columns > self.width() {
                return self.width().max(x);
            }
            if self.theme.is_ascii && !glyph.is_ascii() {
                self.fill(x, y, columns, '?', style);
            } else if columns > 0 {
                // A wide character covers the cell after it too.
                self.fill(x + 1, y, columns - 1, ' ', style);
                self.put(x, y, glyph, style);
            }
            x += columns;
        }
        x
    }

    /// Cut to `columns`, with a mark if it was.
    pub fn text_within(&mut self, x: usize, y: usize, columns: usize, text: &str, style: Style) {
        self.part(x, y, columns, 1).text(0, 0, text, style);
        if width(text) > columns && columns > 0 {
            self.put(x + columns - 1, y, self.theme.glyphs.more, style);
        }
    }

    /// Ends just before `end`. Half a number would be a wrong one, so text that does not fit is left out.
    pub fn text_right(&mut self, end: usize, y: usize, text: &str, style: Style) {
        if end <= self.width()
            && let Some(x) = end.checked_sub(width(text))
        {
            self.text(x, y, text, style);
        }
    }

    /// Returns the column after them.
    pub fn spans(&mut self, mut x: usize, y: usize, spans: &[Span]) -> usize {
        for span in spans {
            x = self.text(x, y, &span.content, span.style);
        }
        x
    }

    pub fn lines(&mut self, lines: &[Line]) {
        for (y, line) in lines.iter().take(self.height()).enumerate() {
            self.spans(0, y, &line.spans);
        }
    }

    /// Shows the lines from `first` on, which is moved back if that leaves room unused.
    pub fn scrolled_lines(&mut self, lines: &[Line], first: &mut usize) {
        *first = (*first).min(lines.len().saturating_sub(self.height()));
        self.lines(&lines[*first..]);
    }

    pub fn frame_rows(&self) -> usize {
        if self.has_open_frames { 1 } else { FRAME_ROWS }
    }

    pub fn frame_columns(&self) -> usize {
        if self.has_open_frames { 2 } else { FRAME_COLUMNS }
    }

    fn border(&mut self) {
        let set = self.theme.glyphs.border;
        let style = self.theme.frame();
        let glyph = |symbol: &str| symbol.chars().next().unwrap_or(' ');
        self.fill(0, 0, self.width(), glyph(set.horizontal_top), style);
        if self.has_open_frames {
            return;
        }
        let right = self.width() - 1;
        let bottom = self.height() - 1;
        self.fill(0, bottom, self.width(), glyph(set.horizontal_bottom), style);
        for y in 1..bottom {
            self.put(0, y, glyph(set.vertical_left), style);
            self.put(right, y, glyph(set.vertical_right), style);
        }
        self.put(0, 0, glyph(set.top_left), style);
        self.put(right, 0, glyph(set.top_right), style);
        self.put(0, bottom, glyph(set.bottom_left), style);
        self.put(right, bottom, glyph(set.bottom_right), style);
    }

    /// Draws a frame with a title and a footnote, and returns the inside. A small area gets no frame.
    pub fn framed(&mut self, title: &[Span], footnote: &str) -> Canvas<'_> {
        if self.width() < NARROWEST_FRAMED || self.height() < self.frame_rows() + LOWEST_INSIDE_FRAME {
            return self.within(self.area);
        }
        let theme = self.theme;
        let is_open = self.has_open_frames;
        let inside = Rect {
            x: self.area.x + cells(self.frame_columns() / 2),
            y: self.area.y + 1,
            width: cells(self.width() - self.frame_columns()),
            height: cells(self.height() - self.frame_rows()),
        };
        self.border();

        let edges =
            &mut self.within(if is_open { self.area } else { Rect { x: inside.x, width: inside.width, ..self.area } });
        let mut title_end = 0;
        if !title.is_empty() {
            edges.put(0, 0, ' ', theme.frame());
            title_end = edges.spans(1, 0, title);
            edges.put(title_end, 0, ' ', theme.frame());
        }
        let footnote = if footnote.is_empty() { String::new() } else { format!(" {footnote} ") };
        if !is_open {
            edges.text_right(edges.width(), edges.height() - 1, &footnote, theme.dim());
        } else if title_end + width(&footnote) + 3 < edges.width() {
            edges.text_right(edges.width() - 2, 0, &footnote, theme.dim());
        }
        self.within(inside)
    }

    pub fn styled_bar(&mut self, x: usize, y: usize, length: usize, share: f64, style: Style) {
        let theme = self.theme;
        let filled = ((share * length as f64).round() as usize).min(length);
        self.fill(x, y, filled, theme.glyphs.bar, style);
        self.fill(x + filled, y, length - filled, theme.glyphs.dot, theme.frame());
    }
}
