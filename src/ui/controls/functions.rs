//! The keys that open the Functions view on something, and those that act in it.

use super::keymap::Action;
use crate::{
    config::View,
    machine::CpuSet,
    metrics::{Scope, Snapshot},
    profile::report::Report,
    ui::{
        model::Model,
        profiling::wish::{Chosen, MISSES, Wish},
        state::{
            State,
            functions::{Pane, Selection},
        },
    },
};

/// None for the whole machine.
fn chosen(state: &State, model: &Model, snapshot: &Snapshot) -> Option<Chosen> {
    match state.view {
        View::Tasks => {
            let list = state.tasks(snapshot);
            let entry = list.selected().filter(|entry| !entry.is_unattributed() && !entry.has_exited())?;
            Some(Chosen::task(&snapshot.tasks.row(entry), snapshot))
        }
        View::Watch => Some(Chosen::cpus(CpuSet::one(model.watched.as_ref()?.report.cpus.get(state.watch_cpu)?.cpu))),
        View::Events | View::Hosts => None,
        View::Functions => state.functions.wish.chosen.clone(),
        View::Overview | View::Cores | View::Cpus | View::Map => {
            let row = &snapshot.evaluator.rows[state.row_list(snapshot).selected_row];
            (row.scope != Scope::System).then(|| Chosen::cpus(row.cpus.clone()))
        }
    }
}

pub fn wish_for_selection(state: &State, model: &Model, snapshot: &Snapshot) -> Wish {
    let catalog = model.catalog.as_ref().filter(|_| state.view == View::Events);
    let event =
        catalog.and_then(|catalog| Some(catalog.search(&state.search).get(state.cursor)?.info.event.mnemonic.clone()));
    Wish { chosen: chosen(state, model, snapshot), event, insists: false }
}

pub fn wish_for_misses(state: &State, model: &Model, snapshot: &Snapshot) -> Wish {
    let chosen = model.memory_bound_cpus().cloned().map(Chosen::cpus).or_else(|| chosen(state, model, snapshot));
    Wish { chosen, event: Some(MISSES.into()), insists: false }
}

fn navigate(selection: &mut Selection, action: Action, report: &Report, search: &str) -> bool {
    match (action, selection.pane) {
        (Action::Move(step, direction), _) => {
            selection.move_vertically(report, search, step.rows(selection.page), direction)
        }
        (Action::Sideways(direction), Pane::Flame) => selection.move_sideways(&report.tree, direction),
        (Action::Sideways(direction) | Action::Sort(direction), Pane::List) => {
            selection.sort_by_next(report, direction)
        }
        (Action::Invert, Pane::List) => selection.sort_by(selection.sorted_by),
        (Action::Enter, Pane::Flame) => selection.zoom_in(),
        (Action::Enter, _) => selection.open_calls(report, search),
        (Action::Flame, Pane::Flame) => selection.open_list(),
        (Action::Flame, _) => selection.open_flame(report, search),
        (Action::Back, Pane::Calls | Pane::Flame) => selection.go_back(),
        (Action::Search, _) => {
            selection.open_list();
            return false;
        }
        _ => return false,
    }
    true
}

/// Returns whether the key has done all that it means in this view.
pub fn act(state: &mut State, action: Action, model: &Model) -> bool {
    let selection = &mut state.functions;
    let status = model.profile_for(&selection.wish);
    match (action, &model.snapshot) {
        // Only once the note has told the cost.
        (Action::HandsOff, _) => selection.wish.insists = status.is_some_and(|status| status.spared_note.is_some()),
        (Action::Misses, Some(snapshot)) => selection.wish.next_event(model.latest_context(snapshot)),
        (Action::Profile, _) => {}
        _ => {
            let report = status.and_then(|status| status.report.as_ref()).filter(|_| state.overlay.is_none());
            return report.is_some_and(|report| navigate(selection, action, report, &state.search));
        }
    }
    true
}
