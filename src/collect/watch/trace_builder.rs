//! Turns the kernel's records into traces: it gives tasks their names, and knows which belong to the workload.

use super::{
    rings::TimedRecord,
    workload::{quotas::Quotas, scheduling},
};
use crate::{
    base::units::{Nanos, SECOND},
    collect::{
        clock,
        perf::ring::{RingRecord, TaskId},
        proc::{
            names::TaskNames,
            task_files::{self, TaskStat},
        },
    },
    machine::{CpuId, CpuSet, SysDir},
    sample::{
        Pid,
        trace::{Departure, Event, EventKind, Policy, Scheduling, Task, Trace, selector},
    },
};
use std::collections::{HashMap, HashSet};

/// Exits where we have no ring would otherwise leave their ids here for ever.
const MOST_REMEMBERED: usize = 100_000;
/// For one trace. In a crowd, the other threads keep what was read earlier.
const MOST_QUOTA_LOOKUPS: usize = 256;

/// A thread that left a CPU still wanting it, and has not run since.
#[derive(Clone, Copy)]
struct Waiter {
    id: TaskId,
    cpu: CpuId,
}

pub struct TraceBuilder {
    root: SysDir,
    start: Nanos,
    names: TaskNames,
    /// The processes of the workload that the user named.
    chosen: HashSet<Pid>,
    /// A command's children are part of it.
    chooses_children: bool,
    /// Those of `--thread`. They choose among the threads of a named workload, or else among all.
    thread_selectors: Vec<String>,
    has_named_process: bool,
    /// The threads that have run on a watched CPU. The exits of others are left out.
    seen: HashMap<Pid, Scheduling>,
    waiting: HashMap<Pid, Waiter>,
    quotas: Quotas,
    quota_lookups: usize,
    /// Each thread's place in the tasks of the trace.
    indices: HashMap<Pid, u32>,
    /// Each name's place in the names of the trace.
    name_indices: HashMap<String, u32>,
    /// The process of each thread, which a tracepoint does not give.
    processes: HashMap<Pid, Pid>,
    /// In this trace. A thread wakes the one that joins it after its exit record, so `processes` keeps it until the next.
    exited: Vec<Pid>,
    /// The threads that were born during the watch, and have not run on a watched CPU.
    newborn: HashSet<Pid>,
    trace: Trace,
}

impl TraceBuilder {
    pub fn new(root: &SysDir, start: Nanos, tasks: &[TaskStat], thread_selectors: &[String]) -> Self {
        Self {
            root: root.clone(),
            start,
            names: TaskNames::new(root, tasks),
            chosen: HashSet::new(),
            chooses_children: false,
            thread_selectors: thread_selectors.to_vec(),
            has_named_process: false,
            seen: HashMap::new(),
            quotas: Quotas::new(root),
            quota_lookups: 0,
            waiting: HashMap::new(),
            indices: HashMap::new(),
            name_indices: HashMap::new(),
            newborn: HashSet::new(),
            exited: Vec::new(),
            processes: tasks.iter().map(|task| (task.id.tid, task.id.pid)).collect(),
            trace: Trace::default(),
        }
    }

    pub fn choose(&mut self, pid: Pid, with_children: bool) {
        self.chosen.insert(pid);
        self.has_named_process = true;
        self.chooses_children = with_children;
    }

    /// Every process of the named workload, exited ones included.
    pub fn chosen(&self) -> &HashSet<Pid> {
        &self.chosen
    }

    /// Describes the tasks that want a CPU at the start. Any of them may be waiting: a lone one if it is throttled.
    pub fn runnable(&mut self, cpu: CpuId, stats: &[&TaskStat]) -> Vec<Task> {
        self.waiting.extend(stats.iter().map(|stat| (stat.id.tid, Waiter { id: stat.id, cpu })));
        stats.iter().map(|stat| self.task(stat.id)).collect()
    }

    pub fn is_chosen(&mut self, id: TaskId) -> bool {
        let is_in_workload = self.chosen.contains(&id.pid);
        if self.thread_selectors.is_empty() {
            return is_in_workload && id.tid != 0;
        }
        let task = Task { tid: id.tid, name: self.names.name(id).to_owned(), ..Task::default() };
        let is_selected = self.thread_selectors.iter().any(|own| selector::matches_thread(own, &task));
        is_selected && (is_in_workload || !self.has_named_process) && id.tid != 0
    }

