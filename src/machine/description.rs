//! The whole machine, and the questions that are asked of it.

use super::{
    cpulist::CpuChoice,
    cpuset::{CpuId, CpuSet},
    host::names,
    pmu::{self, Pmu},
    processor::{
        kinds::{self, Kind},
        model::{self, Processor},
        topdown::TopdownMethod,
    },
    speed::rating::Rating,
    sysdir::SysDir,
    topology::{self, Cache, Core, Cpu, Domain},
};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

/// Before r0p3, Neoverse N2 counts one empty slot too many in every cycle.
const FIRST_MENDED_N2: u32 = 0x03;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub host: String,
    pub kernel: String,
    pub processor: Processor,
    /// The online CPUs, ascending.
    pub cpus: Vec<Cpu>,
    pub cores: Vec<Core>,
    pub packages: Vec<Domain>,
    pub nodes: Vec<Domain>,
    pub caches: Vec<Cache>,
    pub kinds: Vec<Kind>,
    pub offline: CpuSet,
    /// By `isolcpus` or an isolated cpuset partition.
    pub isolated: CpuSet,
    pub nohz_full: CpuSet,
    pub pmus: Vec<Pmu>,
}

impl Machine {
    pub fn read(root: &SysDir) -> Result<Self> {
        let topology::PresentCpus { online, offline } = topology::present_cpus(root);
        ensure!(
            !online.is_empty(),
            "no CPUs are described under {}: expected sys/devices/system/cpu or proc/stat",
            root.path().display()
        );
        let packages = topology::packages(root, &online);
        let siblings = topology::sibling_sets(root, &online, &packages);
        let caches = topology::caches(root, &online, &siblings);
        let (processor, parts) = model::read(root);
        let pmus = pmu::read_all(root);
        let kinds = kinds::classify(
            root,
            &kinds::Evidence { processor: &processor, parts: &parts, pmus: &pmus, caches: &caches, cores: &siblings },
        );
        let cpus_by_kind: Vec<_> = kinds.iter().map(|kind| &kind.cpus).collect();
        let cores = topology::cores(siblings, &packages, &cpus_by_kind);
        let cpus = topology::cpus(&cores);
        let list = |dir: SysDir, name| dir.value::<CpuSet>(name).unwrap_or_default();
        Ok(Self {
            host: names::name(root),
            kernel: names::kernel_release(root),
            nodes: topology::nodes(root, &online),
            isolated: list(root.cpus_dir(), "isolated")
                .union(&list(root.join("sys/fs/cgroup"), "cpuset.cpus.isolated")),
            nohz_full: list(root.cpus_dir(), "nohz_full"),
            processor,
            cpus,
            cores,
            packages,
            caches,
            kinds,
            offline,
            pmus,
        })
    }

    /// Reads the ratings that are not known yet. That may interrupt each of `cpus`, so `read` leaves it to those who
    /// are about to count on them.
    pub fn read_ratings(&mut self, root: &SysDir, cpus: &CpuSet) {
        for cpu in self.cpus.iter_mut().filter(|cpu| cpus.contains(cpu.id) && cpu.rating.is_unknown()) {
            cpu.rating = Rating::read(root, cpu.id);
        }
    }

    /// The base clock that a CPU states. Otherwise it is the rate of the TSC, which on a hybrid processor is that of
    /// the P-cores alone.
    pub fn base_ghz(&self, cpu: &Cpu, tsc_ghz: Option<f64>) -> Option<f64> {
        let kind = &self.kinds[cpu.kind];
        match cpu.rating.base_khz.or(kind.base_khz) {
            Some(khz) => Some(khz as f64 / 1e6),
            None => tsc_ghz.filter(|_| !matches!(kind.class.as_deref(), Some("E" | "LP-E"))),
        }
    }

    /// What stands in for the base clock where there is no turbo, as on Arm: the top clock.
    pub fn nominal_ghz(&self, cpu: &Cpu) -> Option<f64> {
        let khz = cpu.rating.max_khz.or(self.kinds[cpu.kind].max_khz).filter(|_| !self.processor.vendor.is_x86())?;
        Some(khz as f64 / 1e6)
    }

    pub fn online(&self) -> CpuSet {
        self.cpus.iter().map(|cpu| cpu.id).collect()
    }

    /// The place of a CPU in `cpus`, if it is online.
    pub fn index_of(&self, cpu: CpuId) -> Option<usize> {
        self.cpus.binary_search_by_key(&cpu, |known| known.id).ok()
    }

