//! The history of the selected row, with its siblings overlaid.

use super::SMALLEST_CHART;
use crate::{
    metrics::{Scope, Snapshot, registry::Quantity},
    ui::{
        canvas::{Canvas, span},
        history::{CAPACITY, Series, scale_for},
        model::Model,
        state::State,
        theme::Theme,
    },
};

const NARROWEST: usize = 38;
const AXIS_WIDTH: usize = 6;
const MOST_SERIES: usize = 4;
/// After the selected metric.
const COMPANIONS: [&str; 6] = ["ghz", "busy_pct", "ipc", "ctx_per_s", "irq_per_s", "uops_per_inst"];
/// What tells the series apart without colour.
const MARKERS: [char; MOST_SERIES] = ['*', 'o', '+', 'x'];
/// The bit of each dot of a braille cell, by column and from the bottom up.
const DOTS: [[u8; 4]; 2] = [[0x40, 0x04, 0x02, 0x01], [0x80, 0x20, 0x10, 0x08]];

/// The selected row, then the threads that go with it.
fn family(snapshot: &Snapshot, row: usize) -> Vec<usize> {
    let (machine, rows) = (&snapshot.context().machine, &snapshot.evaluator.rows);
    let threads = match rows[row].scope {
        Scope::Cpu(cpu) => {
            machine.siblings(machine.cpus[cpu].id).iter().filter_map(|cpu| machine.index_of(cpu)).collect()
        }
        Scope::Core(_) => rows[row].members.clone(),
        _ => Vec::new(),
    };
    [row].into_iter().chain(threads).take(MOST_SERIES).collect()
}

/// A lone series is an area; several are lines, so that none hides another.
fn plot_dots(canvas: &mut Canvas, all: &[Series], scale: f64) {
    let (columns, rows, theme) = (canvas.width.min(CAPACITY), canvas.height, canvas.theme);
    let mut cells = vec![(0u8, 0usize); columns * rows];
    let dot = |value: f64| ((value / scale * (4 * rows) as f64) as usize).min(4 * rows - 1);
    for (index, series) in all.iter().enumerate().rev() {
        for (x, now, before) in
            series.sweep(columns).filter_map(|(x, age)| Some((x, series.at(age)?, series.at(age + 1))))
        {
            let before = before.unwrap_or(now);
            for (side, (from, to)) in
                [(before, (before + now) / 2.0), ((before + now) / 2.0, now)].into_iter().enumerate()
            {
                let (low, high) = if all.len() == 1 { (0, dot(to)) } else { (dot(from.min(to)), dot(from.max(to))) };
                for level in low..=high {
                    let cell = &mut cells[level / 4 * columns + x];
                    *cell = (cell.0 | DOTS[side][level % 4], index);
                }
            }
        }
    }
    for (place, (dots, series)) in cells.into_iter().enumerate().filter(|(_, (dots, _))| *dots != 0) {
        let (x, level) = (place % columns, place / columns);
        let style = if all.len() == 1 { theme.heat((level as f64 + 0.5) / rows as f64) } else { theme.series(series) };
        canvas.put(x, rows - 1 - level, char::from_u32(0x2800 + u32::from(dots)).unwrap_or(' '), style);
    }
}

fn plot_markers(canvas: &mut Canvas, all: &[Series], scale: f64) {
    let rows = canvas.height;
    for (index, series) in all.iter().enumerate().rev() {
        for (x, value) in series.sweep(canvas.width.min(CAPACITY)).filter_map(|(x, age)| Some((x, series.at(age)?))) {
            canvas.put(
                x,
                rows - 1 - ((value / scale * rows as f64) as usize).min(rows - 1),
                MARKERS[index],
                canvas.theme.series(index),
            );
        }
    }
}

fn chart(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, rows: &[usize], index: usize) {
    let (theme, evaluator, machine) = (canvas.theme, &snapshot.evaluator, &snapshot.context().machine);
    let metric = &evaluator.metrics[index];
    let rows: Vec<_> = rows.iter().copied().filter(|&row| !metric.cell(snapshot.row(row)[index]).is_empty()).collect();
    let uses_markers = theme.is_ascii || (rows.len() > 1 && !theme.has_colour());
    let mut title = vec![span(evaluator.heading(index), Theme::BOLD)];
    for (series, &row) in rows.iter().enumerate() {
        let marker = if uses_markers { MARKERS[series].to_string() } else { String::new() };
        let entry = span(
            format!("  {marker}{} {}", evaluator.rows[row].label(machine), metric.cell(snapshot.row(row)[index])),
            theme.series(series),
        );
        // Half a number would be a wrong one.
        if title.iter().chain([&entry]).map(|(text, _)| text.len()).sum::<usize>() + 5 <= canvas.width {
            title.push(entry);
        }
    }
    let kind = rows.first().and_then(|&row| evaluator.rows[row].members.first()).map(|&cpu| machine.cpus[cpu].kind);
    let base = kind.filter(|_| metric.key() == "ghz").and_then(|kind| snapshot.base_ghz(kind));
    let inside =
        &mut canvas.framed(&title, &base.map(|ghz| format!("{} base {ghz:.2}", theme.glyphs.rule)).unwrap_or_default());
    if inside.width <= AXIS_WIDTH || inside.height == 0 {
        return;
    }
    let all: Vec<_> = rows.iter().map(|&row| model.history.series(row, index)).collect();
    let peak = all
        .iter()
        .map(|series| series.peak((inside.width - AXIS_WIDTH).min(CAPACITY)))
        .fold(base.unwrap_or(0.0), f64::max);
    let scale = if metric.definition.unit == Quantity::Percent { 100.0 } else { scale_for(peak) };
    inside.text_right(AXIS_WIDTH - 1, inside.height - 1, "0", theme.dim());
    inside.text_right(AXIS_WIDTH - 1, 0, &metric.format(scale), theme.dim());
    let plot = &mut inside.part(AXIS_WIDTH, 0, CAPACITY, inside.height);
    if let Some(base) = base {
        plot.fill(
            0,
            plot.height - 1 - ((base / scale * plot.height as f64) as usize).min(plot.height - 1),
            plot.width,
            theme.glyphs.rule,
            theme.frame(),
        );
    }
    if uses_markers { plot_markers(plot, &all, scale) } else { plot_dots(plot, &all, scale) }
}

pub fn render(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, state: &State) {
    if canvas.height < SMALLEST_CHART {
        return;
    }
    let (evaluator, mut metrics) = (&snapshot.evaluator, vec![state.selected_metric(snapshot)]);
    let available = evaluator.available();
    for metric in COMPANIONS.into_iter().filter_map(|key| evaluator.column_of(key)).chain(available.iter().copied()) {
        if available.contains(&metric) && !metrics.contains(&metric) {
            metrics.push(metric);
        }
    }
    let across = (canvas.width / NARROWEST).min(2.max(canvas.width.div_ceil(CAPACITY))).clamp(1, metrics.len());
    let down = (canvas.height / (SMALLEST_CHART + 3)).min(2).clamp(1, metrics.len() / across);
    let (rows, width, height) = (family(snapshot, state.selected_row(snapshot)), canvas.width, canvas.height);
    for (place, &metric) in metrics.iter().take(across * down).enumerate() {
        let ((left, right), (top, bottom)) =
            (share(width, place % across, across), share(height, place / across, down));
        chart(&mut canvas.part(left, top, right - left, bottom - top), model, snapshot, &rows, metric);
    }
}

fn share(length: usize, place: usize, parts: usize) -> (usize, usize) {
    (length * place / parts, length * (place + 1) / parts)
}
