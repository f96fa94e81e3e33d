//! The columns that a table of tasks can have, and what each shows.

use crate::{
    base::text::width,
    findings::Severity,
    metrics::{Figure, Grouping, Snapshot, TaskRow},
    ui::{
        draw::{Column, Theme, bar, figure_style},
        state::MARK,
    },
};
use ratatui::text::{Line, Span};

const WIDEST_CONTAINER: usize = 24;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Content {
    Mark,
    Id,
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

pub struct ListedTask<'a> {
    pub task: &'a TaskRow,
    pub trouble: Option<Severity>,
    pub cgroup_figures: Option<&'a [Figure]>,
    pub is_selected: bool,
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
            Content::Id => Span::styled(task.id().unwrap_or(0).to_string(), theme.dim()),
            Content::Threads => Span::styled(task.threads.to_string(), theme.dim()),
            Content::Name if task.grouping == Grouping::Cgroup => {
                Span::styled(end_of(&task.name, column.width, theme.glyphs.more), name_style)
            }
            Content::Name => Span::styled(&task.name, name_style),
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
    fn a_long_path_keeps_its_end() {
        assert_eq!([9, 8, 4].map(|columns| end_of("/a/b/db.x", columns, "~")), ["/a/b/db.x", "~/b/db.x", "~b.x"]);
    }
}
