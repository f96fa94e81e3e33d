//! What each key does to the state, and what it asks of the data thread.

use super::{
    direction::Direction,
    keymap::{self, Action, Step},
    model::Model,
    shared::Request,
    state::{Overlay, State},
    topdown::Level,
    trouble::Trouble,
    view::View,
};
use crate::{
    base::{text::is_active, units::timestamp},
    collect::clock,
    machine::CpuSet,
    metrics::{Grouping, Scope, Snapshot},
    watch::report::SpikeReport,
};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

const LONGEST_SEARCH: usize = 200;

/// What a key does beyond the state.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    Quit,
    Suspend,
    Redraw,
    Request(Request),
}

/// Such as `pmctop-20260131-120001.pmc`.
fn recording_name() -> String {
    let digits: String = timestamp(clock::unix_time()).chars().filter(char::is_ascii_digit).take(14).collect();
    let (date, time) = digits.split_at(8);
    format!("pmctop-{date}-{time}.pmc")
}

impl State {
    pub fn press(&mut self, key: KeyEvent, model: &Model) -> Option<Effect> {
        // In top, r renices, and a pid and Enter follow. So only y agrees.
        if let Some(name) = self.offered_recording.take()
            && matches!(key.code, KeyCode::Char('y' | 'Y'))
        {
            return Some(Effect::Request(Request::Record(name)));
        }
        let is_text = self.is_typing && !key.modifiers.contains(KeyModifiers::CONTROL);
        match key.code {
            KeyCode::Char(letter) if is_text => self.type_text(&letter.to_string()),
            KeyCode::Backspace if is_text => {
                self.search.pop();
                self.cursor = 0;
            }
            KeyCode::Enter if is_text => {
                self.is_typing = false;
                if self.view == View::Events {
                    return self.act(Action::Enter, model);
                }
            }
            _ => return self.act(keymap::action(key, model.playback.is_some())?, model),
        }
        None
    }

    /// Adds to the search.
    pub fn type_text(&mut self, text: &str) {
        let room = LONGEST_SEARCH.saturating_sub(self.search.chars().count());
        self.search.extend(text.chars().filter(|&letter| !is_active(letter)).take(room));
        self.cursor = 0;
    }

    fn clear_search(&mut self) {
        self.search.clear();
        self.is_typing = false;
    }

    pub(super) fn toggle(&mut self, overlay: Overlay) {
        self.overlay = if self.overlay == Some(overlay) { None } else { Some(overlay) };
        self.overlay_line = 0;
    }

    pub(super) fn show(&mut self, view: View) {
        self.view = view;
        self.overlay = None;
        self.cursor = 0;
        self.clear_search();
    }

    fn move_focus(&mut self, snapshot: &Snapshot, by: usize, direction: Direction) {
        let list = self.row_list(snapshot);
        // Where no row is selected yet, one step reaches the first.
        let has_selection = list.rows.get(list.place).is_some_and(|listed| listed.row == list.selected_row);
        let by = if has_selection { by } else { by.saturating_sub(1) };
        if let Some(listed) = list.rows.get(direction.advance(list.place, by, list.rows.len())) {
            self.focus = Some(snapshot.evaluator.rows[listed.row].scope);
        }
    }

    /// Goes round the marked CPUs. A view that has no rows gives way to the first one.
    fn jump_to_mark(&mut self, model: &Model, snapshot: &Snapshot) -> Option<Effect> {
        let trouble = Trouble::of(model);
        let rows = &snapshot.evaluator.rows;
        let is_marked = |row: usize| matches!(rows[row].scope, Scope::Cpu(_)) && trouble.of_row(&rows[row]).is_some();
        if !snapshot.shown_rows().any(|(row, _)| is_marked(row)) {
            self.toggle(Overlay::Findings);
            return None;
        }
        self.show(if self.view.shows_rows() { self.view } else { View::default() });
        let list = self.row_list(snapshot);
        let start = if self.focus.is_some() { list.place + 1 } else { 0 };
        let (before, after) = list.rows.split_at(start.min(list.rows.len()));
        if let Some(listed) = after.iter().chain(before).find(|listed| is_marked(listed.row)) {
            self.focus = Some(rows[listed.row].scope);
        }
        None
    }

