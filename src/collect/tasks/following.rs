//! Says in each sample who ran. It starts and stops beside groups that are open, and plans no counter.

use super::{
    accounting::{Scan, TaskAccounting, detail::ThreadDetail, kernel_clock},
    listing::Listing,
    one_process::ProcessThreads,
    reconcile::{Coverage, add_reaped_time, reconcile},
    switches::SwitchSampling,
};
use crate::{
    base::units::Nanos,
    collect::{
        clock,
        counters::groups::CpuCounters,
        perf::{Perf, ring::TaskId},
        proc::{names::TaskNames, owners::Owners},
        sources::Host,
    },
    machine::{Machine, SysDir},
    sample::{Context, Plan, Sample, Subject, TaskAccount, TaskSample, WHOLE_PROCESS},
};

enum Method {
    Off,
    /// `-p`.
    OneProcess(ProcessThreads, TaskAccounting),
    AllTasks(SwitchSampling, TaskAccounting),
}

pub struct Following {
    method: Method,
    names: TaskNames,
    owners: Owners,
    listing: Listing,
    pub detail: ThreadDetail,
}

fn learn(owners: &mut Owners, scan: &Scan, now: Nanos) {
    for process in &scan.processes {
        owners.learn(&process.stat, process.account.cpu_time, now);
    }
    for &pid in &scan.exited {
        owners.note_exit(pid);
    }
}

/// Those of the processes and threads that ran or want to, and those of `idle` that are of no such task.
fn accounts(scan: &Scan, idle: Vec<TaskAccount>) -> Vec<TaskAccount> {
    let mut accounts = Vec::new();
    for process in scan.processes.iter().filter(|process| process.is_active()) {
        accounts.push(process.account);
        accounts.extend(process.threads.iter().map(|thread| thread.account));
    }
    accounts.extend(idle);
    accounts.sort_by_key(|account| (account.pid, account.tid));
    accounts.dedup_by_key(|account| (account.pid, account.tid));
    accounts
}

/// Leaves out what the rings have told of a process whose time a later scan will give: one that has started or woken
/// since `read_at`.
fn leave_to_next_scan(sample: &mut Sample, accounting: &TaskAccounting, names: &TaskNames, read_at: Nanos) {
    let mut tasks = std::mem::take(&mut sample.tasks);
    tasks.retain(|task| {
        let is_new = names.fork_of(task.pid).is_some_and(|fork| fork.at > read_at);
        sample.account(task.pid, WHOLE_PROCESS).is_some() || !(is_new || accounting.follows(task.pid))
    });
    sample.tasks = tasks;
}

/// For the tasks that the accounting has not named.
fn add_names(tasks: &mut [TaskSample], names: &mut TaskNames) {
    for task in tasks {
        if task.name.is_empty() {
            task.name = names.name(TaskId { pid: task.pid, tid: task.tid }).into();
        }
        if task.process_name.is_empty() {
            task.process_name = names.of_process(task.pid).into();
        }
    }
}

impl Following {
    /// Tasks that the user named are followed at once. Reading every process takes a while, and the first frame of a
    /// screen does not wait for it, so those are left to `start_or_stop`.
    pub fn new(host: &Host, counters: &mut CpuCounters) -> Self {
        let Host { perf, root, machine, plan } = *host;
        let mut following = Self {
            method: Method::Off,
            names: TaskNames::new(root, &[]),
            owners: Owners::new(root),
            listing: Listing::default(),
            detail: ThreadDetail::All,
        };
        match plan.subject {
            Subject::Process(pid) => {
                let mut accounting = TaskAccounting::new(root, kernel_clock);
                learn(&mut following.owners, &accounting.scan_with(vec![pid], 0, &ThreadDetail::All), clock::now());
                following.method = Method::OneProcess(ProcessThreads::new(perf, root, plan, pid), accounting);
            }
            Subject::CpusAndTasks => following.start_or_stop(root, machine, plan, counters),
            _ => {}
        }
        following
    }

    /// Follows all tasks from now on if the plan says so, and otherwise none.
    pub fn start_or_stop(&mut self, root: &SysDir, machine: &Machine, plan: &Plan, counters: &mut CpuCounters) {
        match &mut self.method {
            Method::Off if plan.follows_tasks() => {
                let mut accounting = TaskAccounting::new(root, kernel_clock);
                self.owners = Owners::new(root);
                learn(&mut self.owners, &accounting.scan(0, &self.detail, &mut self.names), clock::now());
                // After the scan, during which no ring is drained and a busy CPU would run far over its budget.
                self.method = Method::AllTasks(SwitchSampling::start(machine, plan, counters), accounting);
            }
            Method::AllTasks(sampling, _) if !plan.follows_tasks() => {
                sampling.stop(counters);
                self.method = Method::Off;
            }
            _ => {}
        }
    }

