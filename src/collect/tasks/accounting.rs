//! Each process's CPU time by the kernel's own accounting, which needs no privilege and interrupts no CPU.
//!
//! Most processes sleep. Their CPU clocks tell that with one system call each, and `/proc` is read only for the rest.

use super::{
    process_list::ProcessList,
    task_files::TaskStat,
    thread_times::{AccountedThread, ThreadTimes},
};
use crate::{
    base::units::{Nanos, SECOND, nanos},
    collect::{clock, ring::TaskId},
    machine::{CpuSet, SysDir},
    sample::Pid,
};
use nix::time::ClockId;
use std::collections::{BTreeMap, btree_map::Entry};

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
    pub threads: Vec<AccountedThread>,
    /// The time of the threads that exited in the interval.
    pub exited_time: Nanos,
}

impl AccountedProcess {
    /// Leaves out the threads that were last on other CPUs, and those that have exited.
    pub fn keep_only(&mut self, cpus: &CpuSet) {
        self.threads.retain(|thread| cpus.contains(thread.stat.cpu));
        self.exited_time = 0;
    }
}

#[derive(Default)]
struct KnownProcess {
    /// `None` for one that has started since the last scan.
    read_at: Option<Nanos>,
    threads: ThreadTimes,
}

pub struct TaskAccounting {
    root: SysDir,
    clock: ProcessClock,
    list: ProcessList,
    processes: BTreeMap<Pid, KnownProcess>,
    scanned_at: Option<Nanos>,
}

impl TaskAccounting {
    /// Reads the totals that the first `scan` counts from.
    pub fn new(root: &SysDir, clock: ProcessClock) -> Self {
        let list = ProcessList::new(root);
        let mut accounting = Self { root: root.clone(), clock, list, processes: BTreeMap::new(), scanned_at: None };
        accounting.add_new_processes();
        accounting
    }

    /// A process that has started since the last scan counts from nothing, and any other from now.
    fn add_new_processes(&mut self) {
        let now = clock::now();
        let last_scan = self.scanned_at.replace(now);
        for pid in self.list.candidates(now) {
            let Entry::Vacant(place) = self.processes.entry(pid) else { continue };
            let Some(cpu_time) = (self.clock)(pid) else { continue };
            let started = || Some(TaskStat::read(&self.root, TaskId { pid, tid: pid })?.started());
            let is_new = |last_scan| started().is_some_and(|at| at + SECOND >= last_scan + clock::suspended());
            let known = place.insert(KnownProcess::default());
            if !last_scan.is_some_and(is_new) {
                known.threads.refresh(&self.root, pid, cpu_time);
                known.read_at = Some(clock::now());
            }
        }
    }

    /// The processes that ran since the last scan. A scan takes a while, so each one's times are scaled from the time
    /// between its own two reads to the `interval`.
    pub fn scan(&mut self, interval: Nanos) -> Vec<AccountedProcess> {
        self.add_new_processes();
        let mut active = Vec::new();
        self.processes.retain(|&pid, known| {
            let Some(cpu_time) = (self.clock)(pid) else { return false };
            let now = clock::now();
            let elapsed = known.read_at.replace(now).map_or(interval, |then| now - then);
            let (mut threads, exited_time) = known.threads.refresh(&self.root, pid, cpu_time);
            if threads.is_empty() {
                return true;
            }
            let scaled = |time: Nanos| (time as f64 * interval as f64 / elapsed.max(1) as f64) as Nanos;
            for thread in &mut threads {
                thread.usage.run_time = scaled(thread.usage.run_time).min(interval);
            }
            let main = threads.iter().find(|thread| thread.stat.id.tid == pid).map(|thread| thread.stat.name.clone());
            if let Some(name) = main.or_else(|| self.root.text(&format!("proc/{pid}/comm"))) {
                active.push(AccountedProcess { pid, name, threads, exited_time: scaled(exited_time) });
            }
            true
        });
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
        let mut accounting = TaskAccounting::new(&root.dir(), |_| Some(5000));
        let ticks_now = (clock::now() + clock::suspended()) / 10_000_000;
        for (pid, started) in [(7, 0), (8, ticks_now)] {
            let stat = format!("{pid} (job) S {}{started} {}", "0 ".repeat(18), "0 ".repeat(30));
            root.set(&format!("proc/{pid}/task/{pid}/stat"), &stat);
            root.set(&format!("proc/{pid}/task/{pid}/schedstat"), "5000 0 1");
        }
        let [process] = &accounting.scan(SECOND)[..] else { panic!("one process ran") };
        assert_eq!((process.pid, process.threads[0].usage.run_time), (8, 5000));
    }
}
