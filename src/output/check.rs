//! The results of `pmctop check`.

use super::{Document, SCHEMA, hanging, or_empty, strings};
use crate::check::{Checkup, Grade};
use serde::Serialize;
use serde_json::json;

impl Document for Checkup {
    fn text(&self) -> Vec<String> {
        let mut lines = hanging("", &self.processor);
        lines.push(String::new());
        for check in &self.checks {
            let number = |value: f64| {
                if value.fract() == 0.0 || value >= 1000.0 {
                    crate::base::units::grouped(value)
                } else {
                    format!("{value:.3}")
                }
            };
            let expected = check.expected.map(|value| format!(", expected {}", number(value))).unwrap_or_default();
            let figures =
                check.measured.map(|value| format!(": {} {}{expected}", number(value), check.unit)).unwrap_or_default();
            let cpus = if check.cpus.is_empty() { String::new() } else { check.cpus.phrase() };
            lines.extend(hanging(&format!("{:<8} {:<15} ", check.status.word(), check.id), &(cpus + &figures)));
            lines.extend(hanging(&" ".repeat(9), &check.text));
        }
        let tally = |grade: Grade| {
            format!("{} {}", self.checks.iter().filter(|check| check.status == grade).count(), grade.word())
        };
        lines.extend([String::new(), [Grade::Pass, Grade::Warn, Grade::Fail, Grade::Skipped].map(tally).join(", ")]);
        lines
    }

    fn records(&self) -> Vec<Vec<String>> {
        let rows = self.checks.iter().map(|own| {
            strings([
                own.id,
                &own.cpus.to_string(),
                own.status.word(),
                &or_empty(own.expected),
                &or_empty(own.measured),
                own.unit,
                &own.text,
            ])
        });
        [strings(["id", "cpus", "status", "expected", "measured", "unit", "text"])].into_iter().chain(rows).collect()
    }

    fn json(&self) -> impl Serialize {
        json!({"schema": SCHEMA, "processor": self.processor, "checks": self.checks})
    }
}
