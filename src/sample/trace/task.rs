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

    /// What follows `prefix` in a kernel thread's name. Any program can take such a name, so the name alone counts
    /// only for a task that could not be looked up.
    fn kernel_name_after(&self, prefix: &str) -> Option<&str> {
        let may_be_kernels = self.scheduling.is_kernel_thread || self.scheduling.policy_number.is_none();
        self.name.strip_prefix(prefix).filter(|_| may_be_kernels)
    }

    fn has_kernel_name(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.kernel_name_after(prefix).is_some())
    }

    pub fn is_softirq_thread(&self) -> bool {
        self.has_kernel_name(&["ktimers/", "ksoftirqd/"])
    }

    /// Whether softirqs are its own work. In any other task they only borrow its time.
    pub fn runs_softirqs(&self) -> bool {
        self.is_softirq_thread() || self.has_kernel_name(&["irq/"])
    }

    /// The kernel thread that takes a running task off a CPU in order to move it. It preempts every other task.
    pub fn is_migration_thread(&self) -> bool {
        self.kernel_name_after("migration/").is_some_and(|cpu| cpu.parse::<CpuId>().is_ok())
    }

    /// The interrupt whose handler it runs, if it is such a kernel thread.
    pub fn irq(&self) -> Option<u32> {
        let (number, _) = self.name.strip_prefix("irq/")?.split_once('-')?;
        number.parse().ok().filter(|_| self.scheduling.is_kernel_thread)
    }

    pub fn is_kworker(&self) -> bool {
        self.has_kernel_name(&["kworker/"])
    }

    /// In an older recording, `Scheduling` does not know that of an unbound kworker.
    pub fn is_kernel_thread(&self) -> bool {
        self.scheduling.is_kernel_thread || self.is_kworker()
    }

    pub fn is_unbound_kworker(&self) -> bool {
        self.has_kernel_name(&["kworker/u"])
    }

    /// Whether it is a kernel thread that `taskset` cannot move.
    pub fn is_bound_to_cpu(&self) -> bool {
        let has_one_cpu = self.scheduling.affinity.as_ref().is_some_and(|cpus| cpus.len() == 1);
        let prefixes = ["kworker/", "irq/", "ksoftirqd/", "ktimers/", "rcuc/", "irq_work/", "cpuhp/", "migration/"];
        (self.scheduling.is_kernel_thread && has_one_cpu) || self.has_kernel_name(&prefixes)
    }
}
