//! Each process's CPU time by the kernel's own accounting, which needs no privilege and interrupts no CPU.
//!
//! Most processes sleep. Their CPU clocks tell that with one system call each, and `/proc` is read only for the rest.

pub mod thread_times;

use crate::{
    base::units::{Nanos, SECOND, nanos},
    collect::{
        clock,
        perf::ring::TaskId,
        proc::{
            blocking::{self, Resource, locked},
            names::TaskNames,
            process_list::ProcessList,
            task_files::{self, TaskStat},
        },
    },
    machine::SysDir,
    sample::Pid,
};
use nix::time::ClockId;
use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::{Arc, Mutex},
};
use thread_times::{AccountedThread, ThreadTimes};

/// A process's CPU time with that of its past threads, or `None` if there is no such process.
pub type ProcessClock = fn(Pid) -> Option<Nanos>;

/// Any user may read any process's clock. The id is the kernel's `MAKE_PROCESS_CPUCLOCK`: `clock_getcpuclockid` would
/// spend a second system call on checking it.
pub fn kernel_clock(pid: Pid) -> Option<Nanos> {
    const CPUCLOCK_SCHED: i32 = 2;
    let clock = ClockId::from_raw(!(pid as i32) << 3 | CPUCLOCK_SCHED);
    clock.now().ok().map(|time| nanos(time.into()))
}

/// A process that ran in the interval, or wants to.
#[derive(Debug, Clone)]
pub struct AccountedProcess {
    pub pid: Pid,
    pub name: String,
    /// See `TaskStat::started`.
    pub started: Option<Nanos>,
    pub threads: Vec<AccountedThread>,
    /// The time of the threads that exited in the interval.
    pub exited_time: Nanos,
}

struct KnownProcess {
    pid: Pid,
    /// The time of the last scan that did not find it.
    absent_at: Option<Nanos>,
    read_at: Option<Nanos>,
    threads: ThreadTimes,
}

impl KnownProcess {
    /// Whether all of its time lies after the last scan that did not find it.
    fn is_new(&self, root: &SysDir) -> bool {
        let Some(absent_at) = self.absent_at else { return false };
        let main = TaskStat::read_blocking(root, TaskId { pid: self.pid, tid: self.pid });
        main.is_some_and(|main| main.started + SECOND >= absent_at + clock::suspended())
    }

    /// `None` if it has not run. A new process counts from nothing, and any other has no time at its first read. A scan takes a
    /// while, so the times are scaled from the time between the process's own two reads to the `interval`.
    fn refresh(&mut self, root: &SysDir, cpu_time: Nanos, interval: Nanos) -> Option<AccountedProcess> {
        let (pid, now) = (self.pid, clock::now());
        let earlier = self.read_at.replace(now);
        let (mut threads, exited_time) = self.threads.refresh(root, pid, cpu_time);
        if threads.is_empty() {
            return None;
        }
        let scale = match earlier {
            Some(then) => interval as f64 / (now - then).max(1) as f64,
            None if self.is_new(root) => 1.0,
            None => 0.0,
        };
        let scaled = |time: Nanos| (time as f64 * scale) as Nanos;
        for thread in &mut threads {
            thread.usage.run_time = scaled(thread.usage.run_time).min(interval);
        }
        let main = threads.iter().find(|thread| thread.stat.id.tid == pid).map(|thread| thread.stat.name.clone());
        let name = main.or_else(|| task_files::name(root, TaskId { pid, tid: pid }))?;
        Some(AccountedProcess {
            pid,
            name,
            started: self.threads.started(pid),
            threads,
            exited_time: scaled(exited_time),
        })
    }
}

pub struct TaskAccounting {
    root: Arc<SysDir>,
    clock: ProcessClock,
    list: ProcessList,
    /// Each is shared with the thread that reads it.
    processes: BTreeMap<Pid, Arc<Mutex<KnownProcess>>>,
    scanned_at: Option<Nanos>,
}

