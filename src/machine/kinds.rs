//! Sorts cores into kinds: one on most machines; P and E, or big and little, on others.

use super::{
    Cache, CpuId, CpuSet, Pmu, Processor, SysDir,
    design::{self, Design},
    processor::Part,
};
use serde::{Deserialize, Serialize};
use std::{cmp::Reverse, collections::BTreeMap};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Kind {
    /// Unique on its machine; the design's name where that is known.
    pub name: String,
    /// `P`, `E`, `LP-E`, `big`, `mid` or `little`, where kinds differ.
    pub class: Option<String>,
    pub design: Option<String>,
    pub pmu: Option<String>,
    pub cpus: CpuSet,
    pub base_khz: Option<u64>,
    pub max_khz: Option<u64>,
}

impl Kind {
    pub fn design(&self) -> Option<&'static Design> {
        design::named(self.design.as_deref()?)
    }

    /// `P-cores (Golden Cove)`, or the design alone.
    pub fn title(&self) -> String {
        let design = self.design().map_or(self.name.as_str(), |design| &design.title);
        match self.class.as_deref() {
            Some(class @ ("P" | "E" | "LP-E")) => format!("{class}-cores ({design})"),
            Some(class) => format!("{class} cores ({design})"),
            None => design.to_owned(),
        }
    }
}

pub struct Evidence<'a> {
    pub processor: &'a Processor,
    pub parts: &'a BTreeMap<CpuId, Part>,
    pub pmus: &'a [Pmu],
    pub caches: &'a [Cache],
    pub cores: &'a [CpuSet],
}

const INTEL_CLASSES: [(&str, &str); 3] = [("cpu_core", "P"), ("cpu_atom", "E"), ("cpu_lowpower", "LP-E")];

/// What the cores of one kind have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Traits<'a> {
    /// Index into `INTEL_CLASSES`.
    intel_class: Option<usize>,
    part: Option<Part>,
    pmu: Option<&'a str>,
}

impl<'a> Evidence<'a> {
    fn traits(&self, core: &CpuSet) -> Traits<'a> {
        let serves = |pmu: &&Pmu| pmu.is_core() && pmu.cpus.as_ref().is_none_or(|cpus| core.overlaps(cpus));
        let pmu = self.pmus.iter().find(serves).map(|pmu| pmu.name.as_str());
        let by_pmu = INTEL_CLASSES.iter().position(|(name, _)| Some(*name) == pmu);
        let part = core.first().and_then(|cpu| self.parts.get(&cpu)).copied();
        Traits { intel_class: by_pmu.or_else(|| self.class_by_cache(core)), part, pmu }
    }

    /// Without hybrid PMUs, an E-core is known by sharing its L2. A guest's caches are made up, and its CPUs may
    /// move between the host's kinds, so it gets no class and no model-specific event.
    fn class_by_cache(&self, core: &CpuSet) -> Option<usize> {
        design::of_hybrid(self.processor, "P").filter(|_| !self.processor.virtualised)?;
        let l2 = self.caches.iter().find(|cache| cache.level == 2 && core.overlaps(&cache.cpus))?;
        Some(usize::from(l2.cpus.len() > core.len()))
    }
}

pub fn classify(root: &SysDir, evidence: &Evidence) -> Vec<Kind> {
    let mut members = BTreeMap::<Traits, Vec<CpuId>>::new();
    for core in evidence.cores {
        members.entry(evidence.traits(core)).or_default().extend(core.iter());
    }
    let describe = |(traits, cpus): (Traits, Vec<CpuId>)| {
        let class = traits.intel_class.map(|index| INTEL_CLASSES[index].1);
        let design = match (class, traits.part) {
            (_, Some(part)) => design::of_part(part),
            (Some(class), _) => {
                design::of_hybrid(evidence.processor, class).or_else(|| design::of_model(evidence.processor))
            }
            _ => design::of_model(evidence.processor),
        };
        let unknown =
            traits.part.map_or("unknown".into(), |part| format!("arm_{:02x}_{:03x}", part.implementer, part.number));
        let dir = root.cpu_dir(cpus[0]);
        let kind = Kind {
            name: design.map_or(unknown, |design| design.name.clone()),
            class: class.map(str::to_owned),
            design: design.map(|design| design.name.clone()),
            pmu: traits.pmu.map(str::to_owned),
            base_khz: dir.value("cpufreq/base_frequency").filter(|&khz| khz > 0),
            max_khz: dir.value("cpufreq/cpuinfo_max_freq").filter(|&khz| khz > 0),
            cpus: cpus.into(),
        };
        (dir.value::<u64>("cpu_capacity").or(kind.max_khz), kind)
    };
    let mut ranked: Vec<_> = members.into_iter().map(describe).collect();
    let by_size = ranked.len() > 1 && ranked.iter().all(|(capacity, kind)| capacity.is_some() && kind.class.is_none());
    if by_size {
        ranked.sort_by_key(|(capacity, _)| Reverse(*capacity));
    }
    let mut kinds: Vec<Kind> = ranked.into_iter().map(|(_, kind)| kind).collect();
    for index in 0..kinds.len() {
        if by_size {
            let class = if index == 0 {
                "big"
            } else if index + 1 == kinds.len() {
                "little"
            } else {
                "mid"
            };
            kinds[index].class = Some(class.into());
        }
        if kinds[..index].iter().any(|earlier| earlier.name == kinds[index].name) {
            kinds[index].name += &format!("_{}", index + 1);
        }
    }
    kinds
}
