//! The table of threads, processes or groups.

use super::columns::{self, Content, ListedTask};
use crate::{
    collect::{ThreadDetail, process::FOREIGN_PROC},
    metrics::{Grouping, Snapshot, TaskRow},
    ui::{
        draw::{Canvas, Column, FRAME_ROWS, KEPT, Target, fit, paragraph, render_table},
        model::{Mode, Model},
        state::{RowIdentity, State, TaskOrder, Trouble, scroll},
    },
};
use ratatui::{text::Span, widgets::Row};

// A metric's priority is doubled, so these odd ones fall in between.
const MINOR_PRIORITY: u8 = 3;
const BAR_PRIORITY: u8 = 5;
const COMMAND_PRIORITY: u8 = 7;
const PARENT_PRIORITY: u8 = 11;
const USER_PRIORITY: u8 = 11;
const CPUS_PRIORITY: u8 = 13;
const CONTAINER_PRIORITY: u8 = 13;
const TIME_PRIORITY: u8 = 13;
const STATE_PRIORITY: u8 = 15;
const ID_PRIORITY: u8 = 19;
/// From this width on, there is room for the minor metrics and for a long command line.
const WIDE: usize = 160;
/// Enter shows them too.
const MINOR_METRICS: [&str; 4] = ["user_pct", "system_pct", "preemptions_per_s", "major_faults_per_s"];

fn why_empty(model: &Model, snapshot: &Snapshot, hidden: usize) -> &'static str {
    if !snapshot.tasks.are_known() && model.playback.is_some() {
        "Tasks were not recorded here. 'pmctop record' records them."
    } else if !snapshot.tasks.are_known() && model.mode() == Mode::Live {
        // Nothing else keeps a live screen from following them.
        FOREIGN_PROC
    } else if !snapshot.tasks.are_known() || snapshot.interval == 0 {
        "Collecting."
    } else if hidden > 0 {
        "No task matches. Esc lists them all."
    } else if !snapshot.context().plan.filter.is_empty() {
        "None of the chosen processes is running."
    } else {
        "No task ran in this interval."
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

fn wanted_columns(
    snapshot: &Snapshot,
    state: &State,
    tasks: &[TaskRow],
    sorted: Content,
    room: usize,
) -> Vec<Column<Content>> {
    let evaluator = &snapshot.evaluator;
    let priority_of = |content, priority| if sorted == content { KEPT } else { priority };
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
        _ if state.shows_tree() => Column::new(Content::Name, "name", KEPT, 24..=32),
        _ => Column::new(Content::Name, "name", KEPT, 15..=16),
    });
    if state.grouping != Grouping::User && tasks.iter().any(|task| task.user().is_some()) {
        columns.push(Column::new(Content::User, "user", USER_PRIORITY, 8..=8));
    }
    if tasks.iter().any(|task| task.state.is_some()) {
        columns.push(Column::new(Content::Parent, "ppid", PARENT_PRIORITY, 7..=7).right_aligned());
        columns.push(Column::new(Content::State, "S", STATE_PRIORITY, 1..=1));
    }
    columns.push(Column::new(Content::Cpus, "CPU", CPUS_PRIORITY, 5..=9));
    columns.push(Column::new(Content::ShareBar, "", BAR_PRIORITY, 8..=12));
    for order in TaskOrder::all(snapshot) {
        let content = Content::sorted_by(order);
        columns.push(match order {
            TaskOrder::Metric(metric) => {
                let priority = 2 * evaluator.metrics[metric].definition.priority;
                let is_minor = MINOR_METRICS.contains(&evaluator.metrics[metric].key());
                if is_minor && room < WIDE && content != sorted {
                    continue;
                }
                Column::of_figures(
                    content,
                    evaluator.heading(metric),
                    priority_of(content, if is_minor { MINOR_PRIORITY } else { priority }),
                )
            }
            TaskOrder::CpuTime if !state.grouping.keeps_processes_apart() => continue,
            TaskOrder::CpuTime => {
                Column::new(content, "time", priority_of(content, TIME_PRIORITY), 8..=8).right_aligned()
            }
        });
    }
    if state.grouping == Grouping::Cgroup && !snapshot.tasks.cgroups().is_empty() {
        for metric in evaluator.shown_and_extras().filter(|&metric| evaluator.describes_cgroups(metric)) {
            let priority = 2 * evaluator.metrics[metric].definition.priority;
            columns.push(Column::of_figures(Content::OfCgroup(metric), evaluator.heading(metric), priority));
        }
    }
    columns.extend(columns::container(tasks.iter(), CONTAINER_PRIORITY));
    if tasks.iter().any(|task| task.command().is_some()) {
        let least = if room >= WIDE { 40 } else { 16 };
        columns.push(Column::new(Content::Command, " command", COMMAND_PRIORITY, least..=usize::MAX));
    }
    columns
}

