//! Each process's CPU time by the kernel's own accounting, which needs no privilege and interrupts no CPU.
//!
//! Most processes sleep. Their CPU clocks tell that with one system call each, and `/proc` is read only for the rest.

pub mod detail;
pub mod process_times;
mod reaping;
pub mod thread_times;

use crate::{
    base::units::{Nanos, SECOND, nanos},
    collect::{
        clock,
        proc::{
            blocking::{self, Resource, locked},
            names::TaskNames,
            process_list::ProcessList,
        },
    },
    machine::SysDir,
    sample::{Pid, TaskAccount},
};
use detail::{Candidate, ThreadDetail};
use nix::time::ClockId;
use process_times::{AccountedProcess, ProcessTimes, Visit};
use reaping::{Exited, Reaping};
use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    sync::{Arc, Mutex},
};

/// A sleeping process can lose memory, so it is read again about this often.
const STAT_LIFETIME: Nanos = 60 * SECOND;

/// A process's CPU time with that of its past threads, or `None` if there is no such process.
pub type ProcessClock = fn(Pid) -> Option<Nanos>;

/// Any user may read any process's clock. The id is the kernel's `MAKE_PROCESS_CPUCLOCK`: `clock_getcpuclockid` would
/// spend a second system call on checking it.
pub fn kernel_clock(pid: Pid) -> Option<Nanos> {
    const CPUCLOCK_SCHED: i32 = 2;
    let clock = ClockId::from_raw(!(pid as i32) << 3 | CPUCLOCK_SCHED);
    clock.now().ok().map(|time| nanos(time.into()))
}

/// What has changed since the scan before.
#[derive(Default)]
pub struct Scan {
    /// Those that were read, ascending by id. Not all of them have run.
    pub processes: Vec<AccountedProcess>,
    /// Ascending.
    pub exited: Vec<Pid>,
}

#[derive(Default)]
struct KnownProcess {
    /// These five are as last read.
    cpu_time: Nanos,
    children_time: Nanos,
    ppid: Pid,
    threads: usize,
    has_runnable: bool,
    /// See `Visit::idle_at`.
    idle_at: Nanos,
    /// When it is to be read even if it has not run.
    due_at: Nanos,
    /// Shared with the thread that reads it, which may be blocked.
    times: Arc<Mutex<ProcessTimes>>,
}

impl KnownProcess {
    fn note(&mut self, process: &AccountedProcess, now: Nanos) {
        let stat = &process.stat;
        (self.cpu_time, self.ppid, self.threads) = (process.account.cpu_time, stat.ppid, stat.threads);
        self.children_time = stat.children_time();
        self.has_runnable = stat.is_runnable || process.threads.iter().any(|thread| thread.stat.is_runnable);
        // The ids spread the reads of the sleepers over many scans.
        self.due_at = now + STAT_LIFETIME / 2 + Nanos::from(stat.id.pid) * SECOND % STAT_LIFETIME;
    }
}

pub struct TaskAccounting {
    root: Arc<SysDir>,
    clock: ProcessClock,
    list: ProcessList,
    processes: BTreeMap<Pid, KnownProcess>,
    scanned_at: Option<Nanos>,
    reaping: Reaping,
}

impl TaskAccounting {
    /// The first scan only reads the totals that the next counts from.
    pub fn new(root: &SysDir, clock: ProcessClock) -> Self {
        let list = ProcessList::new(root);
        Self {
            root: Arc::new(root.clone()),
            clock,
            list,
            processes: BTreeMap::new(),
            scanned_at: None,
            reaping: Reaping::default(),
        }
    }

    /// Of every process. `names` learns those of the threads, which may be gone by the next scan.
    pub fn scan(&mut self, interval: Nanos, detail: &ThreadDetail, names: &mut TaskNames) -> Scan {
        let candidates = self.list.candidates(clock::now());
        let scan = self.scan_with(candidates, interval, detail);
        for process in &scan.processes {
            names.set(process.pid(), &process.stat.name);
            for thread in &process.threads {
                names.set(thread.stat.id.tid, &thread.stat.name);
            }
        }
        scan
    }

    /// Of the processes of earlier scans, and those among `candidates`.
    pub fn scan_with(&mut self, candidates: Vec<Pid>, interval: Nanos, detail: &ThreadDetail) -> Scan {
        let now = clock::now();
        let absent_at = self.scanned_at.replace(now);
        for pid in candidates {
            if let Entry::Vacant(place) = self.processes.entry(pid)
                && (self.clock)(pid).is_some()
            {
                let times = Arc::new(Mutex::new(ProcessTimes::new(absent_at)));
                place.insert(KnownProcess { times, ..KnownProcess::default() });
            }
        }
        let mut scan = Scan::default();
        let visits = self.plan_visits(now, interval, detail, &mut scan.exited);
        scan.processes = self.read(visits);
        for process in &scan.processes {
            self.processes.entry(process.pid()).and_modify(|known| known.note(process, now));
        }
        self.find_late_exits(&mut scan);
        let exited = self.forget(&scan.exited);
        self.reaping.remove_seen_time(&mut scan.processes, &exited);
        scan
    }

