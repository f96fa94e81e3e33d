//! What happened, a row for each episode, and below them the words of the selected one.

use crate::{
    base::{
        text::width,
        units::{Nanos, span},
        zone::Zone,
    },
    findings::Severity,
    ui::{
        draw::{Canvas, Target, Theme, cut, drawable, paragraph},
        model::Model,
        state::{EpisodeList, Listed, MARK, State, scroll},
    },
};
use ratatui::text::{Line, Span};

const TEXT_ROWS: usize = 5;
const ID_WIDTH: usize = 16;
const CPUS_WIDTH: usize = 8;

fn columns(start: &str, length: &str, id: &str, cpus: &str, who: &str) -> String {
    format!("{start:<14} {length:>8}  {id:<ID_WIDTH$} {cpus:<CPUS_WIDTH$} {who}")
}

fn row(theme: Theme, listed: &Listed, is_selected: bool) -> Line<'static> {
    let start = Zone::local().format(listed.from(), "%m-%d %T");
    let (mark, text, style) = match listed {
        Listed::Break(found) => {
            (Span::raw(" "), columns(&start, &span(found.unrecorded()), found.kind.into_str(), "", ""), theme.dim())
        }
        Listed::Episode(episode) => {
            let mut cpus = episode.cpus.to_string();
            if width(&cpus) > CPUS_WIDTH {
                cpus = format!("{} CPUs", episode.cpus.len());
            }
            let tasks = Vec::from_iter(episode.tasks.iter().map(|task| format!("{} ({})", task.name, task.pid)));
            let length = span(episode.to.saturating_sub(episode.from));
            let mark = if episode.severity == Severity::Notice { "i" } else { MARK };
            let mark = Span::styled(mark, theme.severity(episode.severity));
            (mark, columns(&start, &length, episode.id, &cpus, &tasks.join(", ")), Theme::PLAIN)
        }
    };
    Line::from(vec![mark, " ".into(), Span::styled(text, if is_selected { theme.selected() } else { style })])
}

fn words(listed: &Listed) -> String {
    let time = |time: Nanos| Zone::local().date_time(time);
    match listed {
        Listed::Episode(episode) => format!("Worst at {}: {}", time(episode.worst_at), episode.text),
        Listed::Break(found) => format!("After {}: {}", time(found.from), found.text()),
    }
}

fn footnote(model: &Model, list: &EpisodeList, height: usize) -> String {
    let progress = model.playback.as_ref().and_then(|playback| playback.scan_progress);
    let mut parts = Vec::from_iter(progress.map(|share| format!("{:.0}% read", 100.0 * share)));
    parts.push(scroll::position(list.place, list.rows.len(), height, 0));
    parts.push(if list.rows.is_empty() { "Esc closes" } else { "Enter goes there, Esc closes" }.into());
    parts.retain(|part| !part.is_empty());
    parts.join(", ")
}

fn why_empty(model: &Model) -> &'static str {
    match &model.playback {
        Some(playback) if playback.scan_progress.is_some() => "There is no episode so far.",
        _ if model.episodes.is_none() => "No episodes are kept here.",
        _ => "There has been no finding in this time.",
    }
}

/// With its frame.
pub fn height(list: &EpisodeList) -> usize {
    if list.rows.is_empty() { 4 } else { list.rows.len() + TEXT_ROWS + 4 }
}

pub fn render(canvas: &mut Canvas, model: &Model, list: &EpisodeList, state: &mut State) {
    let theme = canvas.theme;
    let text_rows = (TEXT_ROWS + 1).min(canvas.height() / 2);
    let list_rows = canvas.height().saturating_sub(canvas.frame_rows() + 1 + text_rows).max(1);
    let inside = &mut canvas.framed(&[Span::styled("Episodes", theme.key())], &footnote(model, list, list_rows));
    let Some(selected) = list.selected() else {
        return inside.paragraph(paragraph(why_empty(model), theme.dim(), inside.width()));
    };
    state.episode = Some(selected.key());
    state.page = list_rows;
    let start = format!("start, {}", Zone::local().abbreviation(selected.from()));
    inside.text(2, 0, &columns(&start, "length", "what", "CPUs", "processes"), Theme::BOLD);
    for (y, place) in (1..).zip(state.episode_scroll.follow(list.place, list.rows.len(), list_rows)) {
        let line = row(theme, &list.rows[place], place == list.place);
        inside.line(0, y, cut(theme, drawable(theme, line), inside.width()));
        inside.on_click_of_line(y, Target::Moment(list.rows[place].moment()));
    }
    let lines = paragraph(&words(selected), Theme::PLAIN, inside.width());
    inside.part(0, list_rows + 2, inside.width(), text_rows).paragraph(lines);
}
