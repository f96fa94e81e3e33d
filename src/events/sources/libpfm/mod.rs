//! The events that the system's libpfm4 describes.

mod library;

pub use library::library;

use crate::{
    events::{
        core_pmu::{CorePmu, fixed_counter_event},
        info::EventInfo,
        spelling::parse_number,
    },
    machine::Vendor,
};
use anyhow::{Result, bail, ensure};
use library::{EncodeError, Encoded, IS_STATIC, Pfm, PfmEvent, PfmMask};

/// libpfm4's modifiers that end up in an event's code. Its others, such as AMD's `g`, set bits that Linux drops.
const CODE_MODIFIERS: [&str; 8] = ["c", "i", "e", "t", "ldlat", "intx", "intxcp", "fe_thres"];

fn event_info(core: &CorePmu, name: &str, encoded: &Encoded, title: &str, about: String) -> EventInfo {
    let mut value = encoded.value;
    if core.vendor == Vendor::Arm {
        // The upper bits filter by mode, which Linux sets itself.
        value &= 0xffff;
    } else if value & 0xff == 0 {
        value = fixed_counter_event(name).unwrap_or(value);
    }
    let mut info = core.decode(value);
    info.event.encoding.config[1] = encoded.extra;
    info.event.mnemonic = name.to_ascii_uppercase();
    info.event.title = title.into();
    EventInfo { about, source: "libpfm4", ..info }
}

/// Intel lists no unfused uops event from Skylake on, and libpfm4's counts something undocumented.
fn is_trusted(core: &CorePmu, encoded: &Encoded) -> bool {
    encoded.value & 0xffff != 0x01c2 || !core.design.is_some_and(|design| design.has_event_set("skylake_on"))
}

/// The masks of the event that `name` starts with, for a message.
fn mask_names(pfm: &Pfm, pmu: &str, name: &str) -> String {
    let base = name.split([':', '.']).next().unwrap_or(name);
    let event = pfm.events_of(pmu).into_iter().find(|event| event.name.eq_ignore_ascii_case(base)).unwrap_or_default();
    event.masks.into_iter().map(|mask| mask.name).collect::<Vec<_>>().join(", ")
}

/// The masks that `name` chooses. Fails for a word that libpfm4 takes but that would not reach the counter.
fn chosen_masks<'a>(name: &str, event: &'a PfmEvent) -> Result<Vec<&'a PfmMask>> {
    let words: Vec<_> = name.split([':', '.']).skip(1).collect();
    for word in &words {
        let key = word.split('=').next().unwrap_or(word);
        ensure!(
            event.masks.iter().any(|mask| mask.name.eq_ignore_ascii_case(word))
                || CODE_MODIFIERS.iter().any(|known| known.eq_ignore_ascii_case(key))
                || ["u", "k"].iter().any(|mode| mode.eq_ignore_ascii_case(word))
                || parse_number(word).is_some(),
            "Linux would ignore libpfm4's '{word}' in {name}: write perf's :u, :k, :G or :H"
        );
    }
    Ok(event.masks.iter().filter(|mask| words.iter().any(|word| mask.name.eq_ignore_ascii_case(word))).collect())
}

/// `None` if libpfm4 is absent or does not know the name, and an error if the name breaks the event's rules.
pub fn look_up(core: &CorePmu, name: &str) -> Result<Option<EventInfo>> {
    // libpfm4 would stop reading at a comma, and take the part before it for the whole.
    let Some(pmu) = core.libpfm_name.filter(|_| !name.contains([',', ' '])) else { return Ok(None) };
    let Some(pfm) = library() else { return Ok(None) };
    let encoded = match pfm.encode(pmu, name) {
        Ok(encoded) if is_trusted(core, &encoded) => encoded,
        Ok(_) | Err(EncodeError::Unknown) => return Ok(None),
        Err(EncodeError::MasksConflict) => {
            bail!("the masks in {name} exclude each other: take one of each sort from {}", mask_names(&pfm, pmu, name))
        }
        Err(EncodeError::MaskMissing) => bail!("{name} needs a unit mask: {}", mask_names(&pfm, pmu, name)),
        Err(EncodeError::BadValue) => bail!("a modifier in {name} has a value that does not fit"),
    };
    let event = pfm.describe(encoded.index).unwrap_or_default();
    let details: Vec<_> = chosen_masks(name, &event)?.iter().map(|mask| mask.about.as_str()).collect();
    let title = details.first().copied().unwrap_or(&event.about);
    let about = format!("{} {}", event.about, details.join(" ")).trim().to_owned();
    Ok(Some(event_info(core, name, &encoded, title, about)))
}

/// Each event with each of its masks.
pub fn events(core: &CorePmu) -> Vec<EventInfo> {
    let Some(pmu) = core.libpfm_name else { return Vec::new() };
    let Some(pfm) = library() else { return Vec::new() };
    let mut events = Vec::new();
    let mut add = |name: &str, title: &str, about: String| {
        if let Ok(encoded) = pfm.encode(pmu, name)
            && is_trusted(core, &encoded)
        {
            events.push(event_info(core, name, &encoded, title, about));
        }
    };
    for event in pfm.events_of(pmu) {
        if event.masks.is_empty() {
            add(&event.name, &event.about, event.about.clone());
        }
        for mask in &event.masks {
            add(&format!("{}:{}", event.name, mask.name), &mask.about, format!("{} {}", event.about, mask.about));
        }
    }
    events
}

/// Where to look for a name that was not found.
pub fn more_names() -> &'static str {
    if IS_STATIC {
        "'pmctop events' lists the names. This static build cannot load libpfm4, and so lacks its spellings."
    } else if library().is_some() {
        "'pmctop events' lists the names, and --event-file adds those in a vendor's JSON."
    } else {
        "'pmctop events' lists the names. For more, install libpfm4 or give a vendor's JSON to --event-file."
    }
}
