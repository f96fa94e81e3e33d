//! What `/proc` says of one task.

use super::{
    blocking::{self, Resource},
    file::take_number,
};
use crate::{
    base::units::Nanos,
    collect::perf::ring::TaskId,
    machine::{CpuId, SysDir},
    sample::{Pid, TaskAccount, TaskName},
};
use anyhow::{Result, bail};
use nix::{
    errno::Errno,
    sys::signal::kill,
    unistd::{SysconfVar, sysconf},
};
use std::{os::unix::fs::MetadataExt, str::FromStr, sync::LazyLock};

const PF_KTHREAD: u64 = 0x0020_0000;
const NANOS_PER_TICK: Nanos = 10_000_000;
/// Of those in `stat` that we read. It is the CPU.
const LAST_FIELD: usize = 39;

static PAGE_BYTES: LazyLock<u64> = LazyLock::new(|| sysconf(SysconfVar::PAGE_SIZE).ok().flatten().unwrap_or(0) as u64);

#[derive(Debug, Clone, Default)]
pub struct TaskStat {
    pub id: TaskId,
    pub name: TaskName,
    /// The time from the boot to its start, with any that the machine spent suspended.
    pub started: Nanos,
    pub is_kernel_thread: bool,
    pub is_runnable: bool,
    pub has_exited: bool,
    pub state: Option<char>,
    /// These three are its process's.
    pub ppid: Pid,
    pub threads: usize,
    pub rss_bytes: u64,
    pub major_faults: u64,
    pub user_time: Nanos,
    /// In steps of 10 ms.
    pub cpu_time: Nanos,
    /// With that of the children that it has waited for.
    pub user_time_with_children: Nanos,
    pub system_time_with_children: Nanos,
    /// Where it last ran.
    pub cpu: CpuId,
    /// The kernel's own: lower runs first, and real-time tasks are negative.
    pub priority: i64,
}

impl TaskStat {
    /// The name may hold anything, parentheses and spaces included.
    pub(super) fn parse(id: TaskId, file: &[u8]) -> Option<Self> {
        let name_start = file.iter().position(|byte| *byte == b'(')? + 1;
        let name_end = file.iter().rposition(|byte| *byte == b')')?;
        let mut words = file.get(name_end + 2..)?.split(|byte| *byte == b' ');
        let fields: [_; LAST_FIELD - 2] = std::array::from_fn(|_| words.next());
        // Numbered as in proc(5), where the id and the name are 1 and 2.
        let field = |number: usize| fields[number - 3];
        let count = |number| take_number(&mut field(number)?);
        let state = char::from(*field(3)?.first()?);
        Some(Self {
            id,
            name: own_name(&String::from_utf8_lossy(file.get(name_start..name_end)?)).into(),
            started: count(22)?.saturating_mul(NANOS_PER_TICK),
            is_kernel_thread: count(9)? & PF_KTHREAD != 0,
            is_runnable: state == 'R',
            has_exited: matches!(state, 'Z' | 'X'),
            state: Some(state).filter(char::is_ascii_alphabetic),
            ppid: count(4)?.try_into().ok()?,
            threads: count(20)?.try_into().ok()?,
            rss_bytes: count(24)?.saturating_mul(*PAGE_BYTES),
            major_faults: count(12)?,
            user_time: count(14)? * NANOS_PER_TICK,
            cpu_time: (count(14)? + count(15)?) * NANOS_PER_TICK,
            user_time_with_children: (count(14)? + count(16)?) * NANOS_PER_TICK,
            system_time_with_children: (count(15)? + count(17)?) * NANOS_PER_TICK,
            priority: str::from_utf8(field(18)?).ok()?.parse().ok()?,
            cpu: count(LAST_FIELD)?.try_into().ok()?,
        })
    }

    /// `None` if it is gone, hidden, or stuck in `exec`. `exists` tells the first from the others.
    pub fn read(root: &SysDir, id: TaskId) -> Option<Self> {
        Self::read_in(folder(root, id), id)
    }

    fn read_in(folder: SysDir, id: TaskId) -> Option<Self> {
        Self::parse(id, blocking::read(Resource::Stat(id.pid), move || folder.text("stat"))??.as_bytes())
    }

    /// Only for a read that `blocking` makes.
    pub fn read_blocking(root: &SysDir, id: TaskId) -> Option<Self> {
        Self::parse(id, folder(root, id).text("stat")?.as_bytes())
    }

