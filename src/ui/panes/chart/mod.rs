//! The history of some rows, with one chart for each metric that there is room for.

mod axes;
mod plot;

use super::shared_figures;
use crate::{
    metrics::{Scope, Snapshot, registry::Quantity},
    ui::{
        draw::{Canvas, FRAME_COLUMNS, REST, Theme, fitting},
        history::{CAPACITY, scale_for},
        model::Model,
    },
};
use axes::VALUE_WIDTH;
use plot::{Curve, MARKERS, MOST_SERIES};
use ratatui::{layout::Layout, style::Style, text::Span};

/// In less room than this, a chart in a frame says nothing.
pub const LOWEST: usize = 7;
/// Two rows of charts are no clearer for being higher than this.
pub const HIGHEST: usize = 32;
pub const NARROWEST: usize = 34;
/// Three rows of the plot, and the time axis.
const LOWEST_INSIDE: usize = 4;
/// Two rows of charts need this much each.
const LOWEST_STACKED: usize = 10;
/// More charts stand side by side only where each is at least this wide.
const ROOMY: usize = 48;
/// A lower top would make a mountain of an idle machine's noise.
const LOWEST_PERCENT_SCALE: f64 = 10.0;
/// After the selected metric.
const COMPANIONS: [&str; 7] = ["ghz", "busy_pct", "ipc", "watts", "ctx_per_s", "irq_per_s", "uops_per_inst"];

/// A row that has a line in each chart.
#[derive(Clone, Copy)]
pub struct ChartedRow {
    pub row: usize,
    pub style: Style,
}

/// The row, then the threads that go with it.
pub fn row_and_threads(theme: Theme, snapshot: &Snapshot, row: usize) -> Vec<ChartedRow> {
    let machine = &snapshot.context().machine;
    let selected = &snapshot.evaluator.rows[row];
    let mut rows = vec![row];
    match selected.scope {
        Scope::Cpu(cpu) => {
            rows.extend(machine.siblings(machine.cpus[cpu].id).iter().filter_map(|cpu| machine.index_of(cpu)))
        }
        Scope::Core(_) => rows.extend(&selected.members),
        _ => {}
    }
    rows.truncate(MOST_SERIES);
    rows.into_iter().enumerate().map(|(index, row)| ChartedRow { row, style: theme.series(index) }).collect()
}

/// A row to which the metric does not apply gives way to the one around it, as a CPU does to its package for watts.
fn rows_with_figures(snapshot: &Snapshot, wanted: &[ChartedRow], metric: usize) -> Vec<ChartedRow> {
    let mut rows: Vec<ChartedRow> = Vec::new();
    for charted in wanted {
        let row = shared_figures::owning_row(snapshot, charted.row, metric);
        let applies = !snapshot.evaluator.metrics[metric].cell(snapshot.row(row)[metric]).is_empty();
        if applies && rows.iter().all(|earlier| earlier.row != row) {
            rows.push(ChartedRow { row, ..*charted });
        }
    }
    rows
}

/// The metric's heading, then each row's name and value in the colour of its line.
fn title(
    room: usize,
    snapshot: &Snapshot,
    rows: &[ChartedRow],
    metric: usize,
    has_markers: bool,
) -> Vec<Span<'static>> {
    let evaluator = &snapshot.evaluator;
    let heading = Span::styled(evaluator.heading(metric), Theme::BOLD);
    let entries = rows.iter().zip(MARKERS).map(|(&ChartedRow { row, style }, marker)| {
        let marker = if has_markers { format!("{marker} ") } else { String::new() };
        let name = evaluator.rows[row].label(&snapshot.context().machine);
        Span::styled(format!("{marker}{name} {}", evaluator.metrics[metric].cell(snapshot.row(row)[metric])), style)
    });
    let entries = fitting(entries, 2, room.saturating_sub(FRAME_COLUMNS + 1 + heading.width()));
    [vec![heading], entries].concat()
}

