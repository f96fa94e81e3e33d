//! Columns of text, aligned.

use crate::base::text::{printable, width};

#[derive(Debug, Clone, Default)]
pub struct Grid {
    /// For each column, `<` to align left or `>` to align right. The last one also stands for any further columns.
    alignments: String,
    rows: Vec<Vec<String>>,
    /// A line below the rows.
    pub footnote: Option<String>,
}

impl Grid {
    pub fn new(alignments: impl Into<String>) -> Self {
        Self { alignments: alignments.into(), ..Self::default() }
    }

    pub fn row<S: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = S>) -> &mut Self {
        self.rows.push(cells.into_iter().map(|cell| printable(cell.as_ref()).into_owned()).collect());
        self
    }

    pub fn rows(&self) -> &[Vec<String>] {
        &self.rows
    }

    pub fn is_right_aligned(&self, column: usize) -> bool {
        let alignments = self.alignments.as_bytes();
        alignments.get(column).or(alignments.last()) == Some(&b'>')
    }

    pub fn lines(&self) -> Vec<String> {
        let mut widths = vec![0; self.rows.iter().map(Vec::len).max().unwrap_or(0)];
        for row in &self.rows {
            for (widest, cell) in widths.iter_mut().zip(row) {
                *widest = width(cell).max(*widest);
            }
        }
        self.rows.iter().map(|row| self.line(row, &widths)).chain(self.footnote.clone()).collect()
    }

    fn line(&self, row: &[String], widths: &[usize]) -> String {
        let mut line = String::new();
        for (column, cell) in row.iter().enumerate() {
            let padding = " ".repeat(widths[column] - width(cell));
            match self.is_right_aligned(column) {
                true => line += &format!("{padding}{cell}  "),
                false => line += &format!("{cell}{padding}  "),
            }
        }
        line.trim_end().to_owned()
    }
}
