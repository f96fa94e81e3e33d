//! The findings, in plain sentences.

use crate::{
    metrics::Snapshot,
    sample::Reason,
    ui::{
        canvas::{Canvas, Line, paragraph, span},
        model::Model,
        theme::Theme,
    },
};

pub fn lines(theme: Theme, model: &Model, snapshot: &Snapshot, width: usize) -> Vec<Line> {
    let plan = &snapshot.context().plan;
    let mut lines: Vec<_> = model
        .findings()
        .flat_map(|finding| paragraph(span(" ! ", theme.warn().patch(Theme::BOLD)), &finding.text, Theme::PLAIN, width))
        .collect();
    let spared = plan.hands_off.intersection(&plan.shown);
    if !spared.is_empty() {
        lines.extend(paragraph(
            span(" i ", theme.key()),
            &format!("Hands-off: {}. {}", spared.phrase(), Reason::HANDS_OFF_REMEDY),
            theme.dim(),
            width,
        ));
    }
    let evaluator = &snapshot.evaluator;
    let lacking: Vec<_> = plan
        .columns
        .insisted
        .iter()
        .filter_map(|key| evaluator.column_of(key))
        .filter(|&metric| !evaluator.is_available(metric))
        .collect();
    if let Some(reason) = lacking.first().and_then(|&metric| snapshot.row(snapshot.system_row())[metric].missing()) {
        let keys: Vec<_> = lacking.iter().map(|&metric| evaluator.metrics[metric].key()).collect();
        lines.extend(paragraph(
            span(" - ", theme.dim()),
            &format!("Not shown: {}. {}", keys.join(", "), reason.sentence()),
            theme.dim(),
            width,
        ));
    }
    lines
}

pub fn all_lines(theme: Theme, model: &Model, snapshot: &Snapshot, width: usize) -> Vec<Line> {
    Some(lines(theme, model, snapshot, width))
        .filter(|lines| !lines.is_empty())
        .unwrap_or_else(|| vec![vec![span("Nothing to report.", theme.dim())]])
}

pub fn render(canvas: &mut Canvas, lines: &[Line]) {
    canvas.lines(lines, &mut 0);
    if lines.len() > canvas.height && canvas.height > 0 {
        canvas.text_right(canvas.width, canvas.height - 1, "  f for more ", canvas.theme.key());
    }
}
