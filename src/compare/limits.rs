//! `--max-change`, which makes `diff` a gate.

use super::{
    pair::Comparison,
    statistics::{noise::Interval, pairs::Pairs},
    summaries::summary::Side,
};
use crate::{
    base::{
        error::Status,
        text::{listed, nearest},
        units::PER_SECOND,
    },
    metrics::{Mark, registry},
    watch::report::Outcome,
};
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Either,
    Rise,
    Fall,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChangeLimit {
    pub key: String,
    #[serde(rename = "limit_pct")]
    percent: f64,
    direction: Direction,
}

impl FromStr for ChangeLimit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected KEY=PERCENT, such as ipc=3, or ipc=-3 to limit only a fall";
        // An event's name may hold `=` too.
        let (key, number) = text.rsplit_once('=').ok_or(EXPECTED)?;
        let number = number.trim().trim_end_matches('%').trim_end();
        let percent: f64 = number.parse().map_err(|_| EXPECTED)?;
        if key.trim().is_empty() || !percent.is_finite() {
            return Err(EXPECTED);
        }
        let direction = match number.as_bytes().first() {
            Some(b'+') => Direction::Rise,
            Some(b'-') => Direction::Fall,
            _ => Direction::Either,
        };
        Ok(Self { key: key.trim().into(), percent: percent.abs(), direction })
    }
}

impl fmt::Display for ChangeLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = match self.direction {
            Direction::Either => "",
            Direction::Rise => "+",
            Direction::Fall => "-",
        };
        write!(f, "{sign}{}%", self.percent)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LimitVerdict {
    #[serde(flatten)]
    pub limit: ChangeLimit,
    pub status: Outcome,
    pub text: String,
}

impl ChangeLimit {
    /// A recording's counts are compared as rates, and the user need not say so.
    pub fn names(&self, key: &str) -> bool {
        [key, key.trim_end_matches(PER_SECOND)].iter().any(|key| key.eq_ignore_ascii_case(&self.key))
    }

    pub(super) fn is_broken_by(&self, change_pct: f64) -> bool {
        // The figures of a change of just the limit seldom divide exactly.
        let most = self.percent + 1e-6;
        match self.direction {
            Direction::Either => change_pct.abs() > most,
            Direction::Rise => change_pct > most,
            Direction::Fall => change_pct < -most,
        }
    }

    pub(super) fn verdict(&self, status: Outcome, text: impl Into<String>) -> LimitVerdict {
        LimitVerdict { limit: self.clone(), status, text: text.into() }
    }

    /// Whether a change that is beyond the limit is so by more than its noise.
    fn is_beyond_noise(&self, line: &Comparison, change: f64, pairs: &Pairs) -> bool {
        match line.confidence.and_then(|confidence| confidence.interval) {
            Some(Interval { low, high }) => self.is_broken_by(low) && self.is_broken_by(high) && low * high > 0.0,
            None => pairs.rule_out(&line.key, self.percent.copysign(change)),
        }
    }

    /// It passes only if the whole interval of the change is within the limit. Runs in `pairs` fail only if all of it
    /// is beyond.
    pub fn judge(&self, a: &Side, b: &Side, comparisons: &[Comparison], pairs: Option<&Pairs>) -> LimitVerdict {
        let cannot_tell = |why: &str| self.verdict(Outcome::Unknown, format!("Cannot tell: {why}"));
        let exact = comparisons.iter().find(|line| line.key == self.key);
        let Some(line) = exact.or_else(|| comparisons.iter().find(|line| self.names(&line.key))) else {
            return cannot_tell("neither side has a value for it.");
        };
        if let Some(note) = &line.note {
            return cannot_tell(note);
        }
        let change = line.change_pct.unwrap_or_else(|| change_from_zero(line.b.and_then(|figure| figure.value())));
        let changed = match change.is_finite() {
            true => format!("It changed by {change:+.1}%"),
            false => "It changed from 0".into(),
        };
        if self.is_broken_by(change) {
            if pairs.is_some_and(|pairs| !self.is_beyond_noise(line, change, pairs)) {
                let text = format!("{changed}, but noise may have taken it beyond the limit. Use more runs.");
                return self.verdict(Outcome::Unknown, text);
            }
            let is_significant = line.confidence.is_some_and(|confidence| confidence.is_significant);
            let doubt = if is_significant { "" } else { ", though that may be noise" };
            return self.verdict(Outcome::Fail, format!("{changed}{doubt}."));
        }
        for (label, side, figure) in [("A", a, line.a), ("B", b, line.b)] {
            if let Some(flaw) = &side.summary.flaw {
                return cannot_tell(&format!("{label} is not whole, as {flaw}."));
            }
            if figure.is_some_and(|figure| figure.has(Mark::Partial)) {
                return cannot_tell(&format!("{label}'s figure lacks some of its CPUs, runs or events."));
            }
        }
        let Some(confidence) = line.confidence else {
            let remedy = "Use 'stat -r 10', or a recording of many intervals.";
            return self.verdict(Outcome::Unknown, format!("{changed}, but one run cannot tell the noise. {remedy}"));
        };
        match confidence.interval {
            Some(Interval { low, high }) if !self.is_broken_by(low) && !self.is_broken_by(high) => {
                self.verdict(Outcome::Pass, format!("{changed}, and is within the limit with its noise."))
            }
            _ => self.verdict(
                Outcome::Unknown,
                format!("{changed}, but its noise reaches beyond the limit. Measure for longer, or with more runs."),
            ),
        }
    }
}

/// Any change from 0 is beyond every percentage.
pub(super) fn change_from_zero(to: Option<f64>) -> f64 {
    to.filter(|&to| to != 0.0).map_or(0.0, |to| f64::INFINITY.copysign(to))
}

/// A key that is neither a metric nor in any file is a typing error.
pub fn require_known_keys(limits: &[ChangeLimit], sides: &[Side]) -> Result<()> {
    let keys = || sides.iter().flat_map(|side| side.summary.keys());
    for limit in limits {
        if registry::metric(&limit.key).is_none() && !keys().any(|key| limit.names(key)) {
            match listed(nearest(&limit.key, keys()), "or") {
                guesses if guesses.is_empty() => bail!("--max-change: no file has a figure '{}'", limit.key),
                guesses => bail!("--max-change: no file has a figure '{}'; did you mean {guesses}?", limit.key),
            }
        }
    }
    Ok(())
}

pub fn status(verdicts: &[LimitVerdict]) -> Status {
    let any = |outcome| verdicts.iter().any(|verdict| verdict.status == outcome);
    if any(Outcome::Fail) {
        Status::FAILED
    } else if any(Outcome::Unknown) {
        Status::UNMEASURABLE
    } else {
        Status::FINE
    }
}
