//! Columns of text, aligned.

use crate::base::text::{printable, width};

#[derive(Debug, Clone, Default)]
pub struct Grid {
    /// For each column, `<` to align left or `>` to align right. The last one also stands for any further columns.
    alignments: &'static str,
    rows: Vec<Vec<String>>,
}

impl Grid {
    pub fn new(alignments: &'static str) -> Self {
        Self { alignments, rows: Vec::new() }
    }

    pub fn row<S: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = S>) -> &mut Self {
        self.rows.push(cells.into_iter().map(|cell| printable(cell.as_ref()).into_owned()).collect());
        self
    }

    pub fn lines(&self) -> Vec<String> {
        let mut widths = vec![0; self.rows.iter().map(Vec::len).max().unwrap_or(0)];
        for row in &self.rows {
            widths.iter_mut().zip(row).for_each(|(widest, cell)| *widest = width(cell).max(*widest));
        }
        let padded = |(column, cell): (usize, &String)| {
            let padding = " ".repeat(widths[column] - width(cell));
            match self.alignments.as_bytes().get(column).or(self.alignments.as_bytes().last()) {
                Some(b'>') => padding + cell,
                _ => cell.clone() + &padding,
            }
        };
        self.rows
            .iter()
            .map(|row| row.iter().enumerate().map(padded).collect::<Vec<_>>().join("  ").trim_end().to_owned())
            .collect()
    }
}
