//! The result of `pmctop stat` as its JSON has it, which `pmctop diff` also reads back.

use crate::{
    base::SCHEMA,
    compare::{CommandFigures, KindBasis, MetricAverage, Spread, Summary, SummaryLine},
    events::Modes,
    findings::shortcomings,
    machine::{CpuSet, HostIdentity},
    metrics::{Basis, Evaluator, Figure, Marks, UniqueKeys},
    sample::{Context, Pid, Reason, StatRun, Subject},
};
use anyhow::Result;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub const ELAPSED: &str = "elapsed_s";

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

/// `metrics` and `counts` go by name. The other fields hold both together, and go by `Line::key`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Figures {
    pub metrics: IndexMap<String, Option<f64>>,
    #[serde(default)]
    pub counts: IndexMap<String, Option<f64>>,
    #[serde(default)]
    pub missing: IndexMap<String, Reason>,
    #[serde(flatten)]
    pub marks: Marks,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    pub command: String,
    pub processor: String,
    pub runs: u32,
    pub mode: Modes,
    pub coverage: Option<f64>,
    /// The names in `counts` that `-e` asked for, and those in `metrics` that the user defined.
    pub events: Vec<String>,
    pub user_metrics: Vec<String>,
    pub kinds: Vec<Kind>,
    pub spread: IndexMap<String, Spread>,
    /// By kind of core and key.
    pub basis: IndexMap<String, IndexMap<String, Basis>>,
    pub notes: Vec<String>,
    /// The whole CPUs or the running process that was counted. With neither, it was the command.
    pub cpus: Option<CpuSet>,
    pub pid: Option<Pid>,
    /// The runs that came first and are left out.
    pub warmup: u32,
    pub host: Option<HostIdentity>,
    /// What `stat` exits with. Unless it is 0, the last run failed or was cut short.
    pub status: u8,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Kind {
    pub kind: String,
    /// The share of the command's CPU time.
    pub share_pct: f64,
    #[serde(flatten)]
    pub figures: Figures,
}

/// One metric or count.
pub struct Line<'a> {
    pub name: &'a str,
    /// The name, in braces if an earlier line has that.
    pub key: String,
    pub figure: Figure,
    pub is_count: bool,
}

impl Figures {
    fn new(evaluator: &Evaluator, averages: &[MetricAverage]) -> Self {
        let mut figures = Self::default();
        for own in averages {
            let metric = &evaluator.metrics[own.metric];
            match metric.event() {
                Some(text) => figures.counts.insert(text.into(), own.average.mean.value()),
                None => figures.metrics.insert(metric.key().into(), own.average.mean.value()),
            };
        }
        for (key, own) in figures.keys().into_iter().zip(averages) {
            let figure = own.average.mean;
            figures.marks.set(&key, figure.marks());
            if let Some(reason) = figure.missing() {
                figures.missing.insert(key, reason);
            }
        }
        figures
    }

    /// The keys of the metrics, then of the counts, which is also the order of an evaluator's columns.
    fn keys(&self) -> Vec<String> {
        let mut keys = UniqueKeys::default();
        keys.claim(ELAPSED);
        self.metrics.keys().chain(self.counts.keys()).map(|name| keys.claim(name)).collect()
    }

    fn figure(&self, key: &str, value: Option<f64>) -> Figure {
        match value {
            Some(value) => self.marks.figure(key, value),
            None => Figure::absent(self.missing.get(key).copied().unwrap_or(Reason::NotCounted)),
        }
    }

    pub fn lines(&self) -> Vec<Line<'_>> {
        let mut lines = Vec::new();
        for ((name, value), key) in self.metrics.iter().chain(&self.counts).zip(self.keys()) {
            let is_count = lines.len() >= self.metrics.len();
            lines.push(Line { name, figure: self.figure(&key, *value), key, is_count });
        }
        lines
    }
}

impl StatResult {
    pub fn of_runs(context: &Context, runs: &[StatRun], command: String) -> Result<Self> {
        let result = CommandFigures::new(context, runs)?;
        let evaluator = &result.evaluator;
        let figures = Figures::new(evaluator, &result.metrics);
        let keys = figures.keys();
        let mut about = About {
            command,
            processor: context.machine.title(),
            runs: runs.len() as u32,
            mode: if context.plan.user_only { Modes::User } else { Modes::All },
            coverage: result.coverage,
            events: context.plan.columns.events.concat(),
            user_metrics: context.plan.columns.user_metrics.iter().map(|metric| metric.key.clone()).collect(),
            notes: shortcomings(context).into_iter().map(|finding| finding.text).chain(result.notes()).collect(),
            cpus: context.plan.subject.counts_cpus().then(|| context.plan.shown.clone()),
            pid: if let Subject::Process(pid) = context.plan.subject { Some(pid) } else { None },
            host: context.host.clone(),
            ..About::default()
        };
        for own in &result.kinds {
            let kind = context.machine.kinds[own.kind].name.clone();
            about.kinds.push(Kind { kind, share_pct: own.share_pct, figures: Figures::new(evaluator, &own.metrics) });
        }
        for (key, own) in keys.iter().zip(&result.metrics) {
            if let Some(spread) = own.average.spread {
                about.spread.insert(key.clone(), spread);
            }
        }
        if let Some(spread) = result.elapsed.spread {
            about.spread.insert(ELAPSED.into(), spread);
        }
        for (index, kind) in context.machine.kinds.iter().enumerate() {
            let bases = about.basis.entry(kind.name.clone()).or_default();
            for (key, own) in keys.iter().zip(&result.metrics) {
                if (about.cpus.is_some() || evaluator.is_counted_for_tasks(own.metric))
                    && let Some(basis) = evaluator.basis(own.metric, index)
                {
                    bases.insert(key.clone(), basis);
                }
            }
        }
        Ok(Self { schema: SCHEMA, figures, elapsed_s: result.elapsed.mean.value().unwrap_or(0.0), about })
    }

    pub fn bases(&self, key: &str) -> Vec<KindBasis> {
        let mut found = Vec::new();
        for (kind, bases) in &self.about.basis {
            if let Some(basis) = bases.get(key) {
                found.push(KindBasis { kind: kind.clone(), basis: basis.clone() });
            }
        }
        found
    }

    pub fn is_builtin(&self, line: &Line) -> bool {
        !line.is_count && !self.about.user_metrics.iter().any(|key| key == line.name)
    }

    pub fn summary(&self) -> Summary {
        let noise = |key: &str| self.about.spread.get(key)?.noise(self.about.runs);
        let elapsed = SummaryLine::plain(ELAPSED, Figure::exact(self.elapsed_s));
        let mut lines = vec![SummaryLine { noise: noise(ELAPSED), ..elapsed }];
        for line in self.figures.lines() {
            // The other counts are there only because some metric needed them.
            let was_asked_for = self.about.events.iter().any(|event| event == line.name);
            if !line.is_count || was_asked_for || ["instructions", "cycles"].contains(&line.name) {
                let builtin = self.is_builtin(&line);
                let Line { key, figure, .. } = line;
                lines.push(SummaryLine { value: figure, noise: noise(&key), builtin, bases: self.bases(&key), key });
            }
        }
        let command = Some(self.about.command.clone()).filter(|command| !command.is_empty());
        let status = self.about.status;
        Summary {
            processor: self.about.processor.clone(),
            seconds: self.elapsed_s,
            note: command.clone(),
            command,
            host: self.about.host.clone(),
            flaw: (status != 0).then(|| format!("its last run ended with status {status}")),
            lines,
            ..Summary::default()
        }
    }
}
