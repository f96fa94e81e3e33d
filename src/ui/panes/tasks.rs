//! The table of processes or threads.

use super::{
    columns::{Column, KEPT, fit},
    styles::figure_style,
};
use crate::{
    metrics::{Snapshot, TaskRow},
    ui::{
        canvas::{Canvas, FRAME_ROWS},
        model::Model,
        scroll,
        state::State,
        text::paragraph,
        theme::Theme,
    },
};
use ratatui::text::Span;

// A metric's priority is doubled, so these odd ones fall in between.
const BAR_PRIORITY: u8 = 9;
const CPUS_PRIORITY: u8 = 13;
const ID_PRIORITY: u8 = 15;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Content {
    Id,
    Name,
    Cpus,
    ShareBar,
    Metric { metric: usize, is_sorted: bool },
}

fn why_empty(model: &Model, snapshot: &Snapshot, state: &State) -> &'static str {
    let plan = &snapshot.context().plan;
    if plan.subject.lists_tasks() {
        if state.search.is_empty() { "No task ran in this interval." } else { "No task matches the search." }
    } else if model.playback.is_some() {
        "Tasks were not recorded here. 'pmctop record --tasks' records them."
    } else if plan.access.denial.is_some() {
        "Attributing tasks needs system-wide counting. 'pmctop -p PID' follows a process of your own without it."
    } else {
        "Collecting."
    }
}

fn wanted_columns(snapshot: &Snapshot, state: &State) -> Vec<Column<Content>> {
    let evaluator = &snapshot.evaluator;
    let mut columns = vec![
        Column::new(Content::Id, if state.lists_threads { "tid" } else { "pid" }, ID_PRIORITY, 7..=7),
        Column::new(Content::Name, "name", KEPT, 15..=28),
        Column::new(Content::Cpus, "CPU", CPUS_PRIORITY, 5..=12),
        Column::new(Content::ShareBar, "", BAR_PRIORITY, 8..=24),
    ];
    for (place, metric) in evaluator.available_task_columns().into_iter().enumerate() {
        let is_sorted = place == state.task_sorting.column;
        let priority = if is_sorted { KEPT } else { 2 * evaluator.metrics[metric].definition.priority };
        columns.push(Column::of_figures(Content::Metric { metric, is_sorted }, evaluator.heading(metric), priority));
    }
    columns
}

fn line(
    canvas: &mut Canvas,
    y: usize,
    columns: &[Column<Content>],
    snapshot: &Snapshot,
    task: &TaskRow,
    is_selected: bool,
) {
    let theme = canvas.theme;
    for column in columns {
        match column.content {
            Content::Id => column.figure(canvas, y, &task.tid.or(task.pid).unwrap_or(0).to_string(), theme.dim()),
            Content::Name => {
                column.text(canvas, y, &task.name, if is_selected { theme.selected() } else { Theme::PLAIN })
            }
            Content::Cpus => column.text(canvas, y, &task.cpus.to_string(), Theme::PLAIN),
            Content::ShareBar => canvas.bar(column.x, y, column.width, task.share_pct.value().unwrap_or(0.0) / 100.0),
            Content::Metric { metric, .. } => {
                let figure = task.figures[metric];
                let text = snapshot.evaluator.metrics[metric].cell(figure);
                column.figure(canvas, y, &text, figure_style(theme, figure, Theme::PLAIN));
            }
        }
    }
}

pub fn render(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, state: &mut State) {
    let theme = canvas.theme;
    let tasks = state.tasks(snapshot);
    state.cursor = state.cursor.min(tasks.len().saturating_sub(1));
    let cpus = state.only_cpus.as_ref().map_or("all CPUs".into(), |cpus| cpus.phrase());
    let title = [
        Span::styled(if state.lists_threads { "Threads" } else { "Processes" }, theme.key()),
        Span::styled(format!(" on {cpus}"), theme.dim()),
    ];
    let footnote = scroll::position(state.cursor, tasks.len(), canvas.height().saturating_sub(FRAME_ROWS + 1));
    let inside = &mut canvas.framed(&title, &footnote);
    if tasks.is_empty() {
        return inside.lines(&paragraph(why_empty(model, snapshot, state), theme.dim(), inside.width()));
    }

    let columns = fit(wanted_columns(snapshot, state), inside.width());
    for column in &columns {
        match column.content {
            Content::Metric { is_sorted: true, .. } => column.head(inside, theme.key(), Some(state.task_sorting)),
            Content::Metric { .. } | Content::Id => column.head(inside, theme.dim(), None),
            _ => column.text(inside, 0, &column.heading, theme.dim()),
        }
    }
    state.page = inside.height().saturating_sub(1);
    for (place, index) in state.scroll.follow(state.cursor, tasks.len(), state.page).enumerate() {
        line(inside, 1 + place, &columns, snapshot, &tasks[index], index == state.cursor);
    }
}
