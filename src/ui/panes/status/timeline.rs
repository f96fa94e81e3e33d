//! Where in the past the screen is, with the holes, and a mark at the worst moment of each episode and at the worst gap.

use crate::{
    base::{
        units::{Nanos, SECOND, span},
        zone::Zone,
    },
    findings::Severity,
    metrics::Snapshot,
    sample::{BreakKind, Period},
    ui::{
        draw::{Canvas, Target, Theme},
        model::{Mode, Model, Playback},
        state::MARK,
    },
};
use ratatui::text::Span;

/// Such as `12 s` or `2m 10s`. Its digits change once a second at most.
pub fn age(playback: &Playback, snapshot: &Snapshot) -> String {
    match (playback.span.to.saturating_sub(snapshot.unix_time) + SECOND / 2) / SECOND {
        seconds @ ..120 => format!("{seconds} s"),
        seconds => span(seconds * SECOND),
    }
}

fn label(theme: Theme, model: &Model, snapshot: &Snapshot) -> Vec<Span<'static>> {
    let key = |key, word| [Span::styled(key, theme.key()), Span::styled(word, theme.dim())];
    match (model.demo(), model.mode()) {
        (Some(demo), _) => {
            [&[Span::styled(format!("demo: {}  ", demo.title()), Theme::BOLD)][..], &key("d", " next  ")].concat()
        }
        (None, Mode::Rewound) => key("L", " returns to now  ").into(),
        _ => vec![Span::styled(format!("replay {} ", Zone::local().date(snapshot.unix_time)), theme.dim())],
    }
}

/// Padded, so that the bar keeps its length.
fn status(playback: &Playback, snapshot: &Snapshot) -> String {
    let place = match playback.sample_of {
        Some((number, count)) => format!("{number:>digits$}/{count}", digits = count.to_string().len()),
        None if playback.is_following => "following".into(),
        None => format!("{:>9}", format!("-{}", age(playback, snapshot))),
    };
    format!(" {place} x{:<4}", playback.speed)
}

fn draw_bar(canvas: &mut Canvas, model: &Model, playback: &Playback, shown: Nanos) {
    let (theme, last) = (canvas.theme, canvas.width() - 1);
    let Period { from, to } = playback.span;
    let per_column = playback.span.length().max(1) as f64 / last.max(1) as f64;
    let column_of = |time: Nanos| ((time.saturating_sub(from) as f64 / per_column).round() as usize).min(last);
    let here = column_of(shown);
    canvas.fill(0, 0, last + 1, theme.glyphs.line, theme.frame());
    canvas.fill(0, 0, here, theme.glyphs.line, theme.accent());
    let breaks = playback.breaks.iter().chain(model.episodes.iter().flat_map(|episodes| episodes.breaks()));
    let breaks = Vec::from_iter(breaks.filter(|found| found.to > from && found.from < to));
    for found in &breaks {
        let start = column_of(found.from);
        canvas.fill(start, 0, column_of(found.to).saturating_sub(start).max(1), theme.glyphs.dot, theme.dim());
    }
    for reboot in breaks.iter().filter(|found| found.kind == BreakKind::Reboot) {
        canvas.text(column_of(reboot.to), 0, "R", Theme::BOLD);
    }
    for column in 0..=last {
        let time = from.saturating_add((column as f64 * per_column) as Nanos);
        canvas.part(column, 0, 1, 1).on_click(Target::Moment(time.min(to)));
    }
    // Where several fall into one column, the worst is drawn last.
    let mut episodes = model.episodes.as_ref().map(|episodes| episodes.list()).unwrap_or_default();
    episodes.sort_by_key(|episode| episode.severity);
    for episode in episodes {
        let mark = if episode.severity == Severity::Notice { "i" } else { MARK };
        canvas.text(column_of(episode.worst_at), 0, mark, theme.severity(episode.severity));
        canvas.part(column_of(episode.worst_at), 0, 1, 1).on_click(Target::Moment(episode.worst_at));
    }
    if let Some(time) = playback.worst_gap {
        canvas.text(column_of(time), 0, "W", theme.bad());
    }
    canvas.text(here, 0, theme.glyphs.shades[0], theme.key());
}

pub fn render(canvas: &mut Canvas, model: &Model, snapshot: &Snapshot) {
    let Some(playback) = &model.playback else { return };
    let start = canvas.line(1, 0, label(canvas.theme, model, snapshot));
    let status = status(playback, snapshot);
    let length = canvas.width().saturating_sub(start + status.len());
    if length > 0 && canvas.height() > 0 {
        canvas.text(start + length, 0, &status, Theme::PLAIN);
        draw_bar(&mut canvas.part(start, 0, length, 1), model, playback, snapshot.unix_time);
    }
}
