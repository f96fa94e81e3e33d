//! A task, as a trace lists it.

use super::scheduling::Scheduling;
use crate::{machine::CpuId, sample::task::Pid};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Task {
    pub pid: Pid,
    pub tid: Pid,
    pub name: String,
    /// It is part of the process or command that the user named.
    pub chosen: bool,
    #[serde(default)]
    pub scheduling: Scheduling,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sleeper {
    pub task: Task,
    /// How often it has woken in its life, for any reason.
    pub wakeups: Option<u64>,
}

impl Task {
    /// A task that has nearly finished exiting has no id any more.
    pub const EXITING: Pid = Pid::MAX;

    pub fn is_softirq_thread(&self) -> bool {
        self.name.starts_with("ktimers/") || self.name.starts_with("ksoftirqd/")
    }

    /// The kernel thread that takes a running task off a CPU in order to move it. It preempts every other task.
    pub fn is_migration_thread(&self) -> bool {
        self.name.strip_prefix("migration/").is_some_and(|cpu| cpu.parse::<CpuId>().is_ok())
    }

    /// The interrupt whose handler it runs, if it is such a kernel thread.
    pub fn irq(&self) -> Option<u32> {
        let (number, _) = self.name.strip_prefix("irq/")?.split_once('-')?;
        number.parse().ok().filter(|_| self.scheduling.is_kernel_thread)
    }

    pub fn is_kworker(&self) -> bool {
        self.name.starts_with("kworker/")
    }

    /// `Scheduling` does not know that of an unbound kworker.
    pub fn is_kernel_thread(&self) -> bool {
        self.scheduling.is_kernel_thread || self.is_kworker()
    }

    pub fn is_unbound_kworker(&self) -> bool {
        self.name.starts_with("kworker/u")
    }

    /// Whether it is a kernel thread that `taskset` cannot move.
    pub fn is_bound_to_cpu(&self) -> bool {
        let has_one_cpu = self.scheduling.affinity.as_ref().is_some_and(|cpus| cpus.len() == 1);
        let prefixes = ["kworker/", "irq/", "ksoftirqd/", "ktimers/", "rcuc/", "irq_work/", "cpuhp/", "migration/"];
        (self.scheduling.is_kernel_thread && has_one_cpu) || prefixes.iter().any(|own| self.name.starts_with(own))
    }
}
