//! The facts on which advice rests.

use crate::{
    base::units::Nanos,
    machine::{CpuId, CpuSet},
    sample::{
        Pid,
        trace::{Policy, Task, WatchSetup, WatchedCpu, Workload},
    },
    watch::{spikes::Spike, trail::Parties},
};

/// The processes that pmctop starts for itself.
const HELPERS: [&str; 3] = ["pmctop-symbols", "pmctop-probe", "pmctop-closer"];

pub struct Case<'a> {
    pub setup: &'a WatchSetup,
    pub cpu: CpuId,
    pub spike: &'a Spike,
    pub parties: &'a Parties,
    /// The length of the thread's median run, if the spike is a run.
    pub typical: Option<Nanos>,
    /// The thread sleeps, and the workload leaves the CPU time for the kernel's own threads.
    pub leaves_room: bool,
    /// The CPUs to which a thread of the workload is pinned.
    pub pinned: CpuSet,
    /// The rivals that work about as much as the thread, or less. Each could be told to run ahead of the other.
    pub peers: Vec<Pid>,
    pub has_ended: bool,
}

/// The names of two tasks, with their ids if nothing else tells them apart.
pub fn names_of(tasks: [&Task; 2]) -> [String; 2] {
    let are_alike = tasks[0].name == tasks[1].name;
    tasks.map(|task| if are_alike { format!("{} ({})", task.name, task.tid) } else { task.name.clone() })
}

impl Case<'_> {
    pub fn thread(&self) -> &Task {
        &self.spike.task
    }

    pub fn watched(&self) -> Option<&WatchedCpu> {
        self.setup.cpus.iter().find(|watched| watched.cpu == self.cpu)
    }

    pub fn all_watched(&self) -> CpuSet {
        self.setup.cpus.iter().map(|watched| watched.cpu).collect()
    }

    /// The CPUs that can take work off `cpu`, if there are any. A watch of every CPU, or one that follows its workload,
    /// sets aside only those to which the workload is pinned.
    pub fn housekeeping_without(&self, cpu: CpuId) -> Option<CpuSet> {
        let system = &self.setup.system;
        let ordinary = system.online.without(&system.isolated).without(&system.nohz_full).without(&CpuSet::one(cpu));
        let watched = self.all_watched();
        let is_everywhere = watched == system.online || self.setup.limits.follows_workload;
        let mut cpus = if is_everywhere {
            ordinary.intersection(&watched).without(&self.pinned)
        } else {
            ordinary.without(&watched)
        };
        for spared in [&self.pinned, &system.hands_off.without(&watched), &system.real_time] {
            if !cpus.without(spared).is_empty() {
                cpus = cpus.without(spared);
            }
        }
        Some(cpus).filter(|cpus| !cpus.is_empty())
    }

    /// Whether it is another thread of the workload, which the user has ranked above the spike's, or level with it
    /// for like work.
    pub fn must_not_be_outranked(&self, task: &Task) -> bool {
        let is_sibling = task.pid == self.thread().pid;
        let is_workload = match self.setup.workload {
            Workload::Longest => is_sibling,
            // A script may start a load beside its program.
            Workload::Command { .. } => is_sibling && task.chosen,
            _ => task.chosen,
        };
        let own = &self.thread().scheduling;
        let is_equal = task.scheduling.priority() == own.priority() && self.peers.contains(&task.tid);
        is_workload && (task.scheduling.outranks(own) || is_equal)
    }

    /// Whether it is a thread or a helper of pmctop, which places these itself.
    pub fn is_ours(&self, task: &Task) -> bool {
        Some(task.pid) == self.setup.own_pid || HELPERS.contains(&task.name.as_str())
    }

    /// Whether its id can no longer be given to a command.
    pub fn is_gone(&self, task: &Task) -> bool {
        let is_of_command =
            matches!(self.setup.workload, Workload::Command { .. }) && (task.chosen || task.pid == self.thread().pid);
        task.scheduling.policy == Policy::Unknown
            || self.parties.exited.contains(&task.tid)
            || (self.has_ended && (is_of_command || self.is_ours(task)))
    }
}
