//! Counts for tasks: each CPU writes its group's totals at each switch, for as long as its budget allows.

mod budget;
mod slices;

use super::accounting::{process_times::AccountedProcess, thread_times::AccountedThread};
use crate::{
    base::units::Nanos,
    collect::{
        clock,
        counters::{groups::CpuCounters, reader::GroupReader},
        perf::{
            ring::{RingRecord, TaskId},
            ring_size::{RingScale, is_out_of_locked_memory, shrink_to_fit},
        },
        proc::names::TaskNames,
    },
    machine::{CpuId, Machine},
    sample::{Counts, Plan, Reason, Sample, Subject, TaskSample},
};
use budget::Budget;
use slices::{Slices, TaskUsage};
use std::collections::BTreeMap;

/// We are woken when half of it is written, so a storm runs for some 250 switches before we can stop counting it.
const RING_BYTES: usize = 64 << 10;
/// Without a budget, a ring must hold a storm. This is within the locked memory that every user has for each CPU.
const LARGE_RING_BYTES: usize = 256 << 10;
/// Each wake-up polls every ring, so a large machine's are left alone after one, for this long for each CPU.
const REST_PER_CPU: Nanos = 40_000;
/// A shorter rest is not worth the wake-up that ends it.
const SHORTEST_REST: Nanos = 1_000_000;
/// A fair scheduler ends a slice before this if another task waits.
const LONGEST_SHARED_SLICE: Nanos = 50_000_000;

struct SampledCpu {
    /// Index into the plan's placements.
    placement: usize,
    group: usize,
    switches_place: usize,
    cpu: CpuId,
    /// `--tasks` has none.
    budget: Option<Budget>,
    ring_bytes: usize,
    slices: Slices,
    /// Why it writes nothing now.
    stopped: Option<Reason>,
    has_lost_records: bool,
}

pub struct SwitchSampling {
    cpus: Vec<SampledCpu>,
    drained_at: Nanos,
}

impl SampledCpu {
    fn resume(&mut self, reader: &mut GroupReader) {
        self.stopped = match reader.start_sampling(self.ring_bytes) {
            Ok(totals) => {
                self.slices.resume(clock::now(), totals);
                None
            }
            Err(error) if is_out_of_locked_memory(&error) => Some(Reason::NoLockedMemory),
            Err(error) if error.raw_os_error() == Some(libc::EMFILE) => Some(Reason::NoDescriptors),
            Err(_) => Some(Reason::Unreadable),
        };
    }

    fn drain(&mut self, reader: &mut GroupReader, about_names: &mut Vec<(Nanos, RingRecord)>) {
        let Some(ring) = reader.ring() else { return };
        let mut switches = 0;
        ring.drain(|at, record| {
            self.slices.follow(at, &record);
            match record {
                RingRecord::Sample { .. } => switches += 1,
                RingRecord::Lost(records) => {
                    switches += records;
                    self.has_lost_records = true;
                }
                _ => about_names.push((at, record)),
            }
        });
        let Some(budget) = &mut self.budget else { return };
        budget.spend(switches, clock::now());
        if self.stopped.is_none() && budget.is_overdrawn() {
            reader.stop_sampling();
            self.slices.pause();
            self.stopped = Some(Reason::OverBudget);
        }
    }

    /// Credits the task that had the CPU at `read_at`, when its group gave `totals`. No switch has been written since,
    /// so that task was among the `runnable` threads, which were looked up in between.
    fn end_interval(&mut self, runnable: &[&AccountedThread], read_at: Nanos, totals: &Counts, waited: Nanos) {
        let Some(length) = self.slices.open_since().and_then(|since| read_at.checked_sub(since)) else { return };
        let owner = likely_owner(runnable, &self.slices, length);
        // A short slice of doubtful owner is left open, and the next switch names the owner.
        if length >= LONGEST_SHARED_SLICE || (owner.is_some() && runnable.len() == 1) {
            self.slices.end_slice(owner.unwrap_or_default(), read_at, &totals.values, waited);
        }
    }

    /// Leaves out an id that two tasks had in this interval. The accounting knows the later one.
    fn take_tasks(&mut self, names: &mut TaskNames, tasks: &mut Vec<TaskSample>) {
        for (tid, TaskUsage { pid, first_seen, switches, counts }) in self.slices.tasks.drain() {
            if names.fork_of(tid).is_some_and(|fork| fork.at > first_seen) {
                continue;
            }
            tasks.push(TaskSample {
                pid,
                tid,
                name: names.name(TaskId { pid, tid }).to_owned(),
                process_name: names.of_process(pid).to_owned(),
                cpu: self.cpu,
                run_time: counts.enabled,
                switches,
                readings: vec![(self.group, Ok(counts))],
                ..TaskSample::default()
            });
        }
    }
}

/// Which of a CPU's runnable threads has had it for the last `length` of time.
fn likely_owner(runnable: &[&AccountedThread], slices: &Slices, length: Nanos) -> Option<TaskId> {
    let uncounted = |thread: &AccountedThread| {
        let counted = slices.tasks.get(&thread.stat.id.tid).map_or(0, |usage| usage.counts.enabled);
        thread.usage.run_time.saturating_sub(counted)
    };
    // A real-time task runs before all others.
    let owner = runnable.iter().max_by_key(|thread| (-thread.stat.priority.min(0), uncounted(thread)))?;
    // One with less time to show for it only waits, perhaps for a task outside our pid namespace.
    (uncounted(owner) >= length / 2).then_some(owner.stat.id)
}

