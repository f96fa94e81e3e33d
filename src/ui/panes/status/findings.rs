//! The findings, in plain sentences: the worst first, and the notices last.

use crate::{
    findings::Severity,
    metrics::Snapshot,
    sample::Reason,
    ui::{
        draw::{Canvas, Target, Theme, labelled, paragraph},
        model::Model,
        state::MARK,
    },
};
use ratatui::text::{Line, Span};
use std::cmp::Reverse;

const MORE: &str = " f for more ";

struct Note {
    lines: Vec<Line<'static>>,
    is_trouble: bool,
}

fn notes(theme: Theme, model: &Model, snapshot: &Snapshot, width: usize) -> Vec<Note> {
    let note = |severity: Severity, text: &str| {
        let is_trouble = severity > Severity::Notice;
        let (mark, style) = if is_trouble { (MARK, Theme::PLAIN) } else { ("i", theme.dim()) };
        Note {
            lines: labelled(Span::styled(format!(" {mark} "), theme.severity(severity)), text, style, width),
            is_trouble,
        }
    };
    let mut findings: Vec<_> = model.findings().collect();
    findings.sort_by_key(|finding| Reverse(finding.severity));
    let mut notes: Vec<_> = findings.iter().map(|finding| note(finding.severity, &finding.text)).collect();
    let plan = &snapshot.context().plan;
    let hands_off = plan.hands_off.intersection(&plan.shown);
    if !hands_off.is_empty() {
        notes.push(note(Severity::Notice, &format!("Hands-off: {}. {}", hands_off.phrase(), Reason::HANDS_OFF_REMEDY)));
    }
    notes.extend(snapshot.why_not_shown().iter().map(|text| note(Severity::Notice, text)));
    notes
}

pub fn lines(theme: Theme, model: &Model, snapshot: &Snapshot, width: usize) -> Vec<Line<'static>> {
    notes(theme, model, snapshot, width).into_iter().flat_map(|note| note.lines).collect()
}

/// Ends a line after a whole word, and says where the rest is.
fn cut_short(theme: Theme, line: &mut Line<'static>, width: usize) {
    while line.width() + 1 + MORE.len() > width
        && let Some(text) = line.spans.last_mut()
        && let Some((start, _last_word)) = text.content.rsplit_once(' ')
    {
        text.content = start.to_owned().into();
    }
    line.push_span(Span::styled(theme.glyphs.more, theme.dim()));
    line.push_span(Span::styled(MORE, theme.accent()));
}

/// At most `rows` lines. Each note gets one, and the trouble gets the rest, so a long sentence hides no other.
pub fn brief_lines(theme: Theme, model: &Model, snapshot: &Snapshot, width: usize, rows: usize) -> Vec<Line<'static>> {
    let notes = notes(theme, model, snapshot, width);
    let count = notes.len();
    let mut spare = rows.saturating_sub(count);
    let mut lines = Vec::new();
    for (place, mut note) in notes.into_iter().take(rows).enumerate() {
        let extra = if note.is_trouble { spare.min(note.lines.len().saturating_sub(1)) } else { 0 };
        spare -= extra;
        let has_more = note.lines.len() > 1 + extra || (place + 1 == rows && count > rows);
        note.lines.truncate(1 + extra);
        if has_more && let Some(last) = note.lines.last_mut() {
            cut_short(theme, last, width);
        }
        lines.append(&mut note.lines);
    }
    lines
}

/// For the overlay, which is never empty.
pub fn all_lines(theme: Theme, model: &Model, snapshot: &Snapshot, width: usize) -> Vec<Line<'static>> {
    let lines = lines(theme, model, snapshot, width);
    if lines.is_empty() { paragraph("Nothing to report.", theme.dim(), width) } else { lines }
}

pub fn render(canvas: &mut Canvas, mut lines: Vec<Line<'static>>) {
    if lines.len() > canvas.height()
        && let Some(last) = lines[..canvas.height()].last_mut()
    {
        cut_short(canvas.theme, last, canvas.width());
    }
    canvas.paragraph(lines);
    canvas.on_click(Target::Findings);
}
