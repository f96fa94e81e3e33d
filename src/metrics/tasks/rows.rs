//! Lists of who ran: threads, processes, and groups of them by name, user or cgroup.

use super::{
    entry::TaskEntry,
    grouping::{Grouping, Key, UNKNOWN},
    members,
    row::{Breakdown, CgroupRow, Occupant, TaskRow},
    usage::{self, TaskUsage, distinct},
};
use crate::{
    base::units::{Nanos, SECOND, seconds},
    machine::CpuSet,
    metrics::{
        eval::{channels::Places, evaluator::Evaluator},
        figure::{Figure, Flags},
    },
    sample::{ChannelScope, Pid, ProcessInfo, Reason, Sample, TaskSample, WHOLE_PROCESS},
};
use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

/// Less than this share of the shown CPUs is within the steps of their accounting.
const LEAST_UNATTRIBUTED_PCT: f64 = 1.0;

/// What a sample says of tasks and cgroups. They are evaluated only when someone looks.
#[derive(Debug)]
pub struct Tasks {
    evaluator: Arc<Evaluator>,
    pub sample: Sample,
    /// See `plausibility::dead_slots`.
    dead_slots: Vec<usize>,
    unattributed_seconds: Figure,
    /// The memory of each group's processes that did not run, added up when first asked for.
    sleeping_bytes: OnceLock<BTreeMap<(Grouping, String), u64>>,
    /// The processes that ran and exited in the interval, ascending. Likewise found when first asked for.
    exited_ids: OnceLock<Vec<Pid>>,
}

impl Tasks {
    pub fn new(evaluator: &Arc<Evaluator>, sample: Sample, dead_slots: Vec<usize>) -> Self {
        let mut unattributed_seconds =
            sample.unattributed_seconds(&evaluator.context).map_or_else(Figure::absent, Figure::exact);
        if sample.tasks.iter().any(|task| task.is_time_estimated) {
            unattributed_seconds = unattributed_seconds.with_flags(Flags::SAMPLED);
        }
        if sample.tasks_incomplete {
            unattributed_seconds = unattributed_seconds.with_flags(Flags::PARTIAL);
        }
        Self {
            evaluator: evaluator.clone(),
            sample,
            dead_slots,
            unattributed_seconds,
            sleeping_bytes: OnceLock::new(),
            exited_ids: OnceLock::new(),
        }
    }

    /// For each shown CPU, its even part of the busy time that no task holds.
    pub fn unattributed_seconds_per_cpu(&self) -> Figure {
        self.unattributed_seconds.map(|all| all / self.evaluator.context.plan.shown.len().max(1) as f64)
    }

