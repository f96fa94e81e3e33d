//! The hypervisor ran something else while a virtual CPU wanted to run.

use crate::{
    findings::{
        facts::Facts,
        finding::{Finding, Severity},
        survey::affected,
    },
    metrics::Input,
};

const STEAL_PCT: f64 = 5.0;
/// More than one tick of the kernel's accounting.
const LEAST_SECONDS: f64 = 0.015;

pub fn check(facts: &Facts) -> Option<Finding> {
    let stolen = affected(facts, |cpu| {
        let seconds = facts.cpus[cpu].input(Input::StealSeconds).value()?;
        let percent = facts.accounted_pct(cpu, Input::StealSeconds)?;
        if percent >= STEAL_PCT && seconds > LEAST_SECONDS { Some(percent) } else { None }
    })?;
    let text = format!(
        "The hypervisor took up to {:.0}% of the time of {}: the host is overcommitted or caps this guest. Pin the \
         virtual CPUs to host cores, or use a dedicated instance.",
        stolen.degree,
        stolen.cpus.phrase()
    );
    Some(Finding::new("steal", Severity::Warning, stolen.cpus, text).of_degree(stolen.degree))
}
