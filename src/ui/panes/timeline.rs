//! Where a replay is, with a mark where each finding begins and at the worst gap.

use crate::{
    base::units::timestamp,
    metrics::Snapshot,
    ui::{canvas::Canvas, model::Model, theme::Theme},
};

pub fn render(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot) {
    let (Some(playback), theme) = (&model.playback, canvas.theme) else { return };
    let date = timestamp(snapshot.unix_time);
    let start = canvas.text(1, 0, &format!("replay {} ", date.split('T').next().unwrap_or_default()), theme.dim());
    let digits = playback.length.to_string().len();
    let status = format!(" {:>digits$}/{} x{:<4}", playback.position + 1, playback.length, playback.speed);
    let length = canvas.width.saturating_sub(start + status.len());
    if length == 0 {
        return;
    }
    canvas.text(start + length, 0, &status, Theme::PLAIN);
    let column = |sample: usize| start + sample * (length - 1) / playback.length.saturating_sub(1).max(1);
    let here = column(playback.position);
    for x in start..start + length {
        canvas.put(x, 0, theme.glyphs.frame[4], if x < here { theme.accent() } else { theme.frame() });
    }
    playback.onsets.iter().for_each(|&sample| canvas.put(column(sample), 0, '!', theme.warn().patch(Theme::BOLD)));
    playback.worst_gap.iter().for_each(|&sample| canvas.put(column(sample), 0, 'W', theme.bad()));
    canvas.put(here, 0, theme.glyphs.shades[0], theme.key());
}
