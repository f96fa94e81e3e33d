//! The keys, the marks, and what pmctop itself costs.

use crate::{
    base::units::{self, Nanos},
    ui::{
        canvas::{Line, paragraph, span},
        keymap::BINDINGS,
        model::Model,
        theme::Theme,
    },
};

const MARKS: [(&str, &str); 4] = [
    ("~", "An estimate, or a count that was scaled up"),
    ("*", "A sum that lacks some of its CPUs"),
    ("-", "No value; e says why"),
    ("iso", "An isolated or nohz_full CPU"),
];

/// For each refresh, so far.
#[derive(Debug, Clone, Copy)]
pub struct Cost {
    pub cpu_time: Nanos,
    pub bytes: u64,
    pub peak_kib: Option<u64>,
}

pub fn lines(theme: Theme, model: &Model, cost: Option<Cost>, width: usize) -> Vec<Line> {
    let entry =
        |label: &str, text: &str| paragraph(span(format!("{label:<17}"), theme.key()), text, Theme::PLAIN, width);
    let own = cost.map_or("Known after the next refresh".into(), |cost| {
        let memory =
            cost.peak_kib.map(|kib| format!("; peak memory {:.1} MB", kib as f64 * 1.024e-3)).unwrap_or_default();
        format!("{} of CPU and {} bytes per refresh{memory}", units::span(cost.cpu_time), cost.bytes)
    });
    let mut lines = entry("pmctop's cost", &own);
    lines.push(Vec::new());
    lines.extend(
        BINDINGS
            .iter()
            .filter(|binding| binding.when.holds(model.playback.is_some()))
            .flat_map(|binding| entry(binding.label, binding.help)),
    );
    lines.push(Vec::new());
    lines.extend(MARKS.into_iter().flat_map(|(mark, meaning)| entry(mark, meaning)));
    lines.extend(entry("Charts", "They sweep from left to right; the gap follows the newest sample"));
    lines
}
