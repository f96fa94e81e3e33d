//! The results of `pmctop check`.

use super::host;
use crate::{
    base::units::{compact, grouped, span},
    check::{Check, CheckReport, Grade, PartFigures, SoakLength},
    metrics::Figure,
    output::{
        document::Document,
        grid::Grid,
        json::with_schema,
        text::{hanging, or_empty, strings},
    },
};
use serde::Serialize;

/// The keys of a soak's figures, with their headings.
const SOAK_COLUMNS: [(&str, &str); 8] = [
    ("ghz", "GHz"),
    ("rounds_per_s", "rounds/s"),
    ("watts", "watts"),
    ("celsius", "peak C"),
    ("thermal_throttles", "throttles"),
    ("mem_read_gbs", "read GB/s"),
    ("mem_write_gbs", "write GB/s"),
    ("loop_gbs", "loop GB/s"),
];

/// The figures that a result has of its cores and packages.
pub fn figure_keys(is_soak: bool) -> Vec<&'static str> {
    if is_soak { SOAK_COLUMNS.map(|(key, _)| key).into() } else { vec!["ghz"] }
}

pub fn parts_table(noun: &str, parts: &[PartFigures]) -> Grid {
    let mut columns = SOAK_COLUMNS.to_vec();
    columns.retain(|(key, _)| parts.iter().any(|part| part.metrics.contains_key(*key)));
    let mut grid = Grid::new("<<>");
    grid.row(["", "CPUs"].into_iter().chain(columns.iter().map(|(_, heading)| *heading)));
    for part in parts {
        let cells = columns.iter().map(|(key, _)| part.figure(key).map_or("-".into(), |figure| figure.marked(compact)));
        grid.row([format!("{noun} {}", part.id), part.cpus.to_string()].into_iter().chain(cells));
    }
    grid
}

pub fn soak_length(soak: SoakLength) -> String {
    let [length, planned] = [soak.duration_s, soak.planned_s].map(|seconds| span((seconds * 1e9) as u64));
    match soak.complete {
        true => format!("A soak of {planned}, half of compute and half of memory."),
        false => format!("The soak was interrupted after {length} of {planned}, so it cannot pass."),
    }
}

pub fn estimate_note<Id>(report: &CheckReport<Id>) -> Option<&'static str> {
    let has_estimate = report.cores.iter().any(|core| core.is_estimated("ghz"));
    has_estimate.then_some("A clock marked ~ is an estimate: without counters, it comes from timing a loop.")
}

fn soak_lines<Id>(report: &CheckReport<Id>, soak: SoakLength) -> Vec<String> {
    let mut lines = vec![soak_length(soak)];
    for (noun, parts) in [("core", &report.cores), ("package", &report.packages)] {
        lines.push(String::new());
        lines.extend(parts_table(noun, parts).lines());
    }
    lines.extend(estimate_note(report).map(String::from));
    lines.push(String::new());
    lines
}

/// A soak's figures, as rows without a status.
fn figure_records<Id>(report: &CheckReport<Id>) -> Vec<Vec<String>> {
    let mut records = Vec::new();
    for (scope, parts) in [("core", &report.cores), ("package", &report.packages)] {
        for part in parts {
            for (key, value) in &part.metrics {
                let why = part.missing.get(key).map_or("", |reason| reason.sentence());
                let text = part.figure(key).map_or(why.into(), Figure::mark_ids);
                records.push(strings([scope, &part.cpus.to_string(), "", "", &or_empty(*value), key, &text]));
            }
        }
    }
    records
}

fn number(value: f64) -> String {
    if value.fract() == 0.0 || value >= 1000.0 { grouped(value) } else { format!("{value:.3}") }
}

/// `CPUs 0-3: 1.010 cycles per add, expected 1`.
pub fn cpus_and_figures<Id>(check: &Check<Id>) -> String {
    let mut text = if check.cpus.is_empty() { String::new() } else { check.cpus.phrase() };
    if let Some(measured) = check.measured {
        text += &format!(": {} {}", number(measured), check.unit);
        if let Some(expected) = check.expected {
            text += &format!(", expected {}", number(expected));
        }
    }
    text
}

impl<Id: AsRef<str> + Serialize> Document for CheckReport<Id> {
    fn text(&self) -> Vec<String> {
        let mut lines = hanging("", &self.processor);
        lines.extend(host::lines(&self.host));
        lines.push(String::new());
        lines.extend(self.soak.map(|soak| soak_lines(self, soak)).unwrap_or_default());
        for check in &self.checks {
            let label = format!("{:<8} {:<15} ", check.status.into_str(), check.id.as_ref());
            lines.extend(hanging(&label, &cpus_and_figures(check)));
            lines.extend(hanging(&" ".repeat(9), &check.text));
        }
        let total = |grade: Grade| {
            format!("{} {}", self.checks.iter().filter(|check| check.status == grade).count(), grade.into_str())
        };
        lines.push(String::new());
        lines.push([Grade::Pass, Grade::Warn, Grade::Fail, Grade::Skipped].map(total).join(", "));
        lines
    }

    fn records(&self) -> Vec<Vec<String>> {
        let mut records = vec![strings(["id", "cpus", "status", "expected", "measured", "unit", "text"])];
        for check in &self.checks {
            records.push(strings([
                check.id.as_ref(),
                &check.cpus.to_string(),
                check.status.into_str(),
                &or_empty(check.expected),
                &or_empty(check.measured),
                &check.unit,
                &check.text,
            ]));
        }
        if self.soak.is_some() {
            records.extend(figure_records(self));
        }
        records
    }

    fn json(&self) -> impl Serialize {
        with_schema(self)
    }
}
