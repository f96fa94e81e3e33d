//! A thread's CPU time and switches by the kernel's accounting.

use super::task_files::{self, Status, TaskStat};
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
        let exact = task_files::folder(root, task.id).text("schedstat").and_then(|text| Self::parse_schedstat(&text));
        let run_time = task.cpu_time.max(exact.map_or(0, |exact| exact.run_time));
        Some(Self { run_time, switches: Status::read(root, task.id)?.switches() })
    }

    /// Its switches are those onto a CPU.
    fn parse_schedstat(text: &str) -> Option<Self> {
        let mut numbers = text.split(' ').map(|number| number.parse().ok());
        let (run_time, switches) = (numbers.next()??, numbers.nth(1)??);
        (switches > 0).then_some(Self { run_time, switches: Some(switches) })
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
fn read_again(open: &mut Option<File>, folder: impl FnOnce() -> SysDir, name: &str) -> Option<String> {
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
    (length < LONGEST_FILE).then(|| String::from_utf8_lossy(&buffer[..length]).trim_end().to_owned())
}

impl OpenFiles {
    pub fn stat(&mut self, root: &SysDir, id: TaskId) -> Option<TaskStat> {
        TaskStat::parse(id, &read_again(&mut self.stat, || task_files::folder(root, id), "stat")?)
    }

    /// As `TaskStat::of_process`.
    pub fn process_stat(&mut self, root: &SysDir, pid: Pid) -> Option<TaskStat> {
        let text = read_again(&mut self.stat, || root.join(format!("proc/{pid}")), "stat")?;
        TaskStat::parse(TaskId { pid, tid: pid }, &text)
    }

    /// As `CpuUsage::read`, from one file where the kernel allows. That file also has the total of the waits for a CPU
    /// that have ended.
    pub fn usage(&mut self, root: &SysDir, id: TaskId) -> Option<(CpuUsage, Option<Nanos>)> {
        let text = read_again(&mut self.schedstat, || task_files::folder(root, id), "schedstat").unwrap_or_default();
        match CpuUsage::parse_schedstat(&text) {
            Some(usage) => Some((usage, text.split(' ').nth(1).and_then(|wait| wait.parse().ok()))),
            None => Some((CpuUsage::read(root, &self.stat(root, id)?)?, None)),
        }
    }

    pub fn preemptions(&mut self, root: &SysDir, id: TaskId) -> Option<u64> {
        let status = read_again(&mut self.status, || task_files::folder(root, id), "status").map(Status);
        status.or_else(|| Status::read(root, id))?.preemptions()
    }
}
