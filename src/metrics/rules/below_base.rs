//! A busy CPU runs below its base frequency.

use super::{
    idle_polling::polls,
    survey::{affected, cpus_are},
};
use crate::{
    machine::CpuSet,
    metrics::{
        finding::{Finding, Severity},
        set::GHZ,
        snapshot::Snapshot,
    },
};

pub const ID: &str = "below_base_frequency";
/// A CPU that is less busy is meant to run slowly.
const LEAST_BUSY_PCT: f64 = 50.0;
const SHARE_OF_BASE: f64 = 0.95;

/// An estimate of the clock is too rough to accuse a CPU with.
fn measured_ghz(snapshot: &Snapshot, cpu: usize) -> Option<f64> {
    let ghz = snapshot.row(cpu)[GHZ];
    if ghz.is_approximate() { None } else { ghz.value() }
}

pub fn check(snapshot: &Snapshot) -> Option<Finding> {
    let machine = &snapshot.context().machine;
    let bases: Vec<_> = (0..machine.kinds.len()).map(|kind| snapshot.base_ghz(kind)).collect();
    let slow = affected(snapshot, |cpu| {
        let share = measured_ghz(snapshot, cpu)? / bases[machine.cpus[cpu].kind]?;
        let is_working = snapshot.busy(cpu).value()? >= LEAST_BUSY_PCT && !polls(snapshot, cpu);
        if share < SHARE_OF_BASE && is_working { Some(1.0 - share) } else { None }
    })?;
    let id = machine.cpus[slow.worst].id;
    let ghz = measured_ghz(snapshot, slow.worst)?;
    let base = bases[machine.cpus[slow.worst].kind]?;
    let remedy = match snapshot.context().settings.governor(id) {
        Some("performance") => {
            "Its governor is already performance, so look for a thermal or power limit, or a low scaling_max_freq."
                .into()
        }
        Some(governor) => format!("Its governor is {governor}: try 'cpupower -c {id} frequency-set -g performance'."),
        None => "Look at the firmware's or the host's power profile, and for a thermal limit.".into(),
    };
    let mut text = format!(
        "cpu{id} is {:.0}% busy at {ghz:.2} GHz, {:.0}% below its base of {base:.2}: THREAD follows the real clock and \
         REF a constant one, so THREAD/REF is {:.2}. {remedy}",
        snapshot.busy(slow.worst).value()?,
        100.0 * slow.degree,
        ghz * 1e9 / snapshot.tsc_hz(slow.worst)?,
    );
    let others = slow.cpus.without(&CpuSet::one(id));
    if !others.is_empty() {
        text += &format!(" {} also below base.", cpus_are(&others));
    }
    Some(Finding::new(ID, Severity::Warning, slow.cpus, text))
}
