//! A busy CPU runs below its base frequency. Alerts rest on this finding, so it is given whether or not a cause is known.

use super::{
    diagnosis::{Cause, Diagnosis},
    frequency_cap, power_limit, slow_core, thermal_throttle, wording,
};
use crate::{
    findings::{
        facts::Facts,
        finding::{Finding, Severity},
        survey::{Affected, Symptom, others_are, symptoms},
    },
    machine::{ClockNames, CpuSet},
};

pub const ID: &str = "below_base_frequency";
/// The findings that say more of a slow CPU.
pub const FULLER: [&str; 4] = [thermal_throttle::ID, power_limit::ID, frequency_cap::ID, slow_core::ID];

pub fn check(facts: &Facts) -> Option<Finding> {
    let mut slow = symptoms(facts, |cpu| {
        let own = facts.clock(cpu).filter(|own| !own.is_estimate && own.base_ghz.is_some())?;
        own.missed_ghz().map(|_| own.shortfall())
    });
    // A warning names only the CPUs that are at fault.
    let is_fault = |symptom: &Symptom| facts.clock(symptom.cpu).is_some_and(Diagnosis::is_fault);
    if slow.iter().any(is_fault) {
        slow.retain(is_fault);
    }
    let all = Affected::of(facts, &slow)?;
    // The sentence is about a CPU that no other finding will explain, if there is one.
    slow.retain(|symptom| facts.clock(symptom.cpu).is_some_and(|own| own.cause.is_none()));
    let worst = Affected::of(facts, &slow).map_or(all.worst, |unexplained| unexplained.worst);
    let id = facts.context().machine.cpus[worst].id;
    let own = facts.clock(worst)?;
    let why = match own.cause {
        Some(Cause::Heat) => "The cause is heat.".into(),
        Some(Cause::Power) if !own.is_fault() => "Heavy vector code (AVX) does this at the power limit.".into(),
        Some(Cause::Power) => "The cause is the package's power limit.".into(),
        Some(Cause::Cap) => "The cause is a cpufreq cap.".into(),
        Some(Cause::Governor) => wording::saves_power(facts, id),
        None => wording::without_cause(facts, id, own),
    };
    let ClockNames { actual, reference } = facts.context().machine.processor.vendor.clock_names();
    let text = format!(
        "cpu{id} is {:.0}% busy at {:.2} GHz, {:.0}% below its base of {:.2}: {actual} follows the real clock and \
         {reference} a constant one, so {actual}/{reference} is {:.2}. {why}{}",
        facts.busy(worst).value()?,
        own.ghz,
        100.0 * own.shortfall(),
        own.base_ghz?,
        own.ghz * 1e9 / facts.tsc_hz(worst)?,
        others_are(&all.cpus, id, "below base"),
    );
    Some(Finding::new(ID, own.severity().min(Severity::Warning), all.cpus, text).of_degree(all.degree))
}

/// Marks this finding if those that say more cover all its CPUs.
pub fn mark_if_repeated(findings: &mut [Finding]) {
    let Some(own) = findings.iter().position(|finding| finding.id == ID) else { return };
    let fuller = findings.iter().filter(|other| FULLER.contains(&other.id) && other.severity >= findings[own].severity);
    let covered: CpuSet = fuller.flat_map(|finding| finding.cpus.iter()).collect();
    findings[own].is_repetition = findings[own].cpus.without(&covered).is_empty();
}
