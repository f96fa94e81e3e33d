//! The hypervisor ran something else while a virtual CPU wanted to run.

use super::survey::{accounted_pct, affected};
use crate::metrics::{
    finding::{Finding, Severity},
    inputs::Input,
    snapshot::Snapshot,
};

const STEAL_PCT: f64 = 5.0;
/// More than one tick of the kernel's accounting.
const LEAST_SECONDS: f64 = 0.015;

pub fn check(snapshot: &Snapshot) -> Option<Finding> {
    let stolen = affected(snapshot, |cpu| {
        let seconds = snapshot.cpus[cpu].input(Input::StealSeconds).value()?;
        let percent = accounted_pct(snapshot, cpu, Input::StealSeconds)?;
        if percent >= STEAL_PCT && seconds > LEAST_SECONDS { Some(percent) } else { None }
    })?;
    let text = format!(
        "The hypervisor took up to {:.0}% of the time of {}: the host is overcommitted or caps this guest. Pin the \
         virtual CPUs to host cores, or use a dedicated instance.",
        stolen.degree,
        stolen.cpus.phrase()
    );
    Some(Finding::new("steal", Severity::Warning, stolen.cpus, text))
}