    /// Reads every clock, and no file.
    fn plan_visits(&mut self, now: Nanos, interval: Nanos, detail: &ThreadDetail, exited: &mut Vec<Pid>) -> Vec<Visit> {
        let mut visits = Vec::new();
        let mut candidates = Vec::new();
        for (&pid, known) in &mut self.processes {
            let Some(cpu_time) = (self.clock)(pid) else {
                exited.push(pid);
                continue;
            };
            let is_active = cpu_time != known.cpu_time || known.has_runnable;
            if is_active || now >= known.due_at {
                // The threads' first totals are needed whenever they come to be wanted.
                let reads_threads = known.threads == 0;
                visits.push(Visit { pid, cpu_time, at: clock::now(), idle_at: known.idle_at, interval, reads_threads });
            }
            if !is_active {
                known.idle_at = now;
            } else if known.threads > 0 {
                let run_time = cpu_time.saturating_sub(known.cpu_time);
                candidates.push(Candidate { pid, run_time, threads: known.threads, was_runnable: known.has_runnable });
            }
        }
        let chosen = detail.choose(candidates);
        for visit in &mut visits {
            visit.reads_threads |= chosen.contains(&visit.pid);
        }
        visits
    }

    fn read(&self, visits: Vec<Visit>) -> Vec<AccountedProcess> {
        let reads = visits.into_iter().filter_map(|mut visit| {
            let (root, clock, times) = (self.root.clone(), self.clock, self.processes.get(&visit.pid)?.times.clone());
            let read = move || {
                // The threads are held against the clock, so it must be no older than need be.
                if visit.reads_threads {
                    (visit.cpu_time, visit.at) = (clock(visit.pid)?, clock::now());
                }
                locked(&times).read(&root, visit)
            };
            Some((Resource::Stat(visit.pid), read))
        });
        blocking::read_each(reads).into_iter().flatten().collect()
    }

    /// A child can be reaped between the reads of its clock and of its parent's `stat`.
    fn find_late_exits(&self, scan: &mut Scan) {
        let reapers = scan.processes.iter().filter(|process| process.reaped_time > 0);
        let reapers = BTreeSet::from_iter(reapers.map(AccountedProcess::pid));
        let children = self.processes.iter().filter(|(_, known)| reapers.contains(&known.ppid));
        scan.exited.extend(children.map(|(&pid, _)| pid).filter(|&pid| (self.clock)(pid).is_none()));
        scan.exited.sort_unstable();
        scan.exited.dedup();
    }

    fn forget(&mut self, pids: &[Pid]) -> BTreeMap<Pid, Exited> {
        let mut exited = BTreeMap::new();
        for (pid, known) in pids.iter().filter_map(|pid| self.processes.remove_entry(pid)) {
            exited.insert(pid, Exited { ppid: known.ppid, seen_time: known.cpu_time + known.children_time });
        }
        // An orphan gets a new parent without running.
        for known in self.processes.values_mut().filter(|known| exited.contains_key(&known.ppid)) {
            known.due_at = 0;
        }
        exited
    }

    /// Whether the scans give this process all its time.
    pub fn follows(&self, pid: Pid) -> bool {
        self.processes.get(&pid).is_some_and(|known| known.threads > 0)
    }

    /// For each process and thread, the account of an interval in which it did nothing.
    pub fn idle_accounts(&self) -> Vec<TaskAccount> {
        let mut accounts = Vec::new();
        for (&pid, known) in &self.processes {
            let Ok(times) = known.times.try_lock() else { continue };
            accounts.push(TaskAccount { pid, wait_time: Some(0), preemptions: Some(0), ..TaskAccount::default() });
            accounts.extend(times.threads.idle_accounts());
        }
        accounts
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{collect::proc::task_files, testing::FakeRoot};

    #[test]
    fn the_kernels_clock_of_a_process_is_found_by_its_id() {
        let before = clock::process_cpu_time();
        let read = kernel_clock(std::process::id()).unwrap();
        assert!((before..=clock::process_cpu_time()).contains(&read));
        assert_eq!(kernel_clock(0x0fff_ffff), None);
    }

    /// A process of one thread, which starts now unless it is old.
    fn set(root: &FakeRoot, pid: Pid, is_old: bool) {
        let started = if is_old { 0 } else { (clock::now() + clock::suspended()) / 10_000_000 };
        let stat = format!("{pid} (job) S {}1 0 {started} {}", "0 ".repeat(16), "0 ".repeat(30));
        root.set(&format!("proc/{pid}/stat"), &stat);
        root.set(&format!("proc/{pid}/task/{pid}/stat"), &stat);
        root.set(&format!("proc/{pid}/task/{pid}/schedstat"), "5000 0 1");
    }

    /// The processes that are active at the second scan, each with its first thread's time.
    fn active_after(change: impl Fn(&FakeRoot)) -> Vec<(Pid, Nanos)> {
        let root = FakeRoot::empty();
        let mut names = TaskNames::new(&root.dir(), &[]);
        let mut accounting = TaskAccounting::new(&root.dir(), |_| Some(5000));
        accounting.scan(0, &ThreadDetail::All, &mut names);
        change(&root);
        let scan = accounting.scan(SECOND, &ThreadDetail::All, &mut names);
        let active = scan.processes.iter().filter(|process| process.is_active());
        active.map(|process| (process.pid(), process.threads[0].usage.run_time)).collect()
    }

    #[test]
    fn a_process_that_is_found_late_is_not_given_its_whole_life() {
        let active = active_after(|root| {
            set(root, 7, true);
            set(root, 8, false);
        });
        assert_eq!(active, [(8, 5000)]);
    }

    #[test]
    fn a_process_whose_stat_blocks_keeps_no_other_away() {
        let active = active_after(|root| {
            set(root, 7001, false);
            set(root, 7002, false);
            blocking::block(&root.dir().path().join("proc/7001/task/7001/stat"));
            assert_eq!(Vec::from_iter(task_files::all(&root.dir()).iter().map(|task| task.id.pid)), [7002]);
        });
        assert_eq!(active, [(7002, 5000)]);
    }
}
