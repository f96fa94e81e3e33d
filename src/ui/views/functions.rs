//! The Functions view: one pane, a glance at the selected function's calls, and the notes.

use crate::{
    output::profile::text::extent,
    profile::report::Report,
    ui::{
        draw::{Canvas, FRAME_COLUMNS, REST, Theme, length, paragraph},
        model::{Mode, Model},
        panes::functions::{calls, flame, list},
        state::functions::{Pane, Selection},
    },
};
use ratatui::text::Span;

/// From this height on, the list leaves a third to the calls.
const HEIGHT_FOR_CALLS: usize = 30;
const IN_A_REPLAY: &str = "A recording has no functions. This view samples the machine that pmctop runs on.";
const ON_A_HOST: &str = "A profile works only locally: run 'pmctop profile' on the host.";
const IN_THE_PAST: &str = "The past has no functions. This view samples the machine as it is, and L returns to now.";

fn title<'a>(theme: Theme, what: &'a str, subject: &str) -> [Span<'a>; 2] {
    [Span::styled(what, theme.key()), Span::styled(format!(" {subject}"), theme.dim())]
}

fn say(canvas: &mut Canvas, subject: &str, text: &str) {
    let theme = canvas.theme;
    let inside = &mut canvas.framed(&title(theme, "Functions", subject), "");
    inside.paragraph(paragraph(text, Theme::PLAIN, inside.width()));
}

fn draw_list(canvas: &mut Canvas, report: &Report, selection: &mut Selection, search: &str, subject: &str) {
    let theme = canvas.theme;
    let functions = selection.rows(report, search);
    let Some(selected) = functions.get(selection.place_in(&functions)) else {
        return say(
            canvas,
            subject,
            if report.rows.is_empty() { "No samples yet." } else { "No function matches the search." },
        );
    };
    let calls_rows = if canvas.height() >= HEIGHT_FOR_CALLS { canvas.height() / 3 } else { 0 };
    let [list_area, calls_area] = canvas.split_rows([REST, length(calls_rows)]);
    let footnote = format!("{}, at {} Hz", extent(report), report.settings.frequency);
    list::render(
        &mut canvas.within(list_area).framed(&title(theme, "Functions", subject), &footnote),
        report,
        selection,
        &functions,
    );
    let heading = title(theme, "Calls", &format!("of {}", selected.site.function.name));
    calls::render(&mut canvas.within(calls_area).framed(&heading, "Enter walks them"), report, &selected.site, None);
}

fn draw_pane(canvas: &mut Canvas, report: &Report, selection: &mut Selection, search: &str, subject: &str) {
    let theme = canvas.theme;
    match (selection.pane, selection.opened.last()) {
        (Pane::Flame, _) => {
            let inside =
                &mut canvas.framed(&title(theme, "Flame graph", subject), "Arrows walk, Enter zooms, Esc goes back");
            flame::render(inside, &report.tree, selection);
        }
        (Pane::Calls, Some(site)) => {
            let selected = selection.place_among(&Selection::calls_of(site, report));
            let heading = title(theme, "Calls", &format!("of {} in {}", site.function.name, site.process.name));
            calls::render(
                &mut canvas.framed(&heading, "Enter follows one, Esc goes back"),
                report,
                site,
                Some(selected),
            );
        }
        _ => draw_list(canvas, report, selection, search, subject),
    }
}

pub fn draw(canvas: &mut Canvas, model: &Model, selection: &mut Selection, search: &str) {
    let status = match (model.mode(), model.profile_for(&selection.wish)) {
        (Mode::Live, Some(status)) => status,
        (Mode::Live, None) => return say(canvas, "", "Starting."),
        (Mode::Rewound, _) => return say(canvas, "", IN_THE_PAST),
        (Mode::Remote, _) => return say(canvas, "", ON_A_HOST),
        (Mode::Replay, _) => return say(canvas, "", IN_A_REPLAY),
    };
    // A flame graph's last gap falls on the frame's padding.
    selection.width = canvas.width().saturating_sub(FRAME_COLUMNS) + 1;
    let subject = match &status.wish.event {
        Some(event) => format!("of {}, by {event}", status.subject),
        None => format!("of {}", status.subject),
    };
    let mut notes = Vec::from_iter(&status.spared_note);
    if let Some(report) = &status.report {
        let shows_stacks = selection.pane != Pane::List || canvas.height() >= HEIGHT_FOR_CALLS;
        notes.extend(report.cut_stacks.iter().filter(|_| shows_stacks).chain(&report.notes));
    }
    let (theme, width) = (canvas.theme, canvas.width().saturating_sub(2));
    let notes = Vec::from_iter(notes.into_iter().flat_map(|note| paragraph(note, theme.dim(), width)));
    let [pane_area, note_area] = canvas.split_rows([REST, length(notes.len().min(canvas.height() / 3))]);
    canvas.within(note_area).part(1, 0, width, notes.len()).paragraph(notes);
    let pane = &mut canvas.within(pane_area);
    match (&status.failure, &status.report) {
        (None, Some(report)) => draw_pane(pane, report, selection, search, &subject),
        (failure, _) => say(pane, &subject, failure.as_deref().unwrap_or("Starting.")),
    }
}
