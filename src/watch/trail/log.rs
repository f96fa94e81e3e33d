//! The latest switches, wakings and moves on each CPU that is watched or traced, and of each thread that is followed.
//! Its times include the warm-up.

use super::coverage::Coverage;
use crate::{
    base::units::Nanos,
    machine::{CpuId, CpuSet},
    sample::{
        Pid,
        trace::{Departure, Event, EventKind, RemoteTracing, Task, Wait, Waker, WatchSetup},
    },
};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet, VecDeque},
    ops::Range,
    sync::Arc,
};

/// The entries that outlast their trace: on all CPUs together, and at least and at most on each.
const KEPT_IN_ALL: usize = 65_536;
const KEPT_OF_CPU: (usize, usize) = (256, 8192);
/// A search for what came before a time goes back by no more entries of a CPU.
const MOST_SEARCHED: usize = 2048;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lock {
    Plain,
    /// Its holder runs with the priority of its highest waiter.
    Inheriting,
}

#[derive(Debug, Clone)]
pub enum WokenBy {
    Interrupt,
    Timer,
    Task(Arc<Task>),
    /// The task's own timer, which fired in this kernel thread.
    TimerThread(Arc<Task>),
}

#[derive(Debug, Clone)]
pub enum Change {
    /// `lock` is what `from` blocks on. Only a watched CPU tells.
    Switch {
        from: Arc<Task>,
        to: Arc<Task>,
        departure: Departure,
        lock: Option<Lock>,
    },
    Woken {
        tid: Pid,
        on: CpuId,
        by: WokenBy,
    },
    Migrated {
        tid: Pid,
        to: CpuId,
    },
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub at: Nanos,
    /// Its place among the entries of all CPUs, since two can have the same time.
    pub order: u64,
    pub cpu: CpuId,
    pub change: Change,
}

impl Entry {
    fn is_about(&self, task: Pid) -> bool {
        match &self.change {
            Change::Switch { from, to, .. } => from.tid == task || to.tid == task,
            Change::Woken { tid, .. } | Change::Migrated { tid, .. } => *tid == task,
        }
    }
}

/// A task that had a CPU which another wanted.
#[derive(Debug, Clone)]
pub struct Rival {
    pub task: Arc<Task>,
    pub cpu: CpuId,
    pub time: Nanos,
    /// Otherwise the CPU was not traced, and other tasks may have had some of that time.
    pub is_exact: bool,
}

impl Rival {
    /// One for each task, the longest first.
    pub fn totals(runs: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut by_task: BTreeMap<Pid, Self> = BTreeMap::new();
        for run in runs {
            let (time, is_exact) = by_task.get(&run.task.tid).map_or((0, true), |known| (known.time, known.is_exact));
            let total = Self { time: run.time.saturating_add(time), is_exact: is_exact && run.is_exact, ..run };
            by_task.insert(total.task.tid, total);
        }
        let mut totals: Vec<Self> = by_task.into_values().collect();
        totals.sort_by_key(|rival| Reverse(rival.time));
        totals
    }
}

/// Why the log does not have some time of a CPU.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Untraced {
    HandsOff,
    NotYet,
    TooManyCpus,
    Refused,
    Lost,
    Forgotten,
}

#[derive(Debug, Clone, Default)]
struct CpuLog {
    entries: VecDeque<Entry>,
    covered: Coverage,
    /// Of single threads, whose switches it has even while it lacks the others.
    followed: BTreeMap<Pid, Coverage>,
    /// The time of the latest entry that was dropped for room, and of the latest loss of records.
    forgotten_until: Nanos,
    lost_until: Nanos,
    refusal: Option<Untraced>,
    /// What the task that has the CPU is about to block on.
    lock: Option<Lock>,
}

impl CpuLog {
    fn lose(&mut self, at: Nanos) {
        let is_switch = |entry: &&Entry| matches!(entry.change, Change::Switch { .. });
        let last_switch = self.entries.iter().rev().find(is_switch).map_or(0, |entry| entry.at);
        for coverage in self.followed.values_mut().chain([&mut self.covered]).filter(|own| own.is_open()) {
            coverage.end(last_switch);
            coverage.begin(at);
            self.lost_until = at;
        }
        self.lock = None;
    }

