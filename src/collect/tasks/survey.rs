//! Counts for tasks within a budget: a CPU writes its totals at each switch only for as long as it can afford to.

use super::{
    accounting::AccountedProcess,
    budget::{self, Budget},
    names::TaskNames,
    slices::Slices,
    thread_times::AccountedThread,
};
use crate::{
    base::units::Nanos,
    collect::{
        clock,
        counters::{groups::CpuCounters, reader::GroupReader},
        ring::{RingRecord, TaskId},
        ring_size::is_out_of_locked_memory,
    },
    machine::CpuId,
    sample::{Context, Counts, Pid, Reason, Sample},
};
use nix::unistd::gettid;
use std::collections::BTreeMap;

/// We are woken when half of it is written, so a storm runs for some 250 switches before we can stop counting it.
const RING_BYTES: usize = 64 << 10;
/// Each wake-up polls every ring, so a large machine's are left alone after one, for this long for each CPU.
const REST_PER_CPU: Nanos = 40_000;
/// A shorter rest is not worth the wake-up that ends it.
const SHORTEST_REST: Nanos = 1_000_000;
/// A fair scheduler ends a slice before this if another task waits.
const LONGEST_SHARED_SLICE: Nanos = 50_000_000;

struct SurveyedCpu {
    /// Index into the plan's placements.
    placement: usize,
    group: usize,
    switches_place: usize,
    cpu: CpuId,
    budget: Budget,
    slices: Slices,
    /// Why it writes nothing now.
    stopped: Option<Reason>,
}

pub struct Survey {
    cpus: Vec<SurveyedCpu>,
    drained_at: Nanos,
}

impl SurveyedCpu {
    fn resume(&mut self, reader: &mut GroupReader) {
        self.stopped = match reader.start_sampling(RING_BYTES) {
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
                RingRecord::Lost(records) => switches += records,
                _ => about_names.push((at, record)),
            }
        });
        self.budget.spend(switches, clock::now());
        if self.stopped.is_none() && self.budget.is_overdrawn() {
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
}

/// Which of a CPU's runnable threads has had it for the last `length` of time.
fn likely_owner(runnable: &[&AccountedThread], slices: &Slices, length: Nanos) -> Option<TaskId> {
    let uncounted = |thread: &AccountedThread| {
        let counted = slices.tasks.get(&thread.stat.id.tid).map_or(0, |usage| usage.run_time);
        thread.usage.run_time.saturating_sub(counted)
    };
    // We have run all the while, so if we are on this CPU, we had it. A real-time task runs before all others.
    let own_tid = gettid().as_raw() as Pid;
    let owner = runnable
        .iter()
        .max_by_key(|thread| (thread.stat.id.tid == own_tid, -thread.stat.priority.min(0), uncounted(thread)))?;
    // One with less time to show for it only waits, perhaps for a task outside our pid namespace.
    (uncounted(owner) >= length / 2).then_some(owner.stat.id)
}

impl Survey {
    pub fn start(Context { machine, plan, .. }: &Context, counters: &mut CpuCounters) -> Self {
        let mut cpus = Vec::new();
        for (placement, (index, group, cpu)) in plan.placements().enumerate() {
            if let Ok(reader) = &mut counters.readers[placement]
                && let Some(switches_place) = group.position("context_switches")
            {
                let mut surveyed = SurveyedCpu {
                    placement,
                    group: index,
                    switches_place,
                    cpu,
                    budget: Budget::new(budget::switch_cost(&machine.processor, group), clock::now()),
                    slices: Slices::new(switches_place),
                    stopped: None,
                };
                surveyed.resume(reader);
                cpus.push(surveyed);
            }
        }
        Self { cpus, drained_at: 0 }
    }

    /// Until when the rings are not to be polled, if they are not now.
    pub fn rests_until(&self) -> Option<Nanos> {
        let rest = REST_PER_CPU * self.cpus.len() as Nanos;
        Some(self.drained_at + rest).filter(|&end| rest >= SHORTEST_REST && clock::now() < end)
    }

    pub fn drain(&mut self, counters: &mut CpuCounters, names: &mut TaskNames) {
        let mut about_names = Vec::new();
        for surveyed in &mut self.cpus {
            if let Ok(reader) = &mut counters.readers[surveyed.placement] {
                surveyed.drain(reader, &mut about_names);
            }
        }
        names.learn_all(about_names);
        self.drained_at = clock::now();
    }

    /// Adds the counted tasks to `sample`, whose groups were read at `read_at`, and `accounted` after that. Returns
    /// for each surveyed CPU why some of the interval was not counted there, if it was not.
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
        for surveyed in &mut self.cpus {
            gaps.insert(surveyed.cpu, surveyed.stopped);
            if let (Ok(reader), Some(Ok(counts))) =
                (&mut counters.readers[surveyed.placement], sample.readings.get(surveyed.placement))
            {
                let runnable = runnable.remove(&surveyed.cpu).unwrap_or_default();
                surveyed.end_interval(
                    &runnable,
                    read_at,
                    &reader.totals,
                    counts.enabled.saturating_sub(counts.running),
                );
                let switches = counts.scaled(surveyed.switches_place).unwrap_or(f64::INFINITY);
                if surveyed.stopped == Some(Reason::OverBudget) && surveyed.budget.affords(switches, sample.interval) {
                    surveyed.resume(reader);
                }
            }
            for (tid, usage) in surveyed.slices.tasks.drain() {
                sample.tasks.extend(usage.into_sample(tid, surveyed.cpu, surveyed.group, names));
            }
        }
        gaps
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collect::tasks::{cpu_tasks::TaskUsage, switch_counter::CpuUsage, task_files::TaskStat};

    /// Each runnable thread has an id, its accounted time, and the part of that which closed slices hold.
    fn owner_of_400(threads: &[(Pid, Nanos, Nanos)]) -> Option<Pid> {
        let mut slices = Slices::new(0);
        let mut runnable = Vec::new();
        for &(tid, run_time, counted) in threads {
            let mut stat = TaskStat::default();
            stat.id = TaskId { pid: tid, tid };
            runnable.push(AccountedThread { stat, usage: CpuUsage { run_time, switches: None } });
            slices.tasks.insert(tid, TaskUsage { run_time: counted, ..TaskUsage::new(tid, 0, 0) });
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
