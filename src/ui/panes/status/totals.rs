//! One line: whether anything is wrong, and then the whole machine's figures.

use crate::{
    base::text::{counted, width},
    metrics::Snapshot,
    ui::{
        draw::{Canvas, Target, Theme},
        model::Model,
        state::{MARK, Trouble},
    },
};
use ratatui::text::Span;

/// As many as have a value and fit.
const KEYS: [&str; 14] = [
    "busy_pct",
    "ipc",
    "ghz",
    "watts",
    "celsius",
    "package_celsius",
    "mem_gbs",
    "load1",
    "cpu_pressure_pct",
    "runnable",
    "memory_pressure_pct",
    "io_pressure_pct",
    "ctx_per_s",
    "irq_per_s",
];
/// These two leave room for a longer text, so that the figures after them stand still.
const VERDICT_WIDTH: usize = 20;
const VALUE_WIDTH: usize = 5;
const GAP: usize = 2;

fn verdict(theme: Theme, snapshot: &Snapshot, trouble: &Trouble) -> Span<'static> {
    match trouble.findings.first() {
        Some(worst) => {
            let text = format!(" {MARK} {} ", counted(trouble.findings.len() as u64, "finding"));
            Span::styled(text, theme.severity(worst.severity).reversed())
        }
        None if snapshot.interval == 0 => Span::styled(" measuring", theme.dim()),
        None => Span::styled(format!(" {} no trouble seen", theme.glyphs.fine), theme.good()),
    }
}

pub fn render(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot) {
    let theme = canvas.theme;
    let trouble = Trouble::of(model);
    canvas.line(0, 0, verdict(theme, snapshot, &trouble));
    canvas.part(0, 0, VERDICT_WIDTH, 1).on_click(Target::Findings);
    let evaluator = &snapshot.evaluator;
    let row = snapshot.system_row();
    let mut x = VERDICT_WIDTH;
    let measured = |key| evaluator.shown_and_extras().find(|&metric| evaluator.metrics[metric].key() == key);
    for metric in KEYS.into_iter().filter_map(measured) {
        let figure = snapshot.row(row)[metric];
        if figure.value().is_none() {
            continue;
        }
        let heading = evaluator.heading(metric);
        let value = evaluator.metrics[metric].cell(figure);
        let end = x + width(&heading) + 1 + width(&value).max(VALUE_WIDTH);
        if end > canvas.width() {
            break;
        }
        let severity = trouble.of_figure(&evaluator.rows[row], evaluator.metrics[metric].key());
        let value_x = canvas.text(x, 0, &heading, theme.dim()) + 1;
        canvas.text(value_x, 0, &value, theme.trouble_or(severity, Theme::BOLD));
        x = end + GAP;
    }
}
