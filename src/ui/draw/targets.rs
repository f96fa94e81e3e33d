//! What lies where on the screen. Panes say so while they draw, so a click means what the user saw.

use crate::{base::units::Nanos, config::View, metrics::Scope, sample::Pid};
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
    /// Index into the table of hosts.
    Host(usize),
    Process(Pid),
    Findings,
    /// On the timeline, or of an episode.
    Moment(Nanos),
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