impl TaskAccounting {
    /// Reads the totals that the first `scan` counts from.
    pub fn new(root: &SysDir, clock: ProcessClock, names: &mut TaskNames) -> Self {
        let list = ProcessList::new(root);
        let root = Arc::new(root.clone());
        let mut accounting = Self { root, clock, list, processes: BTreeMap::new(), scanned_at: None };
        accounting.scan(0, names);
        accounting
    }

    fn add_new_processes(&mut self) {
        let now = clock::now();
        let absent_at = self.scanned_at.replace(now);
        for pid in self.list.candidates(now) {
            if let Entry::Vacant(place) = self.processes.entry(pid)
                && (self.clock)(pid).is_some()
            {
                let known = KnownProcess { pid, absent_at, read_at: None, threads: ThreadTimes::default() };
                place.insert(Arc::new(Mutex::new(known)));
            }
        }
    }

    /// The processes that ran since the last scan. `names` learns those of their threads, which may be gone by the next.
    pub fn scan(&mut self, interval: Nanos, names: &mut TaskNames) -> Vec<AccountedProcess> {
        self.add_new_processes();
        let reads = self.processes.iter().map(|(&pid, known)| {
            let (root, clock, known) = (self.root.clone(), self.clock, known.clone());
            let read = move || clock(pid).map(|cpu_time| locked(&known).refresh(&root, cpu_time, interval)).ok_or(pid);
            (Resource::Stat(pid), read)
        });
        let mut active = Vec::new();
        for result in blocking::read_each(reads) {
            match result {
                Ok(process) => active.extend(process),
                Err(exited) => _ = self.processes.remove(&exited),
            }
        }
        for thread in active.iter().flat_map(|process| &process.threads) {
            names.set(thread.stat.id.tid, &thread.stat.name);
        }
        active
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::FakeRoot;

    #[test]
    fn the_kernels_clock_of_a_process_is_found_by_its_id() {
        let before = clock::process_cpu_time();
        let read = kernel_clock(std::process::id()).unwrap();
        assert!((before..=clock::process_cpu_time()).contains(&read));
        assert_eq!(kernel_clock(0x0fff_ffff), None);
    }

    #[test]
    fn a_process_that_is_found_late_is_not_given_its_whole_life() {
        let root = FakeRoot::empty();
        let mut names = TaskNames::new(&root.dir(), &[]);
        let mut accounting = TaskAccounting::new(&root.dir(), |_| Some(5000), &mut names);
        let ticks_now = (clock::now() + clock::suspended()) / 10_000_000;
        for (pid, started) in [(7, 0), (8, ticks_now)] {
            let stat = format!("{pid} (job) S {}{started} {}", "0 ".repeat(18), "0 ".repeat(30));
            root.set(&format!("proc/{pid}/task/{pid}/stat"), &stat);
            root.set(&format!("proc/{pid}/task/{pid}/schedstat"), "5000 0 1");
        }
        let time_of = |process: &AccountedProcess| (process.pid, process.threads[0].usage.run_time);
        assert_eq!(Vec::from_iter(accounting.scan(SECOND, &mut names).iter().map(time_of)), [(7, 0), (8, 5000)]);
    }

    #[test]
    fn a_process_whose_stat_blocks_keeps_no_other_away() {
        let root = FakeRoot::empty();
        let mut names = TaskNames::new(&root.dir(), &[]);
        let mut accounting = TaskAccounting::new(&root.dir(), |_| Some(5000), &mut names);
        let ticks_now = (clock::now() + clock::suspended()) / 10_000_000;
        for pid in [7001, 7002] {
            let stat = format!("{pid} (job) S {}{ticks_now} {}", "0 ".repeat(18), "0 ".repeat(30));
            root.set(&format!("proc/{pid}/task/{pid}/stat"), &stat);
            root.set(&format!("proc/{pid}/task/{pid}/schedstat"), "5000 0 1");
        }
        blocking::block(&root.dir().path().join("proc/7001/task/7001/stat"));
        assert_eq!(Vec::from_iter(accounting.scan(SECOND, &mut names).iter().map(|process| process.pid)), [7002]);
        assert_eq!(Vec::from_iter(task_files::all(&root.dir()).iter().map(|task| task.id.pid)), [7002]);
    }
}