    fn change_tracing(&mut self, at: Nanos, tracing: RemoteTracing, tid: Pid) {
        self.refusal = match tracing {
            RemoteTracing::Followed => return self.followed.entry(tid).or_default().begin(at),
            RemoteTracing::Unfollowed => return self.followed.entry(tid).or_default().end(at),
            RemoteTracing::Begun | RemoteTracing::Ended => None,
            RemoteTracing::TooManyCpus => Some(Untraced::TooManyCpus),
            RemoteTracing::Refused => Some(Untraced::Refused),
        };
        self.covered.end(at);
        if tracing == RemoteTracing::Begun {
            self.covered.begin(at);
        }
    }

    fn known_since(&self, tid: Pid, at: Nanos) -> Option<Nanos> {
        let since = self.followed.get(&tid).into_iter().chain([&self.covered]).filter_map(|own| own.since(at)).min()?;
        Some(since.max(self.forgotten_until)).filter(|&since| since <= at)
    }

    /// How much of a run lies in a time, and whether that is exact. `first` is the last switch before its `end`.
    fn run(&self, first: Option<&Entry>, task: &Arc<Task>, end: Nanos, time: &Range<Nanos>) -> Option<(Nanos, bool)> {
        let start = first.map_or(0, |entry| entry.at);
        let length = |since: Nanos| end.min(time.end).saturating_sub(since.max(time.start));
        let known_since = self.known_since(task.tid, end);
        // It took over from a followed thread, and gave way to one. Others may have run between.
        if let Some(Entry { change: Change::Switch { from, to, .. }, .. }) = first
            && to.tid == task.tid
            && known_since.is_none_or(|since| since > start.max(time.start))
            && self.known_since(from.tid, end).is_some_and(|since| since <= start)
        {
            return Some((length(start), false));
        }
        Some((length(known_since?.max(start)), true))
    }

    /// The number of entries before a time.
    fn count_before(&self, at: Nanos) -> usize {
        self.entries.partition_point(|entry| entry.at < at)
    }
}

#[derive(Debug, Clone, Default)]
pub struct SchedulerLog {
    cpus: BTreeMap<CpuId, CpuLog>,
    hands_off: CpuSet,
    next_order: u64,
    /// Those of the latest trace.
    exits: HashSet<Pid>,
}

impl SchedulerLog {
    pub fn new(setup: &WatchSetup) -> Self {
        let mut log = Self { hands_off: setup.system.hands_off.clone(), ..Self::default() };
        for watched in &setup.cpus {
            log.cpus.entry(watched.cpu).or_default().covered.begin(0);
        }
        log
    }

    /// `None` if the event adds no entry.
    pub fn add(&mut self, Event { at, cpu, what }: Event, tasks: &[Arc<Task>]) -> Option<()> {
        let task_at = |index: u32| tasks.get(index as usize);
        let change = match what {
            EventKind::Switch { from, to, departure } => {
                let lock = self.cpus.get_mut(&cpu)?.lock.take();
                Change::Switch { from: task_at(from)?.clone(), to: task_at(to)?.clone(), departure, lock }
            }
            EventKind::Woken { task, on, waker } => {
                let by = match waker {
                    Waker::Interrupt => WokenBy::Interrupt,
                    Waker::Task { task } => WokenBy::Task(task_at(task)?.clone()),
                    Waker::SoftTimer { thread: Some(thread), .. } => WokenBy::TimerThread(task_at(thread)?.clone()),
                    Waker::Timer { .. } | Waker::SoftTimer { .. } => WokenBy::Timer,
                };
                Change::Woken { tid: task_at(task)?.tid, on, by }
            }
            EventKind::Migrated { task, to } => Change::Migrated { tid: task_at(task)?.tid, to },
            EventKind::Exit { task } => {
                self.exits.insert(task_at(task)?.tid);
                return None;
            }
            EventKind::Remote { tracing, task } => {
                let tid = task.and_then(task_at).map_or(0, |task| task.tid);
                self.cpus.entry(cpu).or_default().change_tracing(at, tracing, tid);
                return None;
            }
            _ => {
                self.note(at, cpu, what);
                return None;
            }
        };
        self.next_order += 1;
        self.cpus.entry(cpu).or_default().entries.push_back(Entry { at, order: self.next_order, cpu, change });
        Some(())
    }

