//! A package's power limit slows its busy cores.

use super::{diagnosis::Cause, wording::runs_at};
use crate::findings::{
    facts::Facts,
    finding::Finding,
    rule::Rule,
    survey::{Affected, others_are},
};

pub const ID: &str = "power_limit";
pub const RULE: Rule = Rule::Lasting { symptoms: |facts| facts.clock_faults(Cause::Power), describe };
pub const NOTICE: Rule = Rule::Lasting { symptoms: |facts| facts.clock_notices(Cause::Power), describe };

fn describe(facts: &Facts, limited: &Affected) -> Option<Finding> {
    let cpu = &facts.context().machine.cpus[limited.worst];
    let own = facts.clock(limited.worst)?;
    let mut evidence = Vec::new();
    if let Some(watts) = own.readings.watts {
        evidence.push(format!("{watts:.0} W drawn"));
    }
    if let Some(limit) = own.readings.power_limit {
        evidence.push(format!("{limit:.0} W allowed"));
    }
    if own.reports_power_limit() {
        evidence.push("the processor itself reports it".into());
    }
    let (opening, remedy) = if own.is_fault() {
        ("because", "Raise the limit in the firmware, the BMC or /sys/class/powercap, or keep fewer cores busy.")
    } else {
        ("as is normal for heavy vector code (AVX):", "If no such code runs there, the limit may be too low.")
    };
    let text = format!(
        "{} {opening} package {} is at its power limit ({}). {remedy}{}",
        runs_at(cpu.id, own),
        cpu.package,
        evidence.join(", "),
        others_are(&limited.cpus, cpu.id, "held back"),
    );
    Some(Finding::new(ID, own.severity(), limited.cpus.clone(), text))
}
