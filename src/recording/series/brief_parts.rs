//! Keeps a sample small on a large machine, where a thread visits dozens of CPUs in one long interval.

use crate::{
    base::units::Nanos,
    machine::{CpuId, CpuSet},
    sample::{Pid, Sample, TaskSample, add_reading},
};
use std::collections::HashMap;

/// A process that took less of a CPU than one part in so many is named by no finding about it.
const BRIEF: Nanos = 100;

/// Whether their sum has the marks that the two would give.
fn are_alike(a: &TaskSample, b: &TaskSample) -> bool {
    let flags = |part: &TaskSample| (part.switches_unknown, part.is_time_estimated, part.sampled_slices > 0);
    let [own, other] = [a, b].map(|part| part.readings.iter().map(|(group, reading)| (group, reading.as_ref().err())));
    flags(a) == flags(b) && own.eq(other)
}

fn add(sum: &mut TaskSample, part: &TaskSample) {
    sum.cpu_unknown = true;
    sum.run_time += part.run_time;
    sum.switches += part.switches;
    sum.sampled_slices += part.sampled_slices;
    for ((_, total), (_, reading)) in sum.readings.iter_mut().zip(&part.readings) {
        add_reading(total, reading);
    }
}

/// Adds up what each thread did on the CPUs that its process hardly used, and forgets which those were. Its figures
/// stay the same. Its chief CPU stays known, and so does every visit to a `reserved` one.
pub fn join_brief_parts(sample: &mut Sample, reserved: &CpuSet) {
    let mut of_process = HashMap::<(Pid, CpuId), Nanos>::new();
    for part in &sample.tasks {
        *of_process.entry((part.pid, part.cpu)).or_default() += part.run_time;
    }
    let is_brief =
        |part: &TaskSample| of_process[&(part.pid, part.cpu)] < sample.interval / BRIEF && !reserved.contains(part.cpu);
    let mut joined = Vec::new();
    for thread in sample.tasks.chunk_by(|a, b| (a.pid, a.tid) == (b.pid, b.tid)) {
        let chief = (0..thread.len()).max_by_key(|&index| (!thread[index].cpu_unknown, thread[index].run_time));
        let mut sums: Vec<TaskSample> = Vec::new();
        for (index, part) in thread.iter().enumerate() {
            if Some(index) == chief || !is_brief(part) {
                joined.push(part.clone());
            } else if let Some(sum) = sums.iter_mut().find(|sum| are_alike(sum, part)) {
                add(sum, part);
            } else {
                sums.push(part.clone());
            }
        }
        joined.extend(sums);
    }
    sample.tasks = joined;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::{Counts, Reason};

    #[test]
    fn only_brief_visits_to_ordinary_cpus_are_joined_and_the_sums_stay() {
        let part = |pid, tid, cpu, run_time| {
            let readings = vec![(0, Ok(Counts { enabled: run_time, running: run_time, values: vec![3 * run_time] }))];
            TaskSample { pid, tid, cpu, run_time, switches: 1, readings, ..TaskSample::default() }
        };
        let uncounted = TaskSample { readings: vec![(0, Err(Reason::OverBudget))], ..part(1, 1, 5, 1) };
        let mut tasks = vec![part(1, 1, 0, 2), part(1, 1, 1, 9), part(1, 1, 2, 3), part(1, 1, 3, 1), uncounted];
        // Each of these threads is brief on each CPU, and their process is not.
        tasks.extend([2, 3].into_iter().flat_map(|tid| (0..3).map(move |cpu| part(2, tid, cpu, 6))));
        let mut sample = Sample { interval: 1000, tasks: tasks.clone(), ..Sample::default() };
        join_brief_parts(&mut sample, &CpuSet::one(3));
        let sum = TaskSample { switches: 2, cpu_unknown: true, ..part(1, 1, 0, 5) };
        assert_eq!(sample.tasks[..3], [tasks[1].clone(), tasks[3].clone(), sum]);
        assert_eq!(sample.tasks[3..], tasks[4..]);
    }
}