/// What the list is of, after its title.
fn scope(snapshot: &Snapshot, state: &State) -> String {
    let mut text = if state.user.is_empty() { String::new() } else { format!(" of {}", state.user) };
    text += &format!(" on {}", state.only_cpus.as_ref().map_or("all CPUs".into(), |cpus| cpus.phrase()));
    let filter = &snapshot.context().plan.filter;
    if filter.is_empty() { text } else { format!("{text}, {}", filter.flags()) }
}

pub fn render(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot, state: &mut State) {
    let theme = canvas.theme;
    let list = state.tasks(snapshot);
    state.drawn_selection = list.selected().map(RowIdentity::of);
    let title = [Span::styled(title(state.grouping), theme.key()), Span::styled(scope(snapshot, state), theme.dim())];
    let height = canvas.height().saturating_sub(FRAME_ROWS + 1);
    let position = scroll::position(list.place, list.rows.len(), height, list.hidden);
    let footnote = format!("{}  {position}", snapshot.tasks.ratios_note().unwrap_or_default());
    let inside = &mut canvas.framed(&title, footnote.trim());
    if list.rows.is_empty() {
        return inside.paragraph(paragraph(why_empty(model, snapshot, list.hidden), theme.dim(), inside.width()));
    }

    state.page = inside.height().saturating_sub(1);
    let in_view = state.scroll.follow(list.place, list.rows.len(), state.page);
    let tasks = Vec::from_iter(in_view.clone().map(|index| snapshot.tasks.row(&list.rows[index].0)));
    let order = state.task_order(snapshot);
    state.thread_detail.include(tasks.iter().filter_map(|task| task.pid));
    if order.needs_threads(snapshot) || state.grouping == Grouping::Thread || state.only_cpus.is_some() {
        state.thread_detail = ThreadDetail::All;
    }
    let sorted = Content::sorted_by(order);
    let columns = fit(wanted_columns(snapshot, state, &tasks, sorted, inside.width()), inside.width());
    let header = Row::new(columns.iter().map(|column| match column.content {
        content if content == sorted => column.head(theme, theme.key(), Some(state.task_sorting)),
        _ => column.head(theme, theme.dim(), None),
    }));
    let cgroups = snapshot.tasks.cgroups();
    let trouble = Trouble::of(model);
    let mut rows = Vec::new();
    for (index, task) in in_view.zip(&tasks) {
        let listed = ListedTask {
            task,
            trouble: task.pid.and_then(|pid| trouble.of_process(pid)),
            cgroup_figures: cgroups.iter().find(|cgroup| cgroup.path == task.name).map(|cgroup| &*cgroup.figures),
            is_selected: index == list.place,
            indent: list.rows[index].1,
        };
        let cells = columns.iter().map(|column| column.cell(theme, listed.line(theme, snapshot, column)));
        rows.push((Target::Item(index), Row::new(cells)));
    }
    render_table(inside, &columns, Some(header), rows);
}
