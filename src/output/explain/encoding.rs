//! An event's encoding as text and as JSON.

use crate::{
    events::{Encoding, EventInfo, PmuRole},
    machine::{CONFIG_WORDS, Pmu},
};
use serde::Serialize;

/// The parts of a `perf_event_attr`. Those that few events use are left out while they are unset.
#[derive(Debug, Clone, Serialize)]
pub struct EncodingJson {
    pmu: String,
    #[serde(rename = "type")]
    type_id: u32,
    config: String,
    user: bool,
    kernel: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    config1: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    config2: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    config3: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    exclude_host: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    exclude_guest: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pinned: bool,
}

impl EncodingJson {
    pub fn of(info: &EventInfo) -> Self {
        let encoding = &info.event.encoding;
        let hex_if_set = |bits: u64| (bits != 0).then(|| format!("{bits:#x}"));
        Self {
            pmu: encoding.pmu.clone(),
            type_id: encoding.type_id,
            config: format!("{:#x}", encoding.config[0]),
            user: encoding.modes.user(),
            kernel: encoding.modes.kernel(),
            config1: hex_if_set(encoding.config[1]),
            config2: hex_if_set(encoding.config[2]),
            config3: hex_if_set(encoding.config[3]),
            exclude_host: encoding.exclude_host,
            exclude_guest: encoding.exclude_guest,
            pinned: encoding.pinned,
        }
    }
}

/// The short form, for a list: a core event's code, or any other event's PMU.
pub fn code(info: &EventInfo) -> String {
    let encoding = &info.event.encoding;
    if !info.has_encoding() {
        String::new()
    } else if encoding.is_generic() {
        "generic".into()
    } else if encoding.role == PmuRole::Core {
        format!("0x{:04X}", encoding.config[0])
    } else {
        encoding.pmu.clone()
    }
}

/// One word of an encoding as the PMU's terms, from its low bits up. `None` if the terms would not say all of it, or
/// if several claim the same bits, as Intel's `offcore_rsp` and `ldlat` do.
fn as_fields(pmu: &Pmu, word: usize, bits: u64) -> Option<Vec<String>> {
    let mut fields: Vec<_> = pmu.formats.iter().filter(|(_, field)| field.word == word).collect();
    fields.sort_by_key(|(_, field)| field.mask().trailing_zeros());
    let mut terms = Vec::new();
    let mut covered = 0;
    for (name, field) in fields {
        let value = field.decode(bits);
        if value != 0 || name == "event" || name == "umask" {
            if covered & field.mask() != 0 {
                return None;
            }
            covered |= field.mask();
            terms.push(format!("{name}={value:#04x}"));
        }
    }
    (bits & !covered == 0 && !terms.is_empty()).then_some(terms)
}

/// `0x01C2: cpu/event=0xc2,umask=0x01/`. The terms hold every bit, so that they can be given to `-e` or to perf.
pub fn spelt_out(core_pmu: &Pmu, encoding: &Encoding) -> String {
    if encoding.is_generic() {
        return "the kernel picks the hardware event".into();
    }
    let mut terms = Vec::new();
    for (word, bits) in encoding.config.into_iter().enumerate() {
        if word > 0 && bits == 0 {
            continue;
        }
        match as_fields(core_pmu, word, bits) {
            Some(fields) if encoding.role == PmuRole::Core => terms.extend(fields),
            _ => terms.push(format!("{}={bits:#x}", CONFIG_WORDS[word])),
        }
    }
    format!("0x{:04X}: {}/{}/", encoding.config[0], encoding.pmu, terms.join(","))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        events::{Catalog, Lookup, VendorEvents},
        machine::design,
    };

    #[test]
    fn the_terms_hold_every_bit() {
        let cases = [
            ("lion_cove", "r100000011c4", "0x100000011C4: cpu/event=0xc4,umask=0x111/"),
            ("skymont", "cpu/event=0xc4,umask=0x111/", "0x100000011C4: cpu/event=0xc4,umask=0x111/"),
            ("skylake", "r100000011c4", "0x100000011C4: cpu/config=0x100000011c4/"),
            ("skylake", "cpu/event=0xcd,umask=1,ldlat=4/", "0x01CD: cpu/event=0xcd,umask=0x01,config1=0x4/"),
            ("zen4", "r1000001a0", "0x1000001A0: cpu/event=0x1a0,umask=0x01/"),
            ("zen4", "cpu-clock", "0x0000: software/config=0x0/"),
        ];
        for (arch, text, expected) in cases {
            let catalog = Catalog::for_design(design::named(arch).unwrap(), &VendorEvents::default());
            let info = catalog.resolve(text, Lookup::Builtin).unwrap().remove(0);
            assert_eq!(spelt_out(&catalog.tables[0].core.pmu, &info.event.encoding), expected);
        }
    }
}
