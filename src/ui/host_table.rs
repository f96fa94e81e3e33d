//! What the Hosts view shows: the latest of each host, and how old that is.

use crate::{
    base::units::{nanos, span},
    findings::{
        Finding, Severity,
        peers::{
            hosts::{self, KEYS, Standing},
            margins::worded,
        },
    },
    metrics::Snapshot,
};
use std::time::{Duration, Instant};

/// Figures are old when the next ones are this late, or by half an interval if that is more.
const LATE: Duration = Duration::from_millis(1500);
/// A difference is marked once it has lasted for this many intervals, so that a passing one makes no flicker.
const INTERVALS_TO_MARK: u32 = 2;

/// One figure of a host.
#[derive(Debug, Clone, Default)]
pub struct HostFigure {
    pub value: Option<f64>,
    /// With its marks.
    pub text: String,
    differs_since: Option<Instant>,
    /// The median of the host's like, if the figure is marked as differing from it.
    pub usual: Option<f64>,
}

#[derive(Debug, Clone, Default)]
pub struct HostRow {
    pub name: String,
    /// In the order of `KEYS`.
    pub figures: [HostFigure; KEYS.len()],
    pub standing: Option<Standing>,
    pub worst: Option<Finding>,
    measured_at: Option<Instant>,
    interval: Duration,
    /// Of the figures, if they are old.
    pub age: Option<Duration>,
    /// Until the next sample.
    pub failure: Option<String>,
}

impl HostRow {
    pub fn update(&mut self, snapshot: &Snapshot, worst: Option<Finding>, measured_at: Instant) {
        for (figure, key) in self.figures.iter_mut().zip(KEYS) {
            let metric = hosts::metric_of(snapshot, key);
            let own =
                metric.map(|metric| (&snapshot.evaluator.metrics[metric], snapshot.row(snapshot.system_row())[metric]));
            figure.value = own.and_then(|(_, figure)| figure.value());
            figure.text = own.map_or("-".into(), |(metric, figure)| metric.cell(figure));
        }
        self.standing = Some(Standing::of(snapshot));
        self.interval = Duration::from_nanos(snapshot.context().settings.delay);
        (self.worst, self.measured_at, self.failure) = (worst, Some(measured_at), None);
        self.set_age(Instant::now());
    }

    fn set_age(&mut self, now: Instant) {
        let is_old = |age: &Duration| self.failure.is_some() || *age > self.interval + LATE.max(self.interval / 2);
        self.age = self.measured_at.map(|at| now.saturating_duration_since(at)).filter(is_old);
    }

    pub fn is_current(&self) -> bool {
        self.measured_at.is_some() && self.age.is_none() && self.failure.is_none()
    }

    pub fn is_connecting(&self) -> bool {
        self.measured_at.is_none() && self.failure.is_none()
    }

    /// Such as `12 s old`.
    pub fn age_text(&self) -> Option<String> {
        let age = self.age?;
        Some(if age.as_secs() < 120 { format!("{} s old", age.as_secs()) } else { format!("{} old", span(nanos(age))) })
    }

    /// Why it has no figures, or old ones.
    pub fn silence(&self) -> Option<String> {
        match (self.age_text(), &self.failure) {
            (Some(age), Some(failure)) => Some(format!("{age}: {failure}")),
            (Some(age), None) => Some(format!("{age}: the host or the link is slow")),
            (None, failure) => failure.clone(),
        }
    }

    /// Of its worst finding, if that is trouble and of the present.
    pub fn severity(&self) -> Option<Severity> {
        Some(self.worst.as_ref()?.severity).filter(|&severity| severity > Severity::Notice && self.is_current())
    }

    /// Such as `2.10 GHz, where hosts like it have 3.00 GHz`.
    pub fn difference(&self) -> Option<String> {
        let words = |key, value: f64| if key == "busy_pct" { format!("{value:.0}% busy") } else { worded(key, value) };
        let (mut own, mut usual) = (Vec::new(), Vec::new());
        for (figure, key) in self.figures.iter().zip(KEYS) {
            if let Some((value, median)) = figure.value.zip(figure.usual) {
                own.push(words(key, value));
                usual.push(words(key, median));
            }
        }
        (!own.is_empty()).then(|| format!("{}, where hosts like it have {}.", own.join(", "), usual.join(", ")))
    }

    pub fn differs(&self) -> bool {
        self.figures.iter().any(|figure| figure.usual.is_some())
    }

    pub fn is_marked(&self) -> bool {
        !self.is_connecting() && (!self.is_current() || self.severity().is_some() || self.differs())
    }
}

#[derive(Debug, Clone, Default)]
pub struct HostTable {
    /// In the order in which they were given. There is at least one.
    pub rows: Vec<HostRow>,
    /// The host that the rest of the model is of.
    pub open: usize,
}

impl HostTable {
    pub fn new(names: impl IntoIterator<Item = String>) -> Self {
        Self { rows: names.into_iter().map(|name| HostRow { name, ..HostRow::default() }).collect(), open: 0 }
    }

    pub fn open_row(&self) -> &HostRow {
        &self.rows[self.open]
    }

    /// Ages the figures, and compares those that are current.
    pub fn review(&mut self, now: Instant) {
        for row in &mut self.rows {
            row.set_age(now);
        }
        let standings = Vec::from_iter(self.rows.iter().map(|row| row.standing.as_ref().filter(|_| row.is_current())));
        for (differences, row) in hosts::differences(&standings).into_iter().zip(&mut self.rows) {
            for (figure, usual) in row.figures.iter_mut().zip(differences) {
                figure.differs_since = usual.and(figure.differs_since.or(Some(now)));
                let has_lasted =
                    figure.differs_since.is_some_and(|since| now - since >= row.interval * INTERVALS_TO_MARK);
                figure.usual = usual.filter(|_| has_lasted);
            }
        }
    }
}