    fn unattributed_entry(&self, grouping: Grouping) -> Option<TaskEntry<'_>> {
        let is_small = 100.0 * self.unattributed_seconds_per_cpu().value()?
            < LEAST_UNATTRIBUTED_PCT * seconds(self.sample.interval);
        if is_small || !self.evaluator.context.plan.filter.is_empty() {
            return None;
        }
        Some(TaskEntry::unattributed(grouping, (self.unattributed_seconds.value()? * SECOND as f64) as Nanos))
    }

    /// The row that makes a list add up to the busy time of the shown CPUs. `None` if the list does so already, or is
    /// of chosen processes.
    pub fn unattributed(&self, grouping: Grouping) -> Option<TaskRow> {
        Some(self.row(&self.unattributed_entry(grouping)?))
    }

    pub fn cgroups(&self) -> Vec<CgroupRow<'_>> {
        let evaluator = &self.evaluator;
        let mut rows = Vec::new();
        for (place, path) in self.sample.cgroups.iter().enumerate() {
            // A cgroup is evaluated as a task that has channels and no counts.
            let mut usage = TaskUsage::unknown(evaluator, self.sample.interval);
            let places = Places { indices: vec![place], partial: false };
            usage.channels = usage::channels_at(evaluator, &self.sample, ChannelScope::Cgroup, &places);
            // The sample also lists cgroups that only findings are about.
            if usage.channels.iter().any(|figure| figure.missing() != Some(Reason::OtherScope)) {
                rows.push(CgroupRow { path, figures: usage::figures(evaluator, std::iter::empty(), &usage) });
            }
        }
        rows
    }

    /// Whether tasks were followed in this interval, be it only by the kernel's accounting.
    pub fn are_known(&self) -> bool {
        self.evaluator.context.plan.follows_tasks()
    }

    fn sleeping_bytes(&self, group: &TaskEntry) -> u64 {
        let groups = self.sleeping_bytes.get_or_init(|| {
            let mut groups = BTreeMap::new();
            for TaskEntry { name, owner, .. } in self.listed_sleepers() {
                let (user, cgroup) = (owner.user.as_deref(), owner.cgroup.as_deref());
                for (grouping, name) in
                    [(Grouping::Name, Some(name)), (Grouping::User, user), (Grouping::Cgroup, cgroup)]
                {
                    *groups.entry((grouping, name.unwrap_or(UNKNOWN).into())).or_default() +=
                        owner.rss_bytes.unwrap_or(0);
                }
            }
            groups
        });
        groups.get(&(group.grouping, group.name.into())).copied().unwrap_or(0)
    }

    /// Works out an entry's figures.
    pub fn row(&self, entry: &TaskEntry) -> TaskRow {
        let (evaluator, sample) = (&self.evaluator, &self.sample);
        let parts = members::parts(sample, &entry.places);
        let mut usage = match entry.pid {
            Some(pid) if parts.is_empty() => usage::of_sleeper(evaluator, sample, pid),
            None if parts.is_empty() => {
                TaskUsage { busy_seconds: self.unattributed_seconds, ..TaskUsage::unknown(evaluator, sample.interval) }
            }
            _ => TaskUsage {
                channels: usage::channels_at(evaluator, sample, ChannelScope::Task, &entry.places),
                dead_slots: self.dead_slots.clone(),
                ..usage::of_parts(evaluator, sample, &parts, entry.tid.is_some())
            },
        };
        if entry.pid.is_none() && !entry.has_exited() {
            usage.resident_bytes = usage.resident_bytes.map(|bytes| bytes + self.sleeping_bytes(entry) as f64);
        }
        let figures = usage::figures(evaluator, parts.iter().flat_map(|part| &part.readings), &usage);
        TaskRow {
            grouping: entry.grouping,
            pid: entry.pid,
            tid: entry.tid,
            name: entry.name.into(),
            threads: distinct(parts.iter().map(|part| part.tid)).len(),
            cpus: parts.iter().filter_map(|part| part.known_cpu()).collect(),
            share_pct: evaluator.task_share.map_or(Figure::absent(Reason::NotSelected), |metric| figures[metric]),
            figures,
            state: entry.state,
            started: entry.started,
            cpu_time: entry.cpu_time,
            owner: entry.owner.clone(),
        }
    }

    /// Gives a number that orders entries as the metric does. For the share and the memory it works out no figure.
    pub fn rank_by(&self, metric: usize) -> impl Fn(&TaskEntry) -> Option<f64> {
        let is_memory = self.evaluator.builtin("rss_mb") == Some(metric);
        move |entry| match entry.pid {
            _ if self.evaluator.task_share == Some(metric) => Some(entry.run_time as f64),
            Some(_) if is_memory => entry.owner.rss_bytes.map(|bytes| bytes as f64),
            _ if entry.places.indices.is_empty() => None,
            _ => self.row(entry).figures[metric].value(),
        }
    }

    /// The processes that did not run, ascending by id.
    fn sleepers(&self) -> impl Iterator<Item = TaskEntry<'_>> {
        let sample = &self.sample;
        // One that has an account and no task ran on CPUs that are not shown.
        let accounted =
            sample.accounts.iter().filter(|account| account.tid == WHOLE_PROCESS).map(|account| account.pid);
        let mut running = Vec::from_iter(sample.tasks.iter().map(|task| task.pid).chain(accounted));
        running.sort();
        let has_slept = move |pid| running.binary_search(&pid).is_err();
        sample.all_processes().into_iter().filter(move |process| has_slept(process.pid)).map(TaskEntry::of_sleeper)
    }

    /// Those that ran and those that slept, whatever the plan's filter says.
    pub fn all_processes(&self) -> impl Iterator<Item = TaskEntry<'_>> {
        self.processes_of(|_| true).chain(self.sleepers())
    }

    /// The busiest first, whatever the plan's filter says.
    pub fn processes_of(&self, is_wanted: impl Fn(&TaskSample) -> bool) -> impl Iterator<Item = TaskEntry<'_>> {
        members::entries(&self.sample, Grouping::Process, is_wanted)
    }

    /// The busiest first, and only what the plan's filter admits.
    fn listed(
        &self,
        grouping: Grouping,
        is_wanted: impl Fn(&TaskSample) -> bool,
    ) -> impl Iterator<Item = TaskEntry<'_>> {
        let filter = &self.evaluator.context.plan.filter;
        let user = move |pid| self.sample.process(pid)?.user.as_deref();
        let admits =
            move |task: &TaskSample| filter.is_empty() || filter.admits(task.pid, &task.process_name, user(task.pid));
        members::entries(&self.sample, grouping, move |task| is_wanted(task) && admits(task))
    }

    fn listed_sleepers(&self) -> impl Iterator<Item = TaskEntry<'_>> {
        let filter = &self.evaluator.context.plan.filter;
        self.sleepers().filter(|entry| filter.admits(entry.owner.pid, entry.name, entry.user()))
    }

    /// The processes that ran and exited in the interval, added up by name. A build has hundreds, and new ones each time.
    fn exited(&self, is_wanted: impl Fn(&TaskSample) -> bool) -> impl Iterator<Item = TaskEntry<'_>> {
        let groups = self.listed(Grouping::Name, move |task| is_wanted(task) && self.has_exited(task.pid));
        groups.map(|group| TaskEntry { state: Some(ProcessInfo::EXITED), ..group })
    }

    /// All that a screen lists, optionally only what ran on some CPUs: those that ran, the busy time that no task holds,
    /// and the processes that slept.
    pub fn entries(&self, within: Option<&CpuSet>, grouping: Grouping) -> Vec<TaskEntry<'_>> {
        let is_within = |task: &TaskSample| within.is_none_or(|cpus| task.ran_on(cpus));
        let mut entries = Vec::new();
        if grouping == Grouping::Process {
            entries.extend(self.listed(grouping, |task| is_within(task) && !self.has_exited(task.pid)));
            entries.extend(self.exited(is_within));
        } else {
            entries.extend(self.listed(grouping, is_within));
        }
        entries.extend(self.unattributed_entry(grouping).filter(|_| within.is_none()));
        if grouping == Grouping::Process && within.is_none() {
            entries.extend(self.listed_sleepers());
        }
        entries
    }

    /// The rows of those that ran, the busiest first, and of sleeping processes that the user chose. A group's ratios are
    /// those of its summed counts.
    pub fn grouped(&self, within: Option<&CpuSet>, grouping: Grouping) -> Vec<TaskRow> {
        let mut rows = self.task_rows(grouping, |task| within.is_none_or(|cpus| task.ran_on(cpus)));
        if grouping == Grouping::Process && within.is_none() && !self.evaluator.context.plan.filter.is_empty() {
            rows.extend(self.listed_sleepers().map(|entry| self.row(&entry)));
        }
        rows
    }

    fn task_rows(&self, grouping: Grouping, is_wanted: impl Fn(&TaskSample) -> bool) -> Vec<TaskRow> {
        self.listed(grouping, is_wanted).map(|entry| self.row(&entry)).collect()
    }

    /// What a row, which may be from an earlier snapshot, is made of in this one. A thread stands for its process.
    pub fn breakdown(&self, row: &TaskRow) -> Breakdown {
        let (of_whole, of_parts, name) = match row.pid {
            Some(_) => (Grouping::Process, Grouping::Thread, None),
            None => (row.grouping, Grouping::Process, Some(row.name.as_str())),
        };
        let is_part = |task: &TaskSample| of_whole.key(&self.sample, task) == Key { pid: row.pid, tid: None, name };
        let mut cpu_shares = BTreeMap::new();
        for task in self.sample.tasks.iter().filter(|task| is_part(task) && !task.cpu_unknown) {
            *cpu_shares.entry(task.cpu).or_default() += self.percent_of_interval(task.run_time);
        }
        Breakdown {
            whole: self.task_rows(of_whole, is_part).pop(),
            parts: self.task_rows(of_parts, is_part),
            cpu_shares,
        }
    }

    fn percent_of_interval(&self, time: Nanos) -> f64 {
        100.0 * time as f64 / self.sample.interval.max(1) as f64
    }

    fn has_exited(&self, pid: Pid) -> bool {
        let exited_ids = self.exited_ids.get_or_init(|| {
            let exited = self.sample.processes.iter().filter(|process| process.state == Some(ProcessInfo::EXITED));
            exited.map(|process| process.pid).collect()
        });
        exited_ids.binary_search(&pid).is_ok()
    }

    /// The busiest names among the processes that have exited.
    pub fn top_exited(&self, most: usize) -> Vec<TaskRow> {
        self.exited(|_| true).take(most).map(|entry| self.row(&entry)).collect()
    }

    /// Of the living ones. Only these are evaluated, however many ran.
    pub fn top_processes(&self, most: usize) -> Vec<TaskRow> {
        let living = self.listed(Grouping::Process, |_| true).filter(|entry| entry.state != Some(ProcessInfo::EXITED));
        living.take(most).map(|entry| self.row(&entry)).collect()
    }

    /// The processes of the wanted tasks, the busiest first.
    pub fn occupants(&self, is_wanted: impl Fn(&TaskSample) -> bool) -> Vec<Occupant<'_>> {
        let mut wanted = Vec::from_iter(self.sample.tasks.iter().filter(|task| is_wanted(task)));
        wanted.sort_by_key(|task| task.pid);
        let mut occupants = Vec::new();
        for parts in wanted.chunk_by(|a, b| a.pid == b.pid) {
            let run_time = parts.iter().map(|part| part.run_time).fold(0, Nanos::saturating_add);
            let share_pct = self.percent_of_interval(run_time);
            occupants.push(Occupant { pid: parts[0].pid, name: &parts[0].process_name, share_pct });
        }
        occupants.sort_by(|a, b| b.share_pct.total_cmp(&a.share_pct));
        occupants
    }

    /// The processes that ran on some CPUs, the busiest there first.
    pub fn running_on(&self, cpus: &CpuSet) -> Vec<Occupant<'_>> {
        self.occupants(|task| task.ran_on(cpus))
    }

    /// Why the tasks of some CPUs have no ratios or only estimates, if that is to spare those CPUs.
    pub fn ratios_note(&self) -> Option<String> {
        if !self.evaluator.context.plan.groups.iter().any(|group| group.uses_hardware()) {
            return None;
        }
        let sampled: CpuSet =
            self.sample.tasks.iter().filter(|task| task.sampled_slices > 0).map(|task| task.cpu).collect();
        let lacking_for = |reason| {
            let lacks = |task: &&TaskSample| task.readings.iter().any(|(_, reading)| *reading == Err(reason));
            let cpus: CpuSet = self.sample.tasks.iter().filter(lacks).filter_map(TaskSample::known_cpu).collect();
            let cpus = cpus.without(&sampled);
            if cpus.is_empty() { None } else { Some(cpus.phrase()) }
        };
        let too_fast = lacking_for(Reason::OverBudget).map(|cpus| format!("no ratios on {cpus}: too many switches"));
        let hands_off = || lacking_for(Reason::HandsOff).map(|cpus| format!("no ratios on {cpus}: hands-off"));
        let estimated = || (!sampled.is_empty()).then(|| format!("~ ratios on {} are sampled", sampled.phrase()));
        too_fast.or_else(hands_off).or_else(estimated)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        metrics::Snapshot,
        sample::{Accounting, Counts, ProcessTable, TaskAccount, Ticks, accounting_values},
        testing::{FakeRoot, ScriptedPmu, snapshot},
    };

    /// Two workers of one user in one cgroup, of which the slower runs longer, and a process that could not be read.
    fn workers() -> Snapshot {
        let mut context = FakeRoot::nehalem(2, 1).context(&ScriptedPmu::with(4), &["ipc"], &[]);
        Arc::make_mut(&mut context).plan.surveys_tasks = true;
        let group = &context.plan.groups[0];
        let task = |pid, name: &str, cpu, tenths: u64, ipc: u64| {
            let run_time = tenths * SECOND / 10;
            let mut values = vec![run_time; group.counters.len()];
            values[group.position("instructions").unwrap()] *= ipc;
            let readings = vec![(0, Ok(Counts { enabled: run_time, running: run_time, values }))];
            TaskSample { pid, tid: pid, process_name: name.into(), cpu, run_time, readings, ..TaskSample::default() }
        };
        let process = |pid| {
            let text = |text: &str| Some(text.into());
            let (user, command, cgroup) = (text("dev"), text("worker -x"), text("/db.service"));
            Arc::new(ProcessInfo { pid, user, command, cgroup, rss_bytes: Some(3 << 20), ..ProcessInfo::default() })
        };
        let mut tasks = vec![task(7, "worker", 0, 6, 1), task(8, "worker", 1, 2, 3), task(9, "cc", 1, 7, 2)];
        tasks[2].readings[0].1 = Err(Reason::OverBudget);
        let processes = vec![process(7), process(8)];
        let account = |pid, wait_time: Option<Nanos>| TaskAccount {
            pid,
            user_time: SECOND / 10,
            wait_time,
            preemptions: wait_time.and(Some(5)),
            ..TaskAccount::default()
        };
        let accounts = vec![account(7, Some(SECOND / 4)), account(8, None)];
        let table = ProcessTable { processes: vec![process(3), process(7)], ..ProcessTable::default() };
        let sample = Sample { tasks, processes, accounts, process_table: table.into(), ..Sample::default() };
        snapshot(&context, &Sample { interval: SECOND, ..sample })
    }

    #[test]
    fn an_account_gives_its_figures_or_the_reason_why_not() {
        let snapshot = workers();
        let shown = |row: &TaskRow| {
            ["wait_pct", "user_pct", "rss_mb"].map(|key| {
                let figure = row.figures[snapshot.evaluator.builtin(key).unwrap()];
                figure.missing().map_or_else(|| figure.marked(|value| format!("{value:.0}")), |why| why.id().into())
            })
        };
        let processes = Vec::from_iter(snapshot.tasks.grouped(None, Grouping::Process).iter().map(shown));
        assert_eq!(processes, [["not_accounted"; 3], ["25", "10", "3"], ["threads_not_read", "10", "3"]]);
        assert_eq!(shown(&snapshot.tasks.grouped(None, Grouping::Name)[0]), ["*25", "20", "6"]);
        // The user also has a process that sleeps.
        assert_eq!(shown(&snapshot.tasks.grouped(None, Grouping::User)[0]), ["*25", "20", "9"]);
        assert_eq!(
            Vec::from_iter(snapshot.tasks.sleepers().map(|entry| shown(&snapshot.tasks.row(&entry)))),
            [["0", "0", "3"]]
        );
    }

    #[test]
    fn a_group_divides_its_summed_counts() {
        let snapshot = workers();
        let ipc = snapshot.evaluator.column_of("ipc").unwrap();
        for (grouping, names) in [
            (Grouping::Name, ["worker", "cc"]),
            (Grouping::User, ["dev", UNKNOWN]),
            (Grouping::Cgroup, ["/db.service", UNKNOWN]),
        ] {
            let rows = snapshot.tasks.grouped(None, grouping);
            assert_eq!([&rows[0].name, &rows[1].name], names);
            // The mean of the two workers' figures would be 2.
            assert_eq!((rows[0].threads, rows[0].figures[ipc].value()), (2, Some(1.5)));
            assert_eq!(rows[0].share_pct.value().map(f64::round), Some(80.0));
            assert_eq!((rows[0].user(), rows[0].command()), (Some("dev"), None));
            assert_eq!(rows[1].figures[ipc].missing(), Some(Reason::OverBudget));
        }
    }

    #[test]
    fn a_sampled_ratio_is_marked_and_needs_enough_slices() {
        let workers = workers();
        let ipc_after = |slices: [u64; 2]| {
            let mut sample = workers.tasks.sample.clone();
            (sample.tasks[0].sampled_slices, sample.tasks[1].sampled_slices) = slices.into();
            let group = &Tasks::new(&workers.evaluator, sample, Vec::new()).grouped(None, Grouping::Name)[0];
            group.figures[workers.evaluator.column_of("ipc").unwrap()].marked(|ipc| ipc.to_string())
        };
        assert_eq!([[0, 0], [4, 4], [4, 3], [0, 3]].map(ipc_after), ["1.5", "~1.5", "-", "-"]);
    }

    #[test]
    fn busy_time_that_no_task_holds_has_a_row_and_a_figure() {
        let context = workers().evaluator.context.clone();
        let busy = Accounting { ticks: Ok(Ticks { user: 90, idle: 10, ..Ticks::default() }), interrupts: Ok(0.0) };
        for (tenths, of_row, of_system) in [(15, Some(30.0), 15.0), (18, None, 0.0), (19, None, 0.0)] {
            let tasks = vec![TaskSample { run_time: tenths * SECOND / 10, ..TaskSample::default() }];
            let sample =
                Sample { interval: SECOND, tasks, channels: accounting_values(&[busy; 2]), ..Sample::default() };
            let snapshot = snapshot(&context, &sample);
            let row = snapshot.tasks.unattributed(Grouping::Name);
            assert_eq!(row.and_then(|row| row.share_pct.value()).map(f64::round), of_row);
            let metric = snapshot.evaluator.builtin("unattributed_pct").unwrap();
            assert_eq!(snapshot.row(snapshot.system_row())[metric].value().map(f64::round), Some(of_system));
            assert_eq!(snapshot.row(0)[metric].missing(), Some(Reason::OtherScope));
        }
    }

    #[test]
    fn a_cpu_names_what_ran_there() {
        let snapshot = workers();
        let names: Vec<_> = snapshot.tasks.running_on(&CpuSet::one(1)).iter().map(|occupant| occupant.name).collect();
        assert_eq!(names, ["cc", "worker"]);
        assert_eq!(snapshot.tasks.top_processes(2)[1].container().unwrap().id, "db.service");
        assert_eq!(snapshot.tasks.ratios_note().unwrap(), "no ratios on cpu1: too many switches");
    }
}
