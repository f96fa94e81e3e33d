//! One kind of core and its PMU: what a source of events must know to encode for it.

use super::{
    encoding::{ANY_THREAD, Encoding, Event, EventScope, Modes, PmuRole, TYPE_RAW},
    info::EventInfo,
};
use crate::machine::{
    CONFIG_WORDS, Kind, Machine, Pmu, Vendor,
    design::{Design, HexList},
};

const USR: u64 = 1 << 16;
const OS: u64 = 1 << 17;
/// USR, OS, pin control, INT and EN: the PERFEVTSEL bits that Linux sets itself.
const CONTROL_BITS: u64 = USR | OS | 1 << 19 | 1 << 20 | 1 << 22;
/// Event, unit mask, edge, invert and counter mask, which every x86 PMU has.
const X86_BASIC_FIELDS: u64 = 0xff84_ffff;
const AMD_UPPER_EVENT: u64 = 0xf << 32;

#[derive(Debug, Clone)]
pub struct CorePmu {
    /// The name of its `Kind`.
    pub kind: String,
    pub title: String,
    pub design: Option<&'static Design>,
    pub vendor: Vendor,
    /// The PMU as sysfs describes it; where the machine has none, the one that such a core would have.
    pub pmu: Pmu,
    pub(super) pmu_is_real: bool,
    /// The machine has other core PMUs.
    pub(super) one_of_several: bool,
    /// `None` where only the design is known.
    pub(super) model: Option<Model>,
    pub(super) last_level: Option<u8>,
    pub(super) libpfm_name: Option<&'static str>,
}

/// The x86 family and model, or the Arm implementer and part.
#[derive(Debug, Clone, Copy)]
pub(super) struct Model {
    pub family: u32,
    pub number: u32,
    pub stepping: u32,
}

impl Model {
    pub fn first_of(design: &Design) -> Option<Self> {
        Some(Self { family: design.family, number: design.all_models().find_map(HexList::first)?, stepping: 0 })
    }

    fn of_kind(machine: &Machine, kind: &Kind) -> Option<Self> {
        let processor = &machine.processor;
        let stepping = processor.stepping.unwrap_or(0);
        if processor.vendor != Vendor::Arm {
            return Some(Self { family: processor.family?, number: processor.model?, stepping });
        }
        // An Arm core that has no design is named after its numbers, as in `arm_41_d05`.
        let mut numbers = kind.name.strip_prefix("arm_")?.split('_').map(|hex| u32::from_str_radix(hex, 16).ok());
        Some(Self { family: numbers.next()??, number: numbers.next()??, stepping })
    }
}

/// Catalogues give fixed-counter events placeholder codes, which Linux would take for other events.
pub fn fixed_counter_event(name: &str) -> Option<u64> {
    match name.to_ascii_uppercase().replace(':', ".").as_str() {
        "INST_RETIRED.ANY" => Some(0x00c0),
        "CPU_CLK_UNHALTED.THREAD" | "CPU_CLK_UNHALTED.CORE" => Some(0x003c),
        "CPU_CLK_UNHALTED.THREAD_ANY" => Some(0x003c | ANY_THREAD),
        "CPU_CLK_UNHALTED.REF" | "CPU_CLK_UNHALTED.REF_TSC" => Some(0x0300),
        // As in the kernel's intel_skt_event_constraints.
        "TOPDOWN_BAD_SPECULATION.ALL" => Some(0x0073),
        "TOPDOWN_FE_BOUND.ALL" => Some(0x019c),
        "TOPDOWN_RETIRING.ALL" => Some(0x02c2),
        _ => None,
    }
}

/// The PMU that Linux would offer for such a core.
fn assumed_pmu(vendor: Vendor, design: Option<&Design>) -> Pmu {
    let mut fields =
        vec![("umask", "config:8-15"), ("edge", "config:18"), ("inv", "config:23"), ("cmask", "config:24-31")];
    match vendor {
        Vendor::Intel => fields.extend([
            ("event", "config:0-7"),
            ("offcore_rsp", "config1:0-63"),
            ("ldlat", "config1:0-15"),
            ("frontend", "config1:0-23"),
        ]),
        Vendor::Amd => fields.push(("event", "config:0-7,32-35")),
        Vendor::Arm | Vendor::Other => fields = vec![("event", "config:0-15")],
    }
    if design.is_some_and(|design| design.has_event_set("any_thread")) {
        fields.push(("any", "config:21"));
    }
    if design.is_some_and(|design| design.second_umask) {
        fields.extend([("umask", "config:8-15,40-47"), ("eq", "config:36")]);
    }
    let name = if vendor == Vendor::Arm { "armv8_pmuv3" } else { "cpu" };
    let mut pmu = Pmu { name: name.into(), type_id: TYPE_RAW, ..Pmu::default() };
    for (name, bits) in fields {
        if let Ok(field) = bits.parse() {
            pmu.formats.insert(name.into(), field);
        }
    }
    pmu
}

