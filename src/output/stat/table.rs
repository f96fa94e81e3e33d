//! The result of `pmctop stat` as a table or CSV.

use super::result::{ELAPSED, Line, StatResult};
use crate::{
    base::{
        text::counted,
        units::{compact, grouped, span},
    },
    compare::unit_noun,
    metrics::registry,
    output::{
        document::Document,
        grid::Grid,
        text::{hanging, or_empty, strings},
    },
    sample::Reason,
};
use serde::Serialize;

/// What was counted.
fn subject(result: &StatResult) -> String {
    let command = &result.about.command;
    let subject = match (&result.about.cpus, result.about.pid) {
        (Some(cpus), _) => cpus.phrase(),
        (None, Some(pid)) => format!("Process {pid}"),
        (None, None) => return format!("'{command}'"),
    };
    if command.is_empty() { subject } else { format!("{subject} during '{command}'") }
}

fn cell(result: &StatResult, line: &Line) -> String {
    line.figure.marked(|value| match registry::metric(line.name) {
        _ if line.is_count => grouped(value),
        Some(metric) if result.is_builtin(line) => metric.unit.format(value),
        _ => compact(value),
    })
}

/// The events behind a line, where they say more than its name.
fn events(result: &StatResult, line: &Line) -> String {
    let mut descriptions = Vec::new();
    for own in result.bases(&line.key) {
        let mut text = own.basis.events.join(", ");
        if let Some(unit) = &own.basis.unit {
            text += &format!(" ({})", unit_noun(unit).unwrap_or(unit));
        }
        if text != line.name {
            descriptions.push(text);
        }
    }
    descriptions.dedup();
    descriptions.join("; ")
}

/// The standard deviation as a percentage of the mean.
fn deviation(result: &StatResult, key: &str, mean: Option<f64>) -> String {
    match (result.about.spread.get(key), mean) {
        (Some(spread), Some(mean)) if mean != 0.0 => format!("+-{:.1}%", 100.0 * spread.stddev / mean.abs()),
        _ => String::new(),
    }
}

pub fn title(result: &StatResult) -> String {
    let about = &result.about;
    let mut title = format!("{} on {}, {}", subject(result), about.processor, about.mode.phrase());
    if about.runs > 1 {
        title += &format!(", mean of {} runs", about.runs);
    }
    if about.warmup > 0 {
        title += &format!(", after {}", counted(about.warmup.into(), "warm-up run"));
    }
    title
}

pub fn main_table(result: &StatResult, heading: &[&str]) -> Grid {
    let mut grid = Grid::new("<<>><");
    if !heading.is_empty() {
        grid.row(heading);
    }
    grid.row([
        "",
        "elapsed",
        &span((result.elapsed_s * 1e9) as u64),
        &deviation(result, ELAPSED, Some(result.elapsed_s)),
    ]);
    for line in result.figures.lines() {
        let detail = match line.figure.missing() {
            // A note below says it once.
            Some(Reason::NoPmu | Reason::NoPermission) => continue,
            // Nobody asked for them.
            Some(Reason::NotSupported) if line.key == "joules" => continue,
            Some(reason) => reason.sentence().to_owned(),
            None => events(result, &line),
        };
        grid.row(["", &line.key, &cell(result, &line), &deviation(result, &line.key, line.figure.value()), &detail]);
    }
    grid
}

pub fn kinds_table(result: &StatResult) -> Option<Grid> {
    let first = result.about.kinds.first()?;
    let mut grid = Grid::new("<<>");
    grid.row(["", "kind", "time"].into_iter().chain(first.figures.metrics.keys().map(String::as_str)));
    for kind in &result.about.kinds {
        let mut cells = vec![String::new(), kind.kind.clone(), format!("{:.1}%", kind.share_pct)];
        cells.extend(kind.figures.lines().iter().filter(|line| !line.is_count).map(|line| cell(result, line)));
        grid.row(cells);
    }
    Some(grid)
}

impl Document for StatResult {
    fn text(&self) -> Vec<String> {
        let mut lines = vec![String::new()];
        lines.extend(hanging("", &title(self)));
        lines.push(String::new());
        lines.extend(main_table(self, &[]).lines());
        if let Some(grid) = kinds_table(self) {
            lines.push(String::new());
            lines.extend(grid.lines());
        }
        lines.push(String::new());
        for note in &self.about.notes {
            lines.extend(hanging("! ", note));
        }
        lines
    }

    fn records(&self) -> Vec<Vec<String>> {
        let stddev = |key: &str| or_empty(self.about.spread.get(key).map(|spread| spread.stddev));
        let mut records = vec![
            strings(["kind", "key", "value", "stddev", "events", "marks"]),
            strings(["all", ELAPSED, &self.elapsed_s.to_string(), &stddev(ELAPSED), "", ""]),
        ];
        for line in self.figures.lines() {
            let value = or_empty(line.figure.value());
            records.push(strings([
                "all",
                &line.key,
                &value,
                &stddev(&line.key),
                &events(self, &line),
                &line.figure.mark_ids(),
            ]));
        }
        for kind in &self.about.kinds {
            for line in kind.figures.lines() {
                let value = or_empty(line.figure.value());
                records.push(strings([&kind.kind, &line.key, &value, "", "", &line.figure.mark_ids()]));
            }
        }
        records
    }

    fn json(&self) -> impl Serialize {
        self
    }
}
