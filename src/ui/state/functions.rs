//! Where the user is in the Functions view. It is kept by name, since each report has its own order.

use super::{direction::Direction, flame_layout, scroll::Scroll};
use crate::{
    profile::{
        calls::Call,
        frame::{Frame, Site},
        report::{Report, Row},
        tree::{NodeId, ROOT, Tree},
    },
    ui::profiling::wish::Wish,
};
use std::{cmp::Ordering, sync::Arc};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Pane {
    #[default]
    List,
    Calls,
    Flame,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Figure {
    #[default]
    Share,
    Total,
    Ipc,
    Mpki,
}

impl Figure {
    pub fn sampled_in(report: &Report) -> Vec<Self> {
        let mut figures = vec![Self::Share, Self::Total];
        figures.extend(report.settings.has_ipc.then_some(Self::Ipc));
        figures.extend(report.settings.missed_cache.as_ref().and(Some(Self::Mpki)));
        figures
    }

    pub fn of(self, row: &Row, report: &Report) -> Option<f64> {
        match self {
            Self::Share => Some(row.share_pct),
            Self::Total => report.total_pct(&row.site),
            Self::Ipc => row.ipc,
            Self::Mpki => row.mpki,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub wish: Wish,
    pub pane: Pane,
    pub sorted_by: Figure,
    pub is_inverted: bool,
    /// In the list; the first row until another is chosen.
    listed: Option<Site>,
    /// The function whose calls are open, after those from which the user went on to it.
    pub opened: Vec<Site>,
    /// Among its callers and then its callees; the first until another is chosen.
    call: Option<ListedCall>,
    /// Paths in the flame graph, from the process down.
    frame: Vec<Arc<Frame>>,
    zoomed: Vec<Arc<Frame>>,
    pub scroll: Scroll,
    /// How many rows and columns the last frame had room for.
    pub page: usize,
    pub width: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ListedCall {
    pub function: Arc<Frame>,
    pub is_caller: bool,
}

fn heaviest(tree: &Tree, nodes: impl Iterator<Item = NodeId>) -> Option<NodeId> {
    nodes.max_by_key(|&id| tree.nodes[id].total)
}

impl Selection {
    /// A row without the figure is last either way.
    pub fn rows<'a>(&self, report: &'a Report, search: &str) -> Vec<&'a Row> {
        let search = search.to_lowercase();
        let matches = |Row { site: Site { process, function }, .. }: &&Row| {
            search.is_empty()
                || [&function.name, &function.module, &process.name]
                    .iter()
                    .any(|text| text.to_lowercase().contains(&search))
        };
        let mut rows =
            Vec::from_iter(report.rows.iter().filter(matches).map(|row| (self.sorted_by.of(row, report), row)));
        rows.sort_by(|(a, _), (b, _)| match (a, b) {
            (Some(a), Some(b)) if self.is_inverted => a.total_cmp(b),
            (Some(a), Some(b)) => b.total_cmp(a),
            (Some(_), None) => Ordering::Less,
            (None, other) => other.map_or(Ordering::Equal, |_| Ordering::Greater),
        });
        rows.into_iter().map(|(_, row)| row).collect()
    }

    pub fn place_in(&self, rows: &[&Row]) -> usize {
        rows.iter().position(|row| Some(&row.site) == self.listed.as_ref()).unwrap_or(0)
    }

    /// The callers and then the callees of a function, each with its weight.
    pub fn calls_of(site: &Site, report: &Report) -> Vec<(ListedCall, u64)> {
        let Some(calls) = report.calls_of(site) else { return Vec::new() };
        let listed =
            |is_caller| move |call: &Call| (ListedCall { function: call.function.clone(), is_caller }, call.weight);
        calls.callers.iter().map(listed(true)).chain(calls.callees.iter().map(listed(false))).collect()
    }

    pub fn place_among(&self, calls: &[(ListedCall, u64)]) -> usize {
        calls.iter().position(|(call, _)| Some(call) == self.call.as_ref()).unwrap_or(0)
    }

    fn opened_calls(&self, report: &Report) -> Vec<(ListedCall, u64)> {
        self.opened.last().map(|site| Self::calls_of(site, report)).unwrap_or_default()
    }

    pub fn selected_node(&self, tree: &Tree) -> NodeId {
        tree.find(&self.frame)
    }

    pub fn zoomed_node(&self, tree: &Tree) -> NodeId {
        tree.find(&self.zoomed)
    }

    /// `place` is a row of the list or of the calls, or a node of the flame graph.
    pub fn select(&mut self, place: usize, report: &Report, search: &str) {
        match self.pane {
            Pane::List => self.listed = self.rows(report, search).get(place).map(|row| row.site.clone()),
            Pane::Calls => self.call = self.opened_calls(report).into_iter().nth(place).map(|(call, _)| call),
            Pane::Flame if place < report.tree.nodes.len() => self.frame = report.tree.path(place),
            Pane::Flame => {}
        }
    }

    /// Zooms as far as it takes to show the selected frame.
    fn bring_into_view(&mut self, tree: &Tree) {
        let selected = self.selected_node(tree);
        let is_shown =
            |zoomed| flame_layout::blocks(tree, zoomed, self.width).iter().any(|block| block.node == selected);
        if !is_shown(self.zoomed_node(tree)) {
            let shown_from = (0..self.frame.len()).find(|&depth| is_shown(tree.find(&self.frame[..depth])));
            self.zoomed = self.frame[..shown_from.unwrap_or(self.frame.len())].to_vec();
        }
    }

    fn climb(&mut self, tree: &Tree, by: usize, direction: Direction) {
        let mut node = self.selected_node(tree);
        for _ in 0..by.min(tree.nodes.len()) {
            node = match direction {
                Direction::Backward => tree.nodes[node].parent,
                Direction::Forward => heaviest(tree, tree.children(node).iter().copied()).unwrap_or(node),
            };
        }
        self.frame = tree.path(node);
        self.zoomed.truncate(self.frame.len());
        self.bring_into_view(tree);
    }

    pub fn move_vertically(&mut self, report: &Report, search: &str, by: usize, direction: Direction) {
        let (place, length) = match self.pane {
            Pane::Flame => return self.climb(&report.tree, by, direction),
            Pane::List => {
                let rows = self.rows(report, search);
                (self.place_in(&rows), rows.len())
            }
            Pane::Calls => {
                let calls = self.opened_calls(report);
                (self.place_among(&calls), calls.len())
            }
        };
        self.select(direction.advance(place, by, length), report, search);
    }

    pub fn move_sideways(&mut self, tree: &Tree, direction: Direction) {
        let selected = self.selected_node(tree);
        let mut level = flame_layout::blocks(tree, self.zoomed_node(tree), self.width);
        let depth = tree.path(selected).len();
        level.retain(|block| block.depth == depth);
        if let Some(place) = level.iter().position(|block| block.node == selected) {
            self.frame = tree.path(level[direction.advance(place, 1, level.len())].node);
        }
    }

    pub fn sort_by_next(&mut self, report: &Report, direction: Direction) {
        let figures = Figure::sampled_in(report);
        let place = figures.iter().position(|&figure| figure == self.sorted_by).unwrap_or(0);
        self.sort_by(figures[direction.cycle(place, figures.len())]);
    }

    /// If it is sorted by that already, the order is inverted.
    pub fn sort_by(&mut self, figure: Figure) {
        self.is_inverted = self.sorted_by == figure && !self.is_inverted;
        (self.sorted_by, self.listed) = (figure, None);
    }

    /// The function that the keys act on.
    fn site(&self, report: &Report, search: &str) -> Option<Site> {
        match self.pane {
            Pane::List => {
                let rows = self.rows(report, search);
                rows.get(self.place_in(&rows)).map(|row| row.site.clone())
            }
            Pane::Calls => {
                let calls = self.opened_calls(report);
                let function = calls.get(self.place_among(&calls))?.0.function.clone();
                Some(Site { function, process: self.opened.last()?.process.clone() })
            }
            Pane::Flame => None,
        }
    }

    /// It opens on the heaviest stack of the selected function.
    pub fn open_flame(&mut self, report: &Report, search: &str) {
        let tree = &report.tree;
        let site = self.site(report, search);
        let is_there = |&id: &NodeId| {
            site.as_ref().is_some_and(|site| {
                tree.nodes[id].frame == site.function && tree.path(id).first() == Some(&site.process)
            })
        };
        self.frame = tree.path(heaviest(tree, (0..tree.nodes.len()).filter(is_there)).unwrap_or(ROOT));
        (self.pane, self.zoomed, self.opened) = (Pane::Flame, Vec::new(), Vec::new());
        self.bring_into_view(tree);
    }

    pub fn go_back(&mut self) {
        if self.pane == Pane::Flame && !self.zoomed.is_empty() {
            self.zoomed.clear();
            return;
        }
        self.opened.pop();
        self.call = None;
        self.pane = if self.opened.is_empty() { Pane::List } else { Pane::Calls };
    }

    pub fn open_list(&mut self) {
        (self.pane, self.opened) = (Pane::List, Vec::new());
    }

    pub fn open_calls(&mut self, report: &Report, search: &str) {
        if let Some(site) = self.site(report, search) {
            self.opened.push(site);
            (self.pane, self.call) = (Pane::Calls, None);
        }
    }

    pub fn zoom_in(&mut self) {
        self.zoomed = self.frame.clone();
    }
}
