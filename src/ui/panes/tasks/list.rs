//! The table of threads, processes or groups.

use super::columns::{self, Content, ListedTask};
use crate::{
    metrics::{Grouping, Snapshot, TaskRow},
    ui::{
        draw::{Canvas, Column, FRAME_ROWS, KEPT, Target, fit, paragraph, render_table},
        model::Model,
        state::{State, Trouble, scroll},
    },
};
use ratatui::{text::Span, widgets::Row};

// A metric's priority is doubled, so these odd ones fall in between.
const COMMAND_PRIORITY: u8 = 7;
const BAR_PRIORITY: u8 = 9;
const USER_PRIORITY: u8 = 11;
const CPUS_PRIORITY: u8 = 13;
const CONTAINER_PRIORITY: u8 = 13;
const ID_PRIORITY: u8 = 15;

fn why_empty(model: &Model, snapshot: &Snapshot, state: &State) -> &'static str {
    if !snapshot.tasks.are_known() && model.playback.is_some() {
        "Tasks were not recorded here. 'pmctop record' records them."
    } else if !snapshot.tasks.are_known() || snapshot.interval == 0 {
        "Collecting."
    } else if state.search.is_empty() {
        "No task ran in this interval."
    } else {
        "No task matches the search."
    }
}

fn title(grouping: Grouping) -> &'static str {
    match grouping {
        Grouping::Thread => "Threads",
        Grouping::Process => "Processes",
        Grouping::Name => "Processes by name",
        Grouping::User => "Users",
        Grouping::Cgroup => "Cgroups",
    }
}

fn wanted_columns(snapshot: &Snapshot, state: &State, tasks: &[TaskRow]) -> Vec<Column<Content>> {
    let evaluator = &snapshot.evaluator;
    let (id, id_heading) = match state.grouping {
        Grouping::Thread => (Content::Id, "tid"),
        Grouping::Process => (Content::Id, "pid"),
        _ => (Content::Threads, "tasks"),
    };
    let mut columns = vec![
        Column::new(Content::Mark, "", KEPT, 1..=1),
        Column::new(id, id_heading, ID_PRIORITY, 7..=7).right_aligned(),
    ];
    columns.push(match state.grouping {
        Grouping::Cgroup => Column::new(Content::Name, "cgroup", KEPT, 24..=80),
        Grouping::User => Column::new(Content::Name, "user", KEPT, 15..=16),
        _ => Column::new(Content::Name, "name", KEPT, 15..=16),
    });
    if state.grouping != Grouping::User && tasks.iter().any(|task| task.user().is_some()) {
        columns.push(Column::new(Content::User, "user", USER_PRIORITY, 8..=8));
    }
    columns.push(Column::new(Content::Cpus, "CPU", CPUS_PRIORITY, 5..=9));
    columns.push(Column::new(Content::ShareBar, "", BAR_PRIORITY, 8..=12));
    for (place, metric) in evaluator.available_task_columns().into_iter().enumerate() {
        let is_sorted = place == state.task_sorting.column;
        let priority = if is_sorted { KEPT } else { 2 * evaluator.metrics[metric].definition.priority };
        columns.push(Column::of_figures(Content::Metric(metric), evaluator.heading(metric), priority));
    }
    if state.grouping == Grouping::Cgroup && !snapshot.tasks.cgroups().is_empty() {
        for metric in evaluator.shown_and_extras().filter(|&metric| evaluator.describes_cgroups(metric)) {
            let priority = 2 * evaluator.metrics[metric].definition.priority;
            columns.push(Column::of_figures(Content::OfCgroup(metric), evaluator.heading(metric), priority));
        }
    }
    columns.extend(columns::container(tasks.iter(), CONTAINER_PRIORITY));
    if tasks.iter().any(|task| task.command().is_some()) {
        columns.push(Column::new(Content::Command, " command", COMMAND_PRIORITY, 16..=usize::MAX));
    }
    columns
}

pub fn render(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, state: &mut State) {
    let theme = canvas.theme;
    let tasks = state.tasks(snapshot);
    state.cursor = state.cursor.min(tasks.len().saturating_sub(1));
    let cpus = state.only_cpus.as_ref().map_or("all CPUs".into(), |cpus| cpus.phrase());
    let title = [Span::styled(title(state.grouping), theme.key()), Span::styled(format!(" on {cpus}"), theme.dim())];
    let position = scroll::position(state.cursor, tasks.len(), canvas.height().saturating_sub(FRAME_ROWS + 1));
    let footnote = format!("{}  {position}", snapshot.tasks.ratios_note().unwrap_or_default());
    let inside = &mut canvas.framed(&title, footnote.trim());
    if tasks.is_empty() {
        return inside.paragraph(paragraph(why_empty(model, snapshot, state), theme.dim(), inside.width()));
    }

    let columns = fit(wanted_columns(snapshot, state, &tasks), inside.width());
    let sorted = snapshot.evaluator.available_task_columns().get(state.task_sorting.column).copied();
    let header = Row::new(columns.iter().map(|column| match column.content {
        Content::Metric(metric) if Some(metric) == sorted => column.head(theme, theme.key(), Some(state.task_sorting)),
        _ => column.head(theme, theme.dim(), None),
    }));
    let cgroups = snapshot.tasks.cgroups();
    let trouble = Trouble::of(model);
    state.page = inside.height().saturating_sub(1);
    let mut rows = Vec::new();
    for index in state.scroll.follow(state.cursor, tasks.len(), state.page) {
        let task = &tasks[index];
        let listed = ListedTask {
            task,
            trouble: task.pid.and_then(|pid| trouble.of_process(pid)),
            cgroup_figures: cgroups.iter().find(|cgroup| cgroup.path == task.name).map(|cgroup| &*cgroup.figures),
            is_selected: index == state.cursor,
        };
        let cells = columns.iter().map(|column| column.cell(theme, listed.line(theme, snapshot, column)));
        rows.push((Target::Item(index), Row::new(cells)));
    }
    render_table(inside, &columns, Some(header), rows);
}
