//! Looks up the policy and the CPU quota of a task. Neither interrupts the CPU that it runs on.

use crate::{
    collect::{
        cgroup::{self, Membership},
        ring::TaskId,
    },
    machine::SysDir,
    sample::{
        Pid,
        trace::{Policy, Quota, Scheduling},
    },
};
use std::path::Path;

const SCHED_FIFO: u32 = 1;
const SCHED_RR: u32 = 2;
const SCHED_DEADLINE: u32 = 6;
const PF_KTHREAD: u64 = 0x0020_0000;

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

/// `None` if the task is gone.
fn policy(tid: Pid) -> Option<Policy> {
    let mut attr = SchedAttr::default();
    // SAFETY: the kernel writes no more than the size that we give, and any bits are valid in each field.
    if unsafe { libc::syscall(libc::SYS_sched_getattr, tid, &raw mut attr, size_of::<SchedAttr>(), 0) } != 0 {
        return None;
    }
    Some(match attr.policy {
        SCHED_FIFO | SCHED_RR => Policy::RealTime { priority: attr.priority },
        SCHED_DEADLINE => Policy::Deadline { runtime: attr.runtime, period: attr.period },
        _ => Policy::Normal,
    })
}

fn task_file(root: &SysDir, id: TaskId, name: &str) -> Option<String> {
    root.text(&format!("proc/{}/task/{}/{name}", id.pid, id.tid))
}

/// The flags are the seventh field after the name.
fn kernel_flags(root: &SysDir, id: TaskId) -> Option<u64> {
    let stat = task_file(root, id, "stat")?;
    let (_, after_name) = stat.rsplit_once(") ")?;
    after_name.split(' ').nth(6)?.parse().ok()
}

pub fn is_kernel_thread(root: &SysDir, id: TaskId) -> bool {
    kernel_flags(root, id).is_some_and(|flags| flags & PF_KTHREAD != 0)
}

/// Brings what is known of a task up to date, or leaves it if the task is gone.
pub fn update(known: &mut Scheduling, root: &SysDir, id: TaskId) {
    let Some(policy) = policy(id.tid) else { return };
    // The kernel clears the runtime of a deadline task that has exited.
    let was_cleared = matches!((policy, known.policy), (Policy::Deadline { runtime: 0, .. }, Policy::Deadline { .. }));
    if policy == known.policy || was_cleared {
        return;
    }
    known.policy = policy;
    if policy != Policy::Normal {
        known.is_kernel_thread = is_kernel_thread(root, id);
    }
}

/// The tightest quota on the task's cgroup and those above it.
pub fn quota(root: &SysDir, id: TaskId) -> Option<Quota> {
    let mut quotas = Vec::new();
    for own in cgroup::memberships(&task_file(root, id, "cgroup")?).filter(Membership::may_limit_cpu) {
        let mount = Path::new(cgroup::MOUNT).join(own.controllers);
        for above in Path::new(own.path.trim_start_matches('/')).ancestors() {
            quotas.extend(cgroup::quota_in(root, &mount.join(above)));
        }
    }
    quotas.into_iter().min_by(|a, b| cgroup::cpus_of(a).total_cmp(&cgroup::cpus_of(b)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quota_with(files: &[(&str, &str)]) -> Option<Quota> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        quota(&SysDir::new(folder.path()), TaskId { pid: 7, tid: 8 })
    }

    #[test]
    fn the_tightest_quota_above_a_task_is_found_in_either_version_of_cgroups() {
        let mut files =
            vec![("proc/7/task/8/cgroup", "0::/pod/job/a\n"), ("sys/fs/cgroup/pod/job/a/cpu.max", "max 100000\n")];
        assert_eq!(quota_with(&files), None);
        files.extend([
            ("sys/fs/cgroup/pod/job/cpu.max", "8000 10000\n"),
            ("sys/fs/cgroup/pod/cpu.max", "50000 100000\n"),
        ]);
        let expected = Quota { file: "/sys/fs/cgroup/pod/cpu.max".into(), runtime: 50_000_000, period: 100_000_000 };
        assert_eq!(quota_with(&files), Some(expected));

        let v1 = quota_with(&[
            ("proc/7/task/8/cgroup", "5:cpuset:/\n3:cpu,cpuacct:/job\n0::/\n"),
            ("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "20000\n"),
            ("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n"),
        ]);
        assert_eq!(v1.unwrap().file, "/sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us");
    }
}
