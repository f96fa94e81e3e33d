//! What a click does.

use super::actions::{Effect, show, show_moment, toggle};
use crate::{
    config::View,
    metrics::Grouping,
    sample::Pid,
    ui::{
        draw::Target,
        model::Model,
        state::{Overlay, RowIdentity, Sorting, State},
    },
};

fn click_heading(state: &mut State, place: usize, model: &Model) -> Option<()> {
    let evaluator = &model.snapshot.as_ref()?.evaluator;
    state.metric = Some(evaluator.metrics[*evaluator.available().get(place)?].key().to_owned());
    if state.view == View::Cpus {
        // Column 0 is the CPUs' own order.
        let column = place + 1;
        let inverted = state.cpu_sorting.column == column && !state.cpu_sorting.inverted;
        state.cpu_sorting = Sorting { column, inverted };
        state.focus = None;
    }
    Some(())
}

fn click_process(state: &mut State, pid: Pid, model: &Model) -> Option<Effect> {
    show(state, View::Tasks);
    state.grouping = Grouping::Process;
    let list = state.tasks(model.snapshot.as_ref()?);
    click_item(state, list.rows.iter().position(|(entry, _)| entry.pid == Some(pid))?, model)?;
    None
}

fn click_item(state: &mut State, place: usize, model: &Model) -> Option<()> {
    state.cursor = place;
    if state.view == View::Tasks {
        state.followed = state.tasks(model.snapshot.as_ref()?).rows.get(place).map(|(entry, _)| RowIdentity::of(entry));
    }
    Some(())
}

pub fn click(state: &mut State, target: Option<Target>, model: &Model) -> Option<Effect> {
    state.signal_question = None;
    match target {
        Some(Target::Tab(view)) => show(state, view),
        Some(Target::Moment(moment)) => return Some(show_moment(state, moment)),
        // Whatever else was drawn may be hidden by it.
        _ if state.overlay.is_some() => state.overlay = None,
        Some(Target::Row(scope)) => state.focus = Some(scope),
        Some(Target::Heading(place)) => click_heading(state, place, model)?,
        Some(Target::Item(place)) if state.view == View::Functions => {
            state.functions.select(place, model.profile_for(&state.functions.wish)?.report.as_ref()?, &state.search);
        }
        Some(Target::Item(place)) => click_item(state, place, model)?,
        Some(Target::WatchedCpu(place)) => state.watch_cpu = place,
        Some(Target::Host(host)) => state.select_host(host),
        Some(Target::Process(pid)) => return click_process(state, pid, model),
        Some(Target::Findings) => toggle(state, Overlay::Findings),
        None => {}
    }
    None
}
