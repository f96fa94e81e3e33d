//! Two runs side by side.

use crate::{
    base::{
        SCHEMA,
        units::{compact, span},
    },
    compare::{
        ChangeLimit, Comparison, Interval, LimitVerdict, Outlier, Pairs, SettingChange, Side, Survey, changed_settings,
        compare,
    },
    metrics::{Figure, Mark},
    output::{
        document::Document,
        grid::Grid,
        text::{hanging, or_empty, strings},
    },
};
use indexmap::IndexSet;
use serde::Serialize;
use serde_json::json;

pub struct Difference {
    pub a: Side,
    pub b: Side,
    pub comparisons: Vec<Comparison>,
    /// The cores that the whole machine's figures would average away.
    pub outliers: Vec<Outlier>,
    pub settings: Vec<SettingChange>,
    pub verdicts: Vec<LimitVerdict>,
}

#[derive(Serialize)]
pub(super) struct SideJson<'a> {
    file: &'a str,
    processor: &'a str,
    duration_s: f64,
    note: Option<&'a str>,
    host: Option<&'a str>,
    flaw: Option<&'a str>,
    failures: &'a [String],
}

#[derive(Serialize)]
struct MetricJson<'a> {
    key: &'a str,
    a: Option<f64>,
    b: Option<f64>,
    change_pct: Option<f64>,
    comparable: bool,
    note: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    a_marks: Vec<Mark>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    b_marks: Vec<Mark>,
    significant: Option<bool>,
    low_pct: Option<f64>,
    high_pct: Option<f64>,
}

fn value(figure: Option<Figure>) -> Option<f64> {
    figure?.value()
}

/// Two short runs would otherwise both take 0.03 s.
fn three_digits(value: f64) -> String {
    match value.abs() {
        0.01..0.1 => format!("{value:.4}"),
        0.1..1.0 => format!("{value:.3}"),
        _ => compact(value),
    }
}

fn is_marked(line: &Comparison) -> bool {
    line.a.is_some_and(Figure::is_marked) || line.b.is_some_and(Figure::is_marked)
}

fn significant(line: &Comparison) -> Option<bool> {
    Some(line.confidence?.is_significant)
}

fn interval(line: &Comparison) -> Option<Interval> {
    line.confidence?.interval
}

/// The interval, and what it means.
fn noise_cells(line: &Comparison) -> [String; 2] {
    let meaning = match significant(line) {
        _ if line.note.is_some() || (line.change_pct.is_none() && value(line.a) == value(line.b)) => {
            return Default::default();
        }
        Some(true) => "significant",
        Some(false) => "within noise",
        None => "cannot tell",
    };
    [or_empty(interval(line).map(|Interval { low, high }| format!("{low:+.1}% to {high:+.1}%"))), meaning.into()]
}

pub fn title(side: &Side) -> String {
    let summary = &side.summary;
    let mut title = format!("{}: {}", side.file, summary.processor);
    // The short checks have no length.
    if summary.seconds > 0.0 {
        title += &format!(", {}", span((summary.seconds * 1e9) as u64));
    }
    if let Some(note) = &summary.note {
        title += &format!(" ({note})");
    }
    title
}

pub(super) fn verdict_lines(verdicts: &[LimitVerdict]) -> Vec<String> {
    let mut lines = Vec::from_iter((!verdicts.is_empty()).then(String::new));
    for LimitVerdict { limit, status, text } in verdicts {
        let word = status.into_str();
        lines.extend(hanging(&format!("{word:<8} "), &format!("{} within {limit}. {text}", limit.key)));
    }
    lines
}

impl<'a> SideJson<'a> {
    pub fn of(Side { file, summary }: &'a Side) -> Self {
        Self {
            file,
            processor: &summary.processor,
            duration_s: summary.seconds,
            note: summary.note.as_deref(),
            host: summary.host.as_ref().map(|host| host.name.as_str()),
            flaw: summary.flaw.as_deref(),
            failures: &summary.failures,
        }
    }
}

impl Difference {
    pub fn new(a: &Side, b: &Side, limits: &[ChangeLimit]) -> Self {
        Self::with_pairs(a, b, None, limits)
    }

    pub fn with_pairs(a: &Side, b: &Side, pairs: Option<&Pairs>, limits: &[ChangeLimit]) -> Self {
        let comparisons = compare(&a.summary, &b.summary, pairs);
        Self {
            verdicts: limits.iter().map(|limit| limit.judge(a, b, &comparisons, pairs)).collect(),
            outliers: Survey::of(&[a.clone(), b.clone()], &[]).outliers,
            settings: changed_settings(&a.summary, &b.summary),
            comparisons,
            a: a.clone(),
            b: b.clone(),
        }
    }

