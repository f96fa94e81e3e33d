//! Looks up the policy and the affinity of a task, which does not interrupt the CPU that it runs on.

use crate::{
    collect::{
        perf::ring::TaskId,
        proc::task_files::{self, TaskStat},
        process,
        system::cgroup,
    },
    machine::{CpuSet, SysDir},
    sample::{
        Pid,
        trace::{Policy, Scheduling},
    },
};

const SCHED_FIFO: u32 = 1;
const SCHED_RR: u32 = 2;
const SCHED_DEADLINE: u32 = 6;

/// The first version of the kernel's `struct sched_attr`.
#[repr(C)]
#[derive(Default)]
struct SchedAttr {
    size: u32,
    policy: u32,
    flags: u64,
    nice: i32,
    priority: u32,
    runtime: u64,
    deadline: u64,
    period: u64,
}

impl SchedAttr {
    fn policy(&self) -> Policy {
        match self.policy {
            SCHED_FIFO | SCHED_RR => Policy::RealTime { priority: self.priority },
            SCHED_DEADLINE => Policy::Deadline { runtime: self.runtime, period: self.period },
            _ => Policy::Normal,
        }
    }
}

/// `None` if the task is gone.
fn attributes(tid: Pid) -> Option<SchedAttr> {
    let mut attr = SchedAttr::default();
    // SAFETY: the kernel writes no more than the size that we give, and any bits are valid in each field.
    let status = unsafe { libc::syscall(libc::SYS_sched_getattr, tid, &raw mut attr, size_of::<SchedAttr>(), 0) };
    (status == 0).then_some(attr)
}

/// `None` in the top cpuset.
fn cpuset_of(root: &SysDir, id: TaskId) -> Option<CpuSet> {
    let path = task_files::cpuset(root, id)?;
    let path = path.strip_prefix('/').filter(|path| !path.is_empty() && !path.starts_with(".."))?;
    let mount = root.join(cgroup::MOUNT);
    let of_version_1 = || mount.join("cpuset").join(path).value("cpuset.effective_cpus");
    mount.join(path).value("cpuset.cpus.effective").or_else(of_version_1)
}

/// Brings what is known of a task up to date, or leaves it if the task is gone.
pub fn update(known: &mut Scheduling, root: &SysDir, id: TaskId, name: &str) {
    let Some((attr, affinity)) = attributes(id.tid).zip(process::affinity_of(id.tid)) else { return };
    let (policy, is_pinned) = (attr.policy(), affinity.len() == 1);
    known.policy_number = Some(attr.policy);
    if known.affinity.as_ref() != Some(&affinity) {
        // A task that may also use pmctop's CPU has somewhere to go, and a crowd of them costs no read.
        let seems_confined = is_pinned || process::current_cpu().is_none_or(|own| !affinity.contains(own));
        known.cpuset = if seems_confined { cpuset_of(root, id) } else { None };
    }
    known.affinity = Some(affinity);
    // The kernel clears the runtime of a deadline task that has exited.
    let was_cleared = matches!((policy, known.policy), (Policy::Deadline { runtime: 0, .. }, Policy::Deadline { .. }));
    let has_new_policy = policy != known.policy && !was_cleared;
    if has_new_policy {
        known.policy = policy;
    }
    let is_like_kernels = name.contains('/') || (has_new_policy && (policy != Policy::Normal || is_pinned));
    // Each kernel thread is a process of its own.
    if id.tid == id.pid && is_like_kernels && !known.is_kernel_thread {
        known.is_kernel_thread = TaskStat::read(root, id).is_some_and(|stat| stat.is_kernel_thread);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{sample::trace::Task, testing::FakeRoot};

    #[test]
    fn a_name_like_a_kernel_threads_does_not_make_one() {
        // The process must be real, since the kernel gives its policy.
        let (root, pid) = (FakeRoot::empty(), std::process::id());
        for (flags, is_kernels) in [(0, false), (0x0020_0000, true)] {
            let stat = format!("{pid} (kworker/u8:1) R 0 0 0 0 0 {flags} {}", "0 ".repeat(43));
            root.set(&format!("proc/{pid}/task/{pid}/stat"), &stat);
            let mut task = Task { name: "kworker/u8:1".into(), ..Task::default() };
            update(&mut task.scheduling, &root.dir(), TaskId { pid, tid: pid }, "kworker/u8:1");
            assert_eq!([task.is_kernel_thread(), task.is_unbound_kworker(), task.is_bound_to_cpu()], [is_kernels; 3]);
        }
    }

    #[test]
    fn a_cpuset_is_found_in_either_version() {
        let root = FakeRoot::empty();
        root.set("sys/fs/cgroup/cpuset.cpus.effective", "0-7");
        root.set("sys/fs/cgroup/new/box/cpuset.cpus.effective", "3");
        root.set("sys/fs/cgroup/cpuset/old/cpuset.effective_cpus", "2-3");
        for (path, cpus) in [("/new/box", Some("3")), ("/old", Some("2-3")), ("/", None), ("/..", None)] {
            root.set("proc/7/task/8/cpuset", path);
            let found = cpuset_of(&root.dir(), TaskId { pid: 7, tid: 8 });
            assert_eq!(found.map(|cpus| cpus.to_string()).as_deref(), cpus);
        }
    }
}