    /// If the user has named no workload, any task may turn out to be it.
    pub fn may_be_workload(&mut self, id: TaskId) -> bool {
        self.is_chosen(id) || (!self.has_named_process && self.thread_selectors.is_empty())
    }

    /// From here on, its exit is recorded.
    pub fn task(&mut self, id: TaskId) -> Task {
        let chosen = self.is_chosen(id);
        let name = self.names.name(id).to_owned();
        let known = self.seen.entry(id.tid).or_default();
        if id.tid != 0 && id.tid != Task::EXITING {
            scheduling::update(known, &self.root, id, &name);
        }
        let mut task = Task { pid: id.pid, tid: id.tid, name, chosen, scheduling: known.clone() };
        if self.may_be_workload(id) && task.scheduling.policy == Policy::Normal {
            self.look_up_quota(id, &mut task.scheduling);
        }
        task
    }

    /// If the task has exited, what was read earlier stands.
    fn look_up_quota(&mut self, id: TaskId, known: &mut Scheduling) {
        self.quota_lookups += 1;
        if self.quota_lookups <= MOST_QUOTA_LOOKUPS
            && let Some(cgroups) = task_files::cgroups(&self.root, id)
        {
            let (quota, throttled) = self.quotas.of_task(&cgroups, clock::now()).unzip();
            (known.quota, known.throttled) = (quota, throttled.flatten());
            self.seen.insert(id.tid, known.clone());
        }
    }

    pub fn index(&mut self, id: TaskId) -> u32 {
        if let Some(&index) = self.indices.get(&id.tid) {
            return index;
        }
        let index = self.trace.tasks.len() as u32;
        let task = self.task(id);
        self.trace.tasks.push(task);
        self.indices.insert(id.tid, index);
        index
    }

    /// The task that `index` has given this place.
    pub fn listed(&self, index: u32) -> &Task {
        &self.trace.tasks[index as usize]
    }

    /// Where the user has named no workload, a real-time program will be taken for it.
    pub fn is_likely_workload(&self, task: &Task) -> bool {
        let is_named = self.has_named_process || !self.thread_selectors.is_empty();
        task.chosen || (!is_named && task.scheduling.is_real_time() && !task.scheduling.is_kernel_thread)
    }

    pub fn runs_softirqs(&mut self, tid: Pid) -> bool {
        let id = self.id_of(tid);
        // Only a task with such a name is worth looking up.
        self.names.name(id).contains('/') && {
            let index = self.index(id);
            self.listed(index).runs_softirqs()
        }
    }

    fn id_of(&mut self, tid: Pid) -> TaskId {
        let look_up = || task_files::process_of(&self.root, tid).unwrap_or(tid);
        TaskId { pid: *self.processes.entry(tid).or_insert_with(look_up), tid }
    }

    pub fn index_of_thread(&mut self, tid: Pid) -> u32 {
        let id = self.id_of(tid);
        self.index(id)
    }

    pub fn name_index(&mut self, name: &str) -> u32 {
        if let Some(&index) = self.name_indices.get(name) {
            return index;
        }
        let index = self.trace.names.len() as u32;
        self.trace.names.push(name.to_owned());
        self.name_indices.insert(name.to_owned(), index);
        index
    }

    pub fn is_newborn(&self, tid: Pid) -> bool {
        self.newborn.contains(&tid)
    }

    /// Earlier records are of our own set-up.
    pub fn has_started(&self, at: Nanos) -> bool {
        at >= self.start
    }

    pub fn add_event(&mut self, at: Nanos, cpu: CpuId, what: EventKind) {
        self.trace.events.push(Event { at: at.saturating_sub(self.start), cpu, what });
    }

