//! What each key does to the state, and what it asks of the data thread.

use super::{
    functions, hosts,
    keymap::{self, Action, Step},
    tasks,
};
use crate::{
    base::{text::is_active, units::Nanos, zone::Zone},
    collect::clock,
    config::View,
    machine::CpuSet,
    metrics::{Grouping, Scope, Snapshot},
    ui::{
        model::{Mode, Model},
        profiling::wish::Wish,
        shared::{Jump, Request},
        state::{Direction, EpisodeList, Level, Overlay, Prompt, State, TaskOrder, Trouble, functions::Selection},
    },
    watch::report::SpikeReport,
};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

const LONGEST_SEARCH: usize = 200;
const NOT_IN_THE_PAST: &str = "That key acts on the machine as it is, and this is the past. L returns to now.";

/// What a key does beyond the state.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    Quit,
    Suspend,
    Redraw,
    Request(Request),
    /// Says in the footer why the key did nothing.
    Notice(&'static str),
}

/// Such as `pmctop-20260131-120001.pmc`, in local time.
fn recording_name() -> String {
    Zone::local().format(clock::unix_time(), "pmctop-%Y%m%d-%H%M%S.pmc")
}

pub fn press(state: &mut State, key: KeyEvent, model: &Model) -> Option<Effect> {
    // In top, r renices, and a pid and Enter follow. So only a letter agrees.
    match (state.offered_recording.take(), key.code) {
        (Some(name), KeyCode::Char('y' | 'Y')) => return Some(Effect::Request(Request::Record(name))),
        (Some(name), KeyCode::Char('a' | 'A')) if model.past_bytes.is_some() => {
            return Some(Effect::Request(Request::RecordWithPast(name)));
        }
        _ => {}
    }
    let is_plain = !key.modifiers.contains(KeyModifiers::CONTROL);
    if let Some(question) = state.signal_question.take()
        && is_plain
    {
        let direction = match key.code {
            KeyCode::Char('y' | 'Y') | KeyCode::Enter => return Some(Effect::Request(Request::Signal(question))),
            KeyCode::Left | KeyCode::Up => Direction::Backward,
            KeyCode::Right | KeyCode::Down => Direction::Forward,
            _ => return None,
        };
        state.signal_question = Some(question.with_next_signal(direction));
        return None;
    }
    let is_text = state.typing.is_some() && is_plain;
    match key.code {
        KeyCode::Enter if state.typing == Some(Prompt::Time) => {
            state.typing = None;
            let text = state.time.trim();
            return (!text.is_empty()).then(|| Effect::Request(Request::Jump(Jump::Typed(text.into()))));
        }
        KeyCode::Esc if state.typing == Some(Prompt::Time) => state.typing = None,
        KeyCode::Char(letter) if is_text => type_text(state, &letter.to_string()),
        KeyCode::Backspace if is_text => {
            state.typed().pop();
            state.note_typing();
        }
        KeyCode::Enter if is_text => {
            state.typing = None;
            if state.view == View::Events {
                return act(state, Action::Enter, model);
            }
        }
        _ => match keymap::action(key, model.mode()) {
            Some(action) => return act(state, action, model),
            None if model.mode() == Mode::Rewound && keymap::action(key, Mode::Live).is_some() => {
                return Some(Effect::Notice(NOT_IN_THE_PAST));
            }
            None if model.mode() == Mode::Remote && keymap::action(key, Mode::Live).is_some() => {
                return Some(Effect::Notice(Mode::ONLY_LOCALLY));
            }
            None => {}
        },
    }
    None
}

/// Adds to the text of the open prompt.
pub fn type_text(state: &mut State, text: &str) {
    let room = LONGEST_SEARCH.saturating_sub(state.typed().chars().count());
    state.typed().extend(text.chars().filter(|&letter| !is_active(letter)).take(room));
    state.note_typing();
}

fn clear_search(state: &mut State) {
    state.search.clear();
    state.user.clear();
    state.typing = None;
}

fn open_prompt(state: &mut State, prompt: Prompt) {
    state.typing = Some(prompt);
    state.typed().clear();
    state.overlay = None;
}

/// Keeps the search and the selection, if the view is open already.
fn show_tasks(state: &mut State) {
    if state.view != View::Tasks {
        show(state, View::Tasks);
    }
    state.overlay = None;
}

pub fn toggle(state: &mut State, overlay: Overlay) {
    state.overlay = if state.overlay == Some(overlay) { None } else { Some(overlay) };
    state.overlay_line = 0;
}

pub fn show(state: &mut State, view: View) {
    state.view = view;
    state.awaited_view = None;
    state.overlay = None;
    state.select_first();
    state.functions = Selection::default();
    clear_search(state);
}

