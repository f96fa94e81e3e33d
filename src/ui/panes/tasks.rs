//! The table of threads, processes or groups.

use super::{
    columns::{Column, KEPT, fit},
    styles::figure_style,
};
use crate::{
    base::text::width,
    metrics::{Figure, Grouping, Snapshot, TaskRow},
    ui::{
        canvas::{Canvas, FRAME_ROWS},
        click::Target,
        model::Model,
        scroll,
        state::State,
        text::paragraph,
        theme::Theme,
        trouble::{MARK, Trouble},
    },
};
use ratatui::text::Span;

// A metric's priority is doubled, so these odd ones fall in between.
const COMMAND_PRIORITY: u8 = 7;
const BAR_PRIORITY: u8 = 9;
const USER_PRIORITY: u8 = 11;
const CPUS_PRIORITY: u8 = 13;
const CONTAINER_PRIORITY: u8 = 13;
const ID_PRIORITY: u8 = 15;
const WIDEST_CONTAINER: usize = 24;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Content {
    Mark,
    Id,
    Threads,
    Name,
    User,
    Cpus,
    ShareBar,
    Metric {
        metric: usize,
        is_sorted: bool,
    },
    /// Such as the time that its quota costs it.
    OfCgroup(usize),
    Container,
    Command,
}

fn why_empty(model: &Model, snapshot: &Snapshot, state: &State) -> &'static str {
    if !snapshot.tasks.are_known() && model.playback.is_some() {
        "Tasks were not recorded here. 'pmctop record --tasks' records them."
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
    let mut columns =
        vec![Column::new(Content::Mark, "", KEPT, 1..=1), Column::new(id, id_heading, ID_PRIORITY, 7..=7)];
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
        columns.push(Column::of_figures(Content::Metric { metric, is_sorted }, evaluator.heading(metric), priority));
    }
    if state.grouping == Grouping::Cgroup && !snapshot.tasks.cgroups().is_empty() {
        for metric in evaluator.shown_and_extras().filter(|&metric| evaluator.describes_cgroups(metric)) {
            let priority = 2 * evaluator.metrics[metric].definition.priority;
            columns.push(Column::of_figures(Content::OfCgroup(metric), evaluator.heading(metric), priority));
        }
    }
    if let Some(widest) = tasks.iter().filter_map(|task| Some(width(&task.container()?.to_string()))).max() {
        let widest = (1 + widest).clamp(" container".len(), WIDEST_CONTAINER);
        columns.push(Column::new(Content::Container, " container", CONTAINER_PRIORITY, widest..=widest));
    }
    if tasks.iter().any(|task| task.command().is_some()) {
        columns.push(Column::new(Content::Command, " command", COMMAND_PRIORITY, 16..=usize::MAX));
    }
    columns
}

/// The paths of cgroups differ at their ends, so one that is too long loses its start.
fn end_of(path: &str, columns: usize, more: &str) -> String {
    match path.char_indices().nth_back(columns.saturating_sub(2)) {
        Some((start, _)) if width(path) > columns => format!("{more}{}", &path[start..]),
        _ => path.into(),
    }
}

struct Table<'a> {
    columns: Vec<Column<Content>>,
    snapshot: &'a Snapshot,
    trouble: Trouble<'a>,
    cgroups: Vec<(&'a str, Vec<Figure>)>,
}

impl Table<'_> {
    fn line(&self, canvas: &mut Canvas, y: usize, task: &TaskRow, is_selected: bool) {
        let theme = canvas.theme;
        let severity = task.pid.and_then(|pid| self.trouble.of_process(pid));
        let name_style = if is_selected { theme.selected() } else { theme.trouble_or(severity, Theme::PLAIN) };
        for column in &self.columns {
            match column.content {
                Content::Mark => {
                    if let Some(severity) = severity {
                        canvas.text(column.x, y, MARK, theme.severity(severity));
                    }
                }
                Content::Id => column.figure(canvas, y, &task.id().unwrap_or(0).to_string(), theme.dim()),
                Content::Threads => column.figure(canvas, y, &task.threads.to_string(), theme.dim()),
                Content::Name if task.grouping == Grouping::Cgroup => {
                    column.text(canvas, y, &end_of(&task.name, column.width, theme.glyphs.more), name_style);
                }
                Content::Name => column.text(canvas, y, &task.name, name_style),
                Content::User => column.text(canvas, y, task.user().unwrap_or_default(), theme.dim()),
                Content::Cpus => column.text(canvas, y, &task.cpus.to_string(), Theme::PLAIN),
                Content::ShareBar => {
                    let share = task.share_pct.value().unwrap_or(0.0) / 100.0;
                    canvas.styled_bar(column.x, y, column.width, share, theme.trouble_or(severity, theme.accent()));
                }
                Content::Metric { metric, .. } => {
                    let figure = task.figures[metric];
                    let text = self.snapshot.evaluator.metrics[metric].cell(figure);
                    column.figure(canvas, y, &text, figure_style(theme, figure, Theme::PLAIN));
                }
                Content::OfCgroup(metric) => {
                    if let Some((_, figures)) = self.cgroups.iter().find(|(path, _)| *path == task.name) {
                        let text = self.snapshot.evaluator.metrics[metric].cell(figures[metric]);
                        column.figure(canvas, y, &text, figure_style(theme, figures[metric], Theme::PLAIN));
                    }
                }
                Content::Container => {
                    let text = task.container().map(|container| format!(" {container}")).unwrap_or_default();
                    column.text(canvas, y, &text, theme.trouble_or(severity, theme.series(2)));
                }
                Content::Command => {
                    column.text(canvas, y, &format!(" {}", task.command().unwrap_or_default()), theme.dim());
                }
            }
        }
    }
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
    for column in &columns {
        match column.content {
            Content::Metric { is_sorted: true, .. } => column.head(inside, theme.key(), Some(state.task_sorting)),
            Content::Metric { .. } | Content::OfCgroup(_) | Content::Id | Content::Threads => {
                column.head(inside, theme.dim(), None)
            }
            _ => column.text(inside, 0, &column.heading, theme.dim()),
        }
    }
    let cgroups = snapshot.tasks.cgroups().into_iter().map(|row| (row.path, row.figures)).collect();
    let table = Table { columns, snapshot, cgroups, trouble: Trouble::of(model) };
    state.page = inside.height().saturating_sub(1);
    for (place, index) in state.scroll.follow(state.cursor, tasks.len(), state.page).enumerate() {
        table.line(inside, 1 + place, &tasks[index], index == state.cursor);
        inside.on_click_of_line(1 + place, Target::Item(index));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_path_keeps_its_end() {
        assert_eq!([9, 8, 4].map(|columns| end_of("/a/b/db.x", columns, "~")), ["/a/b/db.x", "~/b/db.x", "~b.x"]);
    }
}
