//! One function between its callers and its callees.

use super::styles;
use crate::{
    output::profile::text::{callers_heading, percent},
    profile::{
        frame::{Frame, Site},
        report::Report,
    },
    ui::{
        draw::{Canvas, Target, Theme, bar},
        state::{Scroll, functions::Selection},
    },
};
use ratatui::text::{Line, Span};

const BAR: usize = 10;

/// With a `selected` call it is the pane that the keys act on. Without, it shows the heaviest of each kind that fit.
pub fn render(canvas: &mut Canvas, report: &Report, site: &Site, selected: Option<usize>) {
    let theme = canvas.theme;
    let Some(own) = report.calls_of(site) else { return };
    let line = |weight: u64, function: &Frame, is_selected| {
        let mut line = bar(theme, BAR, weight as f64 / own.total as f64, styles::colour(theme, function.mode));
        line.push_span(Span::styled(format!("{:>7}  ", percent(report.tree.share_pct(weight))), Theme::BOLD));
        for span in [styles::name(theme, function, is_selected), "  ".into(), styles::module(theme, function)] {
            line.push_span(Span::styled(span.content.into_owned(), span.style));
        }
        line
    };
    let heading = |text: &str| (None, Line::styled(text.to_owned(), theme.dim()));
    let calls = Selection::calls_of(site, report);
    let most = if selected.is_some() { usize::MAX } else { canvas.height().saturating_sub(4) / 2 };
    let part = |is_caller: bool| {
        let calls = calls.iter().enumerate().filter(move |(_, (call, _))| call.is_caller == is_caller);
        calls
            .take(most)
            .map(|(place, (call, weight))| (Some(place), line(*weight, &call.function, selected == Some(place))))
    };
    let mut lines =
        vec![heading(if own.callers.is_empty() { "No caller is known" } else { callers_heading(&site.function) })];
    lines.extend(part(true));
    lines.extend([heading("In the function itself"), (None, line(own.own, &site.function, false))]);
    lines.extend((!own.callees.is_empty()).then(|| heading("Calls")));
    lines.extend(part(false));

    let cursor = lines.iter().position(|(place, _)| place.is_some() && *place == selected).unwrap_or(0);
    let visible = Scroll::default().follow(cursor, lines.len(), canvas.height());
    for (y, (place, line)) in lines.drain(visible).enumerate() {
        canvas.line(0, y, line);
        if let Some(place) = place.filter(|_| selected.is_some()) {
            canvas.on_click_of_line(y, Target::Item(place));
        }
    }
}
