//! Finds out in time that following tasks would hang.
//!
//! The first event on the machine that follows a task or records switches waits, as it opens, for an RCU grace
//! period. Nothing can interrupt that wait, not even SIGKILL, so the closer tries it first.

use super::closer::Pending;
use crate::{
    base::{error::unmeasurable, text::printable},
    collect::proc::task_files::{self, TaskStat},
    machine::{Machine, SysDir},
};
use anyhow::Result;

/// A grace period usually takes some tens of milliseconds.
const PATIENCE_MS: u16 = 2000;
/// With no task to blame, the machine may only be slow.
const MOST_WAITS: u32 = 10;

/// Fails, with the cause, if grace periods do not end. On success, every event that we dropped is really closed.
pub fn require(root: &SysDir, machine: &Machine) -> Result<()> {
    const STALLED: &str = "cannot follow tasks: the kernel first waits for an RCU grace period, and none ends";
    let Some(probe) = Pending::probe() else { return Ok(()) };
    for _ in 0..MOST_WAITS {
        if !probe.stalls(PATIENCE_MS) {
            return Ok(());
        }
        if let Some(task) = spinner(task_files::all(root), machine) {
            return Err(unmeasurable(format!(
                "{STALLED} while the real-time task {} ({}) keeps RCU's thread off cpu{}. Start pmctop before that \
                 task, or boot with the CPU in nohz_full. The monitor works meanwhile, without --tasks",
                printable(&task.name),
                task.id.tid,
                task.cpu
            )));
        }
    }
    Err(unmeasurable(format!("{STALLED}. See 'dmesg | grep -i rcu' for the CPU that holds it up")))
}

/// The real-time task most likely to starve an `rcuc` thread. RCU does not need that thread on a nohz_full CPU.
fn spinner(tasks: Vec<TaskStat>, machine: &Machine) -> Option<TaskStat> {
    let is_starved = |cpu| tasks.iter().any(|task| task.is_runnable && task.name == format!("rcuc/{cpu}"));
    let mut suspects: Vec<&TaskStat> =
        tasks.iter().filter(|task| task.is_runnable && task.priority < 0 && !task.name.starts_with("rcu")).collect();
    suspects.retain(|task| !machine.nohz_full.contains(task.cpu));
    suspects.into_iter().max_by_key(|task| (is_starved(task.cpu), task.cpu_time)).cloned()
}
