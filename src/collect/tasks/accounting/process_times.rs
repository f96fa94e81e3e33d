//! Reads one process that has run: its own `stat`, and its threads' files if they are wanted.

use super::thread_times::{AccountedThread, LONGEST_TICK, ThreadTimes, WholeProcess};
use crate::{
    base::units::{Nanos, SECOND},
    collect::{
        clock,
        proc::{task_files::TaskStat, usage::OpenFiles},
    },
    machine::SysDir,
    sample::{Pid, TaskAccount, WHOLE_PROCESS},
};

/// A process as one scan found it.
#[derive(Debug, Clone, Default)]
pub struct AccountedProcess {
    pub stat: TaskStat,
    /// Its `cpu_time` is the process's clock.
    pub account: TaskAccount,
    /// Those that ran in the interval, or want to.
    pub threads: Vec<AccountedThread>,
    /// The time of the threads that exited in the interval.
    pub exited_time: Nanos,
    /// All its time, if its threads were not read.
    pub undivided_time: Nanos,
    /// The time of the children that it reaped, as far as no scan has seen it.
    pub reaped_time: Nanos,
}

impl AccountedProcess {
    pub fn pid(&self) -> Pid {
        self.stat.id.pid
    }

    pub fn is_active(&self) -> bool {
        !self.threads.is_empty() || self.exited_time + self.undivided_time > 0
    }
}

/// What a scan knows of a process before any of its files is read.
#[derive(Clone, Copy)]
pub struct Visit {
    pub pid: Pid,
    /// The process's clock, and when that was read.
    pub cpu_time: Nanos,
    pub at: Nanos,
    /// The last scan that found its clock standing still.
    pub idle_at: Nanos,
    pub interval: Nanos,
    pub reads_threads: bool,
}

struct LastRead {
    at: Nanos,
    cpu_time: Nanos,
    stat: TaskStat,
}

#[derive(Default)]
pub struct ProcessTimes {
    /// The time of the last scan that did not find it.
    absent_at: Option<Nanos>,
    last: Option<LastRead>,
    files: OpenFiles,
    pub threads: ThreadTimes,
    /// What it has run since its threads were last read.
    skipped_time: Nanos,
}

fn scaled(amount: u64, scale: f64) -> u64 {
    (amount as f64 * scale).round() as u64
}

impl ProcessTimes {
    pub fn new(absent_at: Option<Nanos>) -> Self {
        Self { absent_at, ..Self::default() }
    }

    /// A new process counts from nothing, and any other has no time at its first read. A scan takes a while, so times
    /// are scaled from the time between the process's own two reads to the interval.
    fn scale(&self, stat: &TaskStat, visit: &Visit) -> f64 {
        match (&self.last, self.absent_at) {
            (Some(last), _) => {
                visit.interval as f64 / visit.at.saturating_sub(last.at.max(visit.idle_at)).max(1) as f64
            }
            (None, Some(absent_at)) if stat.started + SECOND >= absent_at + clock::suspended() => 1.0,
            (None, _) => 0.0,
        }
    }

    /// `None` if it is gone or hidden. Only for a read that `blocking` makes.
    pub fn read(&mut self, root: &SysDir, visit: Visit) -> Option<AccountedProcess> {
        let stat = self.files.process_stat(root, visit.pid)?;
        if let Some(last) = self.last.take_if(|last| !last.stat.is_same_task(&stat)) {
            *self = Self::new(Some(last.at));
        }
        let scale = self.scale(&stat, &visit);
        let last = self.last.replace(LastRead { at: visit.at, cpu_time: visit.cpu_time, stat: stat.clone() });
        let is_first_read = last.is_none();
        let (earlier_time, earlier) = last.map(|last| (last.cpu_time, last.stat)).unwrap_or_default();
        let run_time = visit.cpu_time.saturating_sub(earlier_time);
        // Most of the processes that are read for the first time have long been asleep.
        if is_first_read || (run_time == 0 && !stat.is_runnable) {
            self.files = OpenFiles::default();
        }
        let mut process = AccountedProcess {
            account: TaskAccount { tid: WHOLE_PROCESS, cpu_time: visit.cpu_time, ..stat.account_since(&earlier) },
            undivided_time: scaled(run_time, scale),
            reaped_time: if scale > 0.0 { stat.children_time().saturating_sub(earlier.children_time()) } else { 0 },
            stat,
            ..AccountedProcess::default()
        };
        process.account.scale(scale);
        if visit.reads_threads {
            self.divide(root, &visit, run_time, scale, &mut process);
        } else {
            self.skipped_time += run_time;
        }
        Some(process)
    }

    fn divide(&mut self, root: &SysDir, visit: &Visit, run_time: Nanos, scale: f64, process: &mut AccountedProcess) {
        let (mut threads, exited_time) =
            self.threads.refresh(root, WholeProcess { stat: &process.stat, cpu_time: visit.cpu_time });
        let skipped_time = std::mem::take(&mut self.skipped_time);
        // The threads' totals then hold too much of earlier intervals, and serve only as the next one's start.
        if skipped_time > run_time / 20 || scale == 0.0 {
            return;
        }
        let scale = if skipped_time == 0 { scale } else { scale * run_time as f64 / (run_time + skipped_time) as f64 };
        for AccountedThread { usage, account, .. } in &mut threads {
            usage.run_time = scaled(usage.run_time, scale).min(visit.interval);
            account.scale(scale);
            account.wait_time = account.wait_time.map(|wait| wait.min(visit.interval - usage.run_time));
            if skipped_time > 0 {
                (usage.switches, account.wait_time, account.preemptions) = (None, None, None);
            }
        }
        process.account.wait_time = threads.iter().map(|thread| thread.account.wait_time).sum();
        process.account.preemptions = threads.iter().map(|thread| thread.account.preemptions).sum();
        process.account.lacks_threads = exited_time > LONGEST_TICK + run_time / 20;
        process.threads = threads;
        process.exited_time = scaled(exited_time, scale);
        process.undivided_time = 0;
    }
}
