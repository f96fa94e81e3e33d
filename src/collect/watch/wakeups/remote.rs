//! Traces the CPUs that are not watched, each only while the workload depends on a task there.
//!
//! The watch has switch records and these tracepoints open all along. To open more of them therefore patches no code,
//! and interrupts only the CPU that they are for.

use super::{
    dependencies::{Dependencies, Dependency, MOST_STEPS},
    tracepoints::{self, Kind},
};
use crate::{
    base::units::{Nanos, SECOND},
    collect::{
        clock,
        cpu_roles::CpuRoles,
        perf::{
            ring::{RingRecord, TaskId},
            tracefs::Tracepoint,
            tracepoint_ring,
        },
        proc::task_files::{self, TaskStat},
        watch::{
            rings::{self, CpuRing, SMALL_RING, Source, TimedRecord},
            trace_builder::TraceBuilder,
        },
    },
    machine::{CpuId, CpuSet, SysDir},
    sample::{
        Pid,
        trace::{EventKind, Policy, RemoteTracing},
    },
};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

const MOST_CPUS: usize = 8;
const MOST_TASKS: usize = 64;
const MOST_PROCESSES: usize = 16;
/// Half of this is 8,192 switches.
const SWITCH_RING: usize = 1 << 20;
/// A plan reads `/proc` and may open a ring on each CPU, so a storm of records must not bring one with each drain.
/// The pause between two doubles from the first length to the second.
const PAUSES: (Nanos, Nanos) = (SECOND / 100, SECOND / 2);

struct Change {
    at: Nanos,
    cpu: CpuId,
    tracing: RemoteTracing,
    /// The task for which the CPU is wanted.
    tid: Option<Pid>,
}

pub struct RemoteTracer {
    root: SysDir,
    roles: CpuRoles,
    dependencies: Dependencies,
    /// The workload's processes, each with the highest real-time priority of a watched thread.
    real_time: BTreeMap<Pid, u32>,
    /// The CPUs that are wanted.
    cpus: BTreeMap<CpuId, RemoteTracing>,
    /// The tasks whose wakings and moves are traced.
    tasks: BTreeSet<Pid>,
    /// Those that no trace has yet, oldest first.
    changes: VecDeque<Change>,
    planned_at: Nanos,
    pause: Nanos,
}

/// The nearest dependencies that may be traced, as far as the limit on tasks allows.
fn traceable(mut dependencies: Vec<Dependency>, roles: &CpuRoles) -> Vec<Dependency> {
    dependencies.retain(|own| !roles.watched.contains(own.cpu) && !roles.hands_off.contains(own.cpu));
    dependencies.truncate(MOST_TASKS);
    dependencies
}

impl RemoteTracer {
    pub fn new(root: &SysDir, roles: &CpuRoles) -> Self {
        Self {
            root: root.clone(),
            roles: roles.clone(),
            dependencies: Dependencies::default(),
            real_time: BTreeMap::new(),
            cpus: BTreeMap::new(),
            tasks: BTreeSet::new(),
            changes: VecDeque::new(),
            planned_at: 0,
            pause: PAUSES.0,
        }
    }

    pub fn may_trace_any(&self) -> bool {
        !self.roles.online.without(&self.roles.watched).without(&self.roles.hands_off).is_empty()
    }

    pub fn is_watched(&self, cpu: CpuId) -> bool {
        self.roles.watched.contains(cpu)
    }

    /// `woken` and `waker` are indices of tasks in the trace, and the waker ran on `cpu`.
    pub fn note_waking(&mut self, at: Nanos, cpu: CpuId, woken: u32, waker: Option<u32>, builder: &TraceBuilder) {
        let woken = builder.listed(woken);
        let is_workload = builder.is_likely_workload(woken);
        if is_workload
            && let Policy::RealTime { priority } = woken.scheduling.policy
            && self.real_time.len() < MOST_PROCESSES
        {
            let highest = self.real_time.entry(woken.pid).or_default();
            *highest = priority.max(*highest);
        }
        if let Some(waker) = waker.map(|index| builder.listed(index))
            && waker.pid != std::process::id()
            && !waker.is_migration_thread()
            && let Some(steps) = if is_workload { Some(0) } else { self.dependencies.steps_to(woken.tid, at) }
        {
            self.dependencies.note(at, Dependency { tid: waker.tid, cpu, steps: steps + 1 });
        }
    }

    /// A priority inversion may come once in a night, so the threads that could cause one count before they have woken
    /// anybody. A main thread is left out, as most only wait for the others.
    fn note_lower_threads(&mut self, now: Nanos) {
        self.real_time.retain(|&pid, _| task_files::exists(&self.root, pid));
        for (&pid, &priority) in &self.real_time {
            for tid in task_files::thread_ids(&self.root, pid).into_iter().filter(|&tid| tid != pid).take(MOST_TASKS) {
                // In `stat`, the real-time priority 1 is -2.
                if let Some(thread) = TaskStat::read(&self.root, TaskId { pid, tid })
                    && thread.priority > -1 - i64::from(priority)
                {
                    self.dependencies.note(now, Dependency { tid, cpu: thread.cpu, steps: MOST_STEPS });
                }
            }
        }
    }

