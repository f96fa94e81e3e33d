//! A rectangle to draw in. Whatever falls outside is dropped, so no pane can fail at any size.

use super::theme::Theme;
use crate::base::text::{printable, width, wrap};
use ratatui::{buffer::Buffer, style::Style};
use unicode_width::UnicodeWidthChar;

pub type Span = (String, Style);
pub type Line = Vec<Span>;

pub fn span(text: impl Into<String>, style: Style) -> Span {
    (text.into(), style)
}

/// `text` wrapped to `columns`, after a label that the later lines are indented by.
pub fn paragraph(label: Span, text: &str, style: Style, columns: usize) -> Vec<Line> {
    let indent = width(&label.0);
    let lines = wrap(text, columns.saturating_sub(indent)).into_iter().enumerate();
    lines
        .map(|(index, line)| {
            vec![if index == 0 { label.clone() } else { span(" ".repeat(indent), style) }, span(line, style)]
        })
        .collect()
}

pub struct Canvas<'a> {
    buffer: &'a mut Buffer,
    pub theme: Theme,
    left: usize,
    top: usize,
    pub width: usize,
    pub height: usize,
}

impl<'a> Canvas<'a> {
    pub fn new(buffer: &'a mut Buffer, theme: Theme) -> Self {
        let (width, height) = (buffer.area.width.into(), buffer.area.height.into());
        Self { buffer, theme, left: 0, top: 0, width, height }
    }

    pub fn part(&mut self, x: usize, y: usize, width: usize, height: usize) -> Canvas<'_> {
        let (width, height) = (width.min(self.width.saturating_sub(x)), height.min(self.height.saturating_sub(y)));
        Canvas { buffer: self.buffer, theme: self.theme, left: self.left + x, top: self.top + y, width, height }
    }

    pub fn rows(&mut self, y: usize, height: usize) -> Canvas<'_> {
        self.part(0, y, self.width, height)
    }

    pub fn put(&mut self, x: usize, y: usize, glyph: char, style: Style) {
        if x < self.width && y < self.height {
            let index = (self.top + y) * usize::from(self.buffer.area.width) + self.left + x;
            let cell = self.buffer.content[index].set_char(glyph);
            (cell.fg, cell.modifier) = (style.fg.unwrap_or_default(), style.add_modifier);
        }
    }

    pub fn fill(&mut self, x: usize, y: usize, length: usize, glyph: char, style: Style) {
        (x..(x + length).min(self.width)).for_each(|x| self.put(x, y, glyph, style));
    }

    /// Returns the column after it. All text passes here, so none can drive the terminal.
    pub fn text(&mut self, mut x: usize, y: usize, text: &str, style: Style) -> usize {
        for glyph in printable(text).chars() {
            let columns = glyph.width().unwrap_or(0);
            if x + columns > self.width {
                return self.width.max(x);
            }
            if self.theme.is_ascii && !glyph.is_ascii() {
                self.fill(x, y, columns, '?', style);
            } else if columns > 0 {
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
        if let Some(x) = end.checked_sub(width(text)).filter(|_| end <= self.width) {
            self.text(x, y, text, style);
        }
    }

    pub fn line(&mut self, x: usize, y: usize, line: &[Span]) -> usize {
        line.iter().fold(x, |x, (text, style)| self.text(x, y, text, *style))
    }

    /// Shows the lines from `first` on, which is moved back if that leaves room unused.
    pub fn lines(&mut self, lines: &[Line], first: &mut usize) {
        *first = (*first).min(lines.len().saturating_sub(self.height));
        lines.iter().skip(*first).take(self.height).enumerate().for_each(|(y, line)| _ = self.line(0, y, line));
    }

    pub fn clear(&mut self) {
        (0..self.height).for_each(|y| self.fill(0, y, self.width, ' ', Theme::PLAIN));
    }

    /// Draws a frame with a title and a footnote, and returns the inside. A small area gets no frame.
    pub fn framed(&mut self, title: &[Span], footnote: &str) -> Canvas<'_> {
        let (columns, height, style) = (self.width, self.height, self.theme.frame());
        if columns < 20 || height < 4 {
            return self.rows(0, height);
        }
        let [top_left, top_right, bottom_right, bottom_left, across, down] = self.theme.glyphs.frame;
        for (y, left, right) in [(0, top_left, top_right), (height - 1, bottom_left, bottom_right)] {
            self.fill(0, y, columns, across, style);
            self.put(0, y, left, style);
            self.put(columns - 1, y, right, style);
        }
        for y in 1..height - 1 {
            self.put(0, y, down, style);
            self.put(columns - 1, y, down, style);
        }
        if !title.is_empty() {
            let gap = [span(" ", style)];
            self.part(2, 0, columns - 4, 1).line(0, 0, &[&gap, title, &gap].concat());
        }
        if !footnote.is_empty() && width(footnote) + 6 <= columns {
            self.text_right(columns - 2, height - 1, &format!(" {footnote} "), self.theme.dim());
        }
        self.part(2, 1, columns - 4, height - 2)
    }

    /// Each cell takes the colour of its own place, so a change rewrites only the end of the bar.
    pub fn bar(&mut self, x: usize, y: usize, length: usize, share: f64) {
        let (theme, filled) = (self.theme, (share * length as f64).round() as usize);
        for cell in 0..length {
            match cell < filled {
                true => self.put(x + cell, y, theme.glyphs.bar[0], theme.heat((cell as f64 + 0.5) / length as f64)),
                false => self.put(x + cell, y, theme.glyphs.bar[1], theme.frame()),
            }
        }
    }
}

/// Which of a list's rows are in view.
#[derive(Debug, Clone, Copy, Default)]
pub struct Scroll(usize);

impl Scroll {
    /// Moves as little as keeps the cursor in view.
    pub fn follow(&mut self, cursor: usize, length: usize, height: usize) -> std::ops::Range<usize> {
        self.0 = self.0.min(cursor).max((cursor + 1).saturating_sub(height)).min(length.saturating_sub(height));
        self.0..(self.0 + height).min(length)
    }
}

/// `12 of 40`, if the list does not fit.
pub fn position(cursor: usize, length: usize, height: usize) -> String {
    if length > height { format!("{} of {length}", cursor + 1) } else { String::new() }
}
