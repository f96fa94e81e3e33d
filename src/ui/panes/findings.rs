//! The findings, in plain sentences: the worst first, and the notices last.

use crate::{
    metrics::{Severity, Snapshot},
    sample::Reason,
    ui::{
        canvas::Canvas,
        click::Target,
        model::Model,
        text::{labelled, paragraph},
        theme::Theme,
        trouble::MARK,
    },
};
use ratatui::text::{Line, Span};
use std::cmp::Reverse;

const MORE: &str = " f for more ";

/// Why metrics that the user named have no column.
fn missing_columns(snapshot: &Snapshot) -> Option<String> {
    let evaluator = &snapshot.evaluator;
    let mut metrics: Vec<_> =
        snapshot.context().plan.columns.insisted.iter().filter_map(|key| evaluator.column_of(key)).collect();
    metrics.retain(|&metric| !evaluator.is_available(metric));
    let reason = snapshot.row(snapshot.system_row())[*metrics.first()?].missing()?;
    let keys: Vec<_> = metrics.iter().map(|&metric| evaluator.metrics[metric].key()).collect();
    Some(format!("Not shown: {}. {}", keys.join(", "), reason.sentence()))
}

pub fn lines(theme: Theme, model: &Model, snapshot: &Snapshot, width: usize) -> Vec<Line<'static>> {
    let note = |severity: Severity, text: &str| {
        let is_trouble = severity > Severity::Notice;
        let (mark, style) = if is_trouble { (MARK, Theme::PLAIN) } else { ('i', theme.dim()) };
        labelled(Span::styled(format!(" {mark} "), theme.severity(severity)), text, style, width)
    };
    let mut findings: Vec<_> = model.findings().collect();
    findings.sort_by_key(|finding| Reverse(finding.severity));
    let mut notes: Vec<_> = findings.iter().map(|finding| note(finding.severity, &finding.text)).collect();
    let plan = &snapshot.context().plan;
    let hands_off = plan.hands_off.intersection(&plan.shown);
    if !hands_off.is_empty() {
        notes.push(note(Severity::Notice, &format!("Hands-off: {}. {}", hands_off.phrase(), Reason::HANDS_OFF_REMEDY)));
    }
    notes.extend(missing_columns(snapshot).map(|text| note(Severity::Notice, &text)));
    notes.concat()
}

/// For the overlay, which is never empty.
pub fn all_lines(theme: Theme, model: &Model, snapshot: &Snapshot, width: usize) -> Vec<Line<'static>> {
    let lines = lines(theme, model, snapshot, width);
    if lines.is_empty() { paragraph("Nothing to report.", theme.dim(), width) } else { lines }
}

pub fn render(canvas: &mut Canvas, lines: &[Line]) {
    canvas.lines(lines);
    canvas.on_click(Target::Findings);
    if lines.len() > canvas.height() && canvas.height() > 0 {
        canvas.text_right(canvas.width(), canvas.height() - 1, &format!(" {MORE}"), canvas.theme.accent());
    }
}
