//! The phrases that the findings about the clock share.

use super::diagnosis::Diagnosis;
use crate::{base::text::listed, machine::CpuId, metrics::snapshot::Snapshot, sample::sensors::ENERGY_PREFERENCES};

/// `cpu2 runs at 1.20 GHz, 43% below its base of 2.10,`, ready for a "because".
pub fn runs_at(id: CpuId, diagnosis: &Diagnosis) -> String {
    let about = if diagnosis.is_estimate { "about " } else { "" };
    let opening = format!("cpu{id} runs at {about}{:.2} GHz", diagnosis.ghz);
    let percent = 100.0 * diagnosis.shortfall();
    match (diagnosis.missed_ghz(), diagnosis.peers_ghz) {
        (Some(base), _) if diagnosis.base_ghz.is_some() => {
            format!("{opening}, {percent:.0}% below its base of {base:.2},")
        }
        (Some(top), _) => format!("{opening}, {percent:.0}% below its top of {top:.2},"),
        (None, Some(peers)) => format!("{opening}, {percent:.0}% below its peers' {peers:.2},"),
        (None, None) => format!("{opening}, and is being throttled"),
    }
}

/// For a slow CPU with no known cause: which causes the sensors speak against, and which could not be looked at.
fn ruled_out(diagnosis: &Diagnosis) -> String {
    let readings = &diagnosis.readings;
    let heat = readings.celsius.map(|celsius| format!("heat ({celsius:.0}°C)"));
    let power = match (readings.watts, readings.power_limit, readings.power_limited_share) {
        (Some(watts), Some(limit), _) if watts < limit => Some(format!("the power limit ({watts:.0} of {limit:.0} W)")),
        (.., Some(_)) => Some("the power limit (by the processor's own count)".into()),
        _ => None,
    };
    let cap = readings.cap_ghz.map(|cap| format!("a cap ({cap:.2} GHz allowed)"));
    let mut excluded = Vec::new();
    let mut unknown = Vec::new();
    for (evidence, subject) in [(heat, "heat"), (power, "the power limit"), (cap, "a cpufreq cap")] {
        match evidence {
            Some(evidence) => excluded.push(evidence),
            None => unknown.push(subject),
        }
    }
    let mut text = String::new();
    if !excluded.is_empty() {
        text += &format!("Ruled out: {}. ", listed(excluded, "and"));
    }
    if !unknown.is_empty() {
        text += &format!("Could not check {}. ", listed(unknown, "or"));
    }
    text
}

/// What was ruled out, and the setting to try next.
pub fn without_cause(snapshot: &Snapshot, id: CpuId, diagnosis: &Diagnosis) -> String {
    const FIRMWARE: &str = "the firmware's or the host's power profile";
    let saving = diagnosis.readings.energy_preference.filter(|name| ENERGY_PREFERENCES[2..].contains(name));
    let next_step = match (snapshot.context().settings.governor(id), saving) {
        (Some("performance"), _) => format!("Its governor is already performance, so look at {FIRMWARE}."),
        (Some(governor), Some(preference)) => format!(
            "Its governor is {governor} and its energy preference is {preference}: try 'cpupower -c {id} frequency-set \
             -g performance'."
        ),
        (Some(governor), None) => {
            format!("Its governor is {governor}: try 'cpupower -c {id} frequency-set -g performance'.")
        }
        (None, _) => format!("Look at {FIRMWARE}."),
    };
    ruled_out(diagnosis) + &next_step
}
