//! The keys of the Hosts view.

use super::keymap::Action;
use crate::{
    config::View,
    findings::peers::hosts::KEYS,
    ui::{
        host_table::HostTable,
        state::{Overlay, State},
    },
};

/// Returns whether it has dealt with the key.
pub fn act(state: &mut State, action: Action, table: &HostTable) -> bool {
    let order = state.hosts.order(table, &state.search);
    let place = state.hosts.place_in(&order);
    match action {
        Action::Move(..) if state.overlay == Some(Overlay::Episodes) => return false,
        Action::Move(step, direction) if state.overlay.is_some() => {
            state.overlay_line = direction.advance(state.overlay_line, step.rows(state.page), usize::MAX);
        }
        Action::Move(step, direction) => {
            if let Some(&host) = order.get(direction.advance(place, step.rows(state.page), order.len())) {
                state.select_host(host);
            }
        }
        Action::NextMark => {
            let mut after = order.iter().cycle().skip(place + 1).take(order.len());
            match after.find(|&&host| table.rows[host].is_marked()) {
                Some(&host) => state.select_host(host),
                None => state.overlay = Some(Overlay::Findings),
            }
        }
        Action::Sort(direction) | Action::Sideways(direction) => {
            state.hosts.sorting.column = direction.cycle(state.hosts.sorting.column, 1 + KEYS.len());
        }
        Action::Invert => state.hosts.sorting.inverted = !state.hosts.sorting.inverted,
        Action::Enter if state.overlay.is_none() => {
            if let Some(&host) = order.get(place) {
                state.select_host(host);
                // A host that has given nothing has nothing to open. The reason is on the screen.
                if table.rows[host].standing.is_some() {
                    state.view = View::Overview;
                    state.search.clear();
                }
            }
        }
        _ => return false,
    }
    true
}
