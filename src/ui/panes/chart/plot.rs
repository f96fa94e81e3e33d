//! Draws series as fine lines, or as markers where colour or braille is lacking.

use crate::ui::{draw::Canvas, history::Series};
use ratatui::{
    style::Style,
    symbols::Marker,
    widgets::{Axis, Chart, Dataset},
};

pub const MOST_SERIES: usize = 4;
/// What tells the series apart without colour.
pub const MARKERS: [char; MOST_SERIES] = ['*', 'o', '+', 'x'];
/// Of a braille cell.
const DOTS_A_ROW: usize = 4;
const DOTS_A_COLUMN: usize = 2;

pub struct Curve<'a> {
    pub series: Series<'a>,
    pub style: Style,
}

/// Counted from the bottom. Zero and the top of the scale lie in the middle of their rows, level with their labels.
fn dot_of(share: f64, rows: usize) -> usize {
    1 + (share.clamp(0.0, 1.0) * (DOTS_A_ROW * (rows - 1) + 1) as f64).round() as usize
}

/// The canvas's row for a share of the scale.
pub fn row_of(canvas: &Canvas, share: f64) -> usize {
    canvas.height() - 1 - dot_of(share, canvas.height()) / DOTS_A_ROW
}

/// Every dot of the line, since `GraphType::Line` would join the points across an interval that has no value.
fn line_dots(canvas: &Canvas, series: Series, scale: f64) -> Vec<(f64, f64)> {
    let mut dots = Vec::new();
    for point in series.points(canvas.width()) {
        let before = dot_of(series.at(point.age + 1).unwrap_or(point.value) / scale, canvas.height());
        let now = dot_of(point.value / scale, canvas.height());
        // Each side of a cell covers half of the way from the sample before.
        let middle = before.midpoint(now);
        for (x, (from, to)) in (DOTS_A_COLUMN * point.column..).zip([(before, middle), (middle, now)]) {
            // The dot at `from` belongs to the stroke before, unless the line is level.
            let stroke = (from.min(to)..=from.max(to)).filter(|&y| y != from || y == to);
            dots.extend(stroke.map(|y| (x as f64, y as f64)));
        }
    }
    dots
}

fn marker_cells(canvas: &Canvas, series: Series, scale: f64) -> Vec<(f64, f64)> {
    let level = |value: f64| dot_of(value / scale, canvas.height()) / DOTS_A_ROW;
    series.points(canvas.width()).map(|point| (point.column as f64, level(point.value) as f64)).collect()
}

/// `Chart` lets a dataset hide those below it in all of a cell, which would look like a break in their lines. So each
/// takes over their dots in the cells that it covers.
fn share_cells(canvas: &Canvas, lines: &mut [Vec<(f64, f64)>]) {
    let Some((top, below)) = lines.split_first_mut().filter(|(_, below)| !below.is_empty()) else { return };
    let cell_of = |&(x, y): &(f64, f64)| y as usize / DOTS_A_ROW * canvas.width() + x as usize / DOTS_A_COLUMN;
    let mut is_covered = vec![false; canvas.width() * canvas.height()];
    for dot in top.iter() {
        is_covered[cell_of(dot)] = true;
    }
    top.extend(below.iter().flatten().filter(|dot| is_covered[cell_of(dot)]));
    share_cells(canvas, below);
}

/// The first curve goes on top.
pub fn render(canvas: &mut Canvas, curves: &[Curve], scale: f64, has_markers: bool) {
    let place = if has_markers { marker_cells } else { line_dots };
    let mut points = Vec::from_iter(curves.iter().map(|curve| place(canvas, curve.series, scale)));
    if !has_markers {
        share_cells(canvas, &mut points);
    }
    let mut datasets = Vec::new();
    for (index, curve) in curves.iter().enumerate().rev() {
        let marker = if has_markers { Marker::Custom(MARKERS[index]) } else { Marker::Braille };
        datasets.push(Dataset::default().data(&points[index]).marker(marker).style(curve.style));
    }
    // With one unit for each dot or marker, a sample stays in its cells and is sent once.
    let (across, down) = if has_markers { (1, 1) } else { (DOTS_A_COLUMN, DOTS_A_ROW) };
    let axis = |units: usize| Axis::default().bounds([0.0, (units - 1) as f64]);
    canvas.render(Chart::new(datasets).x_axis(axis(across * canvas.width())).y_axis(axis(down * canvas.height())));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        config::ThemeName,
        sample::Record,
        testing::{FakeRoot, Load, ScriptedPmu, sample},
        ui::{
            draw::{Targets, Theme},
            model::Model,
        },
    };
    use ratatui::{buffer::Buffer, layout::Rect};

    #[test]
    fn two_lines_in_one_cell_both_show() {
        let context = FakeRoot::nehalem(2, 1).context(&ScriptedPmu::with(4), &[], &[]);
        let mut model = Model::default();
        model.apply(Record::Context(context.clone())).unwrap();
        let load = |cpu| Load { busy: 1.0, ghz: 2.0, ipc: if cpu == 0 { 2.0 } else { 1.6 } };
        model.apply(Record::Sample(sample(&context, load))).unwrap();
        let ipc = model.snapshot.as_ref().unwrap().evaluator.column_of("ipc").unwrap();
        let (mut buffer, mut targets) = (Buffer::empty(Rect::new(0, 0, 1, 3)), Targets::default());
        let canvas = &mut Canvas::new(&mut buffer, &mut targets, Theme::new(ThemeName::Mono, false));
        render(
            canvas,
            &[0, 1].map(|row| Curve { series: model.history.series(row, ipc), style: Theme::PLAIN }),
            2.0,
            false,
        );
        assert_eq!(buffer, Buffer::with_lines(["⣒", " ", " "]));
    }

    #[test]
    fn a_line_breaks_where_there_is_no_value() {
        let context = FakeRoot::nehalem(1, 1).context(&ScriptedPmu::with(4), &[], &[]);
        let mut model = Model::default();
        model.apply(Record::Context(context.clone())).unwrap();
        for (busy, ipc) in [(1.0, 2.0), (1.0, 2.0), (0.0, 0.0), (1.0, 1.0), (1.0, 1.0)] {
            model.apply(Record::Sample(sample(&context, |_| Load { busy, ghz: 2.0, ipc }))).unwrap();
        }
        let ipc = model.snapshot.as_ref().unwrap().evaluator.column_of("ipc").unwrap();
        let plot = |has_markers| {
            let (mut buffer, mut targets) = (Buffer::empty(Rect::new(0, 0, 6, 3)), Targets::default());
            let canvas = &mut Canvas::new(&mut buffer, &mut targets, Theme::new(ThemeName::Mono, false));
            render(canvas, &[Curve { series: model.history.series(0, ipc), style: Theme::PLAIN }], 2.0, has_markers);
            buffer
        };
        assert_eq!(plot(false), Buffer::with_lines(["⠒⠒    ", "   ⠒⠒ ", "      "]));
        assert_eq!(plot(true), Buffer::with_lines(["**    ", "   ** ", "      "]));
    }
}
