//! Looks up the policy of a task, which does not interrupt the CPU that it runs on.

use crate::{
    collect::{perf::ring::TaskId, proc::task_files::TaskStat},
    machine::SysDir,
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
        known.is_kernel_thread = TaskStat::read(root, id).is_some_and(|stat| stat.is_kernel_thread);
    }
}
