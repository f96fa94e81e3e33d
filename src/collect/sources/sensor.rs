//! What the sources of sensors share: reading a number that may be absurd, and knowing whom a read interrupts.

use crate::{
    machine::{CpuSet, Machine, SysDir},
    sample::{Reason, Value},
};
use std::ops::RangeInclusive;

/// Sensors are read by path and not kept open: most are seldom read, and a large machine has a thousand.
pub fn read_within(dir: &SysDir, file: &str, plausible: RangeInclusive<f64>) -> Value {
    let number: f64 = dir.value(file).ok_or(Reason::Unreadable)?;
    if plausible.contains(&number) { Ok(number) } else { Err(Reason::AbsurdSensor) }
}

/// `otherwise`, unless this is a virtual machine, where no driver would help.
pub fn why_missing(machine: &Machine, otherwise: Reason) -> Reason {
    if machine.processor.virtualised { Reason::VirtualMachine } else { otherwise }
}

/// The CPUs on which coretemp or powercap may read a register of the package, or die, that has these CPUs.
///
/// Neither driver shows its choice. Each starts on the first CPU, for coretemp the first that is not nohz_full, and
/// moves on when that goes offline. So do the package's PMUs, which show theirs.
pub fn package_readers(machine: &Machine, cpus: &CpuSet) -> CpuSet {
    let mut readers: CpuSet = cpus.first().into_iter().chain(cpus.without(&machine.nohz_full).first()).collect();
    for pmu in machine.pmus.iter().filter(|pmu| matches!(pmu.name.as_str(), "power" | "cstate_pkg")) {
        if let Some(mask) = &pmu.cpumask {
            readers = readers.union(&mask.intersection(cpus));
        }
    }
    readers
}

/// A package of most processors is one die.
pub struct Die {
    pub package: u32,
    pub id: u32,
    pub cpus: CpuSet,
}

/// In the order of their packages' ids, and then of their own.
pub fn dies(root: &SysDir, machine: &Machine) -> Vec<Die> {
    let mut dies = Vec::new();
    for package in &machine.packages {
        let mut rest = package.cpus.clone();
        while let Some(first) = rest.first() {
            let topology = root.cpu_dir(first).join("topology");
            let listed = topology.value::<CpuSet>("die_cpus_list").filter(|cpus| cpus.contains(first));
            let cpus = listed.map_or(rest.clone(), |cpus| cpus.intersection(&rest));
            rest = rest.without(&cpus);
            dies.push(Die { package: package.id, id: topology.value("die_id").unwrap_or(0), cpus });
        }
    }
    dies.sort_by_key(|die| (die.package, die.id));
    dies
}
