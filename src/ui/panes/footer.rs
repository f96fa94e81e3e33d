//! The last line: the search being typed, a notice, or the keys that matter here.

use crate::ui::{
    canvas::{Line, paragraph, span},
    keymap::BINDINGS,
    model::Model,
    state::State,
    theme::Theme,
};

pub fn lines(theme: Theme, model: &Model, state: &State, width: usize) -> Vec<Line> {
    if state.is_typing {
        return vec![vec![
            span(" / ", theme.key()),
            span(&state.search, Theme::BOLD),
            span(" ", theme.selected()),
            span("  Enter keeps it, Esc clears it", theme.dim()),
        ]];
    }
    if let Some(notice) = &model.notice {
        return paragraph(span(" ", Theme::PLAIN), notice, theme.warn().patch(Theme::BOLD), width);
    }
    let search = (!state.search.is_empty()).then(|| ("Esc", format!("clear /{}", state.search)));
    let hints = BINDINGS
        .iter()
        .filter(|binding| binding.when.holds(model.playback.is_some()))
        .filter_map(|binding| binding.hint);
    let hints = hints
        .filter(|(.., views)| views.is_empty() || views.contains(&state.view))
        .map(|(keys, word, _)| (keys, word.to_owned()));
    let (mut line, mut used) = (Vec::new(), 0);
    for (keys, word) in search.into_iter().chain(hints) {
        used += keys.len() + word.len() + 3;
        if used <= width + 1 {
            line.extend([span(format!(" {keys}"), theme.key()), span(format!(" {word} "), theme.dim())]);
        }
    }
    vec![line]
}
