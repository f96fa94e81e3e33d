//! Where a replay is, with a mark where each finding begins and at the worst gap.

use crate::{
    base::zone::Zone,
    findings::Severity,
    metrics::Snapshot,
    ui::{
        draw::{Canvas, Theme},
        model::Model,
        state::MARK,
    },
};
use ratatui::text::Span;

pub fn render(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot) {
    let Some(playback) = &model.playback else { return };
    let theme = canvas.theme;
    let date = Zone::local().date(snapshot.unix_time);
    let start = match playback.demo {
        Some(demo) => {
            let name = Span::styled(format!("demo: {}  ", demo.title()), Theme::BOLD);
            canvas.line(1, 0, vec![name, Span::styled("d", theme.key()), Span::styled(" next  ", theme.dim())])
        }
        None => canvas.text(1, 0, &format!("replay {date} "), theme.dim()),
    };
    // Padded, so that the bar keeps its length.
    let digits = playback.length.to_string().len();
    let status = format!(" {:>digits$}/{} x{:<4}", playback.position + 1, playback.length, playback.speed);
    let length = canvas.width().saturating_sub(start + status.len());
    if length == 0 {
        return;
    }
    canvas.text(start + length, 0, &status, Theme::PLAIN);
    let column_of = |sample: usize| start + sample * (length - 1) / playback.length.saturating_sub(1).max(1);
    let here = column_of(playback.position);
    canvas.fill(start, 0, length, theme.glyphs.line, theme.frame());
    canvas.fill(start, 0, here - start, theme.glyphs.line, theme.accent());
    // Where several fall into one column, the worst is drawn last.
    for (severity, mark) in [(Severity::Notice, "i"), (Severity::Warning, MARK), (Severity::Critical, MARK)] {
        for (&sample, _) in playback.onsets.iter().filter(|(_, own)| **own == severity) {
            canvas.text(column_of(sample), 0, mark, theme.severity(severity));
        }
    }
    if let Some(sample) = playback.worst_gap {
        canvas.text(column_of(sample), 0, "W", theme.bad());
    }
    canvas.text(here, 0, theme.glyphs.shades[0], theme.key());
}
