//! The Watch view: a timeline for each CPU, and below it the selected one's gaps, intruders and audit.

use crate::ui::{
    draw::{Canvas, REST, Theme, length, paragraph},
    model::{Mode, Model},
    panes::watch::{details, lanes},
    state::State,
};
use ratatui::text::Span;

const INTRODUCTION: &str = "A watch proves that a CPU is its workload's alone, or names what disturbs it, without \
                            interrupting that CPU. Select a row in Cores, CPUs or Map, and press w.";
const IN_THE_PAST: &str = "A watch cannot be rewound. It goes on, and its report covers all its time. L returns to it.";

fn why_empty(model: &Model) -> String {
    if model.hosts.is_some() {
        return "A watch works only locally: run 'pmctop watch' on the host.".into();
    }
    let Some(playback) = &model.playback else { return INTRODUCTION.into() };
    match playback.watch_progress {
        _ if model.mode() == Mode::Rewound => IN_THE_PAST.into(),
        Some(share) => format!("Reading the watch up to here: {:.0}%.", 100.0 * share),
        None => "No watch was recorded up to here.".into(),
    }
}

pub fn draw(canvas: &mut Canvas, model: &Model, state: &mut State) {
    let Some(watched) = model.watched.as_ref().filter(|watched| !watched.report.cpus.is_empty()) else {
        let inside = &mut canvas.framed(&[Span::styled("Watch", canvas.theme.key())], "");
        return inside.paragraph(paragraph(&why_empty(model), Theme::PLAIN, inside.width()));
    };
    let report = &watched.report;
    state.watch_cpu = state.watch_cpu.min(report.cpus.len() - 1);
    let listed_cpus = report.cpus.len().min((canvas.height() / 4).max(1));
    let [lane_area, detail_area] = canvas.split_rows([length(lanes::height(listed_cpus)), REST]);
    lanes::render(&mut canvas.within(lane_area), watched, listed_cpus, state.watch_cpu);
    details::render(&mut canvas.within(detail_area), report, &report.cpus[state.watch_cpu], state);
}
