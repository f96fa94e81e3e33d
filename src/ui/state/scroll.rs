//! Which of a list's rows are in view.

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

/// `12 of 40`, if the list does not fit.
pub fn position(cursor: usize, length: usize, height: usize) -> String {
    if length > height { format!("{} of {length}", cursor + 1) } else { String::new() }
}
