//! A number that is right, or the reason why there is none.

use crate::sample::Reason;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Figure {
    /// Meaningless while `missing` is set; packed this way because a large machine has thousands for each sample.
    number: f64,
    missing: Option<Reason>,
    pub estimated: bool,
    /// A count that was scaled up for the time that its group waited.
    pub(super) scaled: bool,
    /// A roll-up that lacks some of its CPUs.
    pub partial: bool,
}

impl Figure {
    #[inline]
    pub fn exact(number: f64) -> Self {
        Self { number, missing: None, estimated: false, scaled: false, partial: false }
    }

    #[inline]
    pub fn absent(reason: Reason) -> Self {
        Self { missing: Some(reason), ..Self::exact(0.0) }
    }

    #[inline]
    pub fn or_absent(number: Option<f64>, reason: Reason) -> Self {
        number.map_or(Self::absent(reason), Self::exact)
    }

    #[inline]
    pub fn value(self) -> Option<f64> {
        self.missing.is_none().then_some(self.number)
    }

    #[inline]
    pub fn missing(self) -> Option<Reason> {
        self.missing
    }

    #[inline]
    pub fn estimated_if(self, estimated: bool) -> Self {
        Self { estimated: self.estimated || estimated, ..self }
    }

    /// Combines two figures that are both present, keeping the marks of each.
    #[inline]
    pub(super) fn merge(self, other: Self, combine: fn(f64, f64) -> f64) -> Self {
        Self {
            number: combine(self.number, other.number),
            missing: None,
            estimated: self.estimated || other.estimated,
            scaled: self.scaled || other.scaled,
            partial: self.partial || other.partial,
        }
    }

    #[inline]
    pub(super) fn map(self, change: impl FnOnce(f64) -> f64) -> Self {
        Self { number: change(self.number), ..self }
    }

    /// As a table shows it: `~` marks an estimate, `*` a partial roll-up, and `-` stands for none.
    pub fn marked(self, format: impl FnOnce(f64) -> String) -> String {
        match self.value().map(format) {
            Some(text) if self.estimated || self.partial => {
                format!("{}{}{text}", if self.partial { "*" } else { "" }, if self.estimated { "~" } else { "" })
            }
            Some(text) => text,
            None => "-".into(),
        }
    }
}
