//! A slow CPU runs at the cap that cpufreq has for it.

use super::{diagnosis::Cause, wording::runs_at};
use crate::findings::{
    facts::Facts,
    finding::{Finding, Severity},
    rule::Rule,
    survey::{Affected, others_are},
};

pub const ID: &str = "frequency_cap";
pub const RULE: Rule = Rule::Lasting { symptoms: |facts| facts.clock_faults(Cause::Cap), describe };

fn describe(facts: &Facts, capped: &Affected) -> Option<Finding> {
    let id = facts.context().machine.cpus[capped.worst].id;
    let own = facts.clock(capped.worst)?;
    let text = format!(
        "{} because cpufreq caps it at {:.2} GHz{}. Lift the cap with 'cpupower -c {} frequency-set -u {:.0}MHz'. If it \
         stays, a power daemon or the firmware sets it.{}",
        runs_at(id, own),
        own.readings.cap_ghz?,
        if own.readings.is_turbo_off { " and turbo is off" } else { "" },
        capped.cpus,
        1000.0 * own.readings.top_ghz.or(own.base_ghz)?,
        others_are(&capped.cpus, id, "capped"),
    );
    Some(Finding::new(ID, Severity::Warning, capped.cpus.clone(), text))
}
