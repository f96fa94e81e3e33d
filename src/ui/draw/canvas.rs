//! An area of ratatui's `Buffer`, with the theme and the targets of clicks, which is what every pane needs. Whatever falls
//! outside is dropped, so no pane can fail at any size.

use super::{
    targets::{Target, Targets},
    text::{cut, drawable},
    theme::Theme,
};
use crate::base::text::width;
use ratatui::{
    buffer::{Buffer, CellWidth},
    layout::{Constraint, Layout, Rect},
    style::Style,
    text::{Line, Span},
    widgets::{Block, Borders, Clear, Fill, Padding, Widget},
};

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
    buffer: &'a mut Buffer,
    targets: &'a mut Targets,
    pub area: Rect,
    pub theme: Theme,
    /// A frame is then only a line above the contents, for a view that has many panes and few rows.
    pub has_open_frames: bool,
}

impl<'a> Canvas<'a> {
    pub fn new(buffer: &'a mut Buffer, targets: &'a mut Targets, theme: Theme) -> Self {
        targets.clear();
        Self { area: buffer.area, buffer, targets, theme, has_open_frames: false }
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

    /// `area` is in the buffer's coordinates, as a layout gives it.
    pub fn within(&mut self, area: Rect) -> Canvas<'_> {
        Canvas { buffer: self.buffer, targets: self.targets, area: area.intersection(self.area), ..*self }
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

    /// Any text in the widget must be `drawable`.
    pub fn render(&mut self, widget: impl Widget) {
        if !self.area.is_empty() {
            widget.render(self.area, self.buffer);
        }
    }

    /// Also takes away a wide character that reaches in from the left.
    pub fn clear(&mut self) {
        self.render(Clear);
        let Some(left) = self.area.x.checked_sub(1) else { return };
        for y in self.area.top()..self.area.bottom() {
            if let Some(cell) = self.buffer.cell_mut((left, y)).filter(|cell| cell.cell_width() > 1) {
                cell.reset();
            }
        }
    }

    pub fn fill(&mut self, x: usize, y: usize, length: usize, glyph: &str, style: Style) {
        self.part(x, y, length, 1).render(Fill::new(glyph).style(Style::reset().patch(style)));
    }

    /// Draws a row behind what is there.
    pub fn fill_blanks(&mut self, y: usize, glyph: &str, style: Style) {
        for position in self.part(0, y, self.width(), 1).area.positions() {
            if self.buffer[position].symbol() == " " {
                self.buffer[position].set_symbol(glyph).set_style(style);
            }
        }
    }

    /// Returns the column after it.
    pub fn line<'t>(&mut self, x: usize, y: usize, line: impl Into<Line<'t>>) -> usize {
        let area = self.part(x, y, self.width(), 1).area;
        if area.is_empty() {
            return x;
        }
        let (end, _) = self.buffer.set_line(area.x, area.y, &drawable(self.theme, line), area.width);
        usize::from(end - self.area.x)
    }

    /// Returns the column after it.
    pub fn text(&mut self, x: usize, y: usize, text: &str, style: Style) -> usize {
        self.line(x, y, Span::styled(text, style))
    }

    /// Ends just before `end`. Half a number would be a wrong one, so text that does not fit is left out.
    pub fn text_right(&mut self, end: usize, y: usize, text: &str, style: Style) {
        if end <= self.width()
            && let Some(x) = end.checked_sub(width(text))
        {
            self.text(x, y, text, style);
        }
    }

    pub fn paragraph(&mut self, lines: Vec<Line>) {
        self.scrolled_paragraph(lines, &mut 0);
    }

    /// Shows the lines from `first` on, which is moved back if that leaves room unused.
    pub fn scrolled_paragraph(&mut self, lines: Vec<Line>, first: &mut usize) {
        *first = (*first).min(lines.len().saturating_sub(self.height()));
        for (y, line) in lines.into_iter().skip(*first).take(self.height()).enumerate() {
            self.line(0, y, line);
        }
    }

    pub fn frame_rows(&self) -> usize {
        if self.has_open_frames { 1 } else { FRAME_ROWS }
    }

    pub fn frame_columns(&self) -> usize {
        if self.has_open_frames { 2 } else { FRAME_COLUMNS }
    }

    /// Draws a frame with a title and a footnote, and returns the inside. A small area gets no frame.
    pub fn framed(&mut self, title: &[Span], footnote: &str) -> Canvas<'_> {
        if self.width() < NARROWEST_FRAMED || self.height() < self.frame_rows() + LOWEST_INSIDE_FRAME {
            return self.within(self.area);
        }
        let theme = self.theme;
        let is_open = self.has_open_frames;
        let rule = |length: usize| Span::styled(theme.glyphs.line.repeat(length), theme.frame());
        let mut block = Block::new()
            .borders(if is_open { Borders::TOP } else { Borders::ALL })
            .border_set(theme.glyphs.border)
            .border_style(theme.frame())
            .padding(Padding::horizontal(1));

        let mut heading = Line::default();
        if !title.is_empty() {
            heading = Line::from([&[rule(usize::from(!is_open)), " ".into()], title, &[" ".into()]].concat());
        }
        // On an open frame, the footnote shares the title's line.
        let taken = if is_open { heading.width() + 3 } else { FRAME_COLUMNS };
        block = block.title(cut(theme, drawable(theme, heading), self.width() - self.frame_columns() + 1));
        let note = Span::styled(format!(" {footnote} "), theme.dim());
        if !footnote.is_empty() && taken + note.width() <= self.width() {
            let note = drawable(theme, vec![note, rule(if is_open { 2 } else { 1 })]).right_aligned();
            block = if is_open { block.title_top(note) } else { block.title_bottom(note) };
        }
        let inside = block.inner(self.area);
        self.render(block);
        self.within(inside)
    }
}