    /// Opens and closes rings to suit the dependencies. Call it just after a drain that began at `now`.
    pub fn plan(
        &mut self,
        now: Nanos,
        tracepoints: &[Tracepoint<Kind>],
        rings: &mut Vec<CpuRing>,
        records: &mut Vec<TimedRecord>,
    ) {
        if now < self.planned_at + self.pause {
            return;
        }
        (self.planned_at, self.pause) = (now, PAUSES.1.min(2 * self.pause));
        self.note_lower_threads(now);
        let wanted = traceable(self.dependencies.current(now, |tid| task_files::exists(&self.root, tid)), &self.roles);
        let traced = self.plan_cpus(now, &wanted, rings);
        let tasks = wanted.iter().filter(|own| traced.contains(own.cpu)).map(|own| own.tid).collect();
        if tasks == self.tasks {
            return;
        }
        self.tasks = tasks;
        // A filter cannot be changed. The old rings stay until the new ones are open, so that nothing falls between.
        let mut old: Vec<CpuRing> = rings.extract_if(.., |own| own.source == Source::RemoteWakings).collect();
        let subscriptions = tracepoints::of_tasks(tracepoints, &self.tasks);
        for cpu in self.roles.housekeeping.union(&traced).iter().filter(|_| !self.tasks.is_empty()) {
            // Without this ring, a trail ends at a waking that came from there.
            if let Ok(ring) = tracepoint_ring::open(cpu, &subscriptions, SMALL_RING) {
                rings.push(CpuRing { cpu, source: Source::RemoteWakings, ring });
            }
        }
        rings::drain(old.iter_mut().map(CpuRing::as_mut), records);
    }

    /// Returns the CPUs that are traced.
    fn plan_cpus(&mut self, now: Nanos, wanted: &[Dependency], rings: &mut Vec<CpuRing>) -> CpuSet {
        let mut nearest: Vec<&Dependency> = Vec::new();
        for dependency in wanted {
            if nearest.iter().all(|own| own.cpu != dependency.cpu) {
                nearest.push(dependency);
            }
        }
        let fits = |cpu| nearest.iter().take(MOST_CPUS).any(|own| own.cpu == cpu);
        rings.retain(|own| own.source != Source::RemoteSwitches || fits(own.cpu));
        let before = std::mem::take(&mut self.cpus);
        for &cpu in before.keys().filter(|&&cpu| nearest.iter().all(|own| own.cpu != cpu)) {
            self.changes.push_back(Change { at: now, cpu, tracing: RemoteTracing::Ended, tid: None });
        }
        for &&Dependency { tid, cpu, .. } in &nearest {
            let was = before.get(&cpu).copied();
            let (mut tracing, mut at) = (RemoteTracing::Begun, now);
            if !fits(cpu) {
                tracing = RemoteTracing::TooManyCpus;
            } else if was != Some(RemoteTracing::Begun) {
                let open = |size| rings::open_ring(cpu, true, size);
                match open(SWITCH_RING).or_else(|_| open(SMALL_RING)) {
                    Ok(ring) => rings.push(CpuRing { cpu, source: Source::RemoteSwitches, ring }),
                    Err(_) => tracing = RemoteTracing::Refused,
                }
                at = clock::now();
            }
            if was != Some(tracing) {
                self.changes.push_back(Change { at, cpu, tracing, tid: Some(tid) });
            }
            self.cpus.insert(cpu, tracing);
        }
        self.changes.make_contiguous().sort_by_key(|change| change.at);
        self.cpus.iter().filter(|(_, tracing)| **tracing == RemoteTracing::Begun).map(|(&cpu, _)| cpu).collect()
    }

    /// Adds the changes up to a time to the trace, where they take their place among the records.
    pub fn announce(&mut self, until: Nanos, builder: &mut TraceBuilder) {
        let due = self.changes.partition_point(|change| change.at <= until);
        for Change { at, cpu, tracing, tid } in self.changes.drain(..due) {
            let task = tid.map(|tid| builder.index_of_thread(tid));
            builder.add_event(at, cpu, EventKind::Remote { tracing, task });
        }
    }

    /// Takes the switches of the traced CPUs, and the losses of all its rings.
    pub fn add_record(&mut self, at: Nanos, cpu: CpuId, record: &RingRecord, builder: &mut TraceBuilder) {
        match *record {
            RingRecord::Switch { from, to, departure } => {
                let what = EventKind::Switch { from: builder.index(from), to: builder.index(to), departure };
                builder.add_event(at, cpu, what);
            }
            RingRecord::Lost(records @ 1..) => builder.add_event(at, cpu, EventKind::Lost { records }),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpu_that_is_watched_or_hands_off_is_never_traced_for_a_waker() {
        let roles = CpuRoles { watched: CpuSet::one(3), hands_off: CpuSet::one(2), ..CpuRoles::default() };
        let on = |cpu| Dependency { tid: 7, cpu, steps: 1 };
        assert_eq!(traceable(vec![on(3), on(2), on(1)], &roles), [on(1)]);
    }
}
