//! The tasks that ran on a CPU and are not its workload, by name.

use crate::{
    base::units::Nanos,
    sample::trace::selector,
    watch::{
        report::{Intruder, Length},
        schedule::{Occupant, Runs, UNSEEN},
        state::Occupancy,
        tasks::{Process, ProcessKey, Thread},
    },
};
use std::cmp::Reverse;

/// The one that took most time comes first.
pub fn of(occupancy: &Occupancy, workload: Option<&Process>, allowed: &[String], until: Nanos) -> Vec<Intruder> {
    let workload_key = workload.map(|process| process.key);
    let mut others: Vec<&Process> = occupancy.processes.iter().filter(|own| Some(own.key) != workload_key).collect();
    // The order decides which names share a line when there are too many, and a replay must give the same report.
    others.sort_by_key(|process| process.key);
    let threads: Vec<&Thread> = others.iter().flat_map(|process| process.threads.iter()).collect();

    let mut by_name = occupancy.processes.other_runs.clone();
    for process in &others {
        by_name.absorb(&process.runs);
    }
    let open_run = until.saturating_sub(occupancy.history.since);
    match &occupancy.history.occupant {
        Occupant::Task(task) if Some(ProcessKey::of(task)) != workload_key => {
            let is_counted = threads.iter().any(|thread| thread.task.tid == task.tid && thread.is_counted);
            by_name.add(&task.name, Runs::one(open_run, !is_counted));
        }
        Occupant::Unseen { cannot_be_idle: true } => by_name.add(UNSEEN, Runs::one(open_run, false)),
        _ => {}
    }

    let mut intruders = Vec::new();
    for (name, runs) in by_name.0 {
        let mut period = None;
        if runs.tasks == 1
            && let Some(thread) = threads.iter().find(|thread| thread.task.name == name)
        {
            period = thread.activations.period();
        }
        // The starts under a name that the workload also has are partly the workload's.
        if period.is_none()
            && !workload.is_some_and(|process| process.runs.0.contains_key(&name))
            && let Some(starts) = occupancy.starts_by_name.get(&name)
        {
            period = starts.period();
        }
        intruders.push(Intruder {
            allowed: allowed.iter().any(|own| selector::matches_name(own, &name)),
            name,
            tasks: runs.tasks.max(1),
            runs: runs.runs,
            total_us: Length(runs.total),
            max_us: Length(runs.longest),
            period_us: period.map(Length),
        });
    }
    intruders.sort_by_key(|intruder| Reverse(intruder.total_us));
    intruders
}
