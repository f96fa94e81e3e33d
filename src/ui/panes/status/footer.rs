//! The last line: the search being typed, a notice, or the keys that matter here.

use crate::{
    base::text::printable,
    config::View,
    ui::{
        controls::keymap,
        draw::{Theme, labelled},
        model::{Mode, Model},
        state::{Prompt, State, functions::Pane},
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
    if !state.user.is_empty() {
        add("Esc", "all users");
    }
    if state.view == View::Hosts {
        if model.hosts.is_some() {
            add("Enter", "open");
        }
    } else if state.view == View::Functions && model.mode() == Mode::Live {
        add("Enter", if state.functions.pane == Pane::Flame { "zoom" } else { "callers" });
    } else if model.memory_bound_cpus().is_some() && model.mode() == Mode::Live {
        add("x", "functions that miss");
    }
    if model.episodes.as_ref().is_some_and(|episodes| !episodes.is_empty()) {
        add("E", "episodes");
    }
    for binding in keymap::in_force(model.mode()) {
        if let Some(hint) = binding.hint
            && (hint.views.is_empty() || hint.views.contains(&state.view))
        {
            add(hint.keys, hint.word);
        }
    }
    line
}

pub fn lines(theme: Theme, model: &Model, state: &State, width: usize) -> Vec<Line<'static>> {
    if let Some(prompt) = state.typing {
        let keeps = "  Enter keeps it, Esc clears it";
        let (label, text, hint) = match prompt {
            Prompt::Search => (" / ", &state.search, keeps),
            Prompt::User => (" user ", &state.user, keeps),
            Prompt::Time => (" go to ", &state.time, "  such as 03:00, -5m or yesterday 23:30; Esc cancels"),
        };
        let cursor = Span::styled(" ", theme.selected());
        vec![Line::from(vec![
            Span::styled(label, theme.key()),
            Span::styled(text.clone(), Theme::BOLD),
            cursor,
            Span::styled(hint, theme.dim()),
        ])]
    } else if let Some(question) = &state.signal_question {
        let text = format!(
            "Send {} to {}? y or Enter sends it, the arrows choose another signal, any other key cancels.",
            question.signal(),
            printable(&question.process)
        );
        labelled(Span::raw(" "), &text, Theme::BOLD, width)
    } else if let Some(name) = &state.offered_recording {
        let with_past = if model.past_bytes.is_some() { ", or a to begin with the past in memory" } else { "" };
        let text = format!("Record to ./{name}? Press y to start now{with_past}. Any other key cancels.");
        labelled(Span::raw(" "), &text, Theme::BOLD, width)
    } else if let Some(notice) = &model.notice {
        labelled(Span::raw(" "), notice, Theme::BOLD, width)
    } else {
        vec![hints(theme, model, state, width)]
    }
}
