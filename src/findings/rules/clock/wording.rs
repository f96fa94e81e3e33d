//! The phrases that the findings about the clock share.

use super::diagnosis::{Diagnosis, HOT_CELSIUS};
use crate::{
    base::text::listed,
    findings::facts::Facts,
    machine::{CpuId, ENERGY_PREFERENCES},
};

/// A laptop may throttle this far below the limit that its sensor states, and some Ryzens at 89 °C.
const THERMAL_DOUBT: f64 = 17.0;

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
        (None, None) => opening,
    }
}

/// For a slow CPU with no known cause: which causes the sensors speak against, and which could not be looked at.
fn ruled_out(diagnosis: &Diagnosis) -> String {
    let readings = &diagnosis.readings;
    let is_cool = |celsius: &f64| celsius + THERMAL_DOUBT < readings.thermal_limit.unwrap_or(HOT_CELSIUS);
    let heat = readings.celsius.filter(is_cool).map(|celsius| format!("heat ({celsius:.0}°C)"));
    let power = match (readings.watts, readings.power_limit, readings.power_limited_share) {
        (Some(watts), Some(limit), _) if watts < limit => Some(format!("the power limit ({watts:.0} of {limit:.0} W)")),
        (.., Some(_)) => Some("the power limit (by the processor's own count)".into()),
        _ => None,
    };
    let cap = readings.cap_ghz.map(|cap| format!("a cap ({cap:.2} GHz allowed)"));
    let mut excluded = Vec::new();
    let mut unknown = Vec::new();
    let mut text = String::new();
    let mut causes = vec![(heat, "heat"), (power, "the power limit"), (cap, "a cpufreq cap")];
    if let Some(celsius) = readings.celsius.filter(|celsius| !is_cool(celsius)) {
        text += &format!("It is at {celsius:.0}°C, where some processors throttle. ");
        causes.remove(0);
    }
    for (evidence, subject) in causes {
        match evidence {
            Some(evidence) => excluded.push(evidence),
            None => unknown.push(subject),
        }
    }
    if !excluded.is_empty() {
        text += &format!("Ruled out: {}. ", listed(excluded, "and"));
    }
    if !unknown.is_empty() {
        text += &format!("Could not check {}. ", listed(unknown, "or"));
    }
    text
}

/// What was ruled out, and the setting to try next.
pub fn without_cause(facts: &Facts, id: CpuId, diagnosis: &Diagnosis) -> String {
    const FIRMWARE: &str = "the firmware's or the host's power profile";
    let saving = diagnosis.readings.energy_preference.filter(|name| ENERGY_PREFERENCES[2..].contains(name));
    let next_step = match (facts.context().settings.governor(id), saving) {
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
    if diagnosis.may_be_vector_code {
        let vectors = "Heavy vector code (AVX) does this to a healthy processor.";
        return format!("{vectors} If none runs there, the cause is unknown. {}{next_step}", ruled_out(diagnosis));
    }
    ruled_out(diagnosis) + &next_step
}

pub fn saves_power(facts: &Facts, id: CpuId) -> String {
    match facts.context().settings.governor(id) {
        Some(governor) => format!(
            "It has time to spare, so its governor, {governor}, saves power. For the shortest response, run 'cpupower \
             -c {id} frequency-set -g performance'."
        ),
        None => "It has time to spare, so the firmware or the host saves power.".into(),
    }
}
