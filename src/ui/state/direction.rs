//! Which way a key moves through a list.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// Up, left or earlier.
    Backward,
    /// Down, right or later.
    Forward,
}

impl Direction {
    /// Stops at either end of a list of this length.
    pub fn advance(self, place: usize, by: usize, length: usize) -> usize {
        let last = length.saturating_sub(1);
        match self {
            Self::Backward => place.min(last).saturating_sub(by),
            Self::Forward => place.saturating_add(by).min(last),
        }
    }

    /// Moves by one, and goes round at either end.
    pub fn cycle(self, place: usize, length: usize) -> usize {
        let length = length.max(1);
        match self {
            Self::Backward => (place + length - 1) % length,
            Self::Forward => (place + 1) % length,
        }
    }
}
