//! Every figure and count of the selected row, including those that the window is too narrow for.

use crate::{
    base::units::grouped,
    metrics::{Scope, Snapshot},
    ui::{
        draw::{Theme, labelled},
        panes::shared_figures,
    },
};
use ratatui::text::{Line, Span};

/// Where a CPU is in the machine, or which CPUs a wider row covers.
fn location(snapshot: &Snapshot, row: usize) -> String {
    let context = snapshot.context();
    let row = &snapshot.evaluator.rows[row];
    let Scope::Cpu(cpu) = row.scope else { return row.cpus.phrase() };
    let cpu = &context.machine.cpus[cpu];
    let mut text = format!("core {}, package {}, {}", cpu.core, cpu.package, context.machine.kinds[cpu.kind].title());
    if let Some(governor) = context.settings.governor(cpu.id) {
        text += &format!(", governor {governor}");
    }
    text
}

fn count_lines(theme: Theme, snapshot: &Snapshot, cpu: usize) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for count in snapshot.counts(cpu) {
        let mut line = Line::raw(format!("{:<22} {:>15}", count.name, count.value.map_or("-".into(), grouped)));
        if let Some(share) = count.coverage
            && share < 1.0
        {
            line.push_span(Span::styled(
                format!("  counted for {:.0}% of the interval", 100.0 * share),
                theme.accent(),
            ));
        }
        lines.push(line);
    }
    lines
}

pub fn lines(theme: Theme, snapshot: &Snapshot, row: usize, width: usize) -> Vec<Line<'static>> {
    let evaluator = &snapshot.evaluator;
    let name = Span::styled(evaluator.rows[row].label(&snapshot.context().machine), Theme::BOLD);
    let place = Span::styled(format!("  {}", location(snapshot, row)), theme.dim());
    let mut lines = vec![Line::from(vec![name, place]), Line::default()];
    for &index in &evaluator.shown {
        if shared_figures::applies(snapshot, row, index) {
            let metric = &evaluator.metrics[index];
            let figure = snapshot.row(row)[index];
            let label = Span::raw(format!("{:<22} {:>8}  ", metric.key(), figure.marked(|value| metric.format(value))));
            let remark = figure.missing().map_or(metric.definition.title.as_str(), |reason| reason.sentence());
            lines.extend(labelled(label, remark, theme.dim(), width));
        }
    }
    if let Scope::Cpu(cpu) = evaluator.rows[row].scope {
        let counts = count_lines(theme, snapshot, cpu);
        if !counts.is_empty() {
            lines.push(Line::default());
            lines.extend(counts);
        }
    }
    lines
}
