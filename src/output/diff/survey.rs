//! Many runs, and those that differ from their like.

use super::pair::{SideJson, verdict_lines};
use crate::{
    base::{SCHEMA, text::counted, units::compact},
    compare::{Duplicate, LeftOut, OddSetting, Outlier, Range, Side, Survey},
    output::{
        document::Document,
        grid::Grid,
        text::{hanging, strings},
    },
};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;

pub struct SurveyReport<'a> {
    pub sides: &'a [Side],
    pub survey: &'a Survey,
}

impl SurveyReport<'_> {
    /// Each with the number of its files.
    pub fn processors(&self) -> IndexMap<&str, u64> {
        let mut counts = IndexMap::<&str, u64>::new();
        for side in self.sides {
            *counts.entry(&side.summary.processor).or_default() += 1;
        }
        counts
    }

    pub fn ranges(&self) -> Grid {
        let mut grid = Grid::new("<<>");
        grid.row(["", "of", "lowest", "median", "highest"]);
        for Range { key, scope, count, min, median, max, .. } in &self.survey.ranges {
            grid.row([key.clone(), counted(*count as u64, scope), compact(*min), compact(*median), compact(*max)]);
        }
        grid
    }

    /// One sentence for all the files that share an odd setting.
    fn settings(&self) -> impl Iterator<Item = String> {
        let mut sharers = IndexMap::<_, Vec<&str>>::new();
        for OddSetting { side, name, value, usual, .. } in &self.survey.odd_settings {
            sharers.entry((name, value, usual)).or_default().push(&self.survey.names[*side]);
        }
        sharers
            .into_iter()
            .map(|((name, value, usual), names)| format!("{}: {name} is {value}, not {usual}.", names.join(", ")))
    }

    pub fn troubles(&self) -> impl Iterator<Item = String> {
        let mut sentences = Vec::new();
        for (Side { file, summary }, name) in self.sides.iter().zip(&self.survey.names) {
            let name = if name == file { file.clone() } else { format!("{name} ({file})") };
            sentences.extend(summary.flaw.iter().map(|flaw| format!("{name} is not whole, as {flaw}.")));
            sentences.extend(summary.failures.iter().map(|failure| format!("{name} {failure}")));
        }
        sentences.into_iter()
    }

    pub fn left_out(&self) -> impl Iterator<Item = String> {
        let LeftOut { unread, duplicates } = &self.survey.left_out;
        let duplicate = |Duplicate { file, of }: &Duplicate| format!("{file} is the same as {of}, and counts once.");
        unread.iter().map(|unread| format!("{}.", unread.error)).chain(duplicates.iter().map(duplicate))
    }

    /// Lists of sentences, by their headings.
    pub fn remarks(&self) -> Vec<(&'static str, Vec<String>)> {
        let survey = self.survey;
        let unjudged = survey.some_names(survey.unjudged.iter().copied()).map(|names| {
            format!(
                "{names}: no figure of speed, such as a busy core's clock, is also in two other files of the same processor. \
                 --max-change KEY=PERCENT judges any other figure."
            )
        });
        vec![
            ("Outliers", survey.outliers.iter().map(|outlier| outlier.text.clone()).collect()),
            ("Failed or cut short", self.troubles().collect()),
            ("Left out", self.left_out().collect()),
            ("Settings that differ", self.settings().collect()),
            ("Not judged", unjudged.into_iter().collect()),
        ]
    }

    /// `noun` is what each side is called.
    pub fn lines(&self, noun: &str, remarks: &[(&str, Vec<String>)]) -> Vec<String> {
        let mut lines = Vec::new();
        for (processor, count) in self.processors() {
            lines.extend(hanging(&format!("{}: ", counted(count, noun)), processor));
        }
        if !self.survey.ranges.is_empty() {
            lines.push(String::new());
            lines.extend(self.ranges().lines());
            if self.survey.outliers.is_empty() {
                lines.extend([String::new(), "No outlier in these figures.".into()]);
            }
        }
        for (heading, sentences) in remarks.iter().filter(|(_, sentences)| !sentences.is_empty()) {
            lines.extend([String::new(), (*heading).into()]);
            lines.extend(sentences.iter().flat_map(|sentence| hanging("- ", sentence)));
        }
        lines.extend(verdict_lines(&self.survey.verdicts));
        lines
    }
}

impl Document for SurveyReport<'_> {
    fn text(&self) -> Vec<String> {
        self.lines("file", &self.remarks())
    }

    fn records(&self) -> Vec<Vec<String>> {
        let mut records = vec![strings(["file", "cpus", "key", "value", "median", "text"])];
        for Outlier { file, cpus, key, value, median, text, .. } in &self.survey.outliers {
            records.push(strings([file, &cpus.to_string(), key, &value.to_string(), &median.to_string(), text]));
        }
        records
    }

    fn json(&self) -> impl Serialize {
        json!({
            "schema": SCHEMA,
            "files": Vec::from_iter(self.sides.iter().map(SideJson::of)),
            "ranges": self.survey.ranges,
            "outliers": self.survey.outliers,
            "settings": self.survey.odd_settings,
            "unjudged": Vec::from_iter(self.survey.unjudged.iter().map(|&side| self.sides[side].file.as_str())),
            "limits": self.survey.verdicts,
            "unread": self.survey.left_out.unread,
            "duplicates": self.survey.left_out.duplicates,
        })
    }
}
