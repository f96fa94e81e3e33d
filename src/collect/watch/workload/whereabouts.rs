//! Chooses the CPUs of a watch that follows its processes wherever they run.

use crate::{
    collect::proc::task_files::{self, Status},
    machine::{CpuId, CpuSet, Machine, SysDir},
    sample::Pid,
};
use anyhow::{Result, ensure};

/// Where a thread ran last, and where it may run.
struct Placement {
    cpu: CpuId,
    allowed: CpuSet,
}

#[derive(Debug, PartialEq)]
pub struct Whereabouts {
    pub watched: CpuSet,
    /// Those of them that are watched only because a thread may go there. pmctop itself can run on these.
    pub shared: CpuSet,
}

impl Whereabouts {
    /// `hands_off` are the CPUs that `--hands-off` names.
    pub fn of(root: &SysDir, machine: &Machine, pids: &[Pid], hands_off: &CpuSet) -> Result<Self> {
        let mut threads = Vec::new();
        for stat in pids.iter().flat_map(|&pid| task_files::threads(root, pid)) {
            let allowed = Status::read(root, stat.id).and_then(|status| status.field("Cpus_allowed_list"));
            threads.push(Placement { cpu: stat.cpu, allowed: allowed.unwrap_or_else(|| CpuSet::one(stat.cpu)) });
        }
        let chosen = Self::choose(&machine.online().without(hands_off), &machine.reserved(), &threads);
        let can_run_there = threads.is_empty() || threads.iter().any(|thread| thread.allowed.overlaps(&chosen.watched));
        ensure!(
            can_run_there && !chosen.watched.is_empty(),
            "-p runs only on CPUs that are hands-off: name those to watch with -C"
        );
        Ok(chosen)
    }

    /// A thread can be moved at any time, so every ordinary CPU is watched. One that is set aside may have another
    /// workload, and is watched only if a thread is there or has nowhere else to go.
    fn choose(usable: &CpuSet, reserved: &CpuSet, threads: &[Placement]) -> Self {
        let ordinary = usable.without(reserved);
        let mut in_use = CpuSet::default();
        for Placement { cpu, allowed } in threads {
            if reserved.contains(*cpu) {
                in_use = in_use.union(&CpuSet::one(*cpu));
            }
            if !ordinary.without(allowed).is_empty() {
                in_use = in_use.union(&if allowed.overlaps(&ordinary) {
                    allowed.without(reserved)
                } else {
                    allowed.clone()
                });
            }
        }
        let unpinned = ordinary.without(&in_use);
        let watched = ordinary.union(&in_use.intersection(usable));
        Self { watched, shared: if unpinned.is_empty() { ordinary } else { unpinned } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// CPUs 4 to 7 are isolated, and 7 is hands-off too.
    fn choose(threads: &[(CpuId, &str)]) -> String {
        let set = |list: &str| list.parse().unwrap();
        let threads = Vec::from_iter(threads.iter().map(|&(cpu, allowed)| Placement { cpu, allowed: set(allowed) }));
        let Whereabouts { watched, shared } = Whereabouts::choose(&set("0-6"), &set("4-7"), &threads);
        format!("watches {watched} runs on {shared}")
    }

    #[test]
    fn a_cpu_that_is_set_aside_is_watched_only_if_the_process_uses_it() {
        assert_eq!(choose(&[(1, "0-7")]), "watches 0-3 runs on 0-3");
        assert_eq!(choose(&[(5, "0-7"), (1, "1")]), "watches 0-3,5 runs on 0,2-3");
        assert_eq!(choose(&[(6, "5-7")]), "watches 0-3,5-6 runs on 0-3");
        assert_eq!(choose(&[(0, "0-1"), (2, "2-4")]), "watches 0-3 runs on 0-3");
    }
}
