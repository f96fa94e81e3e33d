//! A chart's value axis and time axis. Those of ratatui's `Chart` have no ASCII form, and cannot keep a time with its sample.

use crate::{
    base::{units::compact, zone::Zone},
    ui::{draw::Canvas, history::History},
};

/// The value axis's labels and its line.
pub const VALUE_WIDTH: usize = 6;
/// From one tick of the time axis to the next.
const SAMPLES_A_TICK: usize = 15;

/// Marks zero and `scale`, and the quarters or the half that fall on a row.
pub fn values(canvas: &mut Canvas, scale: f64, unit: &str) {
    let theme = canvas.theme;
    let last = canvas.height() - 1;
    let parts = [4, 2].into_iter().find(|parts| last.is_multiple_of(*parts) && last / parts >= 2).unwrap_or(1);
    for y in 0..=last {
        let has_tick = y.is_multiple_of((last / parts).max(1));
        let glyph = if has_tick { theme.glyphs.axes.value_tick } else { theme.glyphs.axes.upright };
        canvas.text(VALUE_WIDTH - 1, y, glyph, theme.frame());
        if has_tick {
            let label = compact(scale * ((last - y) as f64 / last as f64)) + unit;
            canvas.text_right(VALUE_WIDTH - 1, y, &label, theme.dim());
        }
    }
}

/// One row, under a plot of `columns` samples. Its labels are local times of day, which stay with their samples.
pub fn times(canvas: &mut Canvas, history: &History, columns: usize) {
    let theme = canvas.theme;
    canvas.text(VALUE_WIDTH - 1, 0, theme.glyphs.axes.origin, theme.frame());
    canvas.fill(VALUE_WIDTH, 0, columns, theme.glyphs.line, theme.frame());
    let first = history.first_drawn(columns);
    for number in (first.next_multiple_of(SAMPLES_A_TICK)..first + columns).step_by(SAMPLES_A_TICK) {
        let column = number - first;
        canvas.text(VALUE_WIDTH + column, 0, theme.glyphs.axes.time_tick, theme.frame());
        if let Some(label) = history.time_of(number).map(|time| Zone::local().time_of_day(time))
            && column + label.len() < columns
        {
            canvas.text(VALUE_WIDTH + column + 1, 0, &label, theme.dim());
        }
    }
}
