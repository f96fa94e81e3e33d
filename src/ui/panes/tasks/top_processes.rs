//! The Overview's list of processes: those behind a finding, then the busiest.

use super::columns::{self, Content, ListedTask};
use crate::{
    config::View,
    findings::Severity,
    metrics::{Grouping, Snapshot, TaskRow},
    ui::{
        draw::{Canvas, Column, KEPT, Target, Theme, bar, fit, render_table},
        model::Model,
        state::{Indent, RankedProcess, Trouble},
    },
};
use ratatui::{
    style::Style,
    text::{Line, Span},
    widgets::Row,
};

// A metric's priority is doubled, so these odd ones fall in between.
const CPUS_PRIORITY: u8 = 9;
const BAR_PRIORITY: u8 = 11;
const USER_PRIORITY: u8 = 13;
const CONTAINER_PRIORITY: u8 = 15;
const PID_PRIORITY: u8 = 19;
const MOST_EXITED_NAMES: usize = 3;
/// Of one CPU.
const LEAST_OTHER_PCT: f64 = 5.0;
/// The Tasks view has the others.
const KEYS: [&str; 6] = ["share_pct", "wait_pct", "rss_mb", "ipc", "cache_mpki", "ctx_per_s"];

fn wanted_columns(snapshot: &Snapshot, processes: &[RankedProcess]) -> Vec<Column<Content>> {
    let evaluator = &snapshot.evaluator;
    let mut columns = vec![
        Column::new(Content::Mark, "", KEPT, 1..=1),
        Column::new(Content::Id, "pid", PID_PRIORITY, 7..=7).right_aligned(),
    ];
    if processes.iter().any(|process| process.task.user().is_some()) {
        columns.push(Column::new(Content::User, "user", USER_PRIORITY, 8..=8));
    }
    columns.push(Column::new(Content::ShareBar, "", BAR_PRIORITY, 8..=10));
    let available = evaluator.with_account_columns(evaluator.available_task_columns());
    for key in KEYS {
        let Some(&metric) = available.iter().find(|&&metric| evaluator.metrics[metric].key() == key) else { continue };
        if processes.iter().any(|process| process.is_current() && process.task.figures[metric].value().is_some()) {
            let priority = 2 * evaluator.metrics[metric].definition.priority;
            columns.push(Column::of_figures(Content::Metric(metric), evaluator.heading(metric), priority));
        }
    }
    columns.push(Column::new(Content::Cpus, " on CPU", CPUS_PRIORITY, 8..=10));
    columns.extend(columns::container(processes.iter().map(|process| &process.task), CONTAINER_PRIORITY));
    columns.push(Column::new(Content::Command, " command", KEPT, 22..=usize::MAX));
    columns
}

/// The name, and after it the command line, less a first word that only repeats the name.
fn command(theme: Theme, task: &TaskRow, name_style: Style) -> Line<'_> {
    let command = task.command().unwrap_or_default();
    let (program, arguments) = command.split_once(' ').unwrap_or((command, ""));
    let rest = if program.rsplit('/').next() == Some(&task.name) { arguments } else { command };
    let rest = if rest.is_empty() { columns::remark(task).into() } else { format!(" {rest}") };
    Line::from(vec![" ".into(), Span::styled(&task.name, name_style), Span::styled(rest, theme.dim())])
}

fn line<'a>(
    theme: Theme,
    snapshot: &Snapshot,
    column: &Column<Content>,
    process: &'a RankedProcess,
    trouble: Option<Severity>,
) -> Line<'a> {
    let task = &process.task;
    let is_current = process.is_current();
    match column.content {
        // What it did in an earlier refresh would be a wrong number now.
        Content::Metric(_) | Content::Cpus if !is_current => Line::default(),
        Content::ShareBar if !is_current => bar(theme, column.width, 0.0, Theme::PLAIN),
        Content::Id => Line::styled(process.pid.to_string(), theme.trouble_or(trouble, theme.dim())),
        Content::Cpus => Line::styled(format!(" {}", task.cpus), theme.dim()),
        Content::Command => {
            command(theme, task, theme.trouble_or(trouble, if is_current { Theme::PLAIN } else { theme.dim() }))
        }
        _ => ListedTask { task, trouble, cgroup_figures: None, is_selected: false, indent: Indent::default() }
            .line(theme, snapshot, column),
    }
}

/// The busy time that no living process holds: that of processes that have exited, by name, and the unattributed.
fn other_rows(snapshot: &Snapshot) -> Vec<TaskRow> {
    let mut rows = snapshot.tasks.top_exited(MOST_EXITED_NAMES);
    rows.extend(snapshot.tasks.unattributed(Grouping::Process));
    let share = |row: &TaskRow| row.share_pct.value().unwrap_or(0.0);
    rows.retain(|row| share(row) >= LEAST_OTHER_PCT);
    rows.sort_by(|a, b| share(b).total_cmp(&share(a)));
    rows
}

pub fn render(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, processes: &[RankedProcess]) {
    let theme = canvas.theme;
    let title = [Span::styled("Processes", theme.key()), Span::styled("  the busiest lately", theme.dim())];
    let inside = &mut canvas.framed(&title, &snapshot.tasks.ratios_note().unwrap_or_default());
    let columns = fit(wanted_columns(snapshot, processes), inside.width());
    let header = Row::new(columns.iter().map(|column| column.head(theme, theme.dim(), None)));
    let trouble = Trouble::of(model);
    let mut rows = Vec::new();
    let room = inside.height().saturating_sub(1);
    // They come and go, so they stand last, where they move no other row.
    let mut others = other_rows(snapshot);
    others.truncate(room / 3);
    for process in processes.iter().take(room - others.len()) {
        let severity = trouble.of_process(process.pid);
        let cells = columns.iter().map(|column| column.cell(theme, line(theme, snapshot, column, process, severity)));
        rows.push((Target::Process(process.pid), Row::new(cells)));
    }
    for task in &others {
        let listed =
            ListedTask { task, trouble: None, cgroup_figures: None, is_selected: false, indent: Indent::default() };
        let cells = columns.iter().map(|column| match column.content {
            Content::Command => column.cell(theme, command(theme, task, Theme::PLAIN)),
            Content::Cpus => column.cell(theme, Line::styled(format!(" {}", task.cpus), theme.dim())),
            _ => column.cell(theme, listed.line(theme, snapshot, column)),
        });
        rows.push((Target::Tab(View::Tasks), Row::new(cells)));
    }
    render_table(inside, &columns, Some(header), rows);
}
