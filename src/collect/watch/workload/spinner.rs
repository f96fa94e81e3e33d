//! Finds out whether a running workload ever sleeps. It reads only `/proc`, which interrupts no CPU.

use crate::{
    collect::proc::task_files::{self, Status, TaskStat},
    machine::{CpuSet, SysDir},
    sample::Pid,
};
use std::{thread, time::Duration};

const LOOKS: u32 = 10;
const BETWEEN_LOOKS: Duration = Duration::from_millis(10);

/// Whether the workload holds one of the CPUs, and none of its threads there sleeps for a tenth of a second. Without
/// `pids`, any program that wants the CPU or is real-time may be the workload.
pub fn workload_spins(root: &SysDir, cpus: &CpuSet, pids: &[Pid]) -> bool {
    let tasks = task_files::all(root);
    let may_be_workload = |task: &TaskStat| match pids {
        [] => (task.is_runnable || task.priority < 0) && task.id.pid != std::process::id() && !task.is_kernel_thread,
        _ => pids.contains(&task.id.pid),
    };
    let threads: Vec<&TaskStat> =
        tasks.iter().filter(|task| cpus.contains(task.cpu) && may_be_workload(task)).collect();
    // A loop that a task of higher priority starves is runnable too.
    let is_starved = |thread: &TaskStat| {
        let mut rivals = task_files::runnable_on(&tasks, thread.cpu).into_iter();
        rivals.any(|rival| rival.priority < thread.priority.min(0) && !rival.is_kernel_thread)
    };
    let runnable: Vec<&TaskStat> = threads.iter().copied().filter(|thread| thread.is_runnable).collect();
    if runnable.is_empty() || runnable.into_iter().any(is_starved) {
        return false;
    }
    let look = || Vec::from_iter(threads.iter().map(|thread| Status::read(root, thread.id)?.sleeps()));
    let first = look();
    for _ in 0..LOOKS {
        thread::sleep(BETWEEN_LOOKS);
        if look() != first {
            return false;
        }
    }
    true
}
