//! Which of a list's rows are in view.

use crate::base::text::counted;
use std::ops::Range;

#[derive(Debug, Clone, Copy, Default)]
pub struct Scroll {
    first: usize,
}

impl Scroll {
    /// Moves as little as keeps the cursor in view and leaves no room unused.
    pub fn follow(&mut self, cursor: usize, length: usize, height: usize) -> Range<usize> {
        self.first = self.first.min(cursor).max((cursor + 1).saturating_sub(height)).min(length.saturating_sub(height));
        self.first..(self.first + height).min(length)
    }
}

/// `12 of 40` if the list does not fit, and how many rows a search hides.
pub fn position(cursor: usize, length: usize, height: usize, hidden: usize) -> String {
    let place = (length > height).then(|| format!("{} of {length}", cursor + 1));
    let hidden = (hidden > 0).then(|| format!("{} hidden", counted(hidden as u64, "row")));
    Vec::from_iter(place.into_iter().chain(hidden)).join(", ")
}
