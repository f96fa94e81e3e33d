//! Divides one process's CPU time among its threads, and reads no more of them than it takes to account for it all.

use crate::{
    base::units::Nanos,
    collect::{
        clock,
        perf::ring::TaskId,
        proc::{
            task_files::{self, TaskStat},
            usage::{CpuUsage, OpenFiles},
        },
    },
    machine::SysDir,
    sample::{Pid, TaskAccount},
};
use std::collections::BTreeMap;

/// A thread's files are closed when it has slept through about this many refreshes.
const LONGEST_OPEN: u64 = 16;
/// The kernel accounts a running task's time at each tick, and ticks are at most this far apart.
pub const LONGEST_TICK: Nanos = 10_000_000;

/// A thread that ran in the interval, or wants to.
#[derive(Debug, Clone)]
pub struct AccountedThread {
    pub stat: TaskStat,
    pub usage: CpuUsage,
    pub account: TaskAccount,
}

/// What has just been read of a whole process.
#[derive(Clone, Copy)]
pub struct WholeProcess<'a> {
    pub stat: &'a TaskStat,
    /// Its clock, which was read before its `stat`.
    pub cpu_time: Nanos,
}

impl WholeProcess<'_> {
    /// A main thread that has all of the process's time is all that the process has ever been.
    fn stat_of_only_thread(&self, id: TaskId, total: CpuUsage) -> Option<TaskStat> {
        (self.stat.id == id && self.stat.threads == 1 && total.run_time == self.cpu_time).then(|| self.stat.clone())
    }
}

#[derive(Default)]
struct KnownThread {
    total: Option<CpuUsage>,
    /// As last read.
    stat: Option<TaskStat>,
    preemptions: Option<u64>,
    /// All the waiting that it has been given. The kernel's total lacks a wait until that ends, and can be behind.
    wait_time: Nanos,
    /// When it was last found to be runnable.
    runnable_at: Nanos,
    is_runnable: bool,
    /// The numbers of the refreshes in which it was last read, and last found to have run.
    read_in: u64,
    ran_in: u64,
    files: OpenFiles,
}

#[derive(Default)]
pub struct ThreadTimes {
    threads: BTreeMap<Pid, KnownThread>,
    /// The process's clock, as last read.
    cpu_time: Nanos,
    /// What the clock holds and no thread was found to have run. The threads are read after the clock, so they can be
    /// ahead of it, and this negative.
    unexplained: i64,
    /// On a CPU without a tick, a running thread moves the clock only once a second, so a still clock proves nothing.
    has_runnable: bool,
    refreshes: u64,
}

impl KnownThread {
    /// `None` if it has slept since the last refresh, or is gone.
    fn refresh(&mut self, root: &SysDir, id: TaskId, process: WholeProcess) -> Option<AccountedThread> {
        // Reading `stat` makes the kernel bring up to date the time of a thread that runs without a tick.
        let may_be_running = std::mem::take(&mut self.is_runnable) || self.total.is_none();
        let early_stat = if may_be_running { self.files.stat(root, id) } else { None };
        let (total, waited) = self.files.usage(root, id)?;
        let earlier = self.total.replace(total);
        let has_run = earlier.unwrap_or(CpuUsage::NONE).run_time != total.run_time;
        let stat = match early_stat {
            Some(stat) => stat,
            None if has_run => process.stat_of_only_thread(id, total).or_else(|| self.files.stat(root, id))?,
            None => return None,
        };
        // A total can go back when `exec` gives the main thread's id to another.
        let has_gone_back = earlier.is_some_and(|earlier| earlier.run_time > total.run_time);
        let earlier_stat = self.stat.replace(stat.clone()).filter(|old| old.is_same_task(&stat) && !has_gone_back);
        if earlier_stat.is_none() {
            (self.wait_time, self.preemptions) = (0, Some(0));
        }
        let usage = total.since(earlier.filter(|_| earlier_stat.is_some()).unwrap_or(CpuUsage::NONE));
        if usage.run_time == 0 && !stat.is_runnable {
            return None;
        }
        self.is_runnable = stat.is_runnable;
        let earlier_stat = earlier_stat.unwrap_or_default();
        let is_starved = earlier_stat.is_runnable && usage.run_time == 0 && usage.switches == Some(0);
        // `status` is the dearest of the files. A single run between two sleeps ended in the second of them.
        let ran_once = usage.switches == Some(1) && !earlier_stat.is_runnable && !stat.is_runnable;
        let preemptions = self.preemptions.filter(|_| ran_once).or_else(|| self.files.preemptions(root, id));
        let earlier_preemptions = std::mem::replace(&mut self.preemptions, preemptions);
        let account = TaskAccount {
            cpu_time: total.run_time,
            wait_time: waited.map(|waited| self.new_wait(waited, is_starved)),
            preemptions: preemptions.zip(earlier_preemptions).and_then(|(now, then)| now.checked_sub(then)),
            ..stat.account_since(&earlier_stat)
        };
        Some(AccountedThread { stat, usage, account })
    }