impl CorePmu {
    /// For a processor that need not be this one.
    pub(super) fn assumed(design: Option<&'static Design>, vendor: Vendor) -> Self {
        Self {
            kind: design.map(|design| design.name.clone()).unwrap_or_default(),
            title: design.map_or("this processor".into(), |design| design.title.clone()),
            design,
            vendor,
            pmu: assumed_pmu(vendor, design),
            pmu_is_real: false,
            one_of_several: false,
            model: None,
            last_level: design.and_then(|design| design.last_level),
            libpfm_name: design.and_then(|design| design.libpfm_name(None)),
        }
    }

    pub(super) fn with_model(self, model: Option<Model>) -> Self {
        let libpfm_name = self.design.and_then(|design| design.libpfm_name(model.map(|model| model.number)));
        Self { model, libpfm_name, ..self }
    }

    pub(super) fn of_kind(machine: &Machine, kind: &Kind) -> Self {
        let mut core = Self::assumed(kind.design(), machine.processor.vendor).with_model(Model::of_kind(machine, kind));
        core.kind.clone_from(&kind.name);
        core.last_level = machine.last_level_cache(&kind.cpus).map(|cache| cache.level).or(core.last_level);
        // A recorded machine's PMUs come without their formats.
        if let Some(pmu) = kind.pmu.as_deref().and_then(|name| machine.pmu(name))
            && !pmu.formats.is_empty()
        {
            core.pmu = pmu.clone();
            core.pmu_is_real = true;
            core.one_of_several = machine.pmus.iter().filter(|pmu| pmu.is_core()).count() > 1;
        }
        core
    }

    pub(super) fn raw(&self, config: u64) -> Encoding {
        Encoding {
            pmu: self.pmu.name.clone(),
            type_id: self.pmu.type_id,
            config: [config, 0, 0, 0],
            ..Encoding::default()
        }
    }

    /// Takes a PERFEVTSEL value apart. Linux would discard USR and OS, so they become modes here.
    pub(super) fn decode(&self, value: u64) -> EventInfo {
        let mut encoding = self.raw(value);
        if self.vendor.is_x86() {
            encoding.config[0] &= !CONTROL_BITS;
            encoding.modes = Modes::from_flags(value & USR != 0, value & OS != 0);
        }
        let mut info = EventInfo { event: Event { encoding, ..Event::default() }, ..EventInfo::default() };
        self.settle_scope(&mut info);
        info
    }

    /// Where there are several core PMUs, a generic event names its own in the upper half.
    pub(super) fn generic_config(&self, number: u64) -> u64 {
        if self.one_of_several { u64::from(self.pmu.type_id) << 32 | number } else { number }
    }

    /// Whether the PMU's sysfs folder has a file, such as `format/any` or `events/op_retired`.
    pub(super) fn offers(&self, file: &str) -> bool {
        match file.split_once('/') {
            Some(("format", name)) => self.pmu.formats.contains_key(name),
            Some((_, name)) if self.pmu_is_real => self.pmu.aliases.contains_key(name),
            _ => self.design.is_some(),
        }
    }

    /// Why an event that other cores have is missing on this one.
    pub(super) fn why_missing(&self) -> String {
        match self.design {
            Some(design) => format!("pmctop cannot count it on {}", design.title),
            None => "pmctop does not know this processor model, and will not guess its events".into(),
        }
    }

    /// Linux drops the bits of a code that are in none of the PMU's fields, and so counts another event.
    pub(super) fn refuse_dropped_bits(&self, info: &mut EventInfo) {
        let encoding = &info.event.encoding;
        let is_raw = encoding.role == PmuRole::Core && !encoding.is_generic();
        if !is_raw || !info.is_countable() || !self.pmu_is_real || self.vendor == Vendor::Other {
            return;
        }
        let mut dropped = encoding.config;
        for field in self.pmu.formats.values() {
            dropped[field.word] &= !field.mask();
        }
        match self.vendor {
            Vendor::Intel => dropped[0] &= !X86_BASIC_FIELDS,
            Vendor::Amd => dropped[0] &= !(X86_BASIC_FIELDS | AMD_UPPER_EVENT),
            _ => {}
        }
        if let Some((word, bits)) = CONFIG_WORDS.into_iter().zip(dropped).find(|(_, bits)| *bits != 0) {
            info.uncountable = Some(format!(
                "the kernel would drop the bits {bits:#x} of {word}, for which its {} PMU has no field",
                self.pmu.name
            ));
        }
    }

    /// Works out from its bits whether a raw event counts for more than its own thread.
    pub(super) fn settle_scope(&self, info: &mut EventInfo) {
        let encoding = &info.event.encoding;
        if encoding.role != PmuRole::Core || encoding.is_generic() || !self.vendor.is_x86() {
            return;
        }
        if encoding.config[0] & ANY_THREAD != 0 {
            info.event.scope = EventScope::Core;
            // The kernel would accept the bit all the same, and the count would be anyone's guess.
            if !self.offers("format/any") {
                info.uncountable = Some(format!("{} does not offer AnyThread (no format/any in sysfs)", self.title));
            }
        } else if self.design.is_some_and(|design| design.counts_both_cores(encoding.config[0])) {
            info.event.scope = EventScope::L2;
        }
    }
}
