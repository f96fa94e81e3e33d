//! The rows of the Tasks view: what they are sorted by, and which of them is selected.

use super::process_tree::Indent;
use crate::{
    base::units::{Nanos, seconds},
    metrics::{Container, Snapshot, TaskEntry},
    sample::Pid,
};

const LEADING: [&str; 3] = ["share_pct", "wait_pct", "rss_mb"];
const OF_THREADS: [&str; 3] = ["wait_pct", "ctx_per_s", "preemptions_per_s"];

/// What a list of tasks can be sorted by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TaskOrder {
    Metric(usize),
    CpuTime,
}

impl TaskOrder {
    /// In the order of the columns: what top has, then the counters' figures, and then the rest of the kernel's.
    pub fn all(snapshot: &Snapshot) -> Vec<Self> {
        let evaluator = &snapshot.evaluator;
        let sample = &snapshot.tasks.sample;
        // An older recording has none of the kernel's accounts.
        if sample.processes.iter().chain(&sample.process_table.processes).all(|process| process.state.is_none()) {
            return evaluator.available_task_columns().into_iter().map(Self::Metric).collect();
        }
        let mut metrics = evaluator.with_account_columns(evaluator.available_task_columns());
        let place = |metric: usize| LEADING.iter().position(|&key| key == evaluator.metrics[metric].key());
        metrics.sort_by_key(|&metric| place(metric).unwrap_or(LEADING.len()));
        let mut orders = Vec::from_iter(metrics.into_iter().map(Self::Metric));
        orders.insert(LEADING.len().min(orders.len()), Self::CpuTime);
        orders
    }

    /// Each entry with the number that it is sorted by.
    pub fn rank<'a>(self, snapshot: &Snapshot, entries: Vec<TaskEntry<'a>>) -> Vec<(Option<f64>, TaskEntry<'a>)> {
        match self {
            Self::Metric(metric) => {
                let rank = snapshot.tasks.rank_by(metric);
                entries.into_iter().map(|entry| (rank(&entry), entry)).collect()
            }
            Self::CpuTime => entries.into_iter().map(|entry| (entry.cpu_time.map(seconds), entry)).collect(),
        }
    }

    /// Whether its figure comes from each thread's files.
    pub fn needs_threads(self, snapshot: &Snapshot) -> bool {
        matches!(self, Self::Metric(metric) if OF_THREADS.contains(&snapshot.evaluator.metrics[metric].key()))
    }
}

/// Tells a row from every other, from one refresh to the next.
#[derive(Debug, Clone, PartialEq)]
pub enum RowIdentity {
    Task { id: Pid, started: Option<Nanos> },
    Group(String),
}

impl RowIdentity {
    pub fn of(entry: &TaskEntry) -> Self {
        match entry.id() {
            Some(id) => Self::Task { id, started: entry.started },
            None => Self::Group(entry.name.into()),
        }
    }
}

/// Whether an id, the name, the user, the command line, the cgroup or the container holds the lower-case `search`.
pub fn is_found(entry: &TaskEntry, search: &str) -> bool {
    let holds = |text: &str| text.to_lowercase().contains(search);
    [Some(entry.name), entry.user(), entry.command(), entry.cgroup()].into_iter().flatten().any(holds)
        || [entry.pid, entry.id()].into_iter().flatten().any(|id| id.to_string().contains(search))
        || entry.cgroup().and_then(Container::of_cgroup).is_some_and(|container| holds(&container.to_string()))
}

/// No figure of a row is worked out until it is drawn.
pub struct TaskList<'a> {
    pub rows: Vec<(TaskEntry<'a>, Indent)>,
    /// The selected row's place in `rows`.
    pub place: usize,
    /// By the search, or by the choice of a user.
    pub hidden: usize,
}

impl<'a> TaskList<'a> {
    pub fn selected(&self) -> Option<&TaskEntry<'a>> {
        self.rows.get(self.place).map(|(entry, _)| entry)
    }
}
