//! The result of `pmctop stat`, which `pmctop diff` also reads back.

use super::{Document, grid::Grid, hanging, or_empty, strings};
use crate::{
    base::units::{compact, grouped, span},
    events::{Modes, unit_meaning},
    metrics::{
        Basis, Figure,
        compare::{Measured, Summary},
        registry,
    },
    sample::Reason,
};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Figures {
    pub metrics: IndexMap<String, Option<f64>>,
    #[serde(default)]
    pub counts: IndexMap<String, Option<f64>>,
    #[serde(default)]
    pub missing: IndexMap<String, Reason>,
    #[serde(default)]
    pub estimated: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KindFigures {
    pub kind: String,
    /// The share of the command's CPU time.
    pub share_pct: f64,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Spread {
    pub min: f64,
    pub max: f64,
    pub stddev: f64,
}

/// With several runs, every figure is their mean.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct StatResult {
    pub schema: u32,
    #[serde(flatten)]
    pub figures: Figures,
    pub elapsed_s: f64,
    #[serde(flatten)]
    pub about: About,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    pub command: String,
    pub processor: String,
    pub runs: u32,
    pub mode: Modes,
    pub coverage: Option<f64>,
    /// The keys of `counts` that `-e` asked for, and those of `metrics` that the user defined.
    pub events: Vec<String>,
    pub user_metrics: Vec<String>,
    pub kinds: Vec<KindFigures>,
    pub spread: IndexMap<String, Spread>,
    pub basis: IndexMap<String, IndexMap<String, Basis>>,
    pub notes: Vec<String>,
}

impl Figures {
    pub fn add(&mut self, key: &str, figure: Figure, is_count: bool) {
        if is_count { &mut self.counts } else { &mut self.metrics }.insert(key.into(), figure.value());
        self.missing.extend(figure.missing().map(|reason| (key.to_owned(), reason)));
        self.estimated.extend((figure.estimated || figure.partial).then(|| key.to_owned()));
    }

    fn all(&self) -> impl Iterator<Item = (&String, Option<f64>, bool)> {
        let metrics = self.metrics.iter().map(|(key, value)| (key, *value, false));
        metrics.chain(self.counts.iter().map(|(key, value)| (key, *value, true)))
    }

    fn figure(&self, key: &String, value: Option<f64>) -> Figure {
        Figure::or_absent(value, Reason::NotCounted).estimated_if(self.estimated.contains(key))
    }

    fn cell(&self, key: &String, value: Option<f64>, is_count: bool) -> String {
        let format = |value| match registry::metric(key) {
            _ if is_count => grouped(value),
            Some(metric) => metric.unit.format(value),
            None => compact(value),
        };
        self.figure(key, value).marked(format)
    }
}

impl StatResult {
    fn bases(&self, key: &str) -> Vec<(String, Basis)> {
        self.about.basis.iter().filter_map(|(kind, bases)| Some((kind.clone(), bases.get(key)?.clone()))).collect()
    }

    fn behind(&self, key: &str) -> String {
        let describe = |(_, basis): (String, Basis)| {
            let unit = basis.unit.as_deref().map(|unit| {
                format!(
                    " ({})",
                    unit_meaning(unit).and_then(|meaning| meaning.split([':', ',']).next()).unwrap_or(unit)
                )
            });
            basis.events.join(", ") + &unit.unwrap_or_default()
        };
        let mut described: Vec<_> = self.bases(key).into_iter().map(describe).filter(|text| text != key).collect();
        described.dedup();
        described.join("; ")
    }

    pub fn summary(&self) -> Summary {
        let compared = |(key, _, is_count): &(&String, _, bool)| {
            !is_count || self.about.events.contains(key) || ["instructions", "cycles"].contains(&key.as_str())
        };
        let line = |(key, value, is_count): (&String, Option<f64>, bool)| Measured {
            key: key.clone(),
            value: self.figures.figure(key, value),
            builtin: !is_count && !self.about.user_metrics.contains(key),
            bases: self.bases(key),
        };
        let elapsed = Measured {
            key: "elapsed_s".into(),
            value: Figure::exact(self.elapsed_s),
            builtin: true,
            bases: Vec::new(),
        };
        let lines = [elapsed].into_iter().chain(self.figures.all().filter(compared).map(line)).collect();
        Summary {
            processor: self.about.processor.clone(),
            seconds: self.elapsed_s,
            note: Some(self.about.command.clone()).filter(|line| !line.is_empty()),
            lines,
        }
    }
}

impl Document for StatResult {
    fn text(&self) -> Vec<String> {
        let About { command, processor, runs, mode, spread, kinds, notes, .. } = &self.about;
        let repeats = if *runs > 1 { format!(", mean of {runs} runs") } else { String::new() };
        let mut lines = vec![String::new()];
        lines.extend(hanging("", &format!("'{command}' on {processor}, {}{repeats}", mode.phrase())));
        let deviation = |key: &str, mean: Option<f64>| match spread.get(key).zip(mean.filter(|mean| *mean != 0.0)) {
            Some((spread, mean)) => format!("+-{:.1}%", 100.0 * spread.stddev / mean.abs()),
            None => String::new(),
        };
        let mut grid = Grid::new("<<>><");
        grid.row(["", "elapsed", &span((self.elapsed_s * 1e9) as u64), &deviation("elapsed_s", Some(self.elapsed_s))]);
        for (key, value, is_count) in self.figures.all() {
            let detail = match self.figures.missing.get(key) {
                // The note below says it once.
                Some(Reason::NoPmu | Reason::NoPermission) => continue,
                Some(reason) => reason.sentence().to_owned(),
                None => self.behind(key),
            };
            grid.row(["", key, &self.figures.cell(key, value, is_count), &deviation(key, value), &detail]);
        }
        lines.push(String::new());
        lines.extend(grid.lines());
        if let Some(first) = kinds.first() {
            let mut grid = Grid::new("<<>");
            grid.row(["", "kind", "time"].into_iter().chain(first.figures.metrics.keys().map(String::as_str)));
            for kind in kinds {
                let cells = kind.figures.metrics.iter().map(|(key, value)| kind.figures.cell(key, *value, false));
                grid.row(
                    [String::new(), kind.kind.clone(), format!("{:.1}%", kind.share_pct)].into_iter().chain(cells),
                );
            }
            lines.push(String::new());
            lines.extend(grid.lines());
        }
        lines.push(String::new());
        lines.extend(notes.iter().flat_map(|note| hanging("! ", note)));
        lines
    }

    fn records(&self) -> Vec<Vec<String>> {
        let mut records = vec![strings(["kind", "key", "value", "stddev", "events"])];
        let stddev = |key: &str| or_empty(self.about.spread.get(key).map(|spread| spread.stddev));
        records.push(strings(["all", "elapsed_s", &self.elapsed_s.to_string(), &stddev("elapsed_s"), ""]));
        records.extend(
            self.figures
                .all()
                .map(|(key, value, _)| strings(["all", key, &or_empty(value), &stddev(key), &self.behind(key)])),
        );
        for kind in &self.about.kinds {
            records
                .extend(kind.figures.all().map(|(key, value, _)| strings([&kind.kind, key, &or_empty(value), "", ""])));
        }
        records
    }

    fn json(&self) -> impl Serialize {
        self
    }
}