    /// `waited` is the kernel's total. A starved thread has been runnable since the last refresh, and has not run.
    fn new_wait(&mut self, waited: Nanos, is_starved: bool) -> Nanos {
        let now = clock::now();
        let elapsed = now - std::mem::replace(&mut self.runnable_at, now);
        let wait = if is_starved { elapsed } else { waited.saturating_sub(self.wait_time) };
        self.wait_time += wait;
        wait
    }
}

impl ThreadTimes {
    fn read(&mut self, root: &SysDir, tid: Pid, process: WholeProcess) -> Option<AccountedThread> {
        let known = self.threads.entry(tid).or_default();
        if std::mem::replace(&mut known.read_in, self.refreshes) == self.refreshes {
            return None;
        }
        let is_first_read = known.total.is_none();
        let thread = known.refresh(root, TaskId { tid, ..process.stat.id }, process);
        // Most of the threads that are read for the first time have long been asleep.
        if is_first_read || (thread.is_none() && known.ran_in + LONGEST_OPEN < self.refreshes) {
            known.files = OpenFiles::default();
        }
        let thread = thread?;
        known.ran_in = self.refreshes;
        self.unexplained -= thread.usage.run_time as i64;
        Some(thread)
    }

    /// That of the main thread, which is the process's.
    fn started(&self, pid: Pid) -> Option<Nanos> {
        Some(self.threads.get(&pid)?.stat.as_ref()?.started)
    }

    /// For each thread, the account of an interval in which it did nothing.
    pub fn idle_accounts(&self) -> impl Iterator<Item = TaskAccount> {
        self.threads.values().filter_map(|known| {
            let stat = known.stat.as_ref()?;
            let cpu_time = known.total?.run_time;
            Some(TaskAccount { cpu_time, wait_time: Some(0), preemptions: Some(0), ..stat.account_since(stat) })
        })
    }

    /// The threads that ran since the last call, and the time of those that have exited.
    pub fn refresh(&mut self, root: &SysDir, process: WholeProcess) -> (Vec<AccountedThread>, Nanos) {
        let pid = process.stat.id.pid;
        let started = self.started(pid);
        if process.cpu_time >= self.cpu_time {
            let divided = self.divide(root, process);
            if started.is_none() || started == self.started(pid) {
                return divided;
            }
        }
        // Another process has the id by now.
        *self = Self::default();
        self.divide(root, process)
    }

    /// Whether the threads have shown more time than the process's clock allows.
    fn is_overexplained(&self) -> bool {
        self.unexplained < -(LONGEST_TICK as i64)
    }

    /// Reads the threads that this refresh has not read yet, and forgets those that are gone.
    fn read_rest(&mut self, root: &SysDir, process: WholeProcess, active: &mut Vec<AccountedThread>) {
        let pid = process.stat.id.pid;
        let present = task_files::thread_ids(root, pid);
        let is_present = |tid: &Pid| present.binary_search(tid).is_ok();
        let gone =
            Vec::from_iter(self.threads.iter().filter_map(|(tid, known)| known.total.filter(|_| !is_present(tid))));
        self.threads.retain(|tid, _| is_present(tid));
        let only_main_is_left = self.threads.len() == 1;
        active.extend(present.into_iter().filter_map(|tid| self.read(root, tid, process)));
        if only_main_is_left
            && self.is_overexplained()
            && let Some(main) = active.iter_mut().find(|thread| thread.stat.id.tid == pid)
            && let Some(total) = self.threads.get(&pid).and_then(|main| main.total)
            && let Some(usage) = total.before_exec(gone.into_iter()).map(|earlier| total.since(earlier))
            && usage.run_time < main.usage.run_time
        {
            self.unexplained += (main.usage.run_time - usage.run_time) as i64;
            main.usage = usage;
            // Its other totals are not the main thread's either.
            main.account = TaskAccount { cpu_time: total.run_time, ..main.stat.account_since(&main.stat) };
        }
    }

