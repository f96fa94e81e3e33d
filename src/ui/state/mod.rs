//! Where the user is looking, and the lists that follow from it.

mod direction;
pub mod flame_layout;
pub mod functions;
mod ranking;
pub mod scroll;
mod topdown;
mod trouble;

pub use direction::Direction;
pub use ranking::RankedProcess;
pub use scroll::Scroll;
pub use topdown::Level;
pub use trouble::{MARK, Trouble, evidence};

use crate::{
    config::View,
    events::{Catalog, EventInfo, EventTable},
    machine::CpuSet,
    metrics::{Figure, Grouping, Scope, Snapshot, TaskRow},
    output::tree::{self, Branch},
    recording::Demo,
    sample::Subject,
    ui::profiling::wish::Wish,
    watch::report::SpikeReport,
};
use functions::Selection;
use ranking::Ranking;
use std::{cmp::Ordering, collections::HashSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overlay {
    Help,
    Explain,
    Detail,
    Findings,
    Spike,
    Task,
}

/// By a column's place in its table; 0 is the natural order.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sorting {
    pub column: usize,
    pub inverted: bool,
}

impl Sorting {
    /// The largest first; a row without a value is last either way.
    fn compare(self, a: Figure, b: Figure) -> Ordering {
        match (a.value(), b.value()) {
            (Some(a), Some(b)) if self.inverted => a.total_cmp(&b),
            (Some(a), Some(b)) => b.total_cmp(&a),
            (a, b) => b.is_some().cmp(&a.is_some()),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct ListedRow {
    /// Index into the snapshot's rows.
    pub row: usize,
    pub branch: Branch,
}

/// The rows that a view lists, and the selected figure among them.
pub struct RowList {
    pub rows: Vec<ListedRow>,
    /// The selected row's place in `rows`.
    pub place: usize,
    /// Indices into the snapshot's rows and metrics.
    pub selected_row: usize,
    pub selected_metric: usize,
}

#[derive(Debug, Clone, Copy)]
pub struct ListedEvent<'a> {
    pub table: &'a EventTable,
    pub info: &'a EventInfo,
}

#[derive(Debug, Clone, Default)]
pub struct State {
    pub view: View,
    pub overlay: Option<Overlay>,
    /// The first line in view, of an overlay and of the Watch view's tables.
    pub overlay_line: usize,
    pub watch_line: usize,
    /// The selected CPU's place in the watch.
    pub watch_cpu: usize,
    /// The selected one among its spikes, and as it was when its timeline was opened: a worse one may take its place.
    pub watch_spike: usize,
    pub opened_spike: Option<SpikeReport>,
    /// The selected row; the system's until one is chosen.
    pub focus: Option<Scope>,
    /// The key of the selected metric, which outlives a change of columns.
    pub metric: Option<String>,
    /// In Tasks and Events.
    pub cursor: usize,
    pub scroll: Scroll,
    pub ranking: Ranking,
    pub cpu_sorting: Sorting,
    pub task_sorting: Sorting,
    pub search: String,
    pub is_typing: bool,
    /// The file that `r` has offered to record to, until the next key.
    pub offered_recording: Option<String>,
    pub hides_charts: bool,
    pub grouping: Grouping,
    /// As it was when its detail was opened: the list goes on changing below.
    pub opened_task: Option<TaskRow>,
    pub only_cpus: Option<CpuSet>,
    pub functions: Selection,
    /// How far a page and, in Map, a line move. The last frame sets them.
    pub page: usize,
    pub map_line: usize,
    /// The one that all this refers to.
    pub demo: Option<Demo>,
}

impl State {
    pub fn at_start(view: View, subject: Subject) -> Self {
        let grouping = if matches!(subject, Subject::Process(_)) { Grouping::Thread } else { Grouping::Process };
        Self { view, grouping, ..Self::default() }
    }

    pub fn for_demo(demo: Demo) -> Self {
        let view = if demo == Demo::Spike { View::Watch } else { View::Overview };
        Self { view, demo: Some(demo), ..Self::default() }
    }

    pub fn grouped_by(self, grouping: Option<Grouping>) -> Self {
        Self { grouping: grouping.unwrap_or(self.grouping), ..self }
    }

    /// Sampling runs only while its view is open.
    pub fn wished_profile(&self) -> Option<Wish> {
        (self.view == View::Functions).then(|| self.functions.wish.clone())
    }

    fn matches(&self, text: &str) -> bool {
        text.to_lowercase().contains(&self.search.to_lowercase())
    }

    /// IPC until another is chosen, and the first column where there is no IPC.
    pub fn selected_metric(&self, snapshot: &Snapshot) -> usize {
        let available = snapshot.evaluator.available();
        let named = |key: &str| snapshot.evaluator.column_of(key).filter(|metric| available.contains(metric));
        let chosen = self.metric.as_deref().and_then(named);
        chosen.or_else(|| named("ipc")).or(available.first().copied()).unwrap_or(0)
    }

    /// The metric that the CPUs view is sorted by.
    pub fn sorted_metric(&self, snapshot: &Snapshot) -> Option<usize> {
        let column = self.cpu_sorting.column.checked_sub(1)?;
        snapshot.evaluator.available().get(column).copied()
    }

    fn sort_cpus(&self, snapshot: &Snapshot, rows: &mut [ListedRow]) {
        // Siblings do not stay together here, so the tree is not drawn.
        for listed in rows.iter_mut() {
            listed.branch = Branch::Core;
        }
        rows.sort_by_key(|listed| listed.row);
        if let Some(metric) = self.sorted_metric(snapshot) {
            rows.sort_by(|a, b| self.cpu_sorting.compare(snapshot.row(a.row)[metric], snapshot.row(b.row)[metric]));
            rows.sort_by_key(|listed| snapshot.is_idle_ratio(listed.row, metric));
        } else if self.cpu_sorting.inverted {
            rows.reverse();
        }
    }

    /// Keeps each core with its threads.
    fn rank_cores(&self, snapshot: &Snapshot, rows: &mut Vec<ListedRow>) {
        let cpus = &snapshot.context().machine.cpus;
        rows.retain(|listed| listed.branch != Branch::Summary);
        rows.sort_by_key(|listed| {
            let first = snapshot.evaluator.rows[listed.row].members.first();
            first.map(|&cpu| self.ranking.place_of_core(cpus[cpu].core))
        });
    }

    /// The rows of the Overview, Cores, CPUs or Map, in order.
    fn rows(&self, snapshot: &Snapshot) -> Vec<ListedRow> {
        let evaluator = &snapshot.evaluator;
        let mut rows: Vec<_> =
            tree::order(evaluator).into_iter().map(|(row, branch)| ListedRow { row, branch }).collect();
        if matches!(self.view, View::Cpus | View::Map) {
            rows.retain(|listed| matches!(evaluator.rows[listed.row].scope, Scope::Cpu(_)));
        }
        match self.view {
            View::Overview => self.rank_cores(snapshot, &mut rows),
            View::Cpus => self.sort_cpus(snapshot, &mut rows),
            _ => {}
        }
        if !self.search.is_empty() && self.view != View::Map {
            rows.retain(|listed| self.matches(&evaluator.rows[listed.row].label(&snapshot.context().machine)));
        }
        rows
    }

    /// A focused core that the view does not list gives way to its first CPU.
    fn place_of_focus(&self, snapshot: &Snapshot, rows: &[ListedRow]) -> Option<usize> {
        let scope = self.focus.filter(|&scope| scope != Scope::System)?;
        let focused = snapshot.evaluator.rows.iter().position(|row| row.scope == scope)?;
        let place_of = |wanted: usize| rows.iter().position(|listed| listed.row == wanted);
        place_of(focused).or_else(|| place_of(*snapshot.evaluator.rows[focused].members.first()?))
    }

    pub fn row_list(&self, snapshot: &Snapshot) -> RowList {
        let rows = self.rows(snapshot);
        let focused = self.place_of_focus(snapshot, &rows);
        let place = focused.unwrap_or(0);
        // The Overview describes the whole machine until a row is chosen.
        let selected = if self.view == View::Overview && focused.is_none() { None } else { rows.get(place) };
        let selected_row = selected.map_or(snapshot.system_row(), |listed| listed.row);
        RowList { rows, place, selected_row, selected_metric: self.selected_metric(snapshot) }
    }

    pub fn tasks(&self, snapshot: &Snapshot) -> Vec<TaskRow> {
        let mut tasks = snapshot.tasks.grouped(self.only_cpus.as_ref(), self.grouping);
        if !self.search.is_empty() {
            tasks.retain(|task| {
                let ids = [task.pid, task.tid].into_iter().flatten().map(|id| id.to_string());
                let mut made_up = ids.chain(task.container().map(|container| container.to_string()));
                let texts = [Some(task.name.as_str()), task.user(), task.command(), task.cgroup()];
                texts.into_iter().flatten().any(|text| self.matches(text)) || made_up.any(|text| self.matches(&text))
            });
        }
        let sorted = snapshot.evaluator.available_task_columns().get(self.task_sorting.column).copied();
        let figure = |task: &TaskRow| sorted.map_or(task.share_pct, |metric| task.figures[metric]);
        tasks.sort_by(|a, b| self.task_sorting.compare(figure(a), figure(b)));
        tasks
    }

    /// An event that several kinds of core have is listed once.
    pub fn events<'a>(&self, catalog: &'a Catalog) -> Vec<ListedEvent<'a>> {
        let mut seen = HashSet::new();
        let mut events = Vec::new();
        for table in &catalog.tables {
            for info in table.search(&self.search) {
                if seen.insert(&info.event.mnemonic) {
                    events.push(ListedEvent { table, info });
                }
            }
        }
        events
    }
}
