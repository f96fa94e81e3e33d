//! Who had one CPU when, followed switch by switch.

use super::{
    distribution::{Cadence, Distribution},
    tenant::{GapKind, Ledger, OpenGap, Runs, Tenant},
};
use crate::{
    base::units::Nanos,
    sample::{
        Pid,
        trace::{Departure, Task, WatchSetup, WatchedCpu, Workload},
    },
};
use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

const MOST_TENANTS: usize = 256;
const MOST_CADENCES: usize = 256;
const RECENT_RUNS: usize = 64;
const TIMELINE_SLICES: usize = 400;
/// The tenant that stands for the named workload, whatever its processes. No real process has this id.
const CHOSEN: Pid = 0;
pub const UNSEEN: &str = "(outside this pid namespace)";

#[derive(Debug, Clone)]
pub enum Occupant {
    Idle,
    /// In a pid namespace 0 is the idle task and every outside task alike. `certain` means that it cannot be idle.
    Unseen {
        certain: bool,
    },
    Task(Arc<Task>),
    /// Records were lost.
    Unknown,
}

/// One refresh of the timeline.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Slice {
    pub length: Nanos,
    pub workload: Nanos,
    pub intruders: Nanos,
    pub idle: Nanos,
    pub worst_preemption: Nanos,
}

#[derive(Debug)]
pub struct Occupancy {
    in_pid_namespace: bool,
    workload_is_named: bool,
    /// Until the first record, the occupant is only what `/proc` said, in a search that ended at this time.
    presumed_until: Option<Nanos>,
    pub occupant: Occupant,
    pub since: Nanos,
    credited_until: Nanos,
    /// The thread that the occupant preempted.
    displaced: Option<Arc<Task>>,
    /// A task that was preempted while exiting comes back without an id.
    dying: Option<Arc<Task>>,
    recent: VecDeque<(Occupant, Nanos, Nanos)>,
    pub tenants: HashMap<Pid, Tenant>,
    /// The runs of processes that are no longer followed one by one.
    pub departed: Ledger,
    /// By name, so that a series of short-lived tasks has a period too.
    pub cadences: HashMap<String, Cadence>,
    pub idle: Distribution,
    /// Time that was either idle or an unseen task's.
    pub unexplained: Nanos,
    pub lost: u64,
    pub timeline: VecDeque<Slice>,
    slice: Slice,
    slice_start: Nanos,
}

fn tenant_of(task: &Task) -> Pid {
    if task.chosen { CHOSEN } else { task.pid }
}

impl Occupant {
    fn name(&self) -> &str {
        match self {
            Self::Idle => "throttled: the CPU idled",
            Self::Unseen { .. } => "a task outside this pid namespace, or throttling",
            Self::Task(task) => &task.name,
            Self::Unknown => "unknown",
        }
    }

    fn is(&self, task: &Task) -> bool {
        match self {
            Self::Idle | Self::Unseen { .. } => task.tid == 0,
            Self::Task(own) => own.tid == task.tid || task.tid == Task::EXITING,
            Self::Unknown => false,
        }
    }
}

impl Occupancy {
    pub fn new(setup: &WatchSetup, cpu: &WatchedCpu) -> Self {
        let mut occupancy = Self {
            in_pid_namespace: setup.in_pid_namespace,
            workload_is_named: setup.workload != Workload::Longest,
            presumed_until: Some(setup.searched_until),
            occupant: Occupant::Unknown,
            since: 0,
            credited_until: 0,
            displaced: None,
            dying: None,
            recent: VecDeque::new(),
            tenants: HashMap::new(),
            departed: Ledger::default(),
            cadences: HashMap::new(),
            idle: Distribution::default(),
            unexplained: 0,
            lost: 0,
            timeline: VecDeque::new(),
            slice: Slice::default(),
            slice_start: 0,
        };
        let mut runnable = cpu.runnable.iter().cloned().map(Arc::new);
        occupancy.install(0, &runnable.next().unwrap_or_default(), false);
        for waiting in runnable {
            occupancy.tenant(&waiting).thread(&waiting).gap =
                Some(OpenGap { kind: GapKind::Preemption, since: 0, relieved: None });
        }
        occupancy
    }

    /// No switch has been seen, so the occupant is only presumed.
    pub fn is_presumed(&self) -> bool {
        self.presumed_until.is_some()
    }

    fn tenant(&mut self, task: &Task) -> &mut Tenant {
        self.tenants.entry(tenant_of(task)).or_default()
    }

    pub fn workload(&self) -> Option<(Pid, &Tenant)> {
        let candidates = self.tenants.iter().filter(|(pid, _)| !self.workload_is_named || **pid == CHOSEN);
        candidates.max_by_key(|(pid, tenant)| (tenant.held, **pid)).map(|(pid, tenant)| (*pid, tenant))
    }

    pub fn is_occupied_by(&self, tenant: Pid) -> bool {
        matches!(&self.occupant, Occupant::Task(task) if tenant_of(task) == tenant)
    }

