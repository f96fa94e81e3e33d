//! The Overview's list of processes: those behind a finding, then the busiest.

use super::{
    columns::{Column, KEPT, fit},
    styles::figure_style,
};
use crate::{
    base::text::width,
    metrics::Snapshot,
    ui::{
        canvas::Canvas,
        click::Target,
        model::Model,
        ranking::RankedProcess,
        theme::Theme,
        trouble::{MARK, Trouble},
    },
};
use ratatui::{style::Style, text::Span};

// A metric's priority is doubled, so these odd ones fall in between.
const CPUS_PRIORITY: u8 = 9;
const BAR_PRIORITY: u8 = 11;
const USER_PRIORITY: u8 = 13;
const CONTAINER_PRIORITY: u8 = 15;
const PID_PRIORITY: u8 = 19;
/// The Tasks view has the others.
const KEYS: [&str; 4] = ["share_pct", "ipc", "cache_mpki", "ctx_per_s"];
const WIDEST_CONTAINER: usize = 24;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Content {
    Mark,
    Pid,
    User,
    ShareBar,
    Metric(usize),
    Cpus,
    Container,
    Command,
}

fn wanted_columns(snapshot: &Snapshot, processes: &[RankedProcess]) -> Vec<Column<Content>> {
    let evaluator = &snapshot.evaluator;
    let mut columns =
        vec![Column::new(Content::Mark, "", KEPT, 1..=1), Column::new(Content::Pid, "pid", PID_PRIORITY, 7..=7)];
    if processes.iter().any(|process| process.task.user().is_some()) {
        columns.push(Column::new(Content::User, "user", USER_PRIORITY, 8..=8));
    }
    columns.push(Column::new(Content::ShareBar, "", BAR_PRIORITY, 8..=10));
    let available = evaluator.available_task_columns();
    for key in KEYS {
        let Some(&metric) = available.iter().find(|&&metric| evaluator.metrics[metric].key() == key) else { continue };
        if processes.iter().any(|process| process.is_current() && process.task.figures[metric].value().is_some()) {
            let priority = 2 * evaluator.metrics[metric].definition.priority;
            columns.push(Column::of_figures(Content::Metric(metric), evaluator.heading(metric), priority));
        }
    }
    columns.push(Column::new(Content::Cpus, " on CPU", CPUS_PRIORITY, 8..=10));
    let containers = processes.iter().filter_map(|process| process.task.container());
    if let Some(widest) = containers.map(|container| width(&container.to_string())).max() {
        let widest = (1 + widest).clamp(" container".len(), WIDEST_CONTAINER);
        columns.push(Column::new(Content::Container, " container", CONTAINER_PRIORITY, widest..=widest));
    }
    columns.push(Column::new(Content::Command, " command", KEPT, 22..=usize::MAX));
    columns
}

/// The name, and after it the command line, less a first word that only repeats the name.
fn command(canvas: &mut Canvas, column: &Column<Content>, process: &RankedProcess, name_style: Style) {
    let name = &process.task.name;
    let command = process.task.command().unwrap_or_default();
    let (program, arguments) = command.split_once(' ').unwrap_or((command, ""));
    let rest = if program.rsplit('/').next() == Some(name) { arguments } else { command };
    let cell = &mut canvas.part(column.x + 1, 0, column.width - 1, 1);
    let x = cell.text(0, 0, name, name_style) + 1;
    cell.text_within(x, 0, cell.width().saturating_sub(x), rest, cell.theme.dim());
}

fn line(
    canvas: &mut Canvas,
    columns: &[Column<Content>],
    snapshot: &Snapshot,
    trouble: &Trouble,
    process: &RankedProcess,
) {
    let theme = canvas.theme;
    let task = &process.task;
    let severity = trouble.of_process(process.pid);
    let style = if process.is_current() { Theme::PLAIN } else { theme.dim() };
    canvas.on_click(Target::Process(process.pid));
    for column in columns {
        match column.content {
            Content::Mark => {
                if let Some(severity) = severity {
                    canvas.text(column.x, 0, MARK, theme.severity(severity));
                }
            }
            Content::Pid => column.figure(canvas, 0, &process.pid.to_string(), theme.trouble_or(severity, theme.dim())),
            Content::User => column.text(canvas, 0, task.user().unwrap_or_default(), theme.dim()),
            Content::ShareBar => {
                let share = task.share_pct.value().filter(|_| process.is_current()).unwrap_or(0.0) / 100.0;
                canvas.styled_bar(column.x, 0, column.width, share, theme.trouble_or(severity, theme.accent()));
            }
            Content::Container => {
                let text = task.container().map(|container| format!(" {container}")).unwrap_or_default();
                column.text(canvas, 0, &text, theme.trouble_or(severity, theme.series(2)));
            }
            Content::Command => command(canvas, column, process, theme.trouble_or(severity, style)),
            // What it did in an earlier refresh would be a wrong number now.
            Content::Metric(_) | Content::Cpus if !process.is_current() => {}
            Content::Metric(metric) => {
                let figure = task.figures[metric];
                let text = snapshot.evaluator.metrics[metric].cell(figure);
                column.figure(canvas, 0, &text, figure_style(theme, figure, Theme::PLAIN));
            }
            Content::Cpus => column.text(canvas, 0, &format!(" {}", task.cpus), theme.dim()),
        }
    }
}

pub fn render(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, processes: &[RankedProcess]) {
    let theme = canvas.theme;
    let title = [Span::styled("Processes", theme.key()), Span::styled("  the busiest lately", theme.dim())];
    let inside = &mut canvas.framed(&title, &snapshot.tasks.ratios_note().unwrap_or_default());
    let columns = fit(wanted_columns(snapshot, processes), inside.width());
    for column in &columns {
        match column.content {
            Content::Metric(_) | Content::Pid => column.head(inside, theme.dim(), None),
            _ => column.text(inside, 0, &column.heading, theme.dim()),
        }
    }
    let trouble = Trouble::of(model);
    for (y, process) in (1..inside.height()).zip(processes) {
        line(&mut inside.part(0, y, inside.width(), 1), &columns, snapshot, &trouble, process);
    }
}
