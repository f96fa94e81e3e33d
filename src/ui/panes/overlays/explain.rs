//! What the selected figure means, and how it came about in this interval.

use crate::{
    base::units::{self, grouped},
    events::unit_meaning,
    metrics::{Snapshot, derivation},
    ui::{
        draw::{Theme, labelled, paragraph},
        panes::shared_figures,
        state::RowList,
    },
};
use ratatui::text::{Line, Span};

const LABEL_WIDTH: usize = 10;
const WIDEST_NAME: usize = 24;

pub fn lines(theme: Theme, snapshot: &Snapshot, list: &RowList, width: usize) -> Vec<Line<'static>> {
    let evaluator = &snapshot.evaluator;
    let index = list.selected_metric;
    let row = shared_figures::owning_row(snapshot, list.selected_row, index);
    let metric = &evaluator.metrics[index];
    let figure = snapshot.row(row)[index];
    let derivation = derivation::of(snapshot, row, index);
    let label = |text: &str| Span::styled(format!("{text:<LABEL_WIDTH$}"), theme.dim());
    let section = |name: &str, text: &str, style| labelled(label(name), text, style, width);
    let note = |text: &str| labelled(Span::raw(" ".repeat(LABEL_WIDTH + 2)), text, theme.dim(), width);

    let row_name = evaluator.rows[row].label(&snapshot.context().machine);
    let headline = vec![
        Span::styled(format!("{} of {row_name}: ", metric.definition.title), Theme::BOLD),
        Span::styled(figure.marked(|value| metric.format(value)), theme.key()),
        Span::styled(format!("  {}", metric.key()), theme.dim()),
    ];
    let mut lines = vec![Line::from(headline), Line::default()];
    lines.extend(paragraph(&metric.definition.about, Theme::PLAIN, width));
    lines.push(Line::default());
    if !derivation.formula.is_empty() {
        lines.extend(section("Formula", &derivation.formula, theme.accent()));
    }

    let interval = format!("In {}", units::span(snapshot.interval));
    let name_width = derivation.terms.iter().map(|term| term.name.len()).max().unwrap_or(0).min(WIDEST_NAME);
    let mut unit_meanings = Vec::new();
    for (place, term) in derivation.terms.iter().enumerate() {
        let value = Span::styled(format!("{:<name_width$} {:>15}", term.name, term.value.marked(grouped)), Theme::BOLD);
        lines.push(Line::from(vec![label(if place == 0 { &interval } else { "" }), value]));
        if !term.about.is_empty() {
            lines.extend(note(term.about));
        }
        for event in &term.events {
            lines.extend(note(&format!("{}, \"{}\"", event.mnemonic, event.title)));
            if let Some(meaning) = event.unit.as_deref().and_then(unit_meaning)
                && !unit_meanings.contains(&meaning)
            {
                unit_meanings.push(meaning);
            }
        }
    }
    for meaning in unit_meanings {
        lines.extend(section("Unit", meaning, Theme::PLAIN));
    }

    for caveat in &derivation.caveats {
        lines.extend(section(caveat.label, caveat.text, theme.accent()));
    }
    if snapshot.is_polling(row) {
        let text = "This CPU is unhalted while idle, so the figure describes the idle loop.";
        lines.extend(section("Polling", text, theme.accent()));
    }
    lines
}
