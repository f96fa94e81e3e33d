//! A snapshot as a table for people.

use super::tree::{self, Branch};
use crate::{
    base::{text::printable, units::span, zone::Zone},
    findings::Observation,
    metrics::{Grouping, Snapshot, registry::Quantity},
    output::{
        grid::Grid,
        text::{hanging, or_empty},
    },
    sample::Reason,
};
use std::io::{self, Write};

/// CSV and JSON have the whole of a command line.
const LONGEST_COMMAND: usize = 60;

fn cpus(snapshot: &Snapshot) -> Grid {
    let evaluator = &snapshot.evaluator;
    let columns = evaluator.available();
    let shows_coverage = snapshot.is_multiplexed();
    let mut headings = vec![String::new()];
    headings.extend(columns.iter().map(|&metric| evaluator.heading(metric)));
    if shows_coverage {
        headings.push("coverage".into());
    }
    let mut grid = Grid::new("<>");
    grid.row(headings);
    for (row, branch) in tree::order(evaluator) {
        let indent = if matches!(branch, Branch::Thread | Branch::LastThread) { "  " } else { "" };
        let mut cells = vec![format!("{indent}{}", evaluator.rows[row].label(&snapshot.context().machine))];
        cells.extend(columns.iter().map(|&metric| evaluator.metrics[metric].cell(snapshot.row(row)[metric])));
        if shows_coverage {
            cells.push(snapshot.coverage_pct(row).marked(|percent| Quantity::Percent.format(percent)));
        }
        grid.row(cells);
    }
    grid
}

/// Threads or processes. What varies most in length comes last, where it moves no other column.
fn tasks(snapshot: &Snapshot, grouping: Grouping) -> Grid {
    let evaluator = &snapshot.evaluator;
    let columns = evaluator.with_account_columns(evaluator.available_task_columns());
    let mut headings = Vec::from(["pid", "tid", "name", "CPU"].map(String::from));
    headings.extend(columns.iter().map(|&metric| evaluator.heading(metric)));
    headings.extend(["state", "user", "container", "command"].map(String::from));
    let mut grid = Grid::new(format!(">><<{}<", ">".repeat(columns.len())));
    grid.row(headings);
    for task in snapshot.tasks.grouped(None, grouping).into_iter().chain(snapshot.tasks.unattributed(grouping)) {
        let mut cells = vec![or_empty(task.pid), or_empty(task.tid), task.name.clone(), task.cpus.to_string()];
        cells.extend(columns.iter().map(|&metric| evaluator.metrics[metric].cell(task.figures[metric])));
        cells.extend([
            or_empty(task.state),
            or_empty(task.user()),
            or_empty(task.container()),
            shortened(task.command().unwrap_or("")),
        ]);
        grid.row(cells);
    }
    grid
}

fn shortened(command: &str) -> String {
    match command.char_indices().nth(LONGEST_COMMAND) {
        Some((end, _)) => format!("{}...", &command[..end]),
        None => command.into(),
    }
}

fn groups(snapshot: &Snapshot, grouping: Grouping) -> Grid {
    let evaluator = &snapshot.evaluator;
    let columns = evaluator.with_account_columns(evaluator.available_task_columns());
    let mut headings = Vec::from([grouping.into_str(), "tasks", "CPU"].map(String::from));
    headings.extend(columns.iter().map(|&metric| evaluator.heading(metric)));
    headings.push("container".into());
    let mut grid = Grid::new(format!("<><{}<", ">".repeat(columns.len())));
    grid.row(headings);
    for group in snapshot.tasks.grouped(None, grouping).into_iter().chain(snapshot.tasks.unattributed(grouping)) {
        let mut cells = vec![group.name.clone(), group.threads.to_string(), group.cpus.to_string()];
        cells.extend(columns.iter().map(|&metric| evaluator.metrics[metric].cell(group.figures[metric])));
        cells.push(or_empty(group.container()));
        grid.row(cells);
    }
    grid
}

fn cgroups(snapshot: &Snapshot) -> Option<Grid> {
    let evaluator = &snapshot.evaluator;
    let rows = snapshot.tasks.cgroups();
    let columns = evaluator.cgroup_columns();
    if rows.is_empty() || columns.is_empty() {
        return None;
    }
    let mut headings = vec!["cgroup".to_owned()];
    headings.extend(columns.iter().map(|&metric| evaluator.heading(metric)));
    let mut grid = Grid::new("<>");
    grid.row(headings);
    for row in rows {
        let mut cells = vec![row.path.to_owned()];
        cells.extend(columns.iter().map(|&metric| evaluator.metrics[metric].cell(row.figures[metric])));
        grid.row(cells);
    }
    Some(grid)
}

pub fn write(
    out: &mut Vec<u8>,
    Observation { snapshot, findings }: &Observation,
    grouping: Option<Grouping>,
) -> io::Result<()> {
    let context = snapshot.context();
    let time = Zone::local().date_time_millis(snapshot.unix_time);
    let title = format!("{time}  {}  {}", span(snapshot.interval), context.machine.title());
    writeln!(out, "{}{}", printable(&title), if context.plan.user_only { "  user mode only" } else { "" })?;
    let grid = match grouping {
        Some(grouping) if grouping.keeps_processes_apart() => tasks(snapshot, grouping),
        Some(grouping) => groups(snapshot, grouping),
        None if context.plan.subject.lists_tasks() => tasks(snapshot, Grouping::Thread),
        None => cpus(snapshot),
    };
    let mut lines = grid.lines();
    if let Some(grid) = cgroups(snapshot) {
        lines.extend(grid.lines());
    }
    let hands_off = context.plan.hands_off.intersection(&context.plan.shown);
    if !hands_off.is_empty() {
        lines.extend(hanging("  ", &format!("Hands-off: {}. {}", hands_off.phrase(), Reason::HANDS_OFF_REMEDY)));
    }
    lines.extend(snapshot.why_not_shown().iter().flat_map(|text| hanging("  ", text)));
    // The standing findings were printed once, as a warning at the start.
    for finding in findings.iter().filter(|finding| !finding.is_standing() && !finding.is_repetition) {
        lines.extend(hanging("! ", &finding.text));
    }
    writeln!(out, "{}\n", lines.join("\n"))
}
