//! Draws series as fine lines. ratatui's `Chart` would join the points across an interval that has no value.

use crate::ui::{canvas::Canvas, history::Series};
use ratatui::style::Style;

pub const MOST_SERIES: usize = 4;
/// What tells the series apart without colour.
pub const MARKERS: [&str; MOST_SERIES] = ["*", "o", "+", "x"];
pub const DOTS_A_ROW: usize = 4;
/// The bit of each dot of a braille cell, from the bottom up.
pub const LEFT_DOTS: [u8; DOTS_A_ROW] = [0x40, 0x04, 0x02, 0x01];
pub const RIGHT_DOTS: [u8; DOTS_A_ROW] = [0x80, 0x20, 0x10, 0x08];

pub struct Curve<'a> {
    pub series: Series<'a>,
    pub style: Style,
}

#[derive(Clone, Copy, Default)]
struct BrailleCell {
    dots: u8,
    /// A cell has one colour: that of the curve drawn last.
    curve: usize,
}

pub fn braille(dots: u8) -> String {
    char::from_u32(0x2800 + u32::from(dots)).unwrap_or(' ').into()
}

/// Counted from the bottom. Zero and the top of the scale lie in the middle of their rows, level with their labels.
fn dot_of(share: f64, rows: usize) -> usize {
    1 + (share.clamp(0.0, 1.0) * (DOTS_A_ROW * (rows - 1) + 1) as f64).round() as usize
}

/// The canvas's row for a share of the scale.
pub fn row_of(canvas: &Canvas, share: f64) -> usize {
    canvas.height() - 1 - dot_of(share, canvas.height()) / DOTS_A_ROW
}

/// The first curve goes on top.
pub fn lines(canvas: &mut Canvas, curves: &[Curve], scale: f64) {
    let columns = canvas.width();
    let rows = canvas.height();
    // From the bottom row up.
    let mut cells = vec![BrailleCell::default(); columns * rows];
    for (index, Curve { series, .. }) in curves.iter().enumerate().rev() {
        for point in series.points(columns) {
            let mut stroke = |side: [u8; DOTS_A_ROW], from: usize, to: usize| {
                // The dot at `from` belongs to the stroke before, unless the line is level.
                for dot in (from.min(to)..=from.max(to)).filter(|&dot| dot != from || dot == to) {
                    let cell = &mut cells[dot / DOTS_A_ROW * columns + point.column];
                    cell.dots |= side[dot % DOTS_A_ROW];
                    cell.curve = index;
                }
            };
            // A cell is two dots wide, and each side covers half of the way from the sample before.
            let before = dot_of(series.at(point.age + 1).unwrap_or(point.value) / scale, rows);
            let now = dot_of(point.value / scale, rows);
            stroke(LEFT_DOTS, before, before.midpoint(now));
            stroke(RIGHT_DOTS, before.midpoint(now), now);
        }
    }
    for (level, line) in cells.chunks(columns).enumerate() {
        for (x, cell) in line.iter().enumerate().filter(|(_, cell)| cell.dots != 0) {
            canvas.text(x, rows - 1 - level, &braille(cell.dots), curves[cell.curve].style);
        }
    }
}

pub fn markers(canvas: &mut Canvas, curves: &[Curve], scale: f64) {
    for (index, Curve { series, style }) in curves.iter().enumerate().rev() {
        for point in series.points(canvas.width()) {
            canvas.text(point.column, row_of(canvas, point.value / scale), MARKERS[index], *style);
        }
    }
}
