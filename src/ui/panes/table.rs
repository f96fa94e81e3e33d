//! The Cores and CPUs views: one line for each row.

use super::columns::{Column, KEPT, figure_style, fit};
use crate::{
    base::text::width,
    metrics::{Scope, Snapshot, registry::Quantity},
    output::tree::Branch,
    sample::Reason,
    ui::{
        canvas::{Canvas, position, span},
        history::scale_for,
        model::Model,
        state::{State, View},
        theme::Theme,
    },
};
use ratatui::style::Style;

/// The frame and the headings.
pub const MARGINS: usize = 3;
const TOPDOWN: [&str; 4] = ["retiring_pct", "bad_speculation_pct", "frontend_bound_pct", "backend_bound_pct"];
/// Longest first; a hands-off row shows the first that fits where its counters would be.
const HANDS_OFF: [&str; 4] = [
    "hands-off: i or --hands-off none reads it, at one interrupt per refresh",
    "hands-off: i or --hands-off none reads it",
    "hands-off: i reads it",
    "hands-off",
];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Shows {
    Label,
    BusyBar,
    Metric(usize),
    Coverage,
    Sparkline,
    Topdown([usize; 4]),
}

struct Table<'a> {
    model: &'a Model,
    snapshot: &'a Snapshot,
    columns: Vec<Column<Shows>>,
    selected: usize,
    /// The top of the sparklines' scale.
    scale: f64,
}

fn label(theme: Theme, snapshot: &Snapshot, row: usize, branch: Branch) -> (&'static str, String, &'static str) {
    let (row, machine) = (&snapshot.evaluator.rows[row], &snapshot.context().machine);
    let lead = match branch {
        Branch::Thread => theme.glyphs.branches[0],
        Branch::LastThread => theme.glyphs.branches[1],
        Branch::Summary | Branch::Core => "",
    };
    let is_isolated = matches!(row.scope, Scope::Cpu(_))
        && (row.cpus.overlaps(&machine.isolated) || row.cpus.overlaps(&machine.nohz_full));
    (lead, row.label(machine), if is_isolated { " iso" } else { "" })
}

fn topdown_style(theme: Theme, part: usize) -> Style {
    [theme.good(), theme.bad(), theme.warn(), theme.accent()][part]
}

fn columns(snapshot: &Snapshot, state: &State, selected: usize, label_width: usize) -> Vec<Column<Shows>> {
    let (evaluator, available) = (&snapshot.evaluator, snapshot.evaluator.available());
    let mut columns = vec![Column::flexible(Shows::Label, "", KEPT, label_width, label_width)];
    for &metric in &available {
        let definition = &evaluator.metrics[metric].definition;
        if definition.key == "busy_pct" {
            columns.push(Column::flexible(Shows::BusyBar, "", 13, 8, 20));
        }
        // Only a core has these, and the CPUs view has no cores.
        if state.view == View::Cores || !definition.formulas.is_empty() || metric == selected {
            columns.push(Column::of_figures(
                Shows::Metric(metric),
                evaluator.heading(metric),
                if metric == selected { KEPT } else { 2 * definition.priority },
            ));
        }
    }
    columns.extend(snapshot.is_multiplexed().then(|| Column::of_figures(Shows::Coverage, "cover", 17)));
    let topdown = TOPDOWN.map(|key| evaluator.column_of(key).filter(|metric| available.contains(metric)));
    match topdown {
        [Some(a), Some(b), Some(c), Some(d)] => {
            columns.push(Column::flexible(Shows::Topdown([a, b, c, d]), " pipeline slots", 15, 15, 51))
        }
        _ if state.hides_charts => {}
        _ => columns.push(Column::flexible(
            Shows::Sparkline,
            format!(" {} history", evaluator.heading(selected)),
            9,
            19,
            61,
        )),
    }
    columns
}

