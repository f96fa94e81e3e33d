//! What the counters and sensors say while the load runs.

use super::load::Stage;
use crate::{
    collect::Collector,
    findings::{Severity, of_one_interval},
    machine::CpuSet,
    metrics::{Evaluator, Figure, Scope, Snapshot},
    sample::{Reason, Sample},
};
use anyhow::{Context as _, Result};
use std::{collections::BTreeMap, sync::Arc};

/// The collector's columns.
pub const METRICS: &str = "busy_pct,ghz,ipc,celsius,thermal_throttles,watts,mem_read_gbs,mem_write_gbs";
pub const HEAT_FINDING: &str = "thermal_throttle";
/// The findings that name another cause of a low clock.
pub const LIMIT_FINDINGS: [&str; 2] = ["power_limit", "frequency_cap"];

/// A row over the whole soak. A sensor that fails once costs only that reading.
#[derive(Debug, Clone, Copy)]
pub struct Heat {
    pub peak_celsius: Figure,
    pub throttles: Figure,
}

/// One finding, over all the intervals in which it held.
#[derive(Debug, Clone)]
pub struct Noted {
    pub cpus: CpuSet,
    /// The latest.
    pub text: String,
}

pub struct Gauges {
    collector: Collector,
    evaluator: Arc<Evaluator>,
    /// The sum of the samples of each stage that has begun.
    totals: Vec<(Stage, Sample)>,
    /// By row.
    heat: Vec<Heat>,
    findings: BTreeMap<(&'static str, Severity), Noted>,
}

/// A figure of the row with this scope.
pub fn figure(snapshot: &Snapshot, scope: Scope, key: &str) -> Figure {
    let evaluator = &snapshot.evaluator;
    match (evaluator.rows.iter().position(|row| row.scope == scope), evaluator.column_of(key)) {
        (Some(row), Some(metric)) => snapshot.row(row)[metric],
        _ => Figure::absent(Reason::NotSelected),
    }
}

fn join(so_far: &mut Figure, next: Figure, join: fn(f64, f64) -> f64) {
    match (so_far.value(), next.value()) {
        (Some(a), Some(b)) => *so_far = Figure::exact(join(a, b)),
        (None, _) => *so_far = next,
        (Some(_), None) => {}
    }
}

impl Gauges {
    pub fn new(collector: Collector) -> Result<Self> {
        let evaluator = Arc::new(Evaluator::new(collector.context().context("the counters are not open")?)?);
        let unread = Figure::absent(Reason::NotRead);
        let heat = vec![Heat { peak_celsius: unread, throttles: unread }; evaluator.rows.len()];
        Ok(Self { collector, evaluator, totals: Vec::new(), heat, findings: BTreeMap::new() })
    }

    /// Forgets what was counted so far.
    pub fn start(&mut self) {
        self.collector.sample_now();
    }

    /// Takes all since the last reading as part of `stage`.
    pub fn read(&mut self, stage: Stage) -> Option<Snapshot> {
        let sample = self.collector.sample_now()?;
        let snapshot = Snapshot::new(&self.evaluator, sample.clone());
        match self.totals.last_mut() {
            Some((last, total)) if *last == stage => total.absorb(&sample, &self.evaluator.context),
            _ => self.totals.push((stage, sample)),
        }
        if let [Some(celsius), Some(throttles)] =
            ["celsius", "thermal_throttles"].map(|key| self.evaluator.column_of(key))
        {
            for (row, heat) in self.heat.iter_mut().enumerate() {
                join(&mut heat.peak_celsius, snapshot.row(row)[celsius], f64::max);
                join(&mut heat.throttles, snapshot.row(row)[throttles], |a, b| a + b);
            }
        }
        for finding in of_one_interval(&snapshot) {
            let key = (finding.id, finding.severity);
            let cpus = self.findings.get(&key).map_or(finding.cpus.clone(), |noted| noted.cpus.union(&finding.cpus));
            self.findings.insert(key, Noted { cpus, text: finding.text.clone() });
        }
        Some(snapshot)
    }

    /// Over the whole of a stage.
    pub fn total(&self, stage: Stage) -> Option<Snapshot> {
        self.totals
            .iter()
            .find(|(own, _)| *own == stage)
            .map(|(_, total)| Snapshot::new(&self.evaluator, total.clone()))
    }

    pub fn heat(&self, scope: Scope) -> Option<Heat> {
        self.evaluator.rows.iter().position(|row| row.scope == scope).map(|row| self.heat[row])
    }

    /// The text of a finding that was at least this severe, and named one of `cpus`.
    pub fn finding_on(&self, id: &'static str, least: Severity, cpus: &CpuSet) -> Option<&str> {
        let mut noted = self.findings.range((id, least)..=(id, Severity::Critical)).map(|(_, noted)| noted);
        noted.find(|noted| noted.cpus.overlaps(cpus)).map(|noted| noted.text.as_str())
    }
}
