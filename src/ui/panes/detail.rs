//! Every figure and count of the selected row, including those that the window is too narrow for.

use crate::{
    base::units::grouped,
    metrics::{Scope, Snapshot},
    sample::Reason,
    ui::{
        canvas::{Line, paragraph, span},
        state::State,
        theme::Theme,
    },
};

pub fn lines(theme: Theme, snapshot: &Snapshot, state: &State, width: usize) -> Vec<Line> {
    let (evaluator, machine, index) = (&snapshot.evaluator, &snapshot.context().machine, state.selected_row(snapshot));
    let row = &evaluator.rows[index];
    let place = match row.scope {
        Scope::Cpu(cpu) => {
            let cpu = &machine.cpus[cpu];
            let governor = snapshot
                .context()
                .settings
                .governor(cpu.id)
                .map(|name| format!(", governor {name}"))
                .unwrap_or_default();
            format!("core {}, package {}, {}{governor}", cpu.core, cpu.package, machine.kinds[cpu.kind].title())
        }
        _ => row.cpus.phrase(),
    };
    let mut lines =
        vec![vec![span(row.label(machine), Theme::BOLD), span(format!("  {place}"), theme.dim())], Vec::new()];
    for (metric, figure) in
        evaluator.shown.iter().map(|&metric| (&evaluator.metrics[metric], snapshot.row(index)[metric]))
    {
        if figure.missing() != Some(Reason::OtherScope) {
            let label = span(
                format!("{:<22} {:>8}  ", metric.key(), figure.marked(|value| metric.format(value))),
                Theme::PLAIN,
            );
            lines.extend(paragraph(
                label,
                figure.missing().map_or(&metric.definition.title, |reason| reason.sentence()),
                theme.dim(),
                width,
            ));
        }
    }
    if let Scope::Cpu(cpu) = row.scope {
        let counts = snapshot.counts(cpu);
        lines.extend((!counts.is_empty()).then(Vec::new));
        for count in counts {
            let coverage = count
                .coverage
                .filter(|&share| share < 1.0)
                .map(|share| format!("  counted for {:.0}% of the interval", 100.0 * share));
            lines.push(vec![
                span(format!("{:<22} {:>15}", count.name, count.value.map_or("-".into(), grouped)), Theme::PLAIN),
                span(coverage.unwrap_or_default(), theme.warn()),
            ]);
        }
    }
    lines
}