    pub fn add_record(&mut self, TimedRecord { at, cpu, record, .. }: TimedRecord) {
        self.names.learn(at, &record);
        if let RingRecord::Exited(id) = record {
            self.exited.push(id.tid);
            self.newborn.remove(&id.tid);
        }
        match record {
            RingRecord::Switch { from, to, departure } if at >= self.start => {
                let what = EventKind::Switch { from: self.index(from), to: self.index(to), departure };
                self.add_event(at, cpu, what);
                self.waiting.remove(&from.tid);
                self.waiting.remove(&to.tid);
                self.newborn.remove(&to.tid);
                if departure != Departure::Blocked && from.tid != 0 && from.tid != Task::EXITING {
                    self.waiting.insert(from.tid, Waiter { id: from, cpu });
                }
            }
            RingRecord::Switch { to, .. } => _ = self.newborn.remove(&to.tid),
            // Its next switch lists the task again, under the new name.
            RingRecord::Renamed { task, .. } => {
                self.indices.remove(&task.tid);
                if !self.thread_selectors.is_empty() && self.seen.contains_key(&task.tid) {
                    let task = self.index(task);
                    self.add_event(at, cpu, EventKind::Renamed { task });
                }
            }
            RingRecord::Forked { child, parent } => {
                self.indices.remove(&child.tid);
                self.processes.insert(child.tid, child.pid);
                self.newborn.insert(child.tid);
                if self.chooses_children && self.chosen.contains(&parent.pid) {
                    self.chosen.insert(child.pid);
                } else if child.pid == child.tid && parent.pid != std::process::id() {
                    // The id of a process that exited is in use again.
                    self.chosen.remove(&child.pid);
                }
            }
            RingRecord::Exited(id) if id.tid != 0 && self.seen.contains_key(&id.tid) => {
                let task = self.index(id);
                self.add_event(at, cpu, EventKind::Exit { task });
                self.seen.remove(&id.tid);
                self.waiting.remove(&id.tid);
            }
            RingRecord::Lost(records @ 1..) => self.add_event(at, cpu, EventKind::Lost { records }),
            _ => {}
        }
    }

    /// A task that was preempted and then moved away never comes back to end its wait. On another watched CPU its wait
    /// goes on, and a record will end it.
    pub fn look_for_moves(&mut self, now: Nanos, watched: &CpuSet) {
        for (tid, waiter) in std::mem::take(&mut self.waiting) {
            match TaskStat::read(&self.root, waiter.id) {
                Some(stat) if !watched.contains(stat.cpu) => {
                    let task = self.index(waiter.id);
                    self.add_event(now, waiter.cpu, EventKind::Moved { task });
                }
                Some(_) => {
                    self.waiting.insert(tid, waiter);
                }
                None => {}
            }
        }
    }

    /// Hands over the trace so far, and begins the next.
    pub fn take(&mut self, now: Nanos) -> Trace {
        self.indices.clear();
        self.name_indices.clear();
        for tid in self.exited.drain(..) {
            self.processes.remove(&tid);
        }
        if self.processes.len() > MOST_REMEMBERED {
            self.processes.clear();
            self.newborn.clear();
        }
        self.quota_lookups = 0;
        // A task still switches for a moment after its exit record, and needs its name until then.
        self.names.forget_exited(now.saturating_sub(SECOND / 4));
        if self.seen.len() + self.chosen.len() > MOST_REMEMBERED {
            let exists = |pid: &Pid| task_files::exists(&self.root, *pid);
            self.seen.retain(|tid, _| exists(tid));
            self.chosen.retain(exists);
        }
        let next = Trace { sequence: self.trace.sequence + 1, ..Trace::default() };
        Trace { until: now.saturating_sub(self.start), ..std::mem::replace(&mut self.trace, next) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{collect::watch::rings::Source, testing::FakeRoot};

    #[test]
    fn a_thread_that_wakes_another_as_it_exits_keeps_its_process() {
        let root = FakeRoot::empty();
        let mut builder = TraceBuilder::new(&root.dir(), 0, &[], &[]);
        let (parent, child) = (TaskId { pid: 7, tid: 7 }, TaskId { pid: 7, tid: 8 });
        for record in [RingRecord::Forked { child, parent }, RingRecord::Exited(child)] {
            builder.add_record(TimedRecord { at: 1, cpu: 0, source: Source::Names, record });
        }
        let index = builder.index_of_thread(child.tid);
        assert_eq!(builder.listed(index).pid, 7);
    }

    #[test]
    fn a_thread_that_has_run_just_before_the_start_is_no_newborn() {
        let root = FakeRoot::empty();
        let mut builder = TraceBuilder::new(&root.dir(), 100, &[], &[]);
        let (parent, child) = (TaskId { pid: 7, tid: 7 }, TaskId { pid: 7, tid: 8 });
        let mut is_newborn_after = |at, record| {
            builder.add_record(TimedRecord { at, cpu: 0, source: Source::Switches, record });
            builder.is_newborn(child.tid)
        };
        assert!(is_newborn_after(98, RingRecord::Forked { child, parent }));
        assert!(!is_newborn_after(99, RingRecord::Switch { from: parent, to: child, departure: Departure::Blocked }));
    }
}