    fn note(&mut self, at: Nanos, cpu: CpuId, what: EventKind) {
        let log = self.cpus.entry(cpu).or_default();
        match what {
            EventKind::Blocking { wait: Wait::PiFutex, .. } => log.lock = Some(Lock::Inheriting),
            EventKind::Blocking { call, .. } => log.lock = call.filter(|call| call.is_like_lock).map(|_| Lock::Plain),
            EventKind::Lost { .. } | EventKind::TracepointsLost { .. } | EventKind::Offline => log.lose(at),
            _ => {}
        }
    }

    /// A trace is missing, and the next begins at `at`.
    pub fn lose_all(&mut self, at: Nanos) {
        for log in self.cpus.values_mut() {
            log.lose(at);
        }
    }

    /// Call once the spikes of a trace have been followed.
    pub fn end_trace(&mut self) {
        self.exits.clear();
        let kept = (KEPT_IN_ALL / self.cpus.len().max(1)).clamp(KEPT_OF_CPU.0, KEPT_OF_CPU.1);
        for log in self.cpus.values_mut() {
            log.followed.retain(|_, coverage| coverage.is_open());
            if let Some(last) = log.entries.drain(..log.entries.len().saturating_sub(kept)).next_back() {
                log.forgotten_until = last.at;
            }
        }
    }

    pub fn has_just_exited(&self, tid: Pid) -> bool {
        self.exits.contains(&tid)
    }

    /// Since when the log has had every switch of a task on a CPU, at a time.
    pub fn known_since(&self, tid: Pid, cpu: CpuId, at: Nanos) -> Option<Nanos> {
        self.cpus.get(&cpu)?.known_since(tid, at)
    }

    /// Whether the log has every switch of a CPU in a time.
    pub fn covers(&self, cpu: CpuId, time: &Range<Nanos>) -> bool {
        // The idle task is never followed by itself.
        self.known_since(0, cpu, time.end).is_some_and(|since| since <= time.start)
    }

    /// Of a time that begins at `since`, and is not covered.
    pub fn why_untraced(&self, cpu: CpuId, since: Nanos) -> Untraced {
        match self.cpus.get(&cpu) {
            Some(log) if log.lost_until > since => Untraced::Lost,
            Some(log) if log.forgotten_until > since && !(log.covered.is_empty() && log.followed.is_empty()) => {
                Untraced::Forgotten
            }
            _ if self.hands_off.contains(cpu) => Untraced::HandsOff,
            log => log.and_then(|log| log.refusal).unwrap_or(Untraced::NotYet),
        }
    }

    /// The entries about a task in a time, in order, after the last one that each CPU has from before.
    pub fn about(&self, tid: Pid, time: &Range<Nanos>) -> Vec<&Entry> {
        let mut found = Vec::new();
        for log in self.cpus.values() {
            let first = log.count_before(time.start);
            found.extend(log.entries.range(..first).rev().take(MOST_SEARCHED).find(|entry| entry.is_about(tid)));
            let within = log.entries.range(first..).take_while(|entry| entry.at <= time.end);
            found.extend(within.filter(|entry| entry.is_about(tid)));
        }
        found.sort_by_key(|entry| entry.order);
        found
    }

    /// The task that blocked on a CPU at this very time.
    pub fn blocked_at(&self, cpu: CpuId, at: Nanos) -> Option<&Arc<Task>> {
        let log = self.cpus.get(&cpu)?;
        let mut entries = log.entries.range(log.count_before(at)..).take_while(|entry| entry.at == at);
        entries.find_map(|entry| match &entry.change {
            Change::Switch { from, departure: Departure::Blocked, .. } => Some(from),
            _ => None,
        })
    }