    pub fn drain(&mut self, counters: &mut CpuCounters) {
        if let Method::AllTasks(sampling, _) = &mut self.method {
            sampling.tend(counters, &mut self.names);
        }
    }

    pub fn drain_due(&self) -> Option<Nanos> {
        if let Method::AllTasks(sampling, _) = &self.method { sampling.burst_due() } else { None }
    }

    pub fn rings_rest_until(&self) -> Option<Nanos> {
        if let Method::AllTasks(sampling, _) = &self.method { sampling.rests_until() } else { None }
    }

    pub fn lacks_locked_memory(&self) -> bool {
        matches!(&self.method, Method::AllTasks(sampling, _) if sampling.lacks_locked_memory())
    }

    pub fn process_has_exited(&self) -> bool {
        matches!(&self.method, Method::OneProcess(threads, _) if threads.has_exited())
    }

    /// Call after reading the counters into `sample`, which began at `read_at`.
    pub fn finish(
        &mut self,
        perf: &dyn Perf,
        root: &SysDir,
        context: &Context,
        counters: &mut CpuCounters,
        read_at: Nanos,
        sample: &mut Sample,
    ) {
        let Context { machine, plan, .. } = context;
        let scan = match &mut self.method {
            Method::Off => return,
            Method::OneProcess(threads, accounting) => {
                threads.sample(perf, root, plan, sample);
                let pids = sample.tasks.iter().map(|task| task.pid).collect();
                let scan = accounting.scan_with(pids, sample.interval, &ThreadDetail::All);
                sample.accounts = accounts(&scan, accounting.idle_accounts());
                scan
            }
            Method::AllTasks(sampling, accounting) => {
                // A scan can take longer than a burst may.
                sampling.end_bursts(counters, Nanos::MAX);
                let shows_all_cpus = plan.shown.len() == machine.cpus.len();
                // Only its threads say whether a process ran on the CPUs that are shown.
                let detail =
                    if plan.subject.lists_tasks() || !shows_all_cpus { &ThreadDetail::All } else { &self.detail };
                let scan = accounting.scan(sample.interval, detail, &mut self.names);
                sample.accounts = accounts(&scan, Vec::new());
                let saw_short_lives = sampling.sees_short_lives();
                let gaps = sampling.finish(counters, &mut self.names, &scan.processes, read_at, sample);
                let coverage = Coverage { context, gaps };
                let needs_reaped_time = shows_all_cpus && !saw_short_lives && sample.tasks.is_empty();
                leave_to_next_scan(sample, accounting, &self.names, read_at);
                sample.tasks = reconcile(std::mem::take(&mut sample.tasks), &scan.processes, &coverage);
                add_names(&mut sample.tasks, &mut self.names);
                if needs_reaped_time {
                    add_reaped_time(sample, &scan.processes, &coverage);
                }
                scan
            }
        };
        learn(&mut self.owners, &scan, read_at);
        self.owners.describe(sample, &mut self.names, &plan.hands_off, read_at);
        self.listing.complete(self.owners.living(), sample);
        self.names.forget_exited(read_at.saturating_sub(sample.interval));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        base::units::SECOND,
        testing::{FakeRoot, ScriptedPmu},
    };

    #[test]
    fn tasks_are_followed_and_left_while_the_groups_count_on() {
        let (root, pmu) = (FakeRoot::nehalem(2, 1), ScriptedPmu::with(4));
        // The process must be real, since the kernel gives its clock.
        let pid = std::process::id();
        let set_run_time = |time: Nanos| root.set(&format!("proc/{pid}/task/{pid}/schedstat"), &format!("{time} 0 1"));
        for folder in [format!("proc/{pid}"), format!("proc/{pid}/task/{pid}")] {
            root.set(&format!("{folder}/stat"), &format!("{pid} (job) R {}", "0 ".repeat(49)));
        }
        let mut context = (*root.context(&pmu, &["ipc"], &[])).clone();
        let mut counters = CpuCounters::open(&pmu, &context.plan);
        let host = Host { perf: &pmu, root: &root.dir(), machine: &context.machine, plan: &context.plan };
        let mut following = Following::new(&host, &mut counters);
        // Nothing can be opened from here on.
        pmu.script().errno = Some(libc::EBUSY);
        for (second, is_wanted) in (0..).zip([false, true, false, true]) {
            context.plan.surveys_tasks = is_wanted;
            set_run_time(second * SECOND);
            following.start_or_stop(&root.dir(), &context.machine, &context.plan, &mut counters);
            set_run_time((second + 1) * SECOND);
            let mut sample = Sample { interval: SECOND, readings: counters.read(), ..Sample::default() };
            following.finish(&pmu, &root.dir(), &context, &mut counters, 0, &mut sample);
            assert_eq!(sample.tasks.iter().any(|task| task.name == "job"), is_wanted);
            assert!(sample.readings.iter().all(Result::is_ok));
        }
    }
}
