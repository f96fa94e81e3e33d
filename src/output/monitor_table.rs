//! A snapshot as a table for people.

use super::{
    grid::Grid,
    hanging,
    tree::{self, Branch},
};
use crate::{
    base::{
        text::printable,
        units::{span, timestamp},
    },
    metrics::{Figure, Snapshot, registry::Quantity},
    sample::Reason,
};
use std::io::{self, Write};

fn cpus(snapshot: &Snapshot) -> Grid {
    let evaluator = &snapshot.evaluator;
    let (metrics, multiplexed) = (evaluator.available(), snapshot.is_multiplexed());
    let mut grid = Grid::new("<>");
    grid.row(
        [String::new()]
            .into_iter()
            .chain(metrics.iter().map(|&metric| evaluator.heading(metric)))
            .chain(multiplexed.then(|| "coverage".into())),
    );
    for (row, branch) in tree::order(evaluator) {
        let indent = if matches!(branch, Branch::Thread | Branch::LastThread) { "  " } else { "" };
        let label = format!("{indent}{}", evaluator.rows[row].label(&snapshot.context().machine));
        let coverage =
            multiplexed.then(|| snapshot.coverage_pct(row).marked(|percent| Quantity::Percent.format(percent)));
        grid.row(
            [label]
                .into_iter()
                .chain(metrics.iter().map(|&metric| evaluator.metrics[metric].cell(snapshot.row(row)[metric])))
                .chain(coverage),
        );
    }
    grid
}

fn tasks(snapshot: &Snapshot) -> Grid {
    let evaluator = &snapshot.evaluator;
    let metrics: Vec<_> =
        evaluator.task_metrics().into_iter().filter(|&metric| evaluator.is_available(metric)).collect();
    let mut grid = Grid::new(">><<>");
    grid.row(
        ["pid", "tid", "name", "CPU", "share", "ctx/s"]
            .map(String::from)
            .into_iter()
            .chain(metrics.iter().map(|&metric| evaluator.heading(metric))),
    );
    let show = |figure: Figure, unit: Quantity| figure.marked(|value| unit.format(value));
    for task in snapshot.tasks(None, true) {
        let own = [
            task.pid.to_string(),
            super::or_empty(task.tid),
            task.name,
            task.cpus.to_string(),
            show(task.share_pct, Quantity::Percent),
            show(task.ctx_per_s, Quantity::Count),
        ];
        grid.row(
            own.into_iter().chain(metrics.iter().map(|&metric| evaluator.metrics[metric].cell(task.figures[metric]))),
        );
    }
    grid
}

pub fn write(out: &mut Vec<u8>, snapshot: &Snapshot) -> io::Result<()> {
    let context = snapshot.context();
    let title = format!("{}  {}  {}", timestamp(snapshot.unix_time), span(snapshot.interval), context.machine.title());
    writeln!(out, "{}{}", printable(&title), if context.plan.user_only { "  user mode only" } else { "" })?;
    let mut lines = if context.plan.subject.lists_tasks() { tasks(snapshot) } else { cpus(snapshot) }.lines();
    let spared = context.plan.hands_off.intersection(&context.plan.shown);
    if !spared.is_empty() {
        lines.extend(hanging("  ", &format!("Hands-off: {}. {}", spared.phrase(), Reason::HANDS_OFF_REMEDY)));
    }
    lines.extend(
        snapshot
            .findings()
            .iter()
            .filter(|finding| !finding.is_standing())
            .flat_map(|finding| hanging("! ", &finding.text)),
    );
    writeln!(out, "{}\n", lines.join("\n"))
}
