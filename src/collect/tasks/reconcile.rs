//! Joins what was counted at switches with the kernel's accounting. The accounting says how long each thread ran, and
//! the counts say where, and what it did. Time that was not counted stands apart, with the reason.

use super::accounting::{
    process_times::AccountedProcess,
    thread_times::{AccountedThread, LONGEST_TICK},
};
use crate::{
    base::units::{Nanos, seconds},
    collect::proc::{names::NAMELESS, usage::CpuUsage},
    machine::CpuId,
    sample::{Context, Pid, Reading, Reason, Sample, TaskSample, WHOLE_PROCESS},
};
use std::collections::BTreeMap;

/// The name of the threads of a process whose threads were not read.
const ALL_THREADS: &str = "(threads)";

/// The name under which a process has the time of children that have no rows.
const CHILDREN: &str = "(children)";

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

/// Makes the parts that were sampled in bursts stand for `rest` too, and for the switches that no part has.
fn extrapolate(parts: &mut [TaskSample], rest: Nanos, switches: Option<u64>) {
    let uncounted = switches.map(|all| all.saturating_sub(parts.iter().map(|part| part.switches).sum()));
    let sampled = Vec::from_iter(parts.iter_mut().filter(|part| part.sampled_slices > 0));
    let sampled_time = sampled.iter().map(|part| part.run_time).sum::<Nanos>().max(1) as f64;
    let scale = 1.0 + rest as f64 / sampled_time;
    for part in sampled {
        part.switches += (uncounted.unwrap_or(0) as f64 * part.run_time as f64 / sampled_time).round() as u64;
        part.switches_unknown = uncounted.is_none();
        let mut amounts = vec![&mut part.run_time];
        for counts in part.readings.iter_mut().filter_map(|(_, reading)| reading.as_mut().ok()) {
            amounts.extend([&mut counts.enabled, &mut counts.running].into_iter().chain(&mut counts.values));
        }
        for amount in amounts {
            *amount = (*amount as f64 * scale) as u64;
        }
    }
}

/// `parts` are what was counted for the thread on each CPU, and `renamed` the time that was counted under an earlier id.
fn reconcile_thread(parts: &mut Vec<TaskSample>, thread: &AccountedThread, renamed: Nanos, coverage: &Coverage) {
    let (stat, mut usage) = (&thread.stat, thread.usage);
    let counted: Nanos = parts.iter().map(|part| part.run_time).sum();
    usage.run_time -= renamed.min(usage.run_time.saturating_sub(counted));
    let rest = usage.run_time.saturating_sub(counted);
    let is_rest_real = parts.is_empty() || coverage.gap(stat.cpu).is_some() || rest > tolerance(usage.run_time);
    let only_waited = parts.is_empty() && thread.account.wait_time > Some(0);
    let is_rest_sampled = parts.iter().any(|part| part.sampled_slices > 0 && part.run_time > 0)
        && matches!(coverage.gap(stat.cpu), None | Some(Reason::OverBudget))
        && coverage.shows(stat.cpu);
    if rest > 0 && is_rest_sampled {
        extrapolate(parts, rest, usage.switches);
    } else if (rest > 0 && is_rest_real) || only_waited {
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

/// `counted` are the process's parts of the sample so far.
fn reconcile_process(
    counted: Vec<TaskSample>,
    process: &AccountedProcess,
    coverage: &Coverage,
) -> impl Iterator<Item = TaskSample> + use<> {
    let mut threads = BTreeMap::<Pid, Vec<TaskSample>>::new();
    // The accounting knows its time better than the timer does.
    for part in counted.into_iter().filter(|part| !part.is_time_estimated) {
        threads.entry(part.tid).or_default().push(part);
    }
    if process.undivided_time > 0 {
        let whole = undivided(process);
        let mut parts = Vec::from_iter(std::mem::take(&mut threads).into_values().flatten());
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
    threads.into_values().flatten()
}

/// `counted` are a sample's tasks so far. Those that the accounting never saw, as they lived too briefly, stay as they are.
pub fn reconcile(counted: Vec<TaskSample>, accounted: &[AccountedProcess], coverage: &Coverage) -> Vec<TaskSample> {
    let mut tasks = Vec::with_capacity(counted.len().max(accounted.len()));
    let mut processes = BTreeMap::<Pid, Vec<TaskSample>>::new();
    for task in counted {
        processes.entry(task.pid).or_default().push(task);
    }
    for process in accounted.iter().filter(|process| process.is_active()) {
        tasks.extend(reconcile_process(processes.remove(&process.pid()).unwrap_or_default(), process, coverage));
    }
    tasks.extend(processes.into_values().flatten());
    tasks.sort_by_key(|task| (task.pid, task.tid));
    tasks
}

/// Gives each process the time of the children that it has reaped and that no scan saw. Call it only if no ring has
/// told of them, and all CPUs are shown.
pub fn add_reaped_time(sample: &mut Sample, accounted: &[AccountedProcess], coverage: &Coverage) {
    let Ok(room) = sample.unattributed_seconds(coverage.context) else { return };
    // A child that was hidden from the scans brings its whole life with it.
    let scale = (room / seconds(accounted.iter().map(|process| process.reaped_time).sum())).min(1.0);
    for AccountedProcess { stat, reaped_time, .. } in accounted {
        let run_time = (*reaped_time as f64 * scale) as Nanos;
        if run_time > 0 {
            sample.tasks.push(TaskSample {
                pid: stat.id.pid,
                tid: WHOLE_PROCESS,
                name: CHILDREN.into(),
                process_name: stat.name.clone(),
                cpu: stat.cpu,
                cpu_unknown: true,
                run_time,
                switches_unknown: true,
                readings: coverage.missing_readings(stat.cpu),
                ..TaskSample::default()
            });
        }
    }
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
    fn bursts_stand_for_a_threads_time_and_the_timer_only_for_one_that_no_scan_saw() {
        let context = FakeRoot::nehalem(2, 1).context(&ScriptedPmu::with(4), &["ipc"], &[]);
        let coverage = Coverage { context: &context, gaps: [(0, None), (1, Some(Reason::OverBudget))].into() };
        let part = |pid, cpu, ms: Nanos, sampled_slices| {
            let readings = vec![(0, Ok(Counts { enabled: ms * MS, running: ms * MS, values: vec![3 * ms] }))];
            TaskSample { pid, tid: pid, cpu, run_time: ms * MS, sampled_slices, readings, ..TaskSample::default() }
        };
        let timed = |pid| TaskSample { is_time_estimated: true, ..part(pid, 1, 380, 0) };
        let stat = TaskStat { id: TaskId { pid: 7, tid: 7 }, cpu: 1, threads: 1, ..TaskStat::default() };
        let process = AccountedProcess { stat, undivided_time: 500 * MS, ..AccountedProcess::default() };
        let parts = reconcile(vec![part(7, 0, 100, 0), part(7, 1, 20, 9), timed(7), timed(8)], &[process], &coverage);
        let amounts =
            |part: &TaskSample| (part.pid, part.run_time / MS, part.readings[0].1.as_ref().unwrap().values[0]);
        assert_eq!(Vec::from_iter(parts.iter().map(amounts)), [(7, 100, 300), (7, 400, 1200), (8, 380, 1140)]);
    }

    #[test]
    fn threads_that_came_and_went_still_count_for_their_process() {
        assert_eq!(parts(0, 1, 100, 700), "0 cpu1 700 over_budget, 7 cpu1 100 over_budget");
    }
}