impl SwitchSampling {
    pub fn start(machine: &Machine, plan: &Plan, counters: &mut CpuCounters) -> Self {
        let has_budget = plan.subject != Subject::CpusAndTasks;
        let mut sampling = Self { cpus: Vec::new(), drained_at: 0 };
        let largest = if has_budget { RING_BYTES } else { LARGE_RING_BYTES };
        let open = |scale: RingScale| {
            // The rings of the last attempt must give their memory back first.
            sampling.stop(counters);
            for (placement, (index, group, cpu)) in plan.placements().enumerate() {
                let Ok(reader) = &mut counters.readers[placement] else { continue };
                let Some(switches_place) = group.position("context_switches") else { continue };
                let mut sampled = SampledCpu {
                    placement,
                    group: index,
                    switches_place,
                    cpu,
                    budget: has_budget
                        .then(|| Budget::new(budget::switch_cost(&machine.processor, group), clock::now())),
                    ring_bytes: scale.of(largest),
                    slices: Slices::new(switches_place),
                    stopped: None,
                    has_lost_records: false,
                };
                sampled.resume(reader);
                sampling.cpus.push(sampled);
            }
            sampling.lacks_locked_memory()
        };
        shrink_to_fit(largest, open, |&lacks_memory| lacks_memory);
        sampling
    }

    /// The groups count on as they did before the start.
    pub fn stop(&mut self, counters: &mut CpuCounters) {
        for sampled in self.cpus.drain(..) {
            if let Ok(reader) = &mut counters.readers[sampled.placement] {
                reader.close_ring();
            }
        }
    }

    pub fn lacks_locked_memory(&self) -> bool {
        self.cpus.iter().any(|sampled| sampled.stopped == Some(Reason::NoLockedMemory))
    }

    /// Until when the rings are not to be polled, if they are not now.
    pub fn rests_until(&self) -> Option<Nanos> {
        // Without a budget no record is to be lost, whatever that costs.
        let rest = REST_PER_CPU * self.cpus.iter().filter(|sampled| sampled.budget.is_some()).count() as Nanos;
        Some(self.drained_at + rest).filter(|&end| rest >= SHORTEST_REST && clock::now() < end)
    }

    pub fn drain(&mut self, counters: &mut CpuCounters, names: &mut TaskNames) {
        let mut about_names = Vec::new();
        for sampled in &mut self.cpus {
            if let Ok(reader) = &mut counters.readers[sampled.placement] {
                sampled.drain(reader, &mut about_names);
            }
        }
        names.learn_all(about_names);
        self.drained_at = clock::now();
    }

    /// Adds the counted tasks to `sample`, whose groups were read at `read_at`, and `accounted` after that. Returns
    /// for each sampled CPU why some of the interval was not counted there, if it was not.
    pub fn finish(
        &mut self,
        counters: &mut CpuCounters,
        names: &mut TaskNames,
        accounted: &[AccountedProcess],
        read_at: Nanos,
        sample: &mut Sample,
    ) -> BTreeMap<CpuId, Option<Reason>> {
        self.drain(counters, names);
        let mut runnable = BTreeMap::<CpuId, Vec<&AccountedThread>>::new();
        for thread in accounted.iter().flat_map(|process| &process.threads).filter(|thread| thread.stat.is_runnable) {
            runnable.entry(thread.stat.cpu).or_default().push(thread);
        }
        let mut gaps = BTreeMap::new();
        for sampled in &mut self.cpus {
            gaps.insert(sampled.cpu, sampled.stopped);
            if let (Ok(reader), Some(Ok(counts))) =
                (&mut counters.readers[sampled.placement], sample.readings.get(sampled.placement))
            {
                let runnable = runnable.remove(&sampled.cpu).unwrap_or_default();
                sampled.end_interval(&runnable, read_at, &reader.totals, counts.enabled.saturating_sub(counts.running));
                let switches = counts.scaled(sampled.switches_place).unwrap_or(f64::INFINITY);
                let is_affordable = |budget: &Budget| budget.affords(switches, sample.interval);
                if sampled.stopped == Some(Reason::OverBudget) && sampled.budget.as_ref().is_some_and(is_affordable) {
                    sampled.resume(reader);
                }
            }
            // `--tasks` promises the tasks that come and go, which only the records tell of.
            let has_gap = std::mem::take(&mut sampled.has_lost_records) || sampled.stopped.is_some();
            sample.tasks_incomplete |= has_gap && sampled.budget.is_none();
            sampled.take_tasks(names, &mut sample.tasks);
        }
        gaps
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collect::proc::{task_files::TaskStat, usage::CpuUsage};
    use crate::sample::Pid;

    /// Each runnable thread has an id, its accounted time, and the part of that which closed slices hold.
    fn owner_of_400(threads: &[(Pid, Nanos, Nanos)]) -> Option<Pid> {
        let mut slices = Slices::new(0);
        let mut runnable = Vec::new();
        for &(tid, run_time, counted) in threads {
            let stat = TaskStat { id: TaskId { pid: tid, tid }, ..TaskStat::default() };
            runnable.push(AccountedThread {
                stat,
                usage: CpuUsage { run_time, switches: None },
                account: Default::default(),
            });
            slices.tasks.insert(
                tid,
                TaskUsage { counts: Counts { enabled: counted, ..Counts::default() }, ..TaskUsage::default() },
            );
        }
        likely_owner(&Vec::from_iter(&runnable), &slices, 400).map(|id| id.tid)
    }

    #[test]
    fn an_open_slice_goes_only_to_a_thread_whose_time_it_explains() {
        let [first, second] = [Pid::MAX - 1, Pid::MAX - 2];
        assert_eq!(owner_of_400(&[(first, 600, 600), (second, 390, 0)]), Some(second));
        assert_eq!(owner_of_400(&[(first, 600, 590)]), None);
    }
}
