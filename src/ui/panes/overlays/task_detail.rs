//! One process with its threads, or one group with its processes, and the CPUs that they ran on.

use crate::{
    base::text::printable,
    metrics::{Snapshot, TaskRow},
    output::grid::Grid,
    ui::draw::{Theme, labelled},
};
use ratatui::text::{Line, Span};

fn parts_table(theme: Theme, snapshot: &Snapshot, parts: &[TaskRow]) -> Vec<Line<'static>> {
    let evaluator = &snapshot.evaluator;
    let mut metrics = evaluator.available_task_columns();
    metrics.extend(evaluator.builtin("wait_pct").filter(|wait| !metrics.contains(wait)));
    metrics.retain(|&metric| parts.iter().any(|part| part.figures[metric].value().is_some()));
    let id = if parts.iter().any(|part| part.tid.is_some()) { "tid" } else { "pid" };
    let mut headings = Vec::from([id, "name", "CPU"].map(String::from));
    headings.extend(metrics.iter().map(|&metric| evaluator.heading(metric)));
    let mut grid = Grid::new("><<>");
    grid.row(headings);
    for part in parts {
        let mut cells = vec![part.id().unwrap_or(0).to_string(), part.name.clone(), part.cpus.to_string()];
        cells.extend(metrics.iter().map(|&metric| evaluator.metrics[metric].cell(part.figures[metric])));
        grid.row(cells);
    }
    let style = |place| if place == 0 { theme.dim() } else { Theme::PLAIN };
    grid.lines().into_iter().enumerate().map(|(place, line)| Line::from(Span::styled(line, style(place)))).collect()
}

/// Such as `wait 3%  user 70%`.
fn accounted(snapshot: &Snapshot, whole: &TaskRow) -> Option<String> {
    let evaluator = &snapshot.evaluator;
    let known = evaluator.account_columns.iter().filter(|&&metric| whole.figures[metric].value().is_some());
    let text = |&metric: &usize| {
        format!("{} {}", evaluator.heading(metric), evaluator.metrics[metric].cell(whole.figures[metric]))
    };
    Some(Vec::from_iter(known.map(text)).join("  ")).filter(|text| !text.is_empty())
}

/// Why some of its columns have no value.
fn why_missing(snapshot: &Snapshot, whole: &TaskRow) -> Option<String> {
    let columns = snapshot.evaluator.available_task_columns();
    columns.into_iter().find_map(|metric| whole.figures[metric].missing()).map(|reason| reason.sentence().into())
}

/// `opened` is the row as it was when it was chosen.
pub fn lines(theme: Theme, snapshot: &Snapshot, opened: &TaskRow, width: usize) -> Vec<Line<'static>> {
    let now = snapshot.tasks.breakdown(opened);
    let task = now.whole.as_ref().unwrap_or(opened);
    let id = task.pid.map(|pid| format!("  pid {pid}")).unwrap_or_default();
    let mut lines = vec![Line::from(vec![Span::styled(task.name.clone(), Theme::BOLD), Span::styled(id, theme.dim())])];
    let shares = Vec::from_iter(now.cpu_shares.iter().map(|(cpu, share_pct)| format!("cpu{cpu}:{share_pct:.0}%")));
    let facts = [
        ("user", task.user().map(String::from)),
        ("parent", task.ppid().map(|ppid| ppid.to_string())),
        ("command", task.command().map(String::from)),
        ("container", task.container().map(|container| container.to_string())),
        ("cgroup", task.cgroup().map(String::from)),
        ("ran on", Some(if shares.is_empty() { "no CPU in this interval".into() } else { shares.join("  ") })),
        ("accounted", now.whole.as_ref().and_then(|whole| accounted(snapshot, whole))),
        ("missing", now.whole.as_ref().and_then(|whole| why_missing(snapshot, whole))),
    ];
    for (label, text) in facts {
        if let Some(text) = text {
            lines.extend(labelled(
                Span::styled(format!("{label:<11}"), theme.dim()),
                &printable(&text),
                Theme::PLAIN,
                width,
            ));
        }
    }
    if !now.parts.is_empty() {
        lines.push(Line::default());
        lines.extend(parts_table(theme, snapshot, &now.parts));
    }
    lines
}
