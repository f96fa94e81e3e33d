//! The result of `pmctop profile`.

use super::{
    json,
    text::{callers_heading, estimate, extent, percent},
};
use crate::{
    base::text::{counted, printable},
    output::{
        document::Document,
        grid::Grid,
        text::{hanging, or_empty, strings},
    },
    profile::{calls::Call, report::Report},
};
use serde::Serialize;

/// The table is for a glance. The other formats have every function.
const MOST_ROWS: usize = 30;
const ROWS_WITH_CALLERS: usize = 10;
const MOST_CALLERS: usize = 5;

pub struct ProfileResult {
    pub report: Report,
    /// With those that only the command knows.
    pub notes: Vec<String>,
}

impl ProfileResult {
    fn table(&self) -> Vec<String> {
        let settings = &self.report.settings;
        let misses = format!("{} MPKI", settings.missed_cache.as_deref().unwrap_or_default());
        let is_shown =
            [true, settings.has_stacks, true, settings.has_ipc, settings.missed_cache.is_some(), true, true, true];
        let mut grid =
            Grid::new(String::from_iter(">>>>><<<".chars().zip(is_shown).filter(|pair| pair.1).map(|pair| pair.0)));
        let mut add =
            |cells: [String; 8]| _ = grid.row(cells.iter().zip(is_shown).filter(|pair| pair.1).map(|pair| pair.0));
        add(["share", "total", "samples", "IPC", &misses, "process", "module", "function"].map(String::from));
        for row in self.report.rows.iter().take(MOST_ROWS) {
            add([
                percent(row.share_pct),
                self.report.total_pct(&row.site).map_or("-".into(), percent),
                row.samples.to_string(),
                estimate(row.ipc),
                estimate(row.mpki),
                row.site.process.name.clone(),
                row.site.function.module.clone(),
                row.site.function.name.clone(),
            ]);
        }
        let mut lines = grid.lines();
        if let Some(rest @ [_, ..]) = self.report.rows.get(MOST_ROWS..) {
            let (functions, share) =
                (counted(rest.len() as u64, "more function"), rest.iter().map(|row| row.share_pct).sum());
            lines.push(format!("and {} in {functions}, which CSV and JSON list", percent(share)));
        }
        lines
    }

    fn callers(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for row in self.report.rows.iter().take(ROWS_WITH_CALLERS) {
            let Some(calls) = self.report.calls_of(&row.site).filter(|calls| !calls.callers.is_empty()) else {
                continue;
            };
            lines.push(format!("{} in {}", printable(&row.site.function.name), printable(&row.site.process.name)));
            lines.push(format!("  {}", callers_heading(&row.site.function)));
            for Call { function, weight } in calls.callers.iter().take(MOST_CALLERS) {
                lines.push(format!(
                    "{:>8}  {}",
                    percent(self.report.tree.share_pct(*weight)),
                    printable(&function.name)
                ));
            }
        }
        lines
    }
}

impl Document for ProfileResult {
    fn text(&self) -> Vec<String> {
        let Report { settings, incidents, rows, .. } = &self.report;
        let mut title =
            format!("Profile of {}: {}, at {} Hz", settings.subject, extent(&self.report), settings.frequency);
        if incidents.idle > 0 {
            title += &format!(", without {} of idle CPUs", incidents.idle);
        }
        let mut notes = self.notes.clone();
        if settings.has_ipc && !rows.is_empty() {
            notes.push("~ marks an estimate from samples, and - one that has too few of them.".into());
        }
        notes.push(format!("Sampling took {}.", counted(incidents.interrupts, "interrupt")));
        let table = if rows.is_empty() { Vec::new() } else { self.table() };
        let parts =
            [hanging("", &title), table, self.callers(), notes.iter().flat_map(|note| hanging("", note)).collect()];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(&String::new())
    }

    fn records(&self) -> Vec<Vec<String>> {
        let rounded = |value: Option<f64>| or_empty(value.map(|value| format!("{value:.3}")));
        let header =
            ["name", "module", "process", "mode", "samples", "share_pct", "total_pct", "ipc", "cache_mpki", "marks"];
        let mut records = vec![strings(header)];
        for row in &self.report.rows {
            let marks = [row.ipc.and(Some("ipc:estimated")), row.mpki.and(Some("cache_mpki:estimated"))];
            records.push(vec![
                row.site.function.name.clone(),
                row.site.function.module.clone(),
                row.site.process.name.clone(),
                json::mode(row.site.function.mode).into(),
                row.samples.to_string(),
                rounded(Some(row.share_pct)),
                rounded(self.report.total_pct(&row.site)),
                rounded(row.ipc),
                rounded(row.mpki),
                Vec::from_iter(marks.into_iter().flatten()).join(" "),
            ]);
        }
        records
    }

    fn json(&self) -> impl Serialize {
        json::of(&self.report, &self.notes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        output::{Format, profile::folded},
        profile::tests::{CYCLES, report, server},
    };
    use serde_json::{Value, json};

    fn printed(report: Report, format: Format) -> String {
        let mut bytes = Vec::new();
        ProfileResult { notes: report.notes.clone(), report }.print(format, &mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    }

    #[test]
    fn table() {
        insta::assert_snapshot!(printed(server(), Format::Table));
    }

    #[test]
    fn estimates_are_marked_in_every_format_and_missing_ones_say_why() {
        let row = "look_up,server,server,user,300,30.000,30.000,0.250,40.000,ipc:estimated cache_mpki:estimated";
        assert_eq!(printed(server(), Format::Csv).lines().nth(2), Some(row));
        let parse = &printed(server(), Format::Json).parse::<Value>().unwrap()["functions"][0];
        assert_eq!((&parse["ipc"], &parse["marks"]), (&json!(2.0), &json!({"ipc": ["estimated"]})));
        assert_eq!(parse["missing"], json!({"cache_mpki": "too_few_samples"}));
        assert_eq!(parse["callers"], json!([{"name": "serve", "module": "server", "share_pct": 40.0}]));
    }

    #[test]
    fn names_stay_text() {
        let odd =
            || report(&[("=p\x1b[2J a;b\n @f\u{202e} sys_read", CYCLES, 2, 5), ("=p\x1b[2J @f\u{202e}", CYCLES, 1, 5)]);
        assert_eq!(folded::lines(&odd().tree), ["=p?[2J;@f? 5", "=p?[2J;a:b?;@f?;sys_read_[k] 10"]);
        assert!(printed(odd(), Format::Csv).contains("\n'@f?,server,'=p?[2J,"));
        for format in [Format::Table, Format::Csv, Format::Json] {
            assert!(!printed(odd(), format).contains(['\x1b', '\u{202e}']));
        }
    }
}
