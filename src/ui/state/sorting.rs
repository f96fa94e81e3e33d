//! The column that a table is sorted by.

use std::cmp::Ordering;

/// By a column's place in its table; 0 is the natural order.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sorting {
    pub column: usize,
    pub inverted: bool,
}

impl Sorting {
    /// The largest first; a row without a value is last either way.
    pub fn compare(self, a: Option<f64>, b: Option<f64>) -> Ordering {
        match (a, b) {
            (Some(a), Some(b)) if self.inverted => a.total_cmp(&b),
            (Some(a), Some(b)) => b.total_cmp(&a),
            (a, b) => b.is_some().cmp(&a.is_some()),
        }
    }
}
