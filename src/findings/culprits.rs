//! Names the processes behind a finding, wherever tasks are followed.

use super::finding::{Finding, FindingTask};
use crate::{
    base::text::{listed, printable},
    machine::CpuSet,
    metrics::{Container, Snapshot, TaskEntry},
    sample::{TaskSample, WHOLE_PROCESS},
};
use std::collections::{BTreeMap, BTreeSet};

pub const MOST_NAMED: usize = 3;
/// A process is named if it ran for this share of one CPU, and for this share of what the busiest did.
const LEAST_PCT: f64 = 2.0;
const LEAST_SHARE_OF_BUSIEST: f64 = 0.1;
/// A process is named as waiting if its threads together wanted a CPU and had none for this share of the time.
const LEAST_WAIT_PCT: f64 = 10.0;
/// These are about the counters, the firmware or the idle loop, whatever runs.
const NOT_ABOUT_TASKS: [&str; 5] = ["implausible_counts", "multiplexed", "counters_held", "idle_polling", "smi"];

/// The chief processes among some tasks, the busiest first.
pub fn among(snapshot: &Snapshot, is_wanted: impl Fn(&TaskSample) -> bool) -> Vec<FindingTask> {
    // With -p only one process is known, and it need not be to blame.
    if !snapshot.context().plan.subject.counts_cpus() {
        return Vec::new();
    }
    let occupants = snapshot.tasks.occupants(is_wanted);
    let least = occupants.first().map_or(0.0, |busiest| LEAST_SHARE_OF_BUSIEST * busiest.share_pct).max(LEAST_PCT);
    let chief = occupants.iter().take(MOST_NAMED).filter(|occupant| occupant.share_pct >= least);
    chief.map(|occupant| FindingTask { pid: occupant.pid, name: occupant.name.into() }).collect()
}

/// The few processes for which `measure` gives the most, each with that. The sleeping ones are among them.
pub fn ranked(snapshot: &Snapshot, measure: impl Fn(&TaskEntry) -> Option<f64>) -> Vec<(FindingTask, f64)> {
    let mut found = ranked_among(snapshot, snapshot.tasks.all_processes(), measure);
    found.truncate(MOST_NAMED);
    found
}

fn ranked_among<'a>(
    snapshot: &Snapshot,
    processes: impl Iterator<Item = TaskEntry<'a>>,
    measure: impl Fn(&TaskEntry) -> Option<f64>,
) -> Vec<(FindingTask, f64)> {
    if !snapshot.context().plan.subject.counts_cpus() {
        return Vec::new();
    }
    let mut found = Vec::new();
    for process in processes {
        if let Some((pid, amount)) = process.pid.zip(measure(&process)) {
            found.push((FindingTask { pid, name: process.name.into() }, amount));
        }
    }
    found.sort_by(|a, b| b.1.total_cmp(&a.1));
    found
}

/// Some processes with a thread in uninterruptible sleep, as one is that waits for a disk or at a memory limit.
pub fn blocked(snapshot: &Snapshot, is_wanted: impl Fn(&TaskEntry) -> bool) -> Vec<FindingTask> {
    // A process's own state is only that of its main thread.
    let threads = snapshot.tasks.sample.accounts.iter().filter(|account| account.state == Some('D'));
    let pids = BTreeSet::from_iter(threads.map(|account| account.pid));
    let is_blocked =
        |process: &TaskEntry| process.state == Some('D') || process.pid.is_some_and(|pid| pids.contains(&pid));
    let found = ranked(snapshot, |process| (is_blocked(process) && is_wanted(process)).then_some(0.0));
    found.into_iter().map(|(task, _)| task).collect()
}

/// All the processes that waited for these CPUs, the highest `wait_pct` first. One that also ran elsewhere may have
/// waited there.
pub fn waiting_on(snapshot: &Snapshot, cpus: &CpuSet) -> Vec<(FindingTask, f64)> {
    let mut waits = BTreeMap::new();
    for account in snapshot.tasks.sample.accounts.iter().filter(|account| account.tid == WHOLE_PROCESS) {
        let pct = 100.0 * account.wait_time.unwrap_or(0) as f64 / snapshot.interval.max(1) as f64;
        waits.extend((pct >= LEAST_WAIT_PCT).then_some((account.pid, pct)));
    }
    ranked_among(snapshot, snapshot.tasks.processes_of(|task| waits.contains_key(&task.pid)), |process| {
        let ran_on = snapshot.tasks.row(process).cpus;
        waits.get(&process.pid?).copied().filter(|_| !ran_on.is_empty() && ran_on.without(cpus).is_empty())
    })
}

