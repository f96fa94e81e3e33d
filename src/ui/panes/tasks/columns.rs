//! The columns that a table of tasks can have, and what each shows.

use crate::{
    base::{
        text::width,
        units::{Nanos, SECOND},
    },
    findings::Severity,
    metrics::{Figure, Grouping, Snapshot, TaskRow},
    ui::{
        draw::{Column, Theme, bar, figure_style},
        state::{Indent, MARK, TaskOrder},
    },
};
use ratatui::text::{Line, Span};

const WIDEST_CONTAINER: usize = 24;
/// The tree leaves this much of its column to the name, and drops its outermost levels for that.
const LEAST_NAME: usize = 12;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Content {
    Mark,
    Id,
    Parent,
    State,
    CpuTime,
    Threads,
    Name,
    User,
    Cpus,
    ShareBar,
    Metric(usize),
    /// Such as the time that its quota costs it.
    OfCgroup(usize),
    Container,
    Command,
}

impl Content {
    pub fn sorted_by(order: TaskOrder) -> Self {
        match order {
            TaskOrder::Metric(metric) => Self::Metric(metric),
            TaskOrder::CpuTime => Self::CpuTime,
        }
    }
}

/// None if no task is in a container.
pub fn container<'a>(tasks: impl Iterator<Item = &'a TaskRow>, priority: u8) -> Option<Column<Content>> {
    let widest = tasks.filter_map(|task| Some(width(&task.container()?.to_string()))).max()?;
    let widest = (1 + widest).clamp(" container".len(), WIDEST_CONTAINER);
    Some(Column::new(Content::Container, " container", priority, widest..=widest))
}

/// The paths of cgroups differ at their ends, so one that is too long loses its start.
fn end_of(path: &str, columns: usize, more: &str) -> String {
    match path.char_indices().nth_back(columns.saturating_sub(2)) {
        Some((start, _)) if width(path) > columns => format!("{more}{}", &path[start..]),
        _ => path.into(),
    }
}

/// What follows a row's name.
pub fn remark(task: &TaskRow) -> &'static str {
    if task.is_of_exited() { " (exited)" } else { "" }
}

/// As top has it: `12:34.56`, and from an hour on `5h07:12`.
fn clock_time(time: Nanos) -> String {
    let seconds = time / SECOND;
    match seconds / 3600 {
        0 => format!("{}:{:02}.{:02}", seconds / 60, seconds % 60, time % SECOND * 100 / SECOND),
        hours @ ..100 => format!("{hours}h{:02}:{:02}", seconds / 60 % 60, seconds % 60),
        hours => format!("{hours}h"),
    }
}

/// The lines of the tree before a name, two columns for each level.
fn branches(theme: Theme, indent: Indent, columns: usize) -> String {
    let levels = indent.depth.min(columns.saturating_sub(LEAST_NAME) as u32 / 2);
    let mut text = String::new();
    for generations in (0..levels).rev() {
        match (generations, indent.is_followed(generations)) {
            (0, true) => text += theme.glyphs.branch.trim_start(),
            (0, false) => text += theme.glyphs.last_branch.trim_start(),
            (_, true) => text.extend([theme.glyphs.axes.upright, " "]),
            (_, false) => text += "  ",
        }
    }
    text
}

pub struct ListedTask<'a> {
    pub task: &'a TaskRow,
    pub trouble: Option<Severity>,
    pub cgroup_figures: Option<&'a [Figure]>,
    pub is_selected: bool,
    pub indent: Indent,
}

impl<'a> ListedTask<'a> {
    pub fn line(&self, theme: Theme, snapshot: &Snapshot, column: &Column<Content>) -> Line<'a> {
        let Self { task, trouble, .. } = *self;
        let name_style = if self.is_selected { theme.selected() } else { theme.trouble_or(trouble, Theme::PLAIN) };
        let figure = |figures: &[Figure], metric: usize| {
            let text = snapshot.evaluator.metrics[metric].cell(figures[metric]);
            Span::styled(text, figure_style(theme, figures[metric], Theme::PLAIN))
        };
        Line::from(match column.content {
            Content::Mark => trouble.map(|severity| Span::styled(MARK, theme.severity(severity))).unwrap_or_default(),
            Content::Id => Span::styled(task.id().map(|id| id.to_string()).unwrap_or_default(), theme.dim()),
            Content::Threads => Span::styled(task.threads.to_string(), theme.dim()),
            Content::Name if task.grouping == Grouping::Cgroup => {
                Span::styled(end_of(&task.name, column.width, theme.glyphs.more), name_style)
            }
            Content::Name => {
                let branches = Span::styled(branches(theme, self.indent, column.width), theme.dim());
                return Line::from(vec![
                    branches,
                    Span::styled(&task.name, name_style),
                    Span::styled(remark(task), theme.dim()),
                ]);
            }
            Content::Parent => Span::styled(task.ppid().map_or("-".into(), |ppid| ppid.to_string()), theme.dim()),
            Content::State => match task.state {
                Some(state @ ('S' | 'I')) => Span::styled(state.to_string(), theme.dim()),
                state => Span::raw(state.unwrap_or('-').to_string()),
            },
            Content::CpuTime => Span::styled(task.cpu_time.map_or("-".into(), clock_time), theme.dim()),
            Content::User => Span::styled(task.user().unwrap_or_default(), theme.dim()),
            Content::Cpus => Span::raw(task.cpus.to_string()),
            Content::ShareBar => {
                let share = task.share_pct.value().unwrap_or(0.0) / 100.0;
                return bar(theme, column.width, share, theme.trouble_or(trouble, theme.accent()));
            }
            Content::Metric(metric) => figure(&task.figures, metric),
            Content::OfCgroup(metric) => self.cgroup_figures.map(|own| figure(own, metric)).unwrap_or_default(),
            Content::Container => {
                let text = task.container().map(|container| format!(" {container}")).unwrap_or_default();
                Span::styled(text, theme.trouble_or(trouble, theme.series(2)))
            }
            Content::Command => Span::styled(format!(" {}", task.command().unwrap_or_default()), theme.dim()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_time_fits_its_column_at_any_age() {
        let times = [SECOND * 6153 / 100, 18_432 * SECOND, 400_000 * SECOND];
        assert_eq!(times.map(clock_time), ["1:01.53", "5h07:12", "111h"]);
    }

    #[test]
    fn a_long_path_keeps_its_end() {
        assert_eq!([9, 8, 4].map(|columns| end_of("/a/b/db.x", columns, "~")), ["/a/b/db.x", "~/b/db.x", "~b.x"]);
    }
}
