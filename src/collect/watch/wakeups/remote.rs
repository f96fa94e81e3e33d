//! Traces the CPUs that are not watched, each only while the workload depends on a task there, and follows the
//! workload's own lower threads.
//!
//! The watch has switch records and these tracepoints open all along. To open more of them therefore patches no code,
//! and interrupts only the CPU that they are for.

use super::{
    dependencies::{Dependencies, Dependency},
    lower_threads::{LowerThreads, ThreadOnCpu},
    tracepoints::{Kind, TaskFilter},
};
use crate::{
    base::units::{Nanos, SECOND},
    collect::{
        clock,
        cpu_roles::CpuRoles,
        perf::{
            ring::{RingRecord, Stamp},
            tracefs::Tracepoint,
            tracepoint_ring,
        },
        proc::task_files,
        watch::{
            rings::{self, CpuRing, SMALL_RING, Source, TimedRecord},
            trace_builder::TraceBuilder,
        },
    },
    machine::{CpuId, CpuSet, SysDir},
    sample::{
        Pid,
        trace::{EventKind, RemoteTracing, Task},
    },
};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

const MOST_CPUS: usize = 8;
const MOST_TASKS: usize = 64;
/// Half of this is 8,192 switches.
const SWITCH_RING: usize = 1 << 20;
/// A plan reads `/proc` and may open a ring on each CPU, so a storm of records must not bring one with each drain.
/// The pause between two doubles from the first length to the second.
const PAUSES: (Nanos, Nanos) = (SECOND / 100, SECOND / 2);

struct Change {
    cpu: CpuId,
    tracing: RemoteTracing,
    /// The task for which the CPU is wanted.
    tid: Option<Pid>,
}

pub struct RemoteTracer {
    root: SysDir,
    roles: CpuRoles,
    dependencies: Dependencies,
    lower_threads: LowerThreads,
    /// The CPUs that are wanted.
    cpus: BTreeMap<CpuId, RemoteTracing>,
    followed: BTreeSet<ThreadOnCpu>,
    /// What each CPU's ring of some tasks was opened for.
    filters: BTreeMap<CpuId, TaskFilter>,
    /// Those that no trace has yet, with their times, oldest first.
    changes: VecDeque<(Nanos, Change)>,
    /// The CPUs that are traced, as of the latest record.
    announced: BTreeSet<CpuId>,
    planned_at: Nanos,
    pause: Nanos,
}

fn traceable(roles: &CpuRoles) -> CpuSet {
    roles.online.without(&roles.watched).without(&roles.hands_off)
}

impl RemoteTracer {
    pub fn new(root: &SysDir, roles: &CpuRoles) -> Self {
        Self {
            root: root.clone(),
            roles: roles.clone(),
            dependencies: Dependencies::default(),
            lower_threads: LowerThreads::default(),
            cpus: BTreeMap::new(),
            followed: BTreeSet::new(),
            filters: BTreeMap::new(),
            changes: VecDeque::new(),
            announced: BTreeSet::new(),
            planned_at: 0,
            pause: PAUSES.0,
        }
    }

    pub fn may_trace_any(&self) -> bool {
        !traceable(&self.roles).is_empty()
    }

    pub fn is_watched(&self, cpu: CpuId) -> bool {
        self.roles.watched.contains(cpu)
    }

    pub fn wants_wakings_of(&self, tid: Pid) -> bool {
        self.filters.values().any(|filter| filter.woken.contains(&tid))
    }