    /// Makes `task` the occupant without counting an arrival.
    fn install(&mut self, at: Nanos, task: &Arc<Task>, certain: bool) {
        self.since = at;
        self.occupant = match task.tid {
            0 if self.in_pid_namespace => Occupant::Unseen { certain },
            0 => Occupant::Idle,
            _ => {
                self.tenant(task).thread(task);
                Occupant::Task(task.clone())
            }
        };
    }

    fn credit(&mut self, until: Nanos) {
        let length = until.saturating_sub(self.credited_until);
        self.credited_until += length;
        match &self.occupant {
            Occupant::Idle => self.slice.idle += length,
            Occupant::Unseen { certain: true } => self.slice.intruders += length,
            Occupant::Task(task) => {
                let tenant = self.tenants.entry(tenant_of(task)).or_default();
                tenant.held += length;
                tenant.held_in_slice += length;
                self.slice.intruders += length;
            }
            Occupant::Unseen { .. } | Occupant::Unknown => {}
        }
    }

    pub fn switch(&mut self, at: Nanos, from: &Arc<Task>, to: &Arc<Task>, departure: Departure) {
        let at = at.max(self.credited_until);
        // The first record names who really had the CPU, and overrules the search of /proc.
        if let Some(searched_until) = self.presumed_until.take()
            && (at < searched_until || !self.occupant.is(from))
        {
            self.tenants.clear();
            (self.credited_until, self.slice) = (self.slice_start, Slice::default());
            self.install(0, from, false);
            if from.tid != 0 {
                self.tenant(from).held = self.slice_start;
            }
        }
        if !self.occupant.is(from) {
            // Some runs write no record of their own, and show only in their neighbours'.
            self.leave(at, None, from, Departure::Unrecorded);
            self.arrive(at, from, false);
        }
        let to = if to.tid == Task::EXITING { self.dying.take().unwrap_or(to.clone()) } else { to.clone() };
        self.leave(at, Some(from), &to, departure);
        let not_idle = departure == Departure::Preempted || (from.tid == 0 && departure == Departure::Unrecorded);
        self.arrive(at, &to, not_idle);
    }

    /// `named` is the occupant as the record has it, with its latest name.
    fn leave(&mut self, at: Nanos, named: Option<&Arc<Task>>, successor: &Task, departure: Departure) {
        self.credit(at);
        let (mut occupant, length) = (std::mem::replace(&mut self.occupant, Occupant::Unknown), at - self.since);
        if let Some(displaced) = self.displaced.take()
            && let Some(gap) = &mut self.tenant(&displaced).thread(&displaced).gap
        {
            gap.relieved = Some(at);
        }
        match &mut occupant {
            Occupant::Idle => self.idle.record(length),
            // The idle task never blocks.
            Occupant::Unseen { certain } if *certain || departure == Departure::Blocked => {
                self.departed.add(UNSEEN, Runs::one(length, false))
            }
            Occupant::Unseen { .. } => self.unexplained += length,
            Occupant::Task(task) => {
                let nameless = named.is_some_and(|named| named.tid == Task::EXITING);
                if let Some(named) = named.filter(|named| !nameless && tenant_of(named) == tenant_of(task)) {
                    task.clone_from(named);
                }
                self.end_run(at, task, nameless, departure);
                if departure == Departure::Preempted && successor.tid == 0 && !self.in_pid_namespace {
                    self.tenant(task).throttles += 1;
                }
            }
            Occupant::Unknown => {}
        }
        if self.recent.len() == RECENT_RUNS {
            self.recent.pop_front();
        }
        self.recent.push_back((occupant, self.since, at));
    }

    fn end_run(&mut self, at: Nanos, task: &Arc<Task>, nameless: bool, departure: Departure) {
        let length = at - self.since;
        let tenant = self.tenants.entry(tenant_of(task)).or_default();
        let thread = tenant.thread(task);
        let is_new = !std::mem::replace(&mut thread.counted, true) || thread.task.name != task.name;
        thread.task = task.clone();
        thread.exited = thread.exited.or(nameless.then_some(at));
        let blocked = departure == Departure::Blocked;
        if let Some(activated) = thread.activations.last.filter(|_| blocked && thread.exited.is_none()) {
            thread.run_lengths.record(at.saturating_sub(activated));
        }
        let kind = if blocked { GapKind::Sleep } else { GapKind::Preemption };
        thread.gap = thread.exited.is_none().then_some(OpenGap { kind, since: at, relieved: None });
        if !blocked {
            self.displaced = Some(task.clone());
            self.dying = thread.exited.map(|_| task.clone()).or(self.dying.take());
        }
        tenant.ledger.add(&task.name, Runs::one(length, is_new));
    }

    /// Whoever had the CPU longest between two times.
    pub fn cause(&self, kind: GapKind, since: Nanos, until: Nanos) -> String {
        cause(&self.recent, (&self.occupant, self.since), kind, since, until)
    }

