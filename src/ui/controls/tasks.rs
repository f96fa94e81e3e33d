//! The keys that sort the list of tasks, move in it, and ask about a signal.

use super::keymap::Ranked;
use crate::{
    metrics::{Grouping, Snapshot},
    sample::ProcessInfo,
    ui::state::{Direction, RowIdentity, SignalQuestion, Sorting, State, TaskOrder},
};

pub fn sort_by(state: &mut State, snapshot: &Snapshot, ranked: Ranked) {
    let is_meant = |order: &TaskOrder| match (*order, ranked) {
        (TaskOrder::Metric(metric), Ranked::Metric(key)) => snapshot.evaluator.metrics[metric].key() == key,
        (order, ranked) => order == TaskOrder::CpuTime && ranked == Ranked::CpuTime,
    };
    if let Some(column) = TaskOrder::all(snapshot).iter().position(is_meant) {
        state.task_sorting = Sorting { column, inverted: false };
    }
}

/// From here on the selection follows the row that it reaches.
pub fn move_selection(state: &mut State, snapshot: &Snapshot, by: usize, direction: Direction) {
    let list = state.tasks(snapshot);
    state.cursor = direction.advance(list.place, by, list.rows.len());
    state.followed = list.rows.get(state.cursor).map(|(entry, _)| RowIdentity::of(entry));
}

/// A thread stands for its process. The error says why the row can get no signal.
pub fn ask_about_signal(state: &mut State, snapshot: &Snapshot) -> Result<(), &'static str> {
    // The row that was on the screen, though a refresh may have come since it was drawn.
    state.followed = state.drawn_selection.clone().or(state.followed.take());
    let list = state.tasks(snapshot);
    state.cursor = list.place;
    let entry = list.selected().ok_or("No process is selected.")?;
    let pid = entry.pid.ok_or("Only a process can get a signal, and this row is none.")?;
    const GONE: &str = "That process has exited.";
    if entry.state == Some(ProcessInfo::EXITED)
        || state.followed.as_ref().is_some_and(|followed| *followed != RowIdentity::of(entry))
    {
        return Err(GONE);
    }
    let processes = snapshot.tasks.entries(None, Grouping::Process);
    let process = processes.iter().find(|process| process.pid == Some(pid)).ok_or(GONE)?;
    let user = process.user().map(|user| format!(" of {user}")).unwrap_or_default();
    let name = format!("{} ({pid}){user}", process.name);
    state.signal_question = Some(SignalQuestion::new(pid, process.started.ok_or(GONE)?, name));
    Ok(())
}
