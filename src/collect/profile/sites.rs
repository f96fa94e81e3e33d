//! Where a profile's events are opened, and which of their samples count.

use super::{
    events::Choice,
    request::{Request, Scope},
};
use crate::{
    collect::{
        perf::{self, Target, ring::TaskId},
        proc::task_files,
        system::cgroup,
    },
    events::Modes,
    machine::{CpuSet, Machine, SysDir},
    sample::Pid,
};
use anyhow::{Context, Result};
use perf_event::Builder;
use std::{collections::HashSet, fs::File};

/// Following threads takes a group of events for each on each CPU. Past this many, whole CPUs are sampled instead.
const MOST_GROUPS: usize = 4096;
/// The same holds past this many threads on a clock. A followed thread gives no sample on a CPU until it has run there
/// for a whole period, so a pool of threads that each run little would be missed.
const MOST_THREADS_ON_A_CLOCK: usize = 8;

pub enum Filter {
    Everything,
    Thread(Pid),
    /// It grows as they start others.
    Processes(HashSet<Pid>),
}

impl Filter {
    pub fn admits(&self, task: TaskId) -> bool {
        match self {
            Self::Everything => true,
            Self::Thread(tid) => task.tid == *tid,
            Self::Processes(pids) => pids.contains(&task.pid),
        }
    }

    pub fn follow_fork(&mut self, child: Pid, parent: Pid) {
        match self {
            Self::Processes(pids) if pids.contains(&parent) => _ = pids.insert(child),
            _ => self.forget(child),
        }
    }

    pub fn forget(&mut self, pid: Pid) {
        if let Self::Processes(pids) = self {
            pids.remove(&pid);
        }
    }
}

pub struct Sites {
    /// Each is opened on every CPU that is sampled.
    pub sampled: Vec<Target>,
    /// These are not sampled. What they map is still code that the others may run.
    pub heard: Vec<Target>,
    /// The same holds for these CPUs.
    pub heard_cpus: CpuSet,
    pub cgroup: Option<File>,
    pub filter: Filter,
}

/// Stands for each CPU in turn.
const WHOLE_CPU: Target = Target::Cpu(0);

/// The kernel can pick a cgroup's samples in version 2, once any controller has been enabled there.
fn open_cgroup(root: &SysDir, path: &str, cpus: &CpuSet) -> Option<File> {
    let folder = File::open(root.path().join(format!("{}/{path}", cgroup::MOUNT))).ok()?;
    let builder: &mut Builder = &mut perf::builder(Target::Cpu(cpus.first()?), &perf::dummy(Modes::All));
    perf::try_open(builder.observe_cgroup(&folder)).ok()?;
    Some(folder)
}

/// With those of the cgroups below it, as the kernel would pick them. Version 1 has a folder for each hierarchy.
fn cgroup_members(root: &SysDir, path: &str) -> Result<HashSet<Pid>> {
    let folder = |hierarchy, path: &str| root.join(format!("{}/{hierarchy}/{path}", cgroup::MOUNT));
    let hierarchy = [".", "cpu", "systemd", "unified"].into_iter().find(|own| folder(*own, path).has("cgroup.procs"));
    let hierarchy = hierarchy.with_context(|| format!("there is no cgroup {path}"))?;
    let (mut members, mut pending) = (HashSet::new(), vec![path.to_owned()]);
    while let Some(path) = pending.pop() {
        let folder = folder(hierarchy, &path);
        members.extend(folder.text("cgroup.procs").unwrap_or_default().lines().flat_map(str::parse::<Pid>));
        pending.extend(cgroup::children(&folder, &path));
    }
    Ok(members)
}

/// How many threads are followed one by one. Sampling a whole CPU would also interrupt an isolated one's own work.
fn most_followed(cpus: &CpuSet, is_clock: bool, isolated: &CpuSet) -> usize {
    let most = MOST_GROUPS / cpus.len().max(1);
    if is_clock && !cpus.overlaps(isolated) { most.min(MOST_THREADS_ON_A_CLOCK) } else { most }
}

/// A user who may not follows any number of threads.
fn may_sample_whole(cpus: &CpuSet) -> bool {
    let may_sample = |cpu| perf::try_open(&mut perf::builder(Target::Cpu(cpu), &perf::dummy(Modes::All))).is_ok();
    cpus.first().is_some_and(may_sample)
}

impl Sites {
    pub fn of(request: &Request, machine: &Machine, root: &SysDir, choice: &Choice) -> Result<Self> {
        let cpus = &choice.cpus;
        let heard_cpus = machine.online().without(&request.spared).without(cpus);
        let mut sites =
            Self { sampled: vec![WHOLE_CPU], heard: Vec::new(), heard_cpus, cgroup: None, filter: Filter::Everything };
        let threads_of = |&pid: &Pid| task_files::thread_ids(root, pid);
        match &request.scope {
            Scope::Machine | Scope::Cpus(_) => {}
            Scope::Cgroup(path) => match open_cgroup(root, path, cpus) {
                Some(folder) => sites.cgroup = Some(folder),
                None => sites.filter = Filter::Processes(cgroup_members(root, path)?),
            },
            Scope::Command => sites.sampled = vec![Target::Children],
            Scope::Processes(pids) => {
                let threads = Vec::from_iter(pids.iter().flat_map(threads_of).map(Target::Family));
                let most = most_followed(cpus, choice.settings.is_clock, &machine.reserved());
                if threads.len() <= most || !may_sample_whole(cpus) {
                    sites.sampled = threads;
                } else {
                    sites.filter = Filter::Processes(pids.iter().copied().collect());
                }
            }
            Scope::Thread { pid, tid } => {
                sites.filter = Filter::Thread(*tid);
                let others =
                    Vec::from_iter(threads_of(pid).into_iter().filter(|other| other != tid).map(Target::Family));
                if others.len() * cpus.len() <= MOST_GROUPS || !may_sample_whole(cpus) {
                    (sites.sampled, sites.heard) = (vec![Target::Family(*tid)], others);
                }
            }
        }
        Ok(sites)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::FakeRoot;

    #[test]
    fn a_cgroup_has_the_processes_of_those_below_it() {
        let root = FakeRoot::empty();
        for (path, pids) in [("a.slice", ""), ("a.slice/db", "7\n8"), ("a.slice/db/pool", "9"), ("b.slice", "5")] {
            root.set(&format!("{}/systemd/{path}/cgroup.procs", cgroup::MOUNT), pids);
        }
        assert_eq!(cgroup_members(&root.dir(), "/a.slice").unwrap(), [7, 8, 9].into());
        assert!(cgroup_members(&root.dir(), "/c.slice").is_err());
    }

    #[test]
    fn a_pool_of_threads_is_sampled_by_the_clocks_of_whole_cpus_unless_one_is_isolated() {
        let (cpus, none) = ("0-3".parse().unwrap(), CpuSet::default());
        assert_eq!(most_followed(&cpus, true, &none), 8);
        assert_eq!(most_followed(&cpus, false, &none), 1024);
        assert_eq!(most_followed(&cpus, true, &CpuSet::one(3)), 1024);
        assert_eq!(most_followed(&cpus, true, &CpuSet::one(4)), 8);
    }
}
