//! A number with how it was got, or the reason why there is none.

use super::define::registry::Rollup;
use crate::sample::Reason;
use serde::{Deserialize, Serialize};

/// The ways in which a figure falls short of a plain measurement. A figure with no mark is measured.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Mark {
    /// It depends on counts that were scaled up for the time that their group waited for the counters.
    Scaled,
    /// It comes from an approximate formula, an assumption about a core's threads, or a sample of a task's time.
    Estimated,
    /// It lacks some of its CPUs, runs or task switches.
    Partial,
}

impl Mark {
    pub const ALL: [Self; 3] = [Self::Scaled, Self::Estimated, Self::Partial];

    fn flags(self) -> Flags {
        match self {
            Self::Scaled => Flags::SCALED,
            Self::Estimated => Flags::APPROXIMATE_FORMULA | Flags::INDEPENDENT_SIBLINGS | Flags::SAMPLED,
            Self::Partial => Flags::PARTIAL,
        }
    }
}

bitflags::bitflags! {
    /// The marks in detail.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub struct Flags: u8 {
        /// A count of a group that waited. The evaluator turns this into `SCALED`, unless the scale cancels out.
        const MULTIPLEXED = 1;
        const SCALED = 2;
        const APPROXIMATE_FORMULA = 4;
        const INDEPENDENT_SIBLINGS = 8;
        const PARTIAL = 16;
        const SAMPLED = 32;
    }
}

/// With a `Result` in place of the first two fields it would be half as large again, and a refresh makes thousands.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Figure {
    /// 0 if it is missing.
    number: f64,
    missing: Option<Reason>,
    pub flags: Flags,
}

impl Figure {
    pub fn exact(number: f64) -> Self {
        Self { number, missing: None, flags: Flags::empty() }
    }

    pub fn absent(reason: Reason) -> Self {
        Self { number: 0.0, missing: Some(reason), flags: Flags::empty() }
    }

    pub fn or_absent(number: Option<f64>, reason: Reason) -> Self {
        number.map_or(Self::absent(reason), Self::exact)
    }

    pub fn value(self) -> Option<f64> {
        self.missing.is_none().then_some(self.number)
    }

    pub fn missing(self) -> Option<Reason> {
        self.missing
    }

    pub fn has(self, mark: Mark) -> bool {
        self.missing.is_none() && self.flags.intersects(mark.flags())
    }

    pub fn marks(self) -> Vec<Mark> {
        Mark::ALL.into_iter().filter(|mark| self.has(*mark)).collect()
    }

    pub fn is_marked(self) -> bool {
        self.is_approximate() || self.has(Mark::Partial)
    }

    /// The marks as one field of CSV.
    pub fn mark_ids(self) -> String {
        self.marks().iter().map(Mark::into_str).collect::<Vec<_>>().join(" ")
    }

    /// Scaled or estimated: what `~` stands for in a table.
    pub fn is_approximate(self) -> bool {
        self.has(Mark::Scaled) || self.has(Mark::Estimated)
    }

    pub fn with_mark(self, mark: Mark) -> Self {
        self.with_flags(mark.flags())
    }

    pub fn with_flags(self, flags: Flags) -> Self {
        Self { flags: self.flags.union(flags), ..self }
    }

    /// The sum, with the marks of both. It is absent if either is.
    pub fn plus(self, other: Self) -> Self {
        let missing = self.missing.or(other.missing);
        let number = if missing.is_none() { self.number + other.number } else { 0.0 };
        Self { number, missing, flags: self.flags.union(other.flags) }
    }

    /// Changes the number, and keeps the marks or the reason.
    pub fn map(self, change: impl FnOnce(f64) -> f64) -> Self {
        Self { number: self.value().map_or(0.0, change), ..self }
    }

    /// As a table shows it: `~` marks a scaled or estimated figure, `*` a partial one, and `-` stands for none.
    pub fn marked(self, format: impl FnOnce(f64) -> String) -> String {
        let Some(value) = self.value() else { return "-".into() };
        let mut text = format(value);
        if self.is_approximate() {
            text.insert(0, '~');
        }
        if self.has(Mark::Partial) {
            text.insert(0, '*');
        }
        text
    }
}

/// Rolls up figures by their mean, sum or maximum. The result is partial if some of them are absent.
pub fn roll_up(rollup: Rollup, figures: impl Iterator<Item = Figure>) -> Figure {
    let mut total = if rollup == Rollup::Max { f64::NEG_INFINITY } else { 0.0 };
    let mut present = 0.0;
    let mut flags = Flags::empty();
    let mut missing = None;
    for figure in figures {
        if let Some(value) = figure.value() {
            total = if rollup == Rollup::Max { total.max(value) } else { total + value };
            present += 1.0;
            flags |= figure.flags;
        } else {
            missing = missing.or(figure.missing());
            flags |= Flags::PARTIAL;
        }
    }
    if present == 0.0 {
        return Figure::absent(missing.unwrap_or(Reason::Offline));
    }
    Figure::exact(if rollup == Rollup::Mean { total / present } else { total }).with_flags(flags)
}