/// A unit or container is named only if the cgroup is its own, and not one inside it.
pub fn cgroup_name(path: &str) -> String {
    let parent = path.rsplit_once('/').and_then(|(parent, _)| Container::of_cgroup(parent));
    let name = match Container::of_cgroup(path) {
        Some(container) if Some(&container) != parent.as_ref() => container.to_string(),
        _ => format!("cgroup {path}"),
    };
    printable(&name).into_owned()
}

/// `make (7)`.
pub fn name(task: &FindingTask) -> String {
    format!("{} ({})", printable(&task.name), task.pid)
}

/// `make (7) and cc (8)`.
fn phrase(tasks: &[FindingTask]) -> String {
    listed(tasks.iter().map(name), "and")
}

/// ` Running there: make (7).`, or nothing if there is no task.
pub fn sentence(label: &str, tasks: &[FindingTask]) -> String {
    if tasks.is_empty() { String::new() } else { format!(" {label}: {}.", phrase(tasks)) }
}

/// `, running make (7),` to follow the name of a place, or nothing if no task is known.
pub fn aside(tasks: &[FindingTask]) -> String {
    if tasks.is_empty() { String::new() } else { format!(", running {},", phrase(tasks)) }
}

/// Adds the processes on a finding's CPUs, unless its rule has named some itself.
pub fn name_in(mut finding: Finding, snapshot: &Snapshot) -> Finding {
    if finding.tasks.is_empty() && !NOT_ABOUT_TASKS.contains(&finding.id) {
        finding.tasks = among(snapshot, |task| task.ran_on(&finding.cpus));
        finding.text += &sentence("Running there", &finding.tasks);
    }
    finding
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        base::units::SECOND,
        machine::CpuId,
        sample::Pid,
        testing::{FakeRoot, Findings, Load, ScriptedPmu, sample, snapshot},
    };
    use std::sync::Arc;

    /// The finding with this id, when cpu0 runs at 1 GHz beside an isolated cpu2. A task has a percentage of a CPU.
    fn finding(id: &str, tasks: &[(Pid, &str, CpuId, u64)]) -> Finding {
        let root = FakeRoot::nehalem(2, 2);
        root.set_cpus("isolated", "2");
        let mut context = root.context(&ScriptedPmu::with(4), &[], &[]);
        Arc::make_mut(&mut context).plan.surveys_tasks = true;
        let mut sample = sample(&context, |cpu| Load { busy: 1.0, ghz: if cpu == 0 { 1.0 } else { 2.0 }, ipc: 2.0 });
        for &(pid, name, cpu, percent) in tasks {
            let task = TaskSample { pid, tid: pid, cpu, run_time: percent * SECOND / 100, ..TaskSample::default() };
            sample.tasks.push(TaskSample { process_name: name.into(), ..task });
        }
        snapshot(&context, &sample).findings().iter().find(|finding| finding.id == id).unwrap().clone()
    }

    #[test]
    fn a_finding_names_the_chief_processes_of_its_own_cpus() {
        let tasks = [(5, "cc\x1b", 0, 25), (6, "make", 0, 70), (7, "cron", 0, 5), (8, "db", 1, 100)];
        let found = finding("below_base_frequency", &tasks);
        assert!(found.text.ends_with(" Running there: make (6) and cc? (5)."), "{}", found.text);
        assert_eq!(Vec::from_iter(found.tasks.iter().map(|task| task.pid)), [6, 5]);
        assert!(!finding("below_base_frequency", &[]).text.contains("Running"));
    }

    #[test]
    fn a_busy_sibling_names_both_neighbours() {
        let found = finding("sibling_busy", &[(6, "make", 0, 90), (9, "loop", 2, 100)]);
        let start = "cpu2, running loop (9), is isolated, but its sibling cpu0, running make (6), is 100% busy";
        assert!(found.text.starts_with(start) && !found.text.contains("Running there"), "{}", found.text);
        assert_eq!(Vec::from_iter(found.tasks.iter().map(|task| task.pid)), [6, 9]);
    }
}
