//! The keys, the marks, and what pmctop itself costs.

use crate::{
    base::units::{self, Nanos},
    ui::{
        controls::keymap,
        draw::{Theme, labelled},
        model::Model,
    },
};
use ratatui::text::{Line, Span};

/// For each refresh, so far.
#[derive(Debug, Clone, Copy)]
pub struct Cost {
    pub cpu_time: Nanos,
    pub bytes: u64,
    pub peak_kib: Option<u64>,
}

fn describe(cost: Option<Cost>) -> String {
    let Some(cost) = cost else { return "Known after the next refresh".into() };
    let mut text = format!("{} of CPU and {} bytes per refresh", units::span(cost.cpu_time), cost.bytes);
    if let Some(kib) = cost.peak_kib {
        text += &format!("; peak memory {:.1} MB", kib as f64 * 1024.0 / 1e6);
    }
    text
}

pub fn lines(theme: Theme, model: &Model, cost: Option<Cost>, width: usize) -> Vec<Line<'static>> {
    let entry = |label: &str, text: &str| {
        labelled(Span::styled(format!("{label:<17}"), theme.key()), text, Theme::PLAIN, width)
    };
    let mut lines = entry("pmctop's cost", &describe(cost));
    if let Some(bytes) = model.past_bytes {
        lines.extend(entry("", &format!("The past that it keeps takes {:.1} MB", bytes as f64 / 1e6)));
    }
    lines.push(Line::default());
    for binding in keymap::in_force(model.mode()) {
        lines.extend(entry(binding.label, binding.help));
    }
    lines.push(Line::default());
    lines.extend(entry("!", "A finding points here. Only trouble has warm colours"));
    if model.hosts.is_some() {
        lines.extend(entry("#", "The host differs from those with the same processor"));
        lines.extend(entry("?", "The host gives no figures, or old ones"));
    }
    lines.extend(entry("~", "An estimate, or a count that was scaled up"));
    lines.extend(entry("*", "A sum that lacks some of its CPUs"));
    lines.extend(entry("-", "No value; e says why"));
    lines.extend(entry("iso", "An isolated or nohz_full CPU"));
    lines
}