/// The base clock, if all the row's CPUs have the same.
fn base_ghz(snapshot: &Snapshot, row: usize) -> Option<f64> {
    let (bases, members) = (snapshot.bases_ghz(), &snapshot.evaluator.rows[row].members);
    let base = bases[*members.first()?];
    base.filter(|_| members.iter().all(|&cpu| bases[cpu] == base))
}

fn chart(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, wanted: &[ChartedRow], index: usize) {
    let theme = canvas.theme;
    let metric = &snapshot.evaluator.metrics[index];
    let rows = rows_with_figures(snapshot, wanted, index);
    let has_markers = theme.is_ascii || (rows.len() > 1 && !theme.has_colour());
    let base = rows.first().filter(|_| metric.key() == "ghz").and_then(|first| base_ghz(snapshot, first.row));
    let footnote = match base {
        Some(ghz) => format!("{0}{0} base {ghz:.2}", theme.glyphs.rule),
        None => metric.definition.title.clone(),
    };
    let inside = &mut canvas.framed(&title(canvas.width(), snapshot, &rows, index, has_markers), &footnote);
    if inside.width() <= VALUE_WIDTH || inside.height() < LOWEST_INSIDE {
        return;
    }

    let columns = (inside.width() - VALUE_WIDTH).min(CAPACITY);
    // An odd number of rows has one in the middle, for half of the scale.
    let blank_rows = usize::from(inside.height() > LOWEST_INSIDE + 1 && inside.height() % 2 == 1);
    let inside = &mut inside.part(0, blank_rows, inside.width(), inside.height());
    let height = inside.height() - 1;
    let curve = |charted: &ChartedRow| Curve { series: model.history.series(charted.row, index), style: charted.style };
    let curves: Vec<_> = rows.iter().map(curve).collect();
    let peak = curves.iter().map(|curve| curve.series.peak(columns)).fold(base.unwrap_or(0.0), f64::max);
    let (scale, unit) = match metric.definition.unit {
        Quantity::Percent => (scale_for(peak).clamp(LOWEST_PERCENT_SCALE, 100.0), "%"),
        _ => (scale_for(peak), ""),
    };
    axes::values(&mut inside.part(0, 0, VALUE_WIDTH, height), scale, unit);
    axes::times(&mut inside.part(0, height, inside.width(), 1), &model.history, columns);
    let area = &mut inside.part(VALUE_WIDTH, 0, columns, height);
    plot::render(area, &curves, scale, has_markers);
    if let Some(base) = base {
        area.fill_blanks(plot::row_of(area, base / scale), theme.glyphs.rule, theme.frame());
    }
}

/// The selected metric, then its companions, then the rest.
fn metrics_in_order(snapshot: &Snapshot, selected: usize) -> Vec<usize> {
    let available = snapshot.evaluator.available();
    let companions = COMPANIONS.into_iter().filter_map(|key| snapshot.evaluator.column_of(key));
    let mut metrics = vec![selected];
    for metric in companions.chain(available.iter().copied()) {
        if available.contains(&metric) && !metrics.contains(&metric) {
            metrics.push(metric);
        }
    }
    metrics
}

pub fn render(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, rows: &[ChartedRow], selected_metric: usize) {
    if canvas.height() < LOWEST_INSIDE + canvas.frame_rows() {
        return;
    }
    let metrics = metrics_in_order(snapshot, selected_metric);
    let most_across = (canvas.width() / ROOMY).max(2);
    let across = (canvas.width() / NARROWEST).min(most_across).clamp(1, metrics.len());
    let down = (canvas.height() / LOWEST_STACKED).min(2).clamp(1, metrics.len() / across);
    let lines = Layout::vertical(vec![REST; down]).split(canvas.area);
    for (&line, metrics) in lines.iter().zip(metrics.chunks(across)) {
        let areas = Layout::horizontal(vec![REST; across]).split(line);
        for (&area, &metric) in areas.iter().zip(metrics) {
            chart(&mut canvas.within(area), model, snapshot, rows, metric);
        }
    }
}