    fn spikes<'a>(&self, model: &'a Model) -> &'a [SpikeReport] {
        let cpu = model.watched.as_ref().and_then(|watched| watched.report.cpus.get(self.watch_cpu));
        cpu.map_or(&[], |cpu| &cpu.spikes)
    }

    fn move_vertically(&mut self, model: &Model, snapshot: &Snapshot, step: Step, direction: Direction) {
        let spikes = self.spikes(model).len();
        let by = match step {
            Step::Line => 1,
            Step::Page => self.page.max(1),
            Step::End => usize::MAX,
        };
        let place = match self.view {
            _ if self.overlay.is_some() => &mut self.overlay_line,
            // The cursor goes through the spikes first, and then the tables below them scroll.
            View::Watch
                if step == Step::Line
                    && self.watch_line == 0
                    && direction.advance(self.watch_spike, 1, spikes) != self.watch_spike =>
            {
                &mut self.watch_spike
            }
            View::Watch => &mut self.watch_line,
            View::Tasks | View::Events => &mut self.cursor,
            View::Map => return self.move_focus(snapshot, by.saturating_mul(self.map_line.max(1)), direction),
            View::Overview | View::Cores | View::Cpus => return self.move_focus(snapshot, by, direction),
        };
        // Only drawing knows the length of these lists, and it brings a place that is past the end back to it.
        *place = direction.advance(*place, by, usize::MAX);
    }

    fn move_sideways(&mut self, model: &Model, snapshot: &Snapshot, direction: Direction) {
        match self.view {
            View::Watch => {
                let cpus = model.watched.as_ref().map_or(0, |watched| watched.report.cpus.len());
                self.watch_cpu = direction.advance(self.watch_cpu, 1, cpus);
            }
            View::Map if self.overlay.is_none() => self.move_focus(snapshot, 1, direction),
            View::Tasks => self.change_sorting(snapshot, direction),
            _ => self.select_metric(snapshot, direction),
        }
    }

    fn select_metric(&mut self, snapshot: &Snapshot, direction: Direction) {
        let available = snapshot.evaluator.available();
        let selected = self.selected_metric(snapshot);
        let place = available.iter().position(|&metric| metric == selected).unwrap_or(0);
        if let Some(&metric) = available.get(direction.cycle(place, available.len())) {
            self.metric = Some(snapshot.evaluator.metrics[metric].key().to_owned());
        }
    }

    fn change_sorting(&mut self, snapshot: &Snapshot, direction: Direction) {
        match self.view {
            View::Tasks => {
                let columns = snapshot.evaluator.available_task_columns().len();
                self.task_sorting.column = direction.cycle(self.task_sorting.column, columns);
            }
            View::Cpus => {
                // The CPUs' own order counts as a column.
                let columns = 1 + snapshot.evaluator.available().len();
                self.cpu_sorting.column = direction.cycle(self.cpu_sorting.column, columns);
                if let Some(metric) = self.sorted_metric(snapshot) {
                    self.metric = Some(snapshot.evaluator.metrics[metric].key().to_owned());
                }
                // Without a focus, the view stays at the top, where the extremes are.
                self.focus = None;
            }
            _ => self.select_metric(snapshot, direction),
        }
    }

    fn invert_sorting(&mut self) {
        let sorting = if self.view == View::Tasks { &mut self.task_sorting } else { &mut self.cpu_sorting };
        sorting.inverted = !sorting.inverted;
        if self.view == View::Cpus {
            self.focus = None;
        }
    }

    /// Those of the selected task or row. The system's row stands for its isolated CPUs, if it has any.
    fn cpus_to_watch(&self, snapshot: &Snapshot) -> CpuSet {
        if self.view == View::Tasks
            && let Some(task) = self.tasks(snapshot).get(self.cursor)
        {
            return task.cpus.clone();
        }
        let row = &snapshot.evaluator.rows[self.row_list(snapshot).selected_row];
        let isolated = row.cpus.intersection(&snapshot.context().machine.reserved());
        if row.scope == Scope::System && !isolated.is_empty() { isolated } else { row.cpus.clone() }
    }

    fn toggle_watch(&mut self, model: &Model, snapshot: &Snapshot) -> Request {
        if self.view == View::Watch && model.is_watching() {
            return Request::StopWatch;
        }
        let cpus = self.cpus_to_watch(snapshot);
        self.show(View::Watch);
        self.watch_cpu = 0;
        self.watch_line = 0;
        Request::Watch(cpus)
    }

    fn toggle_only_core(&mut self, snapshot: &Snapshot) {
        if self.only_cpus.take().is_none() {
            let machine = &snapshot.context().machine;
            let focused = snapshot.evaluator.rows.iter().find(|row| Some(row.scope) == self.focus);
            let cpu = focused.and_then(|row| row.members.first().copied()).unwrap_or(0);
            self.only_cpus = Some(machine.cores[machine.cpus[cpu].core].cpus.clone());
        }
    }

    fn toggle_event_column(&mut self, model: &Model) -> Option<Request> {
        let events = self.events(model.catalog.as_ref()?);
        let name = match events.get(self.cursor).or(events.last()) {
            Some(listed) => listed.info.event.mnemonic.clone(),
            // What matches no name may still be a raw code.
            None => self.search.trim().to_owned(),
        };
        self.metric = Some(name.clone());
        Some(Request::Column(name))
    }

    /// The level of top-down that Enter goes down to, or Esc up to. A replay has only what was recorded.
    fn other_topdown_level(&self, action: Action, model: &Model) -> Option<Level> {
        let snapshot = model.snapshot.as_ref()?;
        let has_table = self.view.shows_rows() && self.view != View::Map;
        if !has_table || self.overlay.is_some() || model.playback.is_some() {
            return None;
        }
        match (action, Level::shown(snapshot)?) {
            (Action::Enter, level) if level.has_next(snapshot) => Some(Level::Two),
            (Action::Back, Level::Two) if self.search.is_empty() && !self.is_typing => Some(Level::One),
            _ => None,
        }
    }

    pub fn act(&mut self, action: Action, model: &Model) -> Option<Effect> {
        let ask = |request| Some(Effect::Request(request));
        if let Some(level) = self.other_topdown_level(action, model) {
            return ask(Request::Topdown(level));
        }
        let snapshot = model.snapshot.as_ref();
        match action {
            Action::Quit => return Some(Effect::Quit),
            Action::Suspend => return Some(Effect::Suspend),
            Action::Redraw => return Some(Effect::Redraw),
            Action::Show(view) => self.show(view),
            Action::Cycle(direction) => self.show(self.view.next(direction)),
            Action::Pause => return ask(Request::Pause),
            Action::Faster => return ask(Request::Faster),
            Action::Slower => return ask(Request::Slower),
            Action::Preset => return ask(Request::NextPreset),
            Action::HandsOff => return ask(Request::HandsOff),
            Action::Record if model.recording_to.is_some() => return ask(Request::StopRecording),
            Action::Record => self.offered_recording = Some(recording_name()),
            Action::Frame(direction) => return ask(Request::Step(direction)),
            Action::Seek(direction) => return ask(Request::Seek(direction)),
            Action::NextFinding(direction) => return ask(Request::NextFinding(direction)),
            Action::WorstGap => return ask(Request::WorstGap),
            Action::NextDemo => return ask(Request::NextDemo),
            Action::Watch => return ask(self.toggle_watch(model, snapshot?)),
            Action::NextMark => return self.jump_to_mark(model, snapshot?),
            Action::Help => self.toggle(Overlay::Help),
            Action::Findings => self.toggle(Overlay::Findings),
            Action::Explain if self.view.shows_rows() || self.view == View::Events => self.toggle(Overlay::Explain),
            Action::Back | Action::Enter if self.overlay.is_some() => self.overlay = None,
            Action::Back if self.view == View::Overview && self.search.is_empty() && !self.is_typing => {
                self.focus = None
            }
            Action::Back => self.clear_search(),
            Action::Enter if self.view.shows_rows() => self.toggle(Overlay::Detail),
            Action::Enter if self.view == View::Events => return ask(self.toggle_event_column(model)?),
            Action::Enter if self.view == View::Tasks => {
                self.opened_task = Some(self.tasks(snapshot?).into_iter().nth(self.cursor)?);
                self.toggle(Overlay::Task);
            }
            Action::Enter if self.view == View::Watch => {
                self.opened_spike = self.spikes(model).get(self.watch_spike).cloned();
                self.toggle(Overlay::Spike);
            }
            Action::Search if !matches!(self.view, View::Map | View::Watch) => {
                self.search.clear();
                self.is_typing = true;
                self.overlay = None;
            }
            Action::Charts => self.hides_charts = !self.hides_charts,
            Action::Threads if self.grouping == Grouping::Thread => self.grouping = Grouping::Process,
            Action::Threads => self.grouping = Grouping::Thread,
            Action::GroupBy => {
                self.grouping = self.grouping.next();
                self.show(View::Tasks);
            }
            Action::Invert => self.invert_sorting(),
            Action::Move(step, direction) => self.move_vertically(model, snapshot?, step, direction),
            Action::Sideways(direction) => self.move_sideways(model, snapshot?, direction),
            Action::Sort(direction) => self.change_sorting(snapshot?, direction),
            Action::OnlyCore => self.toggle_only_core(snapshot?),
            Action::Explain | Action::Enter | Action::Search => {}
        }
        None
    }
}