impl Table<'_> {
    fn head(&self, canvas: &mut Canvas, state: &State) {
        let (theme, evaluator) = (canvas.theme, &self.snapshot.evaluator);
        let sorted = state
            .cpu_sorting
            .column
            .checked_sub(1)
            .and_then(|column| evaluator.available().get(column).copied())
            .filter(|_| state.view == View::Cpus);
        for column in &self.columns {
            match column.shows {
                Shows::Metric(metric) => {
                    let part = TOPDOWN.iter().position(|key| *key == evaluator.metrics[metric].key());
                    let style = if metric == self.selected {
                        theme.key().underlined()
                    } else {
                        part.map_or(theme.dim(), |part| topdown_style(theme, part))
                    };
                    column.head(canvas, style, Some(state.cpu_sorting).filter(|_| sorted == Some(metric)));
                }
                Shows::Coverage => column.head(canvas, theme.warn(), None),
                _ => canvas.text_within(column.x, 0, column.width, &column.heading, theme.dim()),
            }
        }
    }

    fn sparkline(&self, canvas: &mut Canvas, column: &Column<Shows>, y: usize, row: usize, style: Style) {
        let series = self.model.history.series(row, self.selected);
        for (x, age) in series.sweep(column.width - 1) {
            if let Some(value) = series.at(age) {
                // Short of a full cell, so that the rows stay apart.
                canvas.put(column.x + 1 + x, y, canvas.theme.level(0.87 * value / self.scale), style);
            }
        }
    }

    fn topdown(&self, canvas: &mut Canvas, column: &Column<Shows>, y: usize, row: usize, metrics: [usize; 4]) {
        let (mut sum, mut start) = (0.0, 0);
        for (part, percent) in
            metrics.into_iter().filter_map(|metric| self.snapshot.row(row)[metric].value()).enumerate()
        {
            sum += percent;
            let end = (sum.min(100.0) / 100.0 * (column.width - 1) as f64).round() as usize;
            let glyph = if canvas.theme.has_colour() && !canvas.theme.is_ascii {
                canvas.theme.glyphs.bar[0]
            } else {
                canvas.theme.glyphs.shades[part]
            };
            canvas.fill(column.x + 1 + start, y, end - start, glyph, topdown_style(canvas.theme, part));
            start = end;
        }
    }

    /// Writes over the longest stretch of columns that have nothing to show.
    fn hands_off(&self, canvas: &mut Canvas, y: usize, row: usize) {
        let is_blank = |column: &Column<Shows>| match column.shows {
            Shows::Metric(metric) => self.snapshot.row(row)[metric].value().is_none(),
            Shows::Sparkline => self.snapshot.row(row)[self.selected].value().is_none(),
            Shows::Coverage | Shows::Topdown(_) => true,
            Shows::Label | Shows::BusyBar => false,
        };
        let stretches = self
            .columns
            .split(|column| !is_blank(column))
            .filter_map(|stretch| Some((stretch.first()?.x, stretch.last()?.end())));
        if let Some((start, end)) = stretches.max_by_key(|(start, end)| end - start)
            && let Some(note) = HANDS_OFF.into_iter().find(|note| note.len() + 2 <= end - start)
        {
            canvas.text(start, y, &format!("  {note:<0$}", end - start - 2), canvas.theme.dim());
        }
    }

    fn line(&self, canvas: &mut Canvas, y: usize, (row, branch): (usize, Branch), is_selected: bool) {
        let (theme, snapshot) = (canvas.theme, self.snapshot);
        let (scope, is_polling) = (snapshot.evaluator.rows[row].scope, snapshot.is_polling(row));
        let base = if matches!(scope, Scope::Cpu(_)) { Theme::PLAIN } else { Theme::BOLD };
        for column in &self.columns {
            match column.shows {
                Shows::Label => {
                    let (lead, name, tag) = label(theme, snapshot, row, branch);
                    let style = if is_selected {
                        theme.selected()
                    } else if branch == Branch::Summary {
                        theme.key()
                    } else {
                        base
                    };
                    canvas.part(0, y, column.width, 1).line(
                        0,
                        0,
                        &[span(lead, theme.frame()), span(name, style), span(tag, theme.warn())],
                    );
                }
                Shows::BusyBar => {
                    canvas.bar(column.x, y, column.width, snapshot.busy(row).value().unwrap_or(0.0) / 100.0)
                }
                Shows::Metric(index) => {
                    let (metric, figure) = (&snapshot.evaluator.metrics[index], snapshot.row(row)[index]);
                    let style = match metric.key() {
                        _ if is_selected && index == self.selected => theme.selected(),
                        // These would describe the idle loop.
                        _ if is_polling
                            && matches!(metric.definition.unit, Quantity::Ratio | Quantity::PerThousand) =>
                        {
                            theme.dim()
                        }
                        "smi" | "steal_pct" => figure_style(theme, figure, theme.warn()),
                        "ghz" if snapshot.is_below_base(row) => theme.warn(),
                        _ => figure_style(theme, figure, base),
                    };
                    column.figure(canvas, y, &metric.cell(figure), style);
                }
                Shows::Coverage => column.figure(
                    canvas,
                    y,
                    &snapshot.coverage_pct(row).marked(|percent| Quantity::Percent.format(percent)),
                    theme.warn(),
                ),
                Shows::Sparkline => self.sparkline(
                    canvas,
                    column,
                    y,
                    row,
                    if is_polling { theme.dim() } else { theme.series(usize::from(branch == Branch::LastThread)) },
                ),
                Shows::Topdown(metrics) => self.topdown(canvas, column, y, row, metrics),
            }
        }
        if matches!(scope, Scope::Cpu(cpu) if snapshot.is_hands_off(cpu))
            && snapshot.row(row).iter().any(|figure| figure.missing() == Some(Reason::HandsOff))
        {
            self.hands_off(canvas, y, row);
        }
    }
}

pub fn render(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, state: &mut State) {
    let (theme, rows, selected) = (canvas.theme, state.rows(snapshot), state.selected_metric(snapshot));
    let (place, metric) = (state.place(snapshot, &rows), &snapshot.evaluator.metrics[selected]);
    let title = super::metric_title(theme, snapshot, selected);
    let inside = &mut canvas.framed(&title, &position(place, rows.len(), canvas.height.saturating_sub(MARGINS)));
    let headed = usize::from(inside.height > 1);
    state.page = inside.height - headed;
    let visible = state.scroll.follow(place, rows.len(), state.page);

    // The widest label of all, so that the columns stand still while the list scrolls.
    let label_width = rows
        .iter()
        .map(|&(row, branch)| label(theme, snapshot, row, branch))
        .map(|(lead, name, tag)| width(lead) + width(&name) + tag.len())
        .max();
    let columns = fit(columns(snapshot, state, selected, label_width.unwrap_or(0).min(20)), inside.width);
    let swept = columns.iter().find(|column| column.shows == Shows::Sparkline).map_or(0, |column| column.width - 1);
    let peak = || {
        rows[visible.clone()]
            .iter()
            .map(|(row, _)| model.history.series(*row, selected).peak(swept))
            .fold(0.0, f64::max)
    };
    let scale = if metric.definition.unit == Quantity::Percent { 100.0 } else { scale_for(peak()) };
    let table = Table { model, snapshot, columns, selected, scale };
    if headed == 1 {
        table.head(inside, state);
    }
    visible.enumerate().for_each(|(y, index)| table.line(inside, y + headed, rows[index], index == place));
}