    pub fn cpu(&self, cpu: CpuId) -> Option<&Cpu> {
        self.index_of(cpu).map(|index| &self.cpus[index])
    }

    /// The other threads of a CPU's core.
    pub fn siblings(&self, cpu: CpuId) -> CpuSet {
        self.cpu(cpu).map(|known| self.cores[known.core].cpus.without(&CpuSet::one(cpu))).unwrap_or_default()
    }

    /// CPUs set aside for a workload in either way.
    pub fn reserved(&self) -> CpuSet {
        self.isolated.union(&self.nohz_full)
    }

    pub fn has_smt(&self, kind: usize) -> bool {
        self.cores.iter().any(|core| core.kind == kind && core.cpus.len() > 1)
    }

    pub fn topdown_method(&self, kind: usize, counts_tasks: bool) -> TopdownMethod {
        use TopdownMethod::*;
        let Some(design) = self.kinds[kind].design() else { return Kernel };
        let processor = &self.processor;
        match design.topdown {
            // A guest has no AnyThread, and cannot see what else runs on its cores.
            SandyBridge if processor.virtualised => SandyBridgeThread,
            SandyBridge if self.has_smt(kind) && counts_tasks => SandyBridgeThread,
            SandyBridge if self.has_smt(kind) => SandyBridgeCore,
            NeoverseN2
                if design.name == "neoverse_n2" && processor.stepping.is_some_and(|own| own < FIRST_MENDED_N2) =>
            {
                NeoverseN2Early
            }
            method => method,
        }
    }

    /// Whether some kind of core has level 2.
    pub fn has_topdown_level_2(&self) -> bool {
        self.kinds.iter().any(|kind| kind.design().is_some_and(|design| design.topdown == TopdownMethod::Zen))
            || self.pmus.iter().any(|pmu| pmu.aliases.contains_key("topdown-mem-bound"))
    }

    pub fn pmu(&self, name: &str) -> Option<&Pmu> {
        self.pmus.iter().find(|pmu| pmu.name.eq_ignore_ascii_case(name))
    }

    pub fn has_core_pmu(&self) -> bool {
        self.kinds.iter().any(|kind| kind.pmu.is_some())
    }

    pub fn last_level_cache(&self, cpus: &CpuSet) -> Option<&Cache> {
        self.caches.iter().filter(|cache| cache.cpus.overlaps(cpus)).max_by_key(|cache| cache.level)
    }

    /// Offline CPUs stay in the result, so that they show when they come back.
    pub fn choose(&self, choice: &CpuChoice) -> CpuSet {
        match choice {
            CpuChoice::All => self.online().union(&self.offline),
            CpuChoice::None => CpuSet::default(),
            CpuChoice::Isolated => self.reserved(),
            CpuChoice::List(cpus) => cpus.clone(),
            CpuChoice::UpToLast(list) => list.resolve(self.last_cpu()).unwrap_or_default(),
        }
    }

    /// The highest CPU that is present, online or not.
    pub fn last_cpu(&self) -> CpuId {
        self.online().union(&self.offline).last().unwrap_or(0)
    }

    /// `Core i7 920 (Nehalem)`.
    pub fn title(&self) -> String {
        let designs: Vec<_> = self.kinds.iter().filter_map(|kind| Some(kind.design()?.title.as_str())).collect();
        match self.processor.short_name() {
            name if designs.is_empty() => format!("{name} (unknown model)"),
            name => format!("{name} ({})", designs.join(" + ")),
        }
    }

    /// Whether every index points somewhere. A recording's machine is input like any other.
    pub fn is_consistent(&self) -> bool {
        let in_its_core = |cpu: &Cpu| {
            self.cores.get(cpu.core).is_some_and(|core| core.cpus.contains(cpu.id) && core.kind == cpu.kind)
        };
        let owns_its_cpus = |(index, core): (usize, &Core)| {
            !core.cpus.is_empty() && core.cpus.iter().all(|id| self.cpu(id).is_some_and(|cpu| cpu.core == index))
        };
        !self.cpus.is_empty()
            && self.kinds.len() <= 16
            && self.cpus.is_sorted_by(|a, b| a.id < b.id)
            && self.cpus.iter().all(|cpu| cpu.kind < self.kinds.len() && in_its_core(cpu))
            && self.cores.iter().enumerate().all(owns_its_cpus)
    }
}