/// A view that does not show a sample's figures gives way to the first one.
pub fn show_moment(state: &mut State, moment: Nanos) -> Effect {
    if state.overlay.take().is_some() && !state.view.shows_rows() && state.view != View::Tasks {
        show(state, View::Overview);
    }
    Effect::Request(Request::Jump(Jump::Moment(moment)))
}

fn show_functions(state: &mut State, wish: Wish) {
    show(state, View::Functions);
    state.functions.wish = wish;
}

fn move_focus(state: &mut State, snapshot: &Snapshot, by: usize, direction: Direction) {
    let list = state.row_list(snapshot);
    // Where no row is selected yet, one step reaches the first.
    let has_selection = list.rows.get(list.place).is_some_and(|listed| listed.row == list.selected_row);
    let by = if has_selection { by } else { by.saturating_sub(1) };
    if let Some(listed) = list.rows.get(direction.advance(list.place, by, list.rows.len())) {
        state.focus = Some(snapshot.evaluator.rows[listed.row].scope);
    }
}

/// Goes round the marked CPUs. A view that has no rows gives way to the first one.
fn jump_to_mark(state: &mut State, model: &Model, snapshot: &Snapshot) -> Option<Effect> {
    let trouble = Trouble::of(model);
    let rows = &snapshot.evaluator.rows;
    let is_marked = |row: usize| matches!(rows[row].scope, Scope::Cpu(_)) && trouble.of_row(&rows[row]).is_some();
    if !snapshot.shown_rows().any(|(row, _)| is_marked(row)) {
        toggle(state, Overlay::Findings);
        return None;
    }
    show(state, if state.view.shows_rows() { state.view } else { View::default() });
    let list = state.row_list(snapshot);
    let start = if state.focus.is_some() { list.place + 1 } else { 0 };
    let (before, after) = list.rows.split_at(start.min(list.rows.len()));
    if let Some(listed) = after.iter().chain(before).find(|listed| is_marked(listed.row)) {
        state.focus = Some(rows[listed.row].scope);
    }
    None
}

fn spikes_of_cpu<'a>(state: &State, model: &'a Model) -> &'a [SpikeReport] {
    let cpu = model.watched.as_ref().and_then(|watched| watched.report.cpus.get(state.watch_cpu));
    cpu.map_or(&[], |cpu| &cpu.spikes)
}

fn move_vertically(state: &mut State, model: &Model, snapshot: &Snapshot, step: Step, direction: Direction) {
    let spikes = spikes_of_cpu(state, model).len();
    let by = step.rows(state.page);
    let place = match state.view {
        _ if state.overlay == Some(Overlay::Episodes) => {
            state.episode = EpisodeList::of(model, state.episode.as_ref()).key_after(by, direction);
            return;
        }
        _ if state.overlay.is_some() => &mut state.overlay_line,
        // The cursor goes through the spikes first, and then the tables below them scroll.
        View::Watch
            if step == Step::Line
                && state.watch_line == 0
                && direction.advance(state.watch_spike, 1, spikes) != state.watch_spike =>
        {
            &mut state.watch_spike
        }
        View::Watch => &mut state.watch_line,
        View::Tasks => return tasks::move_selection(state, snapshot, by, direction),
        View::Events => &mut state.cursor,
        // It has no list yet.
        View::Functions | View::Hosts => return,
        View::Map => return move_focus(state, snapshot, by.saturating_mul(state.map_line.max(1)), direction),
        View::Overview | View::Cores | View::Cpus => return move_focus(state, snapshot, by, direction),
    };
    // Only drawing knows the length of these lists, and it brings a place that is past the end back to it.
    *place = direction.advance(*place, by, usize::MAX);
}

fn move_sideways(state: &mut State, model: &Model, snapshot: &Snapshot, direction: Direction) {
    match state.view {
        View::Watch => {
            let cpus = model.watched.as_ref().map_or(0, |watched| watched.report.cpus.len());
            state.watch_cpu = direction.advance(state.watch_cpu, 1, cpus);
        }
        View::Map if state.overlay.is_none() => move_focus(state, snapshot, 1, direction),
        View::Tasks => change_sorting(state, snapshot, direction),
        _ => select_metric(state, snapshot, direction),
    }
}

fn select_metric(state: &mut State, snapshot: &Snapshot, direction: Direction) {
    let available = snapshot.evaluator.available();
    let selected = state.selected_metric(snapshot);
    let place = available.iter().position(|&metric| metric == selected).unwrap_or(0);
    if let Some(&metric) = available.get(direction.cycle(place, available.len())) {
        state.metric = Some(snapshot.evaluator.metrics[metric].key().to_owned());
    }
}

