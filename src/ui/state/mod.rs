//! Where the user is looking, and the lists that follow from it.

mod direction;
mod episodes;
pub mod flame_layout;
pub mod functions;
mod host_list;
mod process_tree;
mod ranking;
pub mod scroll;
mod signal_question;
mod sorting;
mod task_list;
mod topdown;
mod trouble;

pub use direction::Direction;
pub use episodes::{EpisodeList, Listed};
pub use process_tree::Indent;
pub use ranking::RankedProcess;
pub use scroll::Scroll;
pub use signal_question::SignalQuestion;
pub use sorting::Sorting;
pub use task_list::{RowIdentity, TaskList, TaskOrder};
pub use topdown::Level;
pub use trouble::{MARK, Trouble, evidence};

use crate::{
    collect::ThreadDetail,
    config::View,
    machine::CpuSet,
    metrics::{Grouping, Scope, Snapshot, TaskEntry, TaskRow},
    output::tree::{self, Branch},
    recording::Demo,
    sample::Subject,
    ui::profiling::wish::Wish,
    watch::report::SpikeReport,
};
use episodes::ListedKey;
use functions::Selection;
use host_list::HostList;
use process_tree::Node;
use ranking::Ranking;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overlay {
    Help,
    Explain,
    Detail,
    Findings,
    Episodes,
    Spike,
    Task,
}

/// What the footer takes text for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Prompt {
    Search,
    User,
    Time,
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
    /// By the search.
    pub hidden: usize,
    /// Indices into the snapshot's rows and metrics.
    pub selected_row: usize,
    pub selected_metric: usize,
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
    /// The row of Tasks that the user chose. The selection goes wherever that row does, and back to the cursor
    /// when the row is gone.
    pub followed: Option<RowIdentity>,
    /// The row of Tasks that the last frame showed as selected.
    pub drawn_selection: Option<RowIdentity>,
    /// The processes whose threads the last frame had a use for.
    pub thread_detail: ThreadDetail,
    pub scroll: Scroll,
    pub ranking: Ranking,
    pub cpu_sorting: Sorting,
    pub task_sorting: Sorting,
    pub search: String,
    /// Whose tasks are listed; everyone's if it is empty.
    pub user: String,
    /// The one to go to, as far as it has been typed.
    pub time: String,
    pub typing: Option<Prompt>,
    /// The selected row in the list of episodes.
    pub episode: Option<ListedKey>,
    pub episode_scroll: Scroll,
    pub wants_tree: bool,
    pub signal_question: Option<SignalQuestion>,
    /// The file that `r` has offered to record to, until the next key.
    pub offered_recording: Option<String>,
    pub hides_charts: bool,
    pub grouping: Grouping,
    /// As it was when its detail was opened: the list goes on changing below.
    pub opened_task: Option<TaskRow>,
    pub only_cpus: Option<CpuSet>,
    pub functions: Selection,
    pub hosts: HostList,
    /// It opens when the selected host's figures are there. Until then, Hosts stands in.
    pub awaited_view: Option<View>,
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

    /// Forgets what was selected on the host before.
    pub fn select_host(&mut self, host: usize) {
        if std::mem::replace(&mut self.hosts.selected, host) != host {
            (self.focus, self.only_cpus, self.opened_task, self.awaited_view) = (None, None, None, None);
            self.ranking = Ranking::default();
            self.select_first();
        }
    }

    /// Call before each frame of a screen that has hosts.
    pub fn await_host(&mut self, has_figures: bool) {
        if has_figures {
            self.view = self.awaited_view.take().unwrap_or(self.view);
        } else if self.view != View::Hosts {
            self.awaited_view = Some(std::mem::replace(&mut self.view, View::Hosts));
        }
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
            rows.sort_by(|a, b| {
                self.cpu_sorting.compare(snapshot.row(a.row)[metric].value(), snapshot.row(b.row)[metric].value())
            });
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
        let mut rows = self.rows(snapshot);
        let listed = rows.len();
        if !self.search.is_empty() && self.view != View::Map {
            rows.retain(|listed| self.matches(&snapshot.evaluator.rows[listed.row].label(&snapshot.context().machine)));
        }
        let focused = self.place_of_focus(snapshot, &rows);
        let place = focused.unwrap_or(0);
        // The Overview describes the whole machine until a row is chosen.
        let selected = if self.view == View::Overview && focused.is_none() { None } else { rows.get(place) };
        let selected_row = selected.map_or(snapshot.system_row(), |listed| listed.row);
        RowList {
            hidden: listed - rows.len(),
            rows,
            place,
            selected_row,
            selected_metric: self.selected_metric(snapshot),
        }
    }

    pub fn task_order(&self, snapshot: &Snapshot) -> TaskOrder {
        let orders = TaskOrder::all(snapshot);
        orders.get(self.task_sorting.column).or(orders.first()).copied().unwrap_or(TaskOrder::CpuTime)
    }

    pub fn shows_tree(&self) -> bool {
        self.wants_tree && self.grouping == Grouping::Process
    }

    /// While a user's name is being typed, its start is enough.
    fn is_of_chosen_user(&self, entry: &TaskEntry) -> bool {
        let is_typed = self.typing == Some(Prompt::User);
        self.user.is_empty()
            || entry.user().is_some_and(|own| own == self.user || is_typed && own.starts_with(&self.user))
    }

    pub fn tasks<'a>(&self, snapshot: &'a Snapshot) -> TaskList<'a> {
        let mut entries = snapshot.tasks.entries(self.only_cpus.as_ref(), self.grouping);
        let listed = entries.len();
        let search = self.search.to_lowercase();
        entries.retain(|entry| {
            self.is_of_chosen_user(entry) && (search.is_empty() || task_list::is_found(entry, &search))
        });
        let mut valued = self.task_order(snapshot).rank(snapshot, entries);
        valued.sort_by(|a, b| self.task_sorting.compare(a.0, b.0));
        let mut rows = Vec::from_iter(valued.into_iter().map(|(_, entry)| (entry, Indent::default())));
        if self.shows_tree() {
            let nodes = Vec::from_iter(rows.iter().map(|(entry, _)| Node { pid: entry.pid, ppid: entry.owner.ppid }));
            rows = process_tree::order(&nodes)
                .into_iter()
                .map(|(index, indent)| (rows[index].0.clone(), indent))
                .collect();
        }
        // A process that has exited sinks to the end, and the user does not want to go there with it.
        let place_of = |followed: &RowIdentity| {
            rows.iter().position(|(entry, _)| RowIdentity::of(entry) == *followed && !entry.has_exited())
        };
        let place = self.followed.as_ref().and_then(place_of).unwrap_or(self.cursor).min(rows.len().saturating_sub(1));
        TaskList { place, hidden: listed - rows.len(), rows }
    }

    /// Selects the first row of Tasks or Events, whichever that is at each refresh.
    pub fn select_first(&mut self) {
        self.cursor = 0;
        self.followed = None;
        self.drawn_selection = None;
    }

    /// The text of the open prompt.
    pub fn typed(&mut self) -> &mut String {
        match self.typing {
            Some(Prompt::User) => &mut self.user,
            Some(Prompt::Time) => &mut self.time,
            Some(Prompt::Search) | None => &mut self.search,
        }
    }

    /// A search or a user's name gives another list with each letter.
    pub fn note_typing(&mut self) {
        if self.typing != Some(Prompt::Time) {
            self.select_first();
        }
    }
}
