//! Joins what was counted at switches with the kernel's accounting. The accounting says how long each thread ran, and
//! the counts say where, and what it did. Time that was not counted stands apart, with the reason.

use super::accounting::{
    process_times::AccountedProcess,
    thread_times::{AccountedThread, LONGEST_TICK},
};
use crate::{
    base::units::Nanos,
    collect::proc::{names::NAMELESS, usage::CpuUsage},
    machine::CpuId,
    sample::{Context, Pid, Reading, Reason, TaskSample, WHOLE_PROCESS},
};
use std::collections::BTreeMap;

/// The name of the threads of a process whose threads were not read.
const ALL_THREADS: &str = "(threads)";

/// Where switches were counted in one interval.
pub struct Coverage<'a> {
    pub context: &'a Context,
    /// For each CPU that counts at switches, why it did not for some of the interval.
    pub gaps: BTreeMap<CpuId, Option<Reason>>,
}

impl Coverage<'_> {
    /// `None` if the whole interval was counted there.
    fn gap(&self, cpu: CpuId) -> Option<Reason> {
        match self.gaps.get(&cpu) {
            Some(gap) => *gap,
            None if self.context.plan.hands_off.contains(cpu) => Some(Reason::HandsOff),
            None => Some(Reason::NotCounted),
        }
    }

    /// The readings of a task that was not counted on a CPU.
    fn missing_readings(&self, cpu: CpuId) -> Vec<(usize, Reading)> {
        let Context { machine, plan, .. } = self.context;
        let kind = machine.index_of(cpu).map(|index| machine.cpus[index].kind);
        let reason = self.gap(cpu).unwrap_or(Reason::NotCounted);
        let of_kind = (0..plan.groups.len()).filter(|&group| kind.is_some() && plan.groups[group].kind == kind);
        of_kind.map(|group| (group, Err(reason))).collect()
    }

    /// A thread that was counted all along on the CPU where it is now may have been on one that `-C` leaves out.
    fn shows(&self, cpu: CpuId) -> bool {
        let Context { machine, plan, .. } = self.context;
        plan.shown.contains(cpu) && (self.gap(cpu).is_some() || plan.shown.len() == machine.cpus.len())
    }
}

/// How far two accounts of the same time can differ.
fn tolerance(time: Nanos) -> Nanos {
    LONGEST_TICK + time / 20
}

/// `parts` are what was counted for the thread on each CPU, and `renamed` the time that was counted under an earlier id.
fn reconcile_thread(parts: &mut Vec<TaskSample>, thread: &AccountedThread, renamed: Nanos, coverage: &Coverage) {
    let (stat, mut usage) = (&thread.stat, thread.usage);
    let counted: Nanos = parts.iter().map(|part| part.run_time).sum();
    usage.run_time -= renamed.min(usage.run_time.saturating_sub(counted));
    let rest = usage.run_time.saturating_sub(counted);
    let is_rest_real = parts.is_empty() || coverage.gap(stat.cpu).is_some() || rest > tolerance(usage.run_time);
    let only_waited = parts.is_empty() && thread.account.wait_time > Some(0);
    if (rest > 0 && is_rest_real) || only_waited {
        if coverage.shows(stat.cpu) {
            let counted_switches = parts.iter().map(|part| part.switches).sum();
            parts.push(TaskSample {
                pid: stat.id.pid,
                tid: stat.id.tid,
                cpu: stat.cpu,
                run_time: rest,
                switches: usage.switches.unwrap_or(0).saturating_sub(counted_switches),
                switches_unknown: usage.switches.is_none(),
                readings: coverage.missing_readings(stat.cpu),
                ..TaskSample::default()
            });
        }
    } else if usage.run_time > 0 {
        for part in parts.iter_mut() {
            part.run_time = (part.run_time as f64 * usage.run_time as f64 / counted.max(1) as f64) as Nanos;
        }
    }
    for part in parts {
        part.name.clone_from(&stat.name);
    }
}

/// Stands in for the threads of a process that were not read. That of a process with only one is no different.
fn undivided(process: &AccountedProcess) -> AccountedThread {
    let mut stat = process.stat.clone();
    if stat.threads > 1 {
        (stat.id.tid, stat.name) = (WHOLE_PROCESS, ALL_THREADS.into());
    }
    let usage = CpuUsage { run_time: process.undivided_time, switches: None };
    AccountedThread { stat, usage, account: process.account }
}