    fn divide(&mut self, root: &SysDir, process: WholeProcess) -> (Vec<AccountedThread>, Nanos) {
        let (pid, cpu_time) = (process.stat.id.pid, process.cpu_time);
        let run_time = cpu_time - std::mem::replace(&mut self.cpu_time, cpu_time);
        self.refreshes += 1;
        if self.refreshes.is_multiple_of(LONGEST_OPEN) {
            let asleep = self.threads.values_mut().filter(|known| known.ran_in + LONGEST_OPEN < self.refreshes);
            asleep.for_each(|known| known.files = OpenFiles::default());
        }
        let mut active = Vec::new();
        if run_time == 0 && !self.has_runnable {
            return (active, 0);
        }
        // By now the clock holds all that was read before.
        self.unexplained = (self.unexplained + run_time as i64).max(0);
        let mut likeliest =
            Vec::from_iter(self.threads.iter().map(|(&tid, known)| (known.is_runnable, known.ran_in, tid)));
        likeliest.sort_unstable();
        while let Some((is_runnable, _, tid)) = likeliest.pop()
            && (is_runnable || self.unexplained > 0)
        {
            active.extend(self.read(root, tid, process));
        }
        let only_main_ran = matches!(&active[..], [thread] if thread.stat.id.tid == pid);
        if self.unexplained > 0 || (only_main_ran && self.is_overexplained()) {
            self.read_rest(root, process, &mut active);
        }
        let exited_time = self.unexplained.max(0);
        self.unexplained -= exited_time;
        self.has_runnable = active.iter().any(|thread| thread.stat.is_runnable);
        (active, exited_time as Nanos)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::FakeRoot;

    /// Of process 7, whose own `stat` says that it has `threads`.
    fn refreshed(
        times: &mut ThreadTimes,
        root: &FakeRoot,
        threads: usize,
        cpu_time: Nanos,
    ) -> (Vec<AccountedThread>, Nanos) {
        let stat = TaskStat { id: TaskId { pid: 7, tid: 7 }, name: "whole".into(), threads, ..TaskStat::default() };
        times.refresh(&root.dir(), WholeProcess { stat: &stat, cpu_time })
    }

    #[test]
    fn a_file_is_not_read_for_what_the_others_prove() {
        let (mut times, root) = (ThreadTimes::default(), FakeRoot::empty());
        root.set("proc/7/task/7/stat", &format!("7 (own) S {}", "0 ".repeat(49)));
        let mut refresh = |cpu_time: Nanos, run_time: Nanos, runs: u64, preemptions: u64| {
            root.set("proc/7/task/7/schedstat", &format!("{run_time} 0 {runs}"));
            root.set("proc/7/task/7/status", &format!("nonvoluntary_ctxt_switches:\t{preemptions}"));
            let thread = refreshed(&mut times, &root, 1, cpu_time).0.remove(0);
            (thread.stat.name.to_string(), thread.account.preemptions.unwrap())
        };
        assert_eq!(refresh(100, 100, 5, 2), ("own".into(), 2));
        assert_eq!(refresh(200, 200, 8, 4), ("whole".into(), 2));
        // A preemption that comes after the state was read counts in the next interval.
        assert_eq!(refresh(300, 300, 9, 5), ("whole".into(), 0));
        // Another thread has come and gone.
        assert_eq!(refresh(450, 400, 11, 5), ("own".into(), 1));
    }

    #[test]
    fn the_clock_is_divided_among_threads_old_new_and_gone() {
        let root = FakeRoot::empty();
        let set = |tid: Pid, state: char, run_time: Nanos| {
            root.set(&format!("proc/7/task/{tid}/stat"), &format!("{tid} (t) {state} {}", "0 ".repeat(49)));
            root.set(&format!("proc/7/task/{tid}/schedstat"), &format!("{run_time} 0 1"));
        };
        let mut times = ThreadTimes::default();
        let mut refresh = |cpu_time| {
            let (threads, exited_time) = refreshed(&mut times, &root, 2, cpu_time);
            (Vec::from_iter(threads.iter().map(|thread| (thread.stat.id.tid, thread.usage.run_time))), exited_time)
        };
        set(7, 'S', 100);
        set(8, 'R', 900);
        // Thread 8 runs without a tick, so the clock is behind, and its catching up is no sign of other threads.
        assert_eq!(refresh(600), (vec![(7, 100), (8, 900)], 0));
        set(8, 'S', 950);
        assert_eq!(refresh(1050), (vec![(8, 50)], 0));
        // Thread 8 accounts for all, so thread 7 is not even read.
        set(8, 'S', 980);
        set(7, 'S', 120);
        assert_eq!(refresh(1080), (vec![(8, 30)], 0));
        set(9, 'S', 200);
        assert_eq!(refresh(2000), (vec![(7, 20), (9, 200)], 700));
        assert_eq!(refresh(2000), (vec![], 0));
    }

    #[test]
    fn a_wait_counts_while_it_lasts_and_only_once() {
        let (mut times, root) = (ThreadTimes::default(), FakeRoot::empty());
        let mut refresh = |run_time: Nanos, waited: Nanos, runs: u64| {
            root.set("proc/7/task/7/stat", &format!("7 (t) R {}", "0 ".repeat(49)));
            root.set("proc/7/task/7/schedstat", &format!("{run_time} {waited} {runs}"));
            root.set("proc/7/task/7/status", &format!("nonvoluntary_ctxt_switches:\t{runs}"));
            let account = refreshed(&mut times, &root, 1, run_time).0[0].account;
            (account.wait_time.unwrap(), account.preemptions.unwrap())
        };
        refresh(100, 50, 1);
        assert_eq!(refresh(200, 80, 4), (30, 3));
        let (starved, _) = refresh(200, 80, 4);
        assert!(starved > 0);
        assert_eq!(refresh(300, 80 + starved + 7, 5), (7, 1));
    }

    const MS: Nanos = 1_000_000;

    /// Makes these the threads of process 7, each with its id, its start and its milliseconds. Returns the
    /// milliseconds that each is given, and those of exited threads.
    fn divided(
        times: &mut ThreadTimes,
        root: &FakeRoot,
        clock: Nanos,
        threads: &[(Pid, u64, Nanos)],
    ) -> (Vec<(Pid, Nanos)>, Nanos) {
        let _ = std::fs::remove_dir_all(root.dir().join("proc/7").path());
        for (tid, started, run_time) in threads {
            let stat = format!("{tid} (t) S {}{started} {}", "0 ".repeat(18), "0 ".repeat(30));
            root.set(&format!("proc/7/task/{tid}/stat"), &stat);
            root.set(&format!("proc/7/task/{tid}/schedstat"), &format!("{} 0 1", run_time * MS));
        }
        let (threads, exited_time) = refreshed(times, root, 2, clock * MS);
        (threads.iter().map(|thread| (thread.stat.id.tid, thread.usage.run_time / MS)).collect(), exited_time / MS)
    }

    #[test]
    fn a_process_with_a_reused_id_counts_from_nothing() {
        for later in [40, 300] {
            let (mut times, root) = (ThreadTimes::default(), FakeRoot::empty());
            divided(&mut times, &root, 100, &[(7, 1, 100)]);
            assert_eq!(divided(&mut times, &root, later, &[(7, 2, later)]), (vec![(7, later)], 0));
        }
    }

    #[test]
    fn a_thread_that_calls_exec_brings_no_old_time_to_the_main_id() {
        // The main thread had run less than the caller, or more. The new program may start a thread at once.
        for (main, new) in [(5, 0), (5, 900), (2000, 0)] {
            let (mut times, root) = (ThreadTimes::default(), FakeRoot::empty());
            divided(&mut times, &root, main + 300, &[(7, 1, main), (8, 2, 300)]);
            let (threads, exited) = divided(&mut times, &root, main + 350 + new, &[(7, 1, 350), (9, 3, new)]);
            assert_eq!((threads[0], exited), ((7, 50), 0), "{main} {new}");
        }
    }
}