    /// `waker` is the task that ran on `cpu`. Only a thread that sleeps on a watched CPU `is_workload`.
    pub fn note_waking(&mut self, at: Nanos, cpu: CpuId, woken: &Task, is_workload: bool, waker: Option<&Task>) {
        if is_workload {
            self.lower_threads.note_watched(woken);
        }
        if let Some(waker) = waker
            && waker.pid != std::process::id()
            && !waker.is_migration_thread()
            && let Some(steps) = if is_workload { Some(0) } else { self.dependencies.steps_to(woken.tid, at) }
        {
            self.dependencies.note(at, Dependency { tid: waker.tid, cpu, steps: steps + 1 });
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
        let traceable = traceable(&self.roles);
        let mut wanted = self.dependencies.current(now, |tid| task_files::exists(&self.root, tid));
        wanted.retain(|own| traceable.contains(own.cpu));
        wanted.truncate(MOST_TASKS);
        let mut changes = self.plan_cpus(&wanted, rings);
        let mut followed = self.lower_threads.find(&self.root, &traceable, now);
        let mut old = self.replace_filters(self.filters_for(&wanted, &followed), tracepoints, rings);
        old.extend(rings.extract_if(.., |own| own.source == Source::RemoteSwitches && !self.is_traced(own.cpu)));

        followed.retain(|thread| rings.iter().any(|own| own.source == Source::RemoteTasks && own.cpu == thread.cpu));
        let begun = followed.difference(&self.followed).map(|thread| (thread, RemoteTracing::Followed));
        let ended = self.followed.difference(&followed).map(|thread| (thread, RemoteTracing::Unfollowed));
        for (&ThreadOnCpu { tid, cpu }, tracing) in begun.chain(ended) {
            changes.push(Change { cpu, tracing, tid: Some(tid) });
        }
        self.followed = followed;
        // The old rings and the new ones are all open at this time, so that nothing falls between.
        let at = clock::now();
        self.changes.extend(changes.into_iter().map(|change| (at, change)));
        rings::drain(old.iter_mut().map(CpuRing::as_mut), records);
    }

    fn is_traced(&self, cpu: CpuId) -> bool {
        self.cpus.get(&cpu) == Some(&RemoteTracing::Begun)
    }

    /// Opens a ring of switches on the CPUs of the nearest dependencies.
    fn plan_cpus(&mut self, wanted: &[Dependency], rings: &mut Vec<CpuRing>) -> Vec<Change> {
        let mut changes = Vec::new();
        let before = std::mem::take(&mut self.cpus);
        for &Dependency { tid, cpu, .. } in wanted {
            if self.cpus.contains_key(&cpu) {
                continue;
            }
            let was = before.get(&cpu).copied();
            let mut tracing = RemoteTracing::Begun;
            if self.cpus.len() >= MOST_CPUS {
                tracing = RemoteTracing::TooManyCpus;
            } else if was != Some(RemoteTracing::Begun) {
                let open = |size| rings::open_ring(cpu, true, size);
                match open(SWITCH_RING).or_else(|_| open(SMALL_RING)) {
                    Ok(ring) => rings.push(CpuRing { cpu, source: Source::RemoteSwitches, ring }),
                    Err(_) => tracing = RemoteTracing::Refused,
                }
            }
            if was != Some(tracing) {
                changes.push(Change { cpu, tracing, tid: Some(tid) });
            }
            self.cpus.insert(cpu, tracing);
        }
        let ended = before.into_keys().filter(|cpu| !self.cpus.contains_key(cpu));
        changes.extend(ended.map(|cpu| Change { cpu, tracing: RemoteTracing::Ended, tid: None }));
        changes
    }

    /// A task can be woken from any CPU. One that is traced has every switch in another ring.
    fn filters_for(&self, wanted: &[Dependency], followed: &BTreeSet<ThreadOnCpu>) -> BTreeMap<CpuId, TaskFilter> {
        let wakers = wanted.iter().filter(|own| self.is_traced(own.cpu));
        let tasks = wakers.map(|own| ThreadOnCpu { tid: own.tid, cpu: own.cpu }).chain(followed.iter().copied());
        let (woken, cpus): (BTreeSet<Pid>, Vec<CpuId>) = tasks.map(|own| (own.tid, own.cpu)).unzip();
        let mut filters = BTreeMap::new();
        for cpu in self.roles.housekeeping.iter().chain(cpus).filter(|_| !woken.is_empty()) {
            let switched = followed.iter().filter(|own| own.cpu == cpu && !self.is_traced(cpu)).map(|own| own.tid);
            filters.insert(cpu, TaskFilter { woken: woken.clone(), switched: switched.collect() });
        }
        filters
    }

    /// An event's filter cannot be changed. This returns the rings that are no longer wanted, still open.
    fn replace_filters(
        &mut self,
        filters: BTreeMap<CpuId, TaskFilter>,
        tracepoints: &[Tracepoint<Kind>],
        rings: &mut Vec<CpuRing>,
    ) -> Vec<CpuRing> {
        let has_changed = |cpu| filters.get(&cpu) != self.filters.get(&cpu);
        let old = rings.extract_if(.., |own| own.source == Source::RemoteTasks && has_changed(own.cpu)).collect();
        for (&cpu, filter) in filters.iter().filter(|(cpu, _)| has_changed(**cpu)) {
            let open = |size| tracepoint_ring::open(cpu, &filter.subscriptions(tracepoints), Stamp::Time, size);
            let size = if filter.switched.is_empty() { SMALL_RING } else { SWITCH_RING };
            // Without this ring, a trail ends at a waking that came from there.
            if let Ok(ring) = open(size).or_else(|_| open(SMALL_RING)) {
                rings.push(CpuRing { cpu, source: Source::RemoteTasks, ring });
            }
        }
        self.filters = filters;
        old
    }

    /// Adds the changes up to a time to the trace, where they take their place among the records.
    pub fn announce(&mut self, until: Nanos, builder: &mut TraceBuilder) {
        let due = self.changes.partition_point(|(at, _)| *at <= until);
        for (at, Change { cpu, tracing, tid }) in self.changes.drain(..due) {
            match tracing {
                RemoteTracing::Begun => _ = self.announced.insert(cpu),
                RemoteTracing::Followed | RemoteTracing::Unfollowed => {}
                _ => _ = self.announced.remove(&cpu),
            }
            let task = tid.map(|tid| builder.index_of_thread(tid));
            builder.add_event(at, cpu, EventKind::Remote { tracing, task });
        }
    }

    /// Which of a CPU's rings counts for its switches. While one takes over from the other, both have them.
    pub fn source_of_switches(&self, cpu: CpuId) -> Source {
        if self.announced.contains(&cpu) { Source::RemoteSwitches } else { Source::RemoteTasks }
    }

    /// Takes the switches of the traced CPUs, and the losses of all its rings.
    pub fn add_record(&mut self, at: Nanos, cpu: CpuId, record: &RingRecord, builder: &mut TraceBuilder) {
        match *record {
            RingRecord::Switch { from, to, departure } if self.announced.contains(&cpu) => {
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

    /// CPU 3 is watched, and 2 is hands-off.
    fn tracer() -> RemoteTracer {
        let (online, housekeeping) = ((0..4).collect(), (0..2).collect());
        let roles = CpuRoles {
            online,
            housekeeping,
            watched: CpuSet::one(3),
            hands_off: CpuSet::one(2),
            ..CpuRoles::default()
        };
        RemoteTracer::new(&SysDir::new("/"), &roles)
    }

    #[test]
    fn a_cpu_that_is_watched_or_hands_off_is_never_traced() {
        assert_eq!(traceable(&tracer().roles).to_string(), "0-1");
    }

    #[test]
    fn only_the_cpu_of_a_followed_thread_records_its_switches_and_not_twice() {
        let mut tracer = tracer();
        let followed = BTreeSet::from([ThreadOnCpu { tid: 7, cpu: 1 }]);
        let filter = |switched: &[Pid]| TaskFilter { woken: [7].into(), switched: switched.iter().copied().collect() };
        assert_eq!(tracer.filters_for(&[], &followed), [(0, filter(&[])), (1, filter(&[7]))].into());
        tracer.cpus.insert(1, RemoteTracing::Begun);
        assert_eq!(tracer.filters_for(&[], &followed), [(0, filter(&[])), (1, filter(&[]))].into());
        assert!(tracer.filters_for(&[], &BTreeSet::new()).is_empty());
    }
}
