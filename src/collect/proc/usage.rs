//! A thread's CPU time and switches by the kernel's accounting.

use super::{
    file::{lines, take_number},
    task_files::{self, Status, TaskStat},
};
use crate::{base::units::Nanos, collect::perf::ring::TaskId, machine::SysDir, sample::Pid};
use nix::sys::resource::{Resource, getrlimit};
use std::{
    fs::File,
    os::{fd::AsRawFd, unix::fs::FileExt},
};

/// The kernel keeps a page for each open file.
const MOST_DESCRIPTORS: u64 = 4096;
const LONGEST_FILE: usize = 4096;

/// What a task has used since some starting point.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CpuUsage {
    pub run_time: Nanos,
    pub switches: Option<u64>,
}

impl CpuUsage {
    pub const NONE: Self = Self { run_time: 0, switches: Some(0) };

    /// Over the thread's whole life; `None` once it has left `/proc`.
    pub fn read(root: &SysDir, task: &TaskStat) -> Option<Self> {
        // To the nanosecond, but missing where the kernel keeps no scheduler statistics.
        let exact =
            task_files::folder(root, task.id).text("schedstat").and_then(|text| Self::parse_schedstat(text.as_bytes()));
        let run_time = task.cpu_time.max(exact.map_or(0, |(exact, _)| exact.run_time));
        Some(Self { run_time, switches: Status::read(root, task.id)?.switches() })
    }

    /// With the time that it has waited. Its switches are those onto a CPU.
    fn parse_schedstat(mut file: &[u8]) -> Option<(Self, Nanos)> {
        let (run_time, waited, switches) = (take_number(&mut file)?, take_number(&mut file)?, take_number(&mut file)?);
        (switches > 0).then_some((Self { run_time, switches: Some(switches) }, waited))
    }

    /// A thread that calls `exec` ends all others and takes the main thread's id and start time, but keeps its own
    /// totals, which are `self`. This picks its earlier totals from those of the threads that are `gone`.
    pub fn before_exec(self, gone: impl Iterator<Item = Self>) -> Option<Self> {
        gone.filter(|earlier| earlier.run_time <= self.run_time).max_by_key(|earlier| earlier.run_time)
    }

    pub fn since(self, earlier: Self) -> Self {
        let switches = match (self.switches, earlier.switches) {
            (Some(now), Some(then)) => now.checked_sub(then),
            _ => None,
        };
        Self { run_time: self.run_time.saturating_sub(earlier.run_time), switches }
    }
}

/// The files of a thread that keeps running stay open, since finding one costs more than reading it. Use it only in a
/// read that `blocking` makes.
#[derive(Default)]
pub struct OpenFiles {
    stat: Option<File>,
    schedstat: Option<File>,
    status: Option<File>,
}

/// Descriptors are numbered from the lowest that is free, so this leaves half of them for all else.
fn may_stay_open(file: &File) -> bool {
    let limit = getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft);
    (file.as_raw_fd() as u64) < MOST_DESCRIPTORS.min(limit / 2)
}

/// `None` if the task is gone, or the file too long.
fn read_again<T>(
    open: &mut Option<File>,
    folder: impl FnOnce() -> SysDir,
    name: &str,
    parse: impl FnOnce(&[u8]) -> Option<T>,
) -> Option<T> {
    let mut buffer = [0; LONGEST_FILE];
    // An open file belongs to one thread, and another may have its id by now.
    let length = if let Some(Ok(length)) = open.as_ref().map(|file| file.read_at(&mut buffer, 0)) {
        length
    } else {
        *open = None;
        let file = File::open(folder().path().join(name)).ok()?;
        let length = file.read_at(&mut buffer, 0).ok()?;
        *open = Some(file).filter(may_stay_open);
        length
    };
    if length < LONGEST_FILE { parse(&buffer[..length]) } else { None }
}

impl OpenFiles {
    pub fn stat(&mut self, root: &SysDir, id: TaskId) -> Option<TaskStat> {
        read_again(&mut self.stat, || task_files::folder(root, id), "stat", |file| TaskStat::parse(id, file))
    }

    /// As `TaskStat::of_process`, with the state and the memory of another thread if the main one has exited.
    pub fn process_stat(&mut self, root: &SysDir, pid: Pid) -> Option<TaskStat> {
        let parse = |file: &[u8]| TaskStat::parse(TaskId { pid, tid: pid }, file);
        let mut stat = read_again(&mut self.stat, || root.join(format!("proc/{pid}")), "stat", parse)?;
        if stat.has_exited
            && stat.threads > 1
            && let Some(living) = task_files::first_living_thread(root, pid)
        {
            (stat.state, stat.rss_bytes) = (living.state, living.rss_bytes);
        }
        Some(stat)
    }

    /// As `CpuUsage::read`, from one file where the kernel allows. That file also has the total of the waits for a CPU
    /// that have ended.
    pub fn usage(&mut self, root: &SysDir, id: TaskId) -> Option<(CpuUsage, Option<Nanos>)> {
        match read_again(&mut self.schedstat, || task_files::folder(root, id), "schedstat", CpuUsage::parse_schedstat) {
            Some((usage, waited)) => Some((usage, Some(waited))),
            None => Some((CpuUsage::read(root, &self.stat(root, id)?)?, None)),
        }
    }

    pub fn preemptions(&mut self, root: &SysDir, id: TaskId) -> Option<u64> {
        // It is among the last of some sixty lines.
        let parse = |file: &[u8]| {
            lines(file).rev().find_map(|line| take_number(&mut line.strip_prefix(b"nonvoluntary_ctxt_switches:\t")?))
        };
        read_again(&mut self.status, || task_files::folder(root, id), "status", parse)
            .or_else(|| Status::read(root, id)?.preemptions())
    }
}