    /// That of the children that it has waited for.
    pub fn children_time(&self) -> Nanos {
        self.user_time_with_children + self.system_time_with_children - self.cpu_time
    }

    /// As far as `stat` tells.
    pub fn account_since(&self, earlier: &Self) -> TaskAccount {
        let system_time = |stat: &Self| stat.cpu_time - stat.user_time;
        TaskAccount {
            pid: self.id.pid,
            tid: self.id.tid,
            state: self.state,
            started: self.started,
            cpu_time: self.cpu_time,
            user_time: self.user_time.saturating_sub(earlier.user_time),
            system_time: system_time(self).saturating_sub(system_time(earlier)),
            major_faults: self.major_faults.saturating_sub(earlier.major_faults),
            ..TaskAccount::default()
        }
    }

    /// The kernel uses ids again, so the id alone does not tell.
    pub fn is_same_task(&self, other: &Self) -> bool {
        self.id == other.id && self.started == other.started
    }

    /// With the time of all its threads, past ones included.
    pub fn of_process(root: &SysDir, pid: Pid) -> Option<Self> {
        Self::read_in(root.join(format!("proc/{pid}")), TaskId { pid, tid: pid })
    }
}

/// `/proc` adds to a kernel worker's name the queue that it served last, which need not be the one that it serves next.
fn own_name(name: &str) -> &str {
    let is_worker = name.starts_with("kworker/") && name.contains(':');
    match name.split_once(['-', '+']) {
        Some((own, _queue)) if is_worker => own,
        _ => name,
    }
}

pub(super) fn folder(root: &SysDir, id: TaskId) -> SysDir {
    root.join(format!("proc/{}/task/{}", id.pid, id.tid))
}

/// Ascending.
pub fn thread_ids(root: &SysDir, pid: Pid) -> Vec<Pid> {
    let folder = root.join(format!("proc/{pid}/task"));
    // The folder has a link for each thread, and two of its own. Asking is much cheaper than listing it.
    let has_one_thread = root.is_live() && folder.path().metadata().is_ok_and(|folder| folder.nlink() == 3);
    if has_one_thread { vec![pid] } else { folder.numbered("") }
}

/// A main thread can exit and leave the others to go on. Only they then have the process's memory and command line.
/// Only for a read that `blocking` makes.
pub(super) fn first_living_thread(root: &SysDir, pid: Pid) -> Option<TaskStat> {
    let mut threads = thread_ids(root, pid).into_iter();
    threads.find_map(|tid| TaskStat::read_blocking(root, TaskId { pid, tid }).filter(|thread| !thread.has_exited))
}

/// The threads of those processes that can be read.
fn threads_of(root: &SysDir, pids: Vec<Pid>) -> impl Iterator<Item = TaskStat> + use<> {
    let reads = pids.into_iter().map(|pid| {
        let root = root.clone();
        let read = move || {
            let tids = thread_ids(&root, pid).into_iter();
            Vec::from_iter(tids.filter_map(|tid| TaskStat::read_blocking(&root, TaskId { pid, tid })))
        };
        (Resource::Stat(pid), read)
    });
    blocking::read_each(reads).into_iter().flatten()
}

pub fn threads(root: &SysDir, pid: Pid) -> impl Iterator<Item = TaskStat> {
    threads_of(root, vec![pid])
}

/// The main threads of those processes that can be read.
pub fn main_threads(root: &SysDir, pids: impl Iterator<Item = Pid>) -> Vec<TaskStat> {
    let reads = pids.map(|pid| {
        let root = root.clone();
        (Resource::Stat(pid), move || TaskStat::read_blocking(&root, TaskId { pid, tid: pid }))
    });
    blocking::read_each(reads).into_iter().flatten().collect()
}

/// A process that exists and cannot be read is taken to have one.
pub fn has_living_thread(root: &SysDir, pid: Pid) -> bool {
    if !exists(root, pid) {
        return false;
    }
    let threads = Vec::from_iter(threads(root, pid));
    if threads.is_empty() { exists(root, pid) } else { threads.iter().any(|thread| !thread.has_exited) }
}

/// Every thread of every process.
pub fn all(root: &SysDir) -> Vec<TaskStat> {
    threads_of(root, root.join("proc").numbered("")).collect()
}

