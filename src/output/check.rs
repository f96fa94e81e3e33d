//! The results of `pmctop check`.

pub use super::check_result::CheckResult;
use super::{Document, SCHEMA, hanging, host, or_empty, strings};
use crate::{
    base::units::grouped,
    check::{Check, CheckReport, Grade, PartFigures},
    machine::HostIdentity,
};
use serde::Serialize;

#[derive(Serialize)]
struct ReportJson<'a> {
    schema: u32,
    processor: &'a str,
    checks: &'a [Check],
    host: &'a HostIdentity,
    cores: &'a [PartFigures],
}

fn number(value: f64) -> String {
    if value.fract() == 0.0 || value >= 1000.0 { grouped(value) } else { format!("{value:.3}") }
}

/// `CPUs 0-3: 1.010 cycles per add, expected 1`.
fn cpus_and_figures(check: &Check) -> String {
    let mut text = if check.cpus.is_empty() { String::new() } else { check.cpus.phrase() };
    if let Some(measured) = check.measured {
        text += &format!(": {} {}", number(measured), check.unit);
        if let Some(expected) = check.expected {
            text += &format!(", expected {}", number(expected));
        }
    }
    text
}

impl Document for CheckReport {
    fn text(&self) -> Vec<String> {
        let mut lines = hanging("", &self.processor);
        lines.extend(host::lines(&self.host));
        lines.push(String::new());
        for check in &self.checks {
            let label = format!("{:<8} {:<15} ", check.status.word(), check.id.word());
            lines.extend(hanging(&label, &cpus_and_figures(check)));
            lines.extend(hanging(&" ".repeat(9), &check.text));
        }
        let total = |grade: Grade| {
            format!("{} {}", self.checks.iter().filter(|check| check.status == grade).count(), grade.word())
        };
        lines.push(String::new());
        lines.push([Grade::Pass, Grade::Warn, Grade::Fail, Grade::Skipped].map(total).join(", "));
        lines
    }

    fn records(&self) -> Vec<Vec<String>> {
        let mut records = vec![strings(["id", "cpus", "status", "expected", "measured", "unit", "text"])];
        for check in &self.checks {
            records.push(strings([
                check.id.word(),
                &check.cpus.to_string(),
                check.status.word(),
                &or_empty(check.expected),
                &or_empty(check.measured),
                check.unit,
                &check.text,
            ]));
        }
        records
    }

    fn json(&self) -> impl Serialize {
        ReportJson {
            schema: SCHEMA,
            processor: &self.processor,
            checks: &self.checks,
            host: &self.host,
            cores: &self.cores,
        }
    }
}
