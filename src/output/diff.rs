//! Two runs side by side.

use super::{Document, SCHEMA, grid::Grid, hanging, or_empty, strings};
use crate::{
    base::units::{compact, span},
    metrics::compare::{Comparison, Summary},
};
use serde::Serialize;
use serde_json::json;

pub struct Difference {
    /// A and B, each with its file's name.
    pub sides: [(String, Summary); 2],
    pub comparisons: Vec<Comparison>,
}

impl Document for Difference {
    fn text(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (label, (file, side)) in ["A  ", "B  "].into_iter().zip(&self.sides) {
            let note = side.note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default();
            lines.extend(hanging(
                label,
                &format!("{file}: {}, {}{note}", side.processor, span((side.seconds * 1e9) as u64)),
            ));
        }
        let (mut grid, mut notes) = (Grid::new("<>"), Vec::<&String>::new());
        grid.row(["", "A", "B", "change"]);
        for line in &self.comparisons {
            let change = match (&line.note, line.change_pct) {
                (Some(note), _) => {
                    if !notes.contains(&note) {
                        notes.push(note);
                    }
                    format!("see [{}]", notes.iter().take_while(|known| **known != note).count() + 1)
                }
                (None, Some(change)) => format!("{}{change:+.1}%", if line.estimated { "~" } else { "" }),
                (None, None) => if line.a == line.b { "same" } else { "from 0" }.into(),
            };
            let [a, b] = [line.a, line.b].map(|value| value.map_or("-".into(), compact));
            grid.row([&line.key, &a, &b, &change]);
        }
        lines.push(String::new());
        lines.extend(grid.lines());
        lines.extend((!notes.is_empty()).then(String::new));
        lines.extend(notes.iter().enumerate().flat_map(|(index, note)| hanging(&format!("[{}] ", index + 1), note)));
        lines
    }

    fn records(&self) -> Vec<Vec<String>> {
        let rows = self.comparisons.iter().map(|line| {
            strings([
                &line.key,
                &or_empty(line.a),
                &or_empty(line.b),
                &or_empty(line.change_pct),
                &or_empty(line.note.as_ref()),
            ])
        });
        [strings(["key", "a", "b", "change_pct", "note"])].into_iter().chain(rows).collect()
    }

    fn json(&self) -> impl Serialize {
        let [a, b] = self.sides.each_ref().map(|(file, side)| json!({"file": file, "processor": side.processor, "duration_s": side.seconds, "note": side.note}));
        json!({"schema": SCHEMA, "a": a, "b": b, "metrics": self.comparisons})
    }
}