fn change_sorting(state: &mut State, snapshot: &Snapshot, direction: Direction) {
    match state.view {
        View::Tasks => {
            let columns = TaskOrder::all(snapshot).len();
            state.task_sorting.column = direction.cycle(state.task_sorting.column, columns);
        }
        View::Cpus => {
            // The CPUs' own order counts as a column.
            let columns = 1 + snapshot.evaluator.available().len();
            state.cpu_sorting.column = direction.cycle(state.cpu_sorting.column, columns);
            if let Some(metric) = state.sorted_metric(snapshot) {
                state.metric = Some(snapshot.evaluator.metrics[metric].key().to_owned());
            }
            // Without a focus, the view stays at the top, where the extremes are.
            state.focus = None;
        }
        _ => select_metric(state, snapshot, direction),
    }
}

fn invert_sorting(state: &mut State) {
    let sorting = if state.view == View::Tasks { &mut state.task_sorting } else { &mut state.cpu_sorting };
    sorting.inverted = !sorting.inverted;
    if state.view == View::Cpus {
        state.focus = None;
    }
}

/// Those of the selected task or row. The system's row stands for its isolated CPUs, if it has any.
fn cpus_to_watch(state: &State, snapshot: &Snapshot) -> CpuSet {
    if state.view == View::Tasks
        && let Some(task) = state.tasks(snapshot).selected().map(|entry| snapshot.tasks.row(entry))
        && !task.cpus.is_empty()
    {
        return task.cpus;
    }
    let row = &snapshot.evaluator.rows[state.row_list(snapshot).selected_row];
    let isolated = row.cpus.intersection(&snapshot.context().machine.reserved());
    if row.scope == Scope::System && !isolated.is_empty() { isolated } else { row.cpus.clone() }
}

fn toggle_watch(state: &mut State, model: &Model, snapshot: &Snapshot) -> Request {
    if state.view == View::Watch && model.is_watching() {
        return Request::StopWatch;
    }
    let cpus = cpus_to_watch(state, snapshot);
    show(state, View::Watch);
    state.watch_cpu = 0;
    state.watch_line = 0;
    Request::Watch(cpus)
}

fn toggle_only_core(state: &mut State, snapshot: &Snapshot) {
    if state.only_cpus.take().is_none() {
        let machine = &snapshot.context().machine;
        let focused = snapshot.evaluator.rows.iter().find(|row| Some(row.scope) == state.focus);
        let cpu = focused.and_then(|row| row.members.first().copied()).unwrap_or(0);
        state.only_cpus = Some(machine.cores[machine.cpus[cpu].core].cpus.clone());
    }
}

fn toggle_event_column(state: &mut State, model: &Model) -> Option<Request> {
    let events = model.catalog.as_ref()?.search(&state.search);
    let name = match events.get(state.cursor).or(events.last()) {
        Some(listed) => listed.info.event.mnemonic.clone(),
        // What matches no name may still be a raw code.
        None => state.search.trim().to_owned(),
    };
    state.metric = Some(name.clone());
    Some(Request::Column(name))
}

/// The level of top-down that Enter goes down to, or Esc up to. A replay has only what was recorded.
fn other_topdown_level(state: &State, action: Action, model: &Model) -> Option<Level> {
    let snapshot = model.snapshot.as_ref()?;
    let has_table = state.view.shows_rows() && state.view != View::Map;
    if !has_table || state.overlay.is_some() || model.playback.is_some() {
        return None;
    }
    match (action, Level::shown(snapshot)?) {
        (Action::Enter, level) if level.has_next(snapshot) => Some(Level::Two),
        (Action::Back, Level::Two) if state.search.is_empty() && state.typing.is_none() => Some(Level::One),
        _ => None,
    }
}

