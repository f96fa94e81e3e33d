//! The last line: the search being typed, a notice, or the keys that matter here.

use crate::{
    config::View,
    ui::{
        controls::keymap,
        draw::{Theme, labelled},
        model::Model,
        state::{State, functions::Pane},
    },
};
use ratatui::text::{Line, Span};

fn hints(theme: Theme, model: &Model, state: &State, width: usize) -> Line<'static> {
    let mut line = Line::default();
    let mut used = 0;
    // Once one does not fit, none after it is shown. The last one's trailing space may fall outside.
    let mut add = |keys: &str, word: &str| {
        used += keys.len() + word.len() + 3;
        if used <= width + 1 {
            line.push_span(Span::styled(format!(" {keys}"), theme.key()));
            line.push_span(Span::styled(format!(" {word} "), theme.dim()));
        }
    };
    if !state.search.is_empty() {
        add("Esc", &format!("clear /{}", state.search));
    }
    if state.view == View::Functions && model.playback.is_none() {
        add("Enter", if state.functions.pane == Pane::Flame { "zoom" } else { "callers" });
    } else if model.memory_bound_cpus().is_some() && model.playback.is_none() {
        add("x", "functions that miss");
    }
    for binding in keymap::in_force(model.playback.is_some()) {
        if let Some(hint) = binding.hint
            && (hint.views.is_empty() || hint.views.contains(&state.view))
        {
            add(hint.keys, hint.word);
        }
    }
    line
}

pub fn lines(theme: Theme, model: &Model, state: &State, width: usize) -> Vec<Line<'static>> {
    if state.is_typing {
        let cursor = Span::styled(" ", theme.selected());
        vec![Line::from(vec![
            Span::styled(" / ", theme.key()),
            Span::styled(state.search.clone(), Theme::BOLD),
            cursor,
            Span::styled("  Enter keeps it, Esc clears it", theme.dim()),
        ])]
    } else if let Some(name) = &state.offered_recording {
        labelled(Span::raw(" "), &format!("Record to ./{name}? y starts, any other key cancels."), Theme::BOLD, width)
    } else if let Some(notice) = &model.notice {
        labelled(Span::raw(" "), notice, Theme::BOLD, width)
    } else {
        vec![hints(theme, model, state, width)]
    }
}