    fn arrive(&mut self, at: Nanos, task: &Arc<Task>, not_idle: bool) {
        if task.tid != 0 {
            let is_stranger =
                self.tenants.get(&tenant_of(task)).is_none_or(|tenant| !tenant.threads.contains_key(&task.tid));
            if is_stranger {
                self.make_room(at, task);
            }
            let woke = self.close_gap(task, Some(at)) == Some(GapKind::Sleep);
            if woke {
                self.tenant(task).thread(task).activations.mark(at);
            }
            if (woke || is_stranger) && !task.chosen {
                match (self.cadences.len(), self.cadences.get_mut(&task.name)) {
                    (_, Some(cadence)) => cadence.mark(at),
                    (..MOST_CADENCES, None) => self.cadences.entry(task.name.clone()).or_default().mark(at),
                    (_, None) => {}
                }
            }
        }
        self.install(at, task, not_idle);
    }

    /// Without a time, the thread left for another CPU at some point: its wait here is known only up to the end of
    /// the run that displaced it.
    fn close_gap(&mut self, task: &Task, until: Option<Nanos>) -> Option<GapKind> {
        let tenant = self.tenants.get_mut(&tenant_of(task))?;
        let gap = tenant.threads.get_mut(&task.tid)?.gap.take()?;
        let until = until.or(gap.relieved).unwrap_or(gap.since);
        if task.chosen || !self.workload_is_named {
            tenant.record(gap, until, || cause(&self.recent, (&self.occupant, self.since), gap.kind, gap.since, until));
        }
        Some(gap.kind)
    }

    pub fn resume_elsewhere(&mut self, task: &Arc<Task>, at: Option<Nanos>) {
        // Its next activation here would span those on the other CPU.
        if self.close_gap(task, at).is_some() {
            self.tenant(task).thread(task).activations.last = None;
        }
    }

    pub fn exit(&mut self, at: Nanos, task: &Arc<Task>) {
        let Some(thread) = self.tenants.get_mut(&tenant_of(task)).and_then(|tenant| tenant.threads.get_mut(&task.tid))
        else {
            return;
        };
        thread.exited = Some(at);
        let asleep = thread.gap.is_some_and(|gap| gap.kind == GapKind::Sleep);
        self.close_gap(task, asleep.then_some(at));
    }

    /// Nothing that was open can be trusted across a hole.
    pub fn lose(&mut self, records: u64) {
        self.lost = self.lost.saturating_add(records.max(1));
        self.leave(self.credited_until, None, &Task { tid: Task::EXITING, ..Task::default() }, Departure::Unrecorded);
        (self.presumed_until, self.displaced, self.since) = (None, None, self.credited_until);
        self.cadences.values_mut().for_each(|cadence| cadence.last = None);
        for thread in self.tenants.values_mut().flat_map(|tenant| tenant.threads.values_mut()) {
            (thread.gap, thread.activations.last) = (None, None);
        }
    }

    fn make_room(&mut self, now: Nanos, newcomer: &Task) {
        if let Some(tenant) = self.tenants.get_mut(&tenant_of(newcomer)).filter(|tenant| tenant.is_crowded()) {
            tenant.prune(now);
        }
        if self.tenants.len() < MOST_TENANTS {
            return;
        }
        let workload = self.workload().map(|(pid, _)| pid);
        let others = self.tenants.iter().filter(|(pid, _)| Some(**pid) != workload);
        let mut ranked: Vec<_> = others.map(|(pid, tenant)| (tenant.is_alive(), tenant.held, *pid)).collect();
        ranked.sort_unstable();
        for tenant in ranked.iter().take(MOST_TENANTS / 2).filter_map(|(.., pid)| self.tenants.remove(pid)) {
            self.departed.absorb(&tenant.ledger);
        }
    }

    pub fn end_slice(&mut self, until: Nanos) {
        self.credit(until);
        let mut slice = std::mem::take(&mut self.slice);
        slice.length = until.saturating_sub(std::mem::replace(&mut self.slice_start, until));
        if let Some((_, workload)) = self.workload() {
            let waits = workload
                .open_gaps()
                .filter(|gap| gap.kind == GapKind::Preemption)
                .map(|gap| until.saturating_sub(gap.since));
            slice.worst_preemption = waits.fold(workload.worst_in_slice, Nanos::max);
            slice.workload = workload.held_in_slice;
            slice.intruders = slice.intruders.saturating_sub(slice.workload);
        }
        for tenant in self.tenants.values_mut() {
            (tenant.held_in_slice, tenant.worst_in_slice) = (0, 0);
            tenant.prune(until);
        }
        if self.timeline.len() == TIMELINE_SLICES {
            self.timeline.pop_front();
        }
        self.timeline.push_back(slice);
    }
}

fn cause(
    recent: &VecDeque<(Occupant, Nanos, Nanos)>,
    (occupant, started): (&Occupant, Nanos),
    kind: GapKind,
    since: Nanos,
    until: Nanos,
) -> String {
    if kind == GapKind::Sleep {
        return "its own sleep".into();
    }
    let open = Some((occupant, started, until)).filter(|_| !matches!(occupant, Occupant::Unknown));
    let runs = recent.iter().map(|(occupant, start, end)| (occupant, *start, *end)).chain(open);
    let longest = runs
        .filter(|(_, _, end)| *end >= since)
        .max_by_key(|(_, start, end)| until.min(*end).saturating_sub(since.max(*start)));
    longest.map_or("unknown", |(occupant, ..)| occupant.name()).to_owned()
}
