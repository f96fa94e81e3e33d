//! `--tasks`: follows the switches on every counted CPU, and adds the tasks that ran there to each sample.

use super::{
    cpu_tasks::CpuTasks,
    names::TaskNames,
    task_files::{self, TaskStat},
};
use crate::{
    base::units::Nanos,
    collect::{clock, counters::groups::CpuCounters, ring::RingRecord},
    machine::CpuId,
    sample::{Plan, Sample},
};

/// Counts that cover less of a task's time than this are scaled up. The rest is the jitter of two clocks.
const FULL_COVERAGE: f64 = 0.95;

struct FollowedCpu {
    /// Index into the plan's placements.
    placement: usize,
    group: usize,
    cpu: CpuId,
    tasks: CpuTasks,
}

pub struct Attribution {
    cpus: Vec<FollowedCpu>,
    /// Some CPU that should have a ring has none, so its tasks are never seen.
    lacks_cpus: bool,
}

impl Attribution {
    pub fn new(plan: &Plan, counters: &mut CpuCounters, start: Nanos, all_tasks: &[TaskStat]) -> Self {
        let mut cpus = Vec::new();
        for (placement, (group, _, cpu)) in plan.placements().enumerate() {
            if let Ok(reader) = &mut counters.readers[placement]
                && reader.ring().is_some()
            {
                // A task that never switches writes no record, so `/proc` must say who is there.
                let running = task_files::runnable_on(all_tasks, cpu).first().map(|task| task.id).unwrap_or_default();
                let tasks = CpuTasks::new(running, start, reader.totals.clone());
                cpus.push(FollowedCpu { placement, group, cpu, tasks });
            }
        }
        let followed = cpus.iter().map(|followed| followed.cpu).collect();
        let lacks_cpus = !plan.shown.without(&plan.hands_off).without(&followed).is_empty();
        Self { cpus, lacks_cpus }
    }

    pub fn drain(&mut self, counters: &mut CpuCounters, names: &mut TaskNames) {
        let mut about_names = Vec::new();
        for followed in &mut self.cpus {
            let Ok(reader) = &mut counters.readers[followed.placement] else { continue };
            let Some(ring) = reader.ring() else { continue };
            ring.drain(|at, record| match record {
                RingRecord::Renamed { .. } | RingRecord::Forked { .. } | RingRecord::Exited(_) => {
                    about_names.push((at, record))
                }
                _ => followed.tasks.follow(at, &record),
            });
        }
        names.learn_all(about_names);
    }

    /// Call after reading the counters into `sample`, which began at `read_at`.
    pub fn finish(&mut self, counters: &mut CpuCounters, names: &mut TaskNames, read_at: Nanos, sample: &mut Sample) {
        let now = clock::now();
        self.drain(counters, names);
        sample.tasks_incomplete |= self.lacks_cpus;
        for followed in &mut self.cpus {
            match (&counters.readers[followed.placement], sample.readings.get(followed.placement)) {
                (Ok(reader), Some(Ok(_))) => followed.tasks.end_interval(now, &reader.totals, read_at),
                // The group has died, as when its CPU goes offline, and its ring with it.
                _ => followed.tasks.lose_track(),
            }
            sample.tasks_incomplete |= std::mem::take(&mut followed.tasks.incomplete);
            for (tid, mut usage) in followed.tasks.tasks.drain() {
                // The slices that were left out scale the counts, as multiplexing does.
                if (usage.counts.running as f64) < FULL_COVERAGE * usage.run_time as f64 {
                    usage.counts.enabled = usage.run_time;
                }
                let task = usage.into_sample(tid, followed.cpu, followed.group, names);
                sample.tasks_incomplete |= task.is_none();
                sample.tasks.extend(task);
            }
        }
        sample.tasks.sort_by_key(|task| (task.tid, task.cpu));
    }
}
