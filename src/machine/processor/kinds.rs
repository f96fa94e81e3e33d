//! Sorts cores into kinds: one on most machines; P and E, or big and little, on others.

use super::{
    design::{self, Design},
    model::{Part, Processor},
};
use crate::machine::{
    cpuset::{CpuId, CpuSet},
    pmu::Pmu,
    sysdir::SysDir,
    topology::Cache,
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

/// What is known about the machine when its cores are sorted.
pub struct Evidence<'a> {
    pub processor: &'a Processor,
    pub parts: &'a BTreeMap<CpuId, Part>,
    pub pmus: &'a [Pmu],
    pub caches: &'a [Cache],
    pub cores: &'a [CpuSet],
}

/// The kinds of core in Intel's hybrid processors, in the order in which they are listed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
pub enum IntelClass {
    #[strum(to_string = "P")]
    Performance,
    #[strum(to_string = "E")]
    Efficient,
    #[strum(to_string = "LP-E")]
    LowPower,
}

impl IntelClass {
    pub fn of_pmu(name: &str) -> Option<Self> {
        match name {
            "cpu_core" => Some(Self::Performance),
            "cpu_atom" => Some(Self::Efficient),
            "cpu_lowpower" => Some(Self::LowPower),
            _ => None,
        }
    }
}

/// What the cores of one kind have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Traits<'a> {
    intel_class: Option<IntelClass>,
    part: Option<Part>,
    pmu: Option<&'a str>,
}

impl<'a> Evidence<'a> {
    fn traits(&self, core: &CpuSet) -> Traits<'a> {
        let serves = |pmu: &&Pmu| pmu.is_core() && pmu.cpus.as_ref().is_none_or(|cpus| core.overlaps(cpus));
        let pmu = self.pmus.iter().find(serves).map(|pmu| pmu.name.as_str());
        let by_pmu = pmu.and_then(IntelClass::of_pmu);
        let part = core.first().and_then(|cpu| self.parts.get(&cpu)).copied();
        Traits { intel_class: by_pmu.or_else(|| self.class_by_cache(core)), part, pmu }
    }

    /// Without hybrid PMUs, an E-core is known by sharing its L2. A guest's caches are made up, and its CPUs may
    /// move between the host's kinds, so it gets no class and no model-specific event.
    fn class_by_cache(&self, core: &CpuSet) -> Option<IntelClass> {
        if self.processor.virtualised || design::of_hybrid(self.processor, "P").is_none() {
            return None;
        }
        let l2 = self.caches.iter().find(|cache| cache.level == 2 && core.overlaps(&cache.cpus))?;
        Some(if l2.cpus.len() > core.len() { IntelClass::Efficient } else { IntelClass::Performance })
    }
}

fn describe(root: &SysDir, processor: &Processor, traits: &Traits, cpus: Vec<CpuId>) -> Kind {
    let class: Option<&str> = traits.intel_class.map(Into::into);
    let design = match traits.part {
        Some(part) => design::of_part(part),
        None => class.and_then(|class| design::of_hybrid(processor, class)).or_else(|| design::of_model(processor)),
    };
    let name = match (design, traits.part) {
        (Some(design), _) => design.name.clone(),
        (None, Some(part)) => format!("arm_{:02x}_{:03x}", part.implementer, part.number),
        (None, None) => "unknown".into(),
    };
    let dir = root.cpu_dir(cpus[0]);
    Kind {
        name,
        class: class.map(str::to_owned),
        design: design.map(|design| design.name.clone()),
        pmu: traits.pmu.map(str::to_owned),
        base_khz: dir.value("cpufreq/base_frequency").filter(|&khz| khz > 0),
        max_khz: dir.value("cpufreq/cpuinfo_max_freq").filter(|&khz| khz > 0),
        cpus: cpus.into(),
    }
}

/// Arm does not say which cores are big, so the scheduler's capacity decides, or else the top clock.
fn class_by_capacity(root: &SysDir, kinds: &mut [Kind]) {
    let capacity = |kind: &Kind| root.cpu_dir(kind.cpus.first()?).value::<u64>("cpu_capacity").or(kind.max_khz);
    if kinds.len() < 2 || kinds.iter().any(|kind| kind.class.is_some() || capacity(kind).is_none()) {
        return;
    }
    kinds.sort_by_cached_key(|kind| Reverse(capacity(kind)));
    let last = kinds.len() - 1;
    for (index, kind) in kinds.iter_mut().enumerate() {
        let class = match index {
            0 => "big",
            _ if index == last => "little",
            _ => "mid",
        };
        kind.class = Some(class.into());
    }
}

pub fn classify(root: &SysDir, evidence: &Evidence) -> Vec<Kind> {
    let mut members = BTreeMap::<Traits, Vec<CpuId>>::new();
    for core in evidence.cores {
        members.entry(evidence.traits(core)).or_default().extend(core.iter());
    }
    let mut kinds = Vec::new();
    for (traits, cpus) in members {
        kinds.push(describe(root, evidence.processor, &traits, cpus));
    }
    class_by_capacity(root, &mut kinds);
    // Two kinds can have one design, and their names are keys in the output.
    for index in 0..kinds.len() {
        if kinds[..index].iter().any(|earlier| earlier.name == kinds[index].name) {
            kinds[index].name += &format!("_{}", index + 1);
        }
    }
    kinds
}