pub fn act(state: &mut State, action: Action, model: &Model) -> Option<Effect> {
    let ask = |request| Some(Effect::Request(request));
    if let Some(level) = other_topdown_level(state, action, model) {
        return ask(Request::Topdown(level));
    }
    if state.view == View::Functions && functions::act(state, action, model) {
        return None;
    }
    if state.view == View::Hosts && model.hosts.as_ref().is_some_and(|table| hosts::act(state, action, table)) {
        return None;
    }
    let snapshot = model.snapshot.as_ref();
    match action {
        Action::Quit => return Some(Effect::Quit),
        Action::Suspend => return Some(Effect::Suspend),
        Action::Redraw => return Some(Effect::Redraw),
        Action::Show(view) => show(state, view),
        Action::Cycle(direction) => {
            let tabs = state.view.tabs(model.hosts.is_some());
            show(state, tabs[direction.cycle(state.view.tab_index(), tabs.len())]);
        }
        Action::Pause => return ask(Request::Pause),
        Action::Faster => return ask(Request::Faster),
        Action::Slower => return ask(Request::Slower),
        Action::Preset => return ask(Request::NextPreset),
        Action::HandsOff => return ask(Request::HandsOff),
        Action::Record if model.recording_to.is_some() => return ask(Request::StopRecording),
        Action::Record => state.offered_recording = Some(recording_name()),
        Action::Seek(stride, direction) => return ask(Request::Jump(Jump::By(stride, direction))),
        Action::NextFinding(direction) => return ask(Request::Jump(Jump::Finding(direction))),
        Action::WorstGap => return ask(Request::Jump(Jump::WorstGap)),
        Action::Now => return ask(Request::Jump(Jump::End)),
        Action::GoToTime => open_prompt(state, Prompt::Time),
        Action::Episodes => {
            toggle(state, Overlay::Episodes);
            state.episode = None;
        }
        Action::Enter if state.overlay == Some(Overlay::Episodes) => {
            match EpisodeList::of(model, state.episode.as_ref()).selected() {
                Some(listed) => return Some(show_moment(state, listed.moment())),
                None => state.overlay = None,
            }
        }
        Action::NextDemo => return ask(Request::NextDemo),
        Action::Watch => return ask(toggle_watch(state, model, snapshot?)),
        Action::Profile => show_functions(state, functions::wish_for_selection(state, model, snapshot?)),
        Action::Misses => show_functions(state, functions::wish_for_misses(state, model, snapshot?)),
        Action::NextMark => return jump_to_mark(state, model, snapshot?),
        Action::Help => toggle(state, Overlay::Help),
        Action::Findings => toggle(state, Overlay::Findings),
        Action::Explain if state.view.shows_rows() || state.view == View::Events => toggle(state, Overlay::Explain),
        Action::Back | Action::Enter if state.overlay.is_some() => state.overlay = None,
        Action::Back if state.view == View::Overview => state.focus = None,
        Action::Back
            if state.view == View::Tasks
                && state.search.is_empty()
                && state.user.is_empty()
                && state.typing.is_none() =>
        {
            state.select_first()
        }
        Action::Back => clear_search(state),
        Action::Enter if state.view.shows_rows() => toggle(state, Overlay::Detail),
        Action::Enter if state.view == View::Events => return ask(toggle_event_column(state, model)?),
        Action::Enter if state.view == View::Tasks => {
            let entry = state.tasks(snapshot?).selected()?.clone();
            if entry.is_unattributed() {
                return Some(Effect::Notice(
                    "This is busy time that no row holds: interrupts, or tasks that are hidden from pmctop.",
                ));
            }
            state.opened_task = Some(snapshot?.tasks.row(&entry));
            toggle(state, Overlay::Task);
        }
        Action::Enter if state.view == View::Watch => {
            state.opened_spike = spikes_of_cpu(state, model).get(state.watch_spike).cloned();
            toggle(state, Overlay::Spike);
        }
        Action::Search if !matches!(state.view, View::Map | View::Watch) => {
            if state.view == View::Overview {
                show(state, View::Tasks);
            }
            open_prompt(state, Prompt::Search);
        }
        Action::User => {
            show_tasks(state);
            open_prompt(state, Prompt::User);
        }
        Action::SortTasks(ranked) => {
            show_tasks(state);
            state.wants_tree = false;
            tasks::sort_by(state, snapshot?, ranked);
        }
        Action::Tree => {
            state.wants_tree = !(state.view == View::Tasks && state.shows_tree());
            state.grouping = Grouping::Process;
            show_tasks(state);
        }
        Action::Signal if state.view == View::Tasks => {
            (state.overlay, state.typing) = (None, None);
            return tasks::ask_about_signal(state, snapshot?).err().map(Effect::Notice);
        }
        Action::Signal => {
            show(state, View::Tasks);
            return Some(Effect::Notice("Select a process, and press the key again."));
        }
        Action::Charts => state.hides_charts = !state.hides_charts,
        Action::Threads if state.grouping == Grouping::Thread => state.grouping = Grouping::Process,
        Action::Threads => state.grouping = Grouping::Thread,
        Action::GroupBy => {
            state.grouping = state.grouping.next();
            show(state, View::Tasks);
        }
        Action::Invert => invert_sorting(state),
        Action::Move(step, direction) => move_vertically(state, model, snapshot?, step, direction),
        Action::Sideways(direction) => move_sideways(state, model, snapshot?, direction),
        Action::Sort(direction) => change_sorting(state, snapshot?, direction),
        Action::OnlyCore => toggle_only_core(state, snapshot?),
        Action::Explain | Action::Enter | Action::Search | Action::Flame => {}
    }
    None
}
