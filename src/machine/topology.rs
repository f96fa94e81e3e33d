//! Which CPUs exist, and what they share.

use super::{
    cpuset::{CpuId, CpuSet},
    speed::rating::Rating,
    sysdir::SysDir,
};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cpu {
    pub id: CpuId,
    pub package: u32,
    /// Index into `Machine::cores`.
    pub core: usize,
    /// Index into `Machine::kinds`.
    pub kind: usize,
    #[serde(default, skip_serializing_if = "Rating::is_unknown")]
    pub rating: Rating,
}

/// A set of siblings. The kernel's `core_id` repeats and has gaps, so it plays no part.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Core {
    pub cpus: CpuSet,
    pub package: u32,
    pub kind: usize,
}

/// A package or a NUMA node.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Domain {
    pub id: u32,
    pub cpus: CpuSet,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cache {
    pub level: u8,
    /// `Data`, `Instruction` or `Unified`.
    pub holds: String,
    pub size_kib: Option<u64>,
    pub cpus: CpuSet,
}

impl Cache {
    pub fn name(&self) -> String {
        match self.holds.as_str() {
            "Data" => format!("L{}d", self.level),
            "Instruction" => format!("L{}i", self.level),
            _ => format!("L{}", self.level),
        }
    }
}

pub struct PresentCpus {
    pub online: CpuSet,
    /// Present and switched off. The kernel's `offline` file also lists empty hotplug slots.
    pub offline: CpuSet,
}

pub fn present_cpus(root: &SysDir) -> PresentCpus {
    let dir = root.cpus_dir();
    let present: CpuSet = dir.value("present").unwrap_or_else(|| dir.numbered("cpu").into());
    // Old kernels have no list, only a file for each CPU that can be switched off.
    let mut online: CpuSet = dir
        .value("online")
        .unwrap_or_else(|| present.iter().filter(|&cpu| root.cpu_dir(cpu).value("online") != Some(0)).collect());
    if online.is_empty() {
        // A container may hide sysfs altogether.
        let stat = root.text("proc/stat").unwrap_or_default();
        online = stat.lines().filter_map(|line| line.strip_prefix("cpu")?.split(' ').next()?.parse().ok()).collect();
    }
    PresentCpus { offline: present.without(&online), online }
}

/// Splits `cpus` by the set that `peers` gives, asking only once for each set.
fn partition(cpus: &CpuSet, peers: impl Fn(CpuId) -> Option<CpuSet>) -> Vec<CpuSet> {
    let mut left: BTreeSet<CpuId> = cpus.iter().collect();
    let mut sets = Vec::new();
    while let Some(cpu) = left.pop_first() {
        let mut set = vec![cpu];
        for peer in peers(cpu).unwrap_or_default().iter() {
            // Firmware can list a CPU in two sets; the first keeps it.
            if left.remove(&peer) {
                set.push(peer);
            }
        }
        sets.push(set.into());
    }
    sets
}

pub fn packages(root: &SysDir, online: &CpuSet) -> Vec<Domain> {
    let dir = |cpu| root.cpu_dir(cpu).join("topology");
    let members = |cpu| dir(cpu).list_or_mask("core_siblings_list", "core_siblings");
    let id = |cpu| dir(cpu).value::<u32>("physical_package_id");
    let mut by_id = BTreeMap::<u32, Vec<CpuId>>::new();
    for (place, set) in partition(online, members).into_iter().enumerate() {
        let Some(first) = set.first() else { continue };
        let number = match id(first) {
            Some(number) => number,
            // Firmware may give -1 for the id. Then the sets are numbered in order.
            None if members(first).is_some() => place as u32,
            // A container may show no topology at all.
            None => 0,
        };
        by_id.entry(number).or_default().extend(set.iter());
    }
    by_id.into_iter().map(|(id, cpus)| Domain { id, cpus: cpus.into() }).collect()
}

/// The cores, package by package.
pub fn sibling_sets(root: &SysDir, online: &CpuSet, packages: &[Domain]) -> Vec<CpuSet> {
    let mut sets = partition(online, |cpu| {
        let dir = root.cpu_dir(cpu).join("topology");
        dir.list_or_mask("thread_siblings_list", "thread_siblings").or_else(|| dir.value("core_cpus_list"))
    });
    sets.sort_by_key(|set| packages.iter().position(|package| set.overlaps(&package.cpus)));
    sets
}

pub fn nodes(root: &SysDir, online: &CpuSet) -> Vec<Domain> {
    let dir = root.join("sys/devices/system/node");
    let cpus = |id| dir.join(format!("node{id}")).list_or_mask("cpulist", "cpumap").unwrap_or_default();
    dir.numbered("node").into_iter().map(|id| Domain { id, cpus: cpus(id).intersection(online) }).collect()
}

pub fn caches(root: &SysDir, online: &CpuSet, cores: &[CpuSet]) -> Vec<Cache> {
    let mut caches = Vec::new();
    // A shared cache is listed under each of its CPUs, and is read only once.
    let mut described = BTreeSet::new();
    for first in cores.iter().filter_map(CpuSet::first) {
        for index in 0.. {
            if described.contains(&(first, index)) {
                continue;
            }
            let dir = root.cpu_dir(first).join(format!("cache/index{index}"));
            let Some(level) = dir.value("level") else { break };
            let sharers = dir.list_or_mask("shared_cpu_list", "shared_cpu_map").unwrap_or_default();
            let cpus = sharers.intersection(online).union(&CpuSet::one(first));
            described.extend(cpus.iter().map(|cpu| (cpu, index)));
            let size_kib = dir.text("size").and_then(|size| size.strip_suffix('K')?.parse().ok());
            caches.push(Cache { level, holds: dir.text("type").unwrap_or_default(), size_kib, cpus });
        }
    }
    caches.sort_by_key(|cache| cache.level);
    caches
}

/// `kinds` holds the CPUs of each kind of core.
pub fn cores(sibling_sets: Vec<CpuSet>, packages: &[Domain], kinds: &[&CpuSet]) -> Vec<Core> {
    let core = |cpus: CpuSet| Core {
        package: packages.iter().find(|package| cpus.overlaps(&package.cpus)).map_or(0, |package| package.id),
        kind: kinds.iter().position(|kind| cpus.overlaps(kind)).unwrap_or(0),
        cpus,
    };
    sibling_sets.into_iter().map(core).collect()
}

/// In ascending order.
pub fn cpus(cores: &[Core]) -> Vec<Cpu> {
    let mut cpus = Vec::new();
    for (index, core) in cores.iter().enumerate() {
        let cpu = |id| Cpu { id, package: core.package, core: index, kind: core.kind, rating: Rating::default() };
        cpus.extend(core.cpus.iter().map(cpu));
    }
    cpus.sort_by_key(|cpu| cpu.id);
    cpus
}