    /// Whether the log has seen a task blocked on a CPU, for a quarter of the time that it ran there or more.
    pub fn is_known_to_sleep(&self, tid: Pid, cpu: CpuId) -> bool {
        let (mut running, mut blocked): (Nanos, Nanos) = (0, 0);
        let mut previous: Option<&Entry> = None;
        for entry in self.cpus.get(&cpu).into_iter().flat_map(|log| &log.entries).filter(|entry| entry.is_about(tid)) {
            if let Some(Entry { at, change: Change::Switch { to, departure, .. }, .. }) = previous.replace(entry) {
                let time = entry.at.saturating_sub(*at);
                if to.tid == tid {
                    running = running.saturating_add(time);
                } else if *departure == Departure::Blocked {
                    blocked = blocked.saturating_add(time);
                }
            }
        }
        blocked > 0 && blocked >= running / 4
    }

    /// Each run of a task in a time, as far as the log has it.
    pub fn runs(&self, cpu: CpuId, time: &Range<Nanos>) -> Vec<Rival> {
        let Some(log) = self.cpus.get(&cpu) else { return Vec::new() };
        let successor = |entry: &Entry| match &entry.change {
            Change::Switch { to, .. } => Some(to.clone()),
            _ => None,
        };
        let first = log.count_before(time.start);
        let mut previous = log.entries.range(..first).rev().take(MOST_SEARCHED).find(|own| successor(own).is_some());
        let mut runs = Vec::new();
        let mut add = |first, task: Option<Arc<Task>>, end| {
            if let Some(task) = task.filter(|task| task.tid != 0)
                && let Some((time @ 1.., is_exact)) = log.run(first, &task, end, time)
            {
                runs.push(Rival { task, cpu, time, is_exact });
            }
        };
        for entry in log.entries.range(first..) {
            let Change::Switch { from, .. } = &entry.change else { continue };
            // A run that went on past the end of the tracing has no record of its end.
            if entry.at > time.end && log.known_since(from.tid, entry.at).is_none_or(|since| since > time.end) {
                break;
            }
            // The record that ends a run has the later name and policy, unless the task has lost its id.
            add(
                previous,
                if from.tid == Task::EXITING { previous.and_then(successor) } else { Some(from.clone()) },
                entry.at,
            );
            previous = Some(entry);
            if entry.at >= time.end {
                return runs;
            }
        }
        if let Some(entry) = previous
            && let Some(task) = successor(entry)
            && log.known_since(task.tid, time.end).is_some_and(|since| since <= entry.at)
        {
            add(previous, Some(task), time.end);
        }
        runs
    }

    /// The latest entry is a waking, of a thread on `cpu` by the thread of an interrupt. This gives the time since the
    /// interrupt came, or since the woken thread blocked if that is later.
    pub fn interrupt_delay(&self, cpu: CpuId) -> Option<Nanos> {
        let mut of_woken = self.cpus.get(&cpu)?.entries.iter().rev().take(MOST_SEARCHED);
        let latest = of_woken.next()?;
        let Change::Woken { tid, on, by: WokenBy::Task(handler) } = &latest.change else { return None };
        handler.irq()?;
        let known_since = self.known_since(handler.tid, *on, latest.at)?;
        let entries = self.cpus.get(on)?.entries.iter().rev().take(MOST_SEARCHED);
        // Its own block ends the search, as it shows that the waking after it is not in the log.
        let interrupt = entries.take_while(|entry| entry.at >= known_since).find(|entry| match &entry.change {
            Change::Switch { from, departure, .. } => from.tid == handler.tid && *departure == Departure::Blocked,
            Change::Woken { tid, .. } => *tid == handler.tid,
            Change::Migrated { .. } => false,
        })?;
        let Change::Woken { by: WokenBy::Interrupt, .. } = interrupt.change else { return None };
        let mut since = interrupt.at;
        for entry in of_woken.take_while(|entry| entry.order > interrupt.order).filter(|entry| entry.is_about(*tid)) {
            // It has had its waking from that interrupt, and no record tells when the next came.
            if matches!(entry.change, Change::Woken { .. }) {
                return None;
            }
            since = since.max(entry.at);
        }
        Some(latest.at.saturating_sub(since))
    }
}