    /// The figures, and the notes to which they refer by number.
    pub fn table(&self) -> (Grid, IndexSet<&String>) {
        let mut grid = Grid::new("<>>>><");
        let mut notes = IndexSet::new();
        let has_intervals = self.comparisons.iter().any(|line| interval(line).is_some());
        grid.row(["", "A", "B", "change", if has_intervals { "95% interval" } else { "" }]);
        for line in &self.comparisons {
            let change = if let Some(note) = &line.note {
                let (index, _) = notes.insert_full(note);
                format!("see [{}]", index + 1)
            } else if let Some(change) = line.change_pct {
                format!("{}{change:+.1}%", if is_marked(line) { "~" } else { "" })
            } else if value(line.a) == value(line.b) {
                "same".into()
            } else {
                "from 0".into()
            };
            let cell = |figure: Option<Figure>| figure.map_or("-".into(), |figure| figure.marked(three_digits));
            grid.row([line.key.clone(), cell(line.a), cell(line.b), change].into_iter().chain(noise_cells(line)));
        }
        (grid, notes)
    }

    pub fn troubles(&self) -> Vec<String> {
        let mut troubles = Vec::new();
        for (label, Side { summary, .. }) in [("A", &self.a), ("B", &self.b)] {
            troubles.extend(summary.failures.iter().map(|failure| format!("{label} {failure}")));
            troubles.extend(summary.flaw.iter().map(|flaw| format!("{label} is not whole, as {flaw}.")));
        }
        troubles
    }

    /// What the table does not show.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks: Vec<String> = self.outliers.iter().map(|outlier| outlier.text.clone()).collect();
        remarks.extend(self.troubles());
        // The titles have the commands.
        for SettingChange { name, a, b } in self.settings.iter().filter(|change| change.name != "command") {
            remarks.push(format!("A's {name} is {a}, B's {b}."));
        }
        if self.comparisons.iter().all(|line| line.confidence.is_none()) {
            remarks.push(
                "One run cannot tell a change from noise. The runs of 'stat -r 10' can, and so can a recording's intervals."
                    .into(),
            );
        }
        remarks
    }
}

impl Document for Difference {
    fn text(&self) -> Vec<String> {
        let (grid, notes) = self.table();
        let mut lines = hanging("A  ", &title(&self.a));
        lines.extend(hanging("B  ", &title(&self.b)));
        lines.push(String::new());
        lines.extend(grid.lines());
        let remarks = self.remarks();
        if !notes.is_empty() || !remarks.is_empty() {
            lines.push(String::new());
        }
        for (index, note) in notes.iter().enumerate() {
            lines.extend(hanging(&format!("[{}] ", index + 1), note));
        }
        lines.extend(remarks.iter().flat_map(|remark| hanging("- ", remark)));
        lines.extend(verdict_lines(&self.verdicts));
        lines
    }

    fn records(&self) -> Vec<Vec<String>> {
        let mut records = vec![strings([
            "key",
            "a",
            "b",
            "change_pct",
            "note",
            "a_marks",
            "b_marks",
            "significant",
            "low_pct",
            "high_pct",
        ])];
        for line in &self.comparisons {
            records.push(vec![
                line.key.clone(),
                or_empty(value(line.a)),
                or_empty(value(line.b)),
                or_empty(line.change_pct),
                or_empty(line.note.as_ref()),
                or_empty(line.a.map(Figure::mark_ids)),
                or_empty(line.b.map(Figure::mark_ids)),
                or_empty(significant(line)),
                or_empty(interval(line).map(|interval| interval.low)),
                or_empty(interval(line).map(|interval| interval.high)),
            ]);
        }
        records
    }

    fn json(&self) -> impl Serialize {
        let mut metrics = Vec::new();
        for line in &self.comparisons {
            metrics.push(MetricJson {
                key: &line.key,
                a: value(line.a),
                b: value(line.b),
                change_pct: line.change_pct,
                comparable: line.note.is_none(),
                note: line.note.as_deref(),
                a_marks: line.a.map(Figure::marks).unwrap_or_default(),
                b_marks: line.b.map(Figure::marks).unwrap_or_default(),
                significant: significant(line),
                low_pct: interval(line).map(|interval| interval.low),
                high_pct: interval(line).map(|interval| interval.high),
            });
        }
        json!({
            "schema": SCHEMA,
            "a": SideJson::of(&self.a),
            "b": SideJson::of(&self.b),
            "metrics": metrics,
            "outliers": self.outliers,
            "settings": self.settings,
            "limits": self.verdicts,
        })
    }
}