/// Whether some task has this id, even one that `hidepid` keeps out of `/proc`.
pub fn exists(root: &SysDir, tid: Pid) -> bool {
    if root.is_live() {
        i32::try_from(tid).is_ok_and(|tid| tid > 0 && kill(nix::unistd::Pid::from_raw(tid), None) != Err(Errno::ESRCH))
    } else {
        root.join(format!("proc/{tid}")).path().exists()
    }
}

pub fn name(root: &SysDir, id: TaskId) -> Option<String> {
    let line = std::fs::read(folder(root, id).path().join("comm")).ok()?;
    Some(own_name(&String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or(&line))).to_owned())
}

/// The text of the task's `cgroup` file. `None` also if the read is blocked.
pub fn cgroups(root: &SysDir, id: TaskId) -> Option<String> {
    let folder = folder(root, id);
    blocking::read(Resource::Owner(id.pid), move || folder.text("cgroup"))?
}

/// The path of the cgroup that sets its CPUs.
pub fn cpuset(root: &SysDir, id: TaskId) -> Option<String> {
    let folder = folder(root, id);
    blocking::read(Resource::Owner(id.pid), move || folder.text("cpuset"))?
}

/// The tasks that want a CPU, the one that most likely has it first.
pub fn runnable_on(tasks: &[TaskStat], cpu: CpuId) -> Vec<&TaskStat> {
    let mut runnable: Vec<_> = tasks.iter().filter(|task| task.is_runnable && task.cpu == cpu).collect();
    // A real-time task runs before all others. Among the rest, the one that has run most is the best guess.
    runnable.sort_by_key(|task| (task.priority.min(0), std::cmp::Reverse(task.cpu_time)));
    runnable
}

/// A task's `status`, whose fields have the names that proc(5) gives.
pub struct Status(pub(super) String);

impl Status {
    /// Any thread can be read by its own id, though `/proc` lists only processes.
    pub fn of_id(root: &SysDir, tid: Pid) -> Option<Self> {
        root.text(&format!("proc/{tid}/status")).map(Self)
    }

    pub fn read(root: &SysDir, id: TaskId) -> Option<Self> {
        folder(root, id).text("status").map(Self)
    }

    pub fn field<T: FromStr>(&self, name: &str) -> Option<T> {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.trim().parse().ok())
    }

    pub fn sleeps(&self) -> Option<u64> {
        self.field("voluntary_ctxt_switches")
    }

    pub fn preemptions(&self) -> Option<u64> {
        self.field("nonvoluntary_ctxt_switches")
    }

    pub fn switches(&self) -> Option<u64> {
        Some(self.sleeps()? + self.preemptions()?)
    }
}

pub fn process_of(root: &SysDir, tid: Pid) -> Option<Pid> {
    Status::of_id(root, tid)?.field("Tgid")
}

/// The processes that the user means by an id or a name.
pub fn processes_meant_by(root: &SysDir, word: &str) -> Result<Vec<Pid>> {
    /// The kernel keeps no more of a name.
    const NAME_BYTES: usize = 15;
    if let Ok(id) = word.parse() {
        return Ok(vec![named_process(root, id)?]);
    }
    let start = String::from_utf8_lossy(&word.as_bytes()[..word.len().min(NAME_BYTES)]);
    let mut pids = root.join("proc").numbered("");
    pids.retain(|&pid| {
        pid != std::process::id() && name(root, TaskId { pid, tid: pid }).is_some_and(|name| name == start)
    });
    if pids.is_empty() { bail!("there is no process named '{word}'") } else { Ok(pids) }
}

/// The process that the user means by an id, which may be a thread's.
pub fn named_process(root: &SysDir, id: Pid) -> Result<Pid> {
    match process_of(root, id) {
        Some(pid) => Ok(pid),
        None if exists(root, id) => bail!("/proc hides process {id} from this user (hidepid). Run pmctop with sudo"),
        None => bail!("there is no process {id}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_forge_fields() {
        let tail: Vec<_> = (4..=52).map(|number| number.to_string()).collect();
        let stat = TaskStat::parse(TaskId::default(), format!("7 (a) R (b) S {}", tail.join(" ")).as_bytes()).unwrap();
        assert_eq!(
            (stat.name.as_str(), stat.is_runnable, stat.cpu, stat.cpu_time),
            ("a) R (b", false, 39, 290_000_000)
        );
    }
}