/// `counted` are a sample's tasks so far. Those that the accounting never saw, as they lived too briefly, stay as they are.
pub fn reconcile(counted: Vec<TaskSample>, accounted: &[AccountedProcess], coverage: &Coverage) -> Vec<TaskSample> {
    let mut processes = BTreeMap::<Pid, BTreeMap<Pid, Vec<TaskSample>>>::new();
    for task in counted {
        processes.entry(task.pid).or_default().entry(task.tid).or_default().push(task);
    }
    for process in accounted.iter().filter(|process| process.is_active()) {
        let threads = processes.entry(process.pid()).or_default();
        if process.undivided_time > 0 {
            let whole = undivided(process);
            let mut parts = Vec::from_iter(std::mem::take(threads).into_values().flatten());
            let counted_parts = parts.len();
            reconcile_thread(&mut parts, &whole, 0, coverage);
            for (index, part) in parts.iter_mut().enumerate() {
                part.tid = whole.stat.id.tid;
                part.cpu_unknown = index >= counted_parts && process.stat.threads > 1;
            }
            threads.insert(whole.stat.id.tid, parts);
        }
        let mut counted_for_exited: Nanos = threads.values().flatten().map(|part| part.run_time).sum();
        for parts in process.threads.iter().filter_map(|thread| threads.get(&thread.stat.id.tid)) {
            counted_for_exited -= parts.iter().map(|part| part.run_time).sum::<Nanos>();
        }
        for thread in &process.threads {
            let tid = thread.stat.id.tid;
            // A thread that called `exec` seems to have exited, and the accounting has its time under the main id.
            let renamed = if tid == process.pid() { counted_for_exited.saturating_sub(process.exited_time) } else { 0 };
            reconcile_thread(threads.entry(tid).or_default(), thread, renamed, coverage);
        }
        let rest = process.exited_time.saturating_sub(counted_for_exited);
        // Nothing says where they ran, so they are put beside the process's busiest thread.
        let busiest = process.threads.iter().max_by_key(|thread| thread.usage.run_time);
        let cpu = busiest.map_or(process.stat.cpu, |thread| thread.stat.cpu);
        if rest > tolerance(process.exited_time) && coverage.shows(cpu) {
            threads.entry(WHOLE_PROCESS).or_default().push(TaskSample {
                pid: process.pid(),
                tid: WHOLE_PROCESS,
                name: NAMELESS.into(),
                cpu,
                run_time: rest,
                switches_unknown: true,
                cpu_unknown: busiest.is_none(),
                readings: coverage.missing_readings(cpu),
                ..TaskSample::default()
            });
        }
        for part in threads.values_mut().flatten() {
            part.process_name.clone_from(&process.stat.name);
        }
    }
    processes.into_values().flat_map(BTreeMap::into_values).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        collect::{perf::ring::TaskId, proc::task_files::TaskStat},
        sample::Counts,
        testing::{FakeRoot, ScriptedPmu},
    };

    const MS: Nanos = 1_000_000;

    /// Thread 7 was counted for `counted` ms on cpu0, and is now on `cpu`. cpu1 is over its budget, and cpu2 hands-off.
    fn parts(counted: Nanos, cpu: CpuId, accounted: Nanos, exited: Nanos) -> String {
        let root = FakeRoot::nehalem(3, 1);
        root.set_cpus("nohz_full", "2");
        let context = root.context(&ScriptedPmu::with(4), &["ipc"], &[]);
        let coverage = Coverage { context: &context, gaps: [(0, None), (1, Some(Reason::OverBudget))].into() };
        let readings = vec![(0, Ok(Counts::default()))];
        let part = TaskSample { pid: 7, tid: 7, run_time: counted * MS, readings, ..TaskSample::default() };
        let mut stat = TaskStat::default();
        (stat.id, stat.cpu) = (TaskId { pid: 7, tid: 7 }, cpu);
        let usage = CpuUsage { run_time: accounted * MS, switches: None };
        let threads = vec![AccountedThread { stat: stat.clone(), usage, account: Default::default() }];
        let process = AccountedProcess { stat, threads, exited_time: exited * MS, ..AccountedProcess::default() };
        let describe = |part: TaskSample| {
            let state = part.readings[0].1.as_ref().map_or_else(|reason| reason.id(), |_| "counted");
            format!("{} cpu{} {} {state}", part.tid, part.cpu, part.run_time / MS)
        };
        let parts = reconcile(Vec::from_iter((counted > 0).then_some(part)), &[process], &coverage);
        parts.into_iter().map(describe).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn time_that_was_not_counted_stands_apart_with_its_reason() {
        assert_eq!(parts(490, 0, 500, 0), "7 cpu0 500 counted");
        assert_eq!(parts(600, 0, 450, 0), "7 cpu0 450 counted");
        assert_eq!(parts(200, 1, 500, 0), "7 cpu0 200 counted, 7 cpu1 300 over_budget");
        assert_eq!(parts(0, 2, 900, 0), "7 cpu2 900 hands_off");
        assert_eq!(parts(200, 0, 500, 0), "7 cpu0 200 counted, 7 cpu0 300 not_counted");
    }

    #[test]
    fn threads_that_came_and_went_still_count_for_their_process() {
        assert_eq!(parts(0, 1, 100, 700), "0 cpu1 700 over_budget, 7 cpu1 100 over_budget");
    }
}
