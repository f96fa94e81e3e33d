//! What a click does. Panes say while they draw what lies where, so a click means what the user saw.

use super::{
    actions::Effect,
    model::Model,
    state::{Overlay, Sorting, State},
    view::View,
};
use crate::{
    metrics::{Grouping, Scope},
    sample::Pid,
};
use ratatui::layout::{Position, Rect};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Target {
    Tab(View),
    Row(Scope),
    /// A column's heading, by its place among the available metrics.
    Heading(usize),
    /// A place in the list of tasks or events.
    Item(usize),
    /// A CPU's place in the watch.
    WatchedCpu(usize),
    Process(Pid),
    Findings,
}

/// The targets of one frame. A later one lies on top.
#[derive(Debug, Default)]
pub struct Targets(Vec<(Rect, Target)>);

impl Targets {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn add(&mut self, area: Rect, target: Target) {
        self.0.push((area, target));
    }

    pub fn at(&self, position: Position) -> Option<Target> {
        self.0.iter().rfind(|(area, _)| area.contains(position)).map(|(_, target)| *target)
    }
}

impl State {
    fn click_heading(&mut self, place: usize, model: &Model) -> Option<()> {
        let evaluator = &model.snapshot.as_ref()?.evaluator;
        self.metric = Some(evaluator.metrics[*evaluator.available().get(place)?].key().to_owned());
        if self.view == View::Cpus {
            // Column 0 is the CPUs' own order.
            let column = place + 1;
            let inverted = self.cpu_sorting.column == column && !self.cpu_sorting.inverted;
            self.cpu_sorting = Sorting { column, inverted };
            self.focus = None;
        }
        Some(())
    }

    fn click_process(&mut self, pid: Pid, model: &Model) -> Option<Effect> {
        self.show(View::Tasks);
        self.grouping = Grouping::Process;
        self.cursor = self.tasks(model.snapshot.as_ref()?).iter().position(|task| task.pid == Some(pid)).unwrap_or(0);
        None
    }

    pub fn click(&mut self, target: Option<Target>, model: &Model) -> Option<Effect> {
        match target {
            Some(Target::Tab(view)) => self.show(view),
            // Whatever else was drawn may be hidden by it.
            _ if self.overlay.is_some() => self.overlay = None,
            Some(Target::Row(scope)) => self.focus = Some(scope),
            Some(Target::Heading(place)) => self.click_heading(place, model)?,
            Some(Target::Item(place)) => self.cursor = place,
            Some(Target::WatchedCpu(place)) => self.watch_cpu = place,
            Some(Target::Process(pid)) => return self.click_process(pid, model),
            Some(Target::Findings) => self.toggle(Overlay::Findings),
            None => {}
        }
        None
    }
}
