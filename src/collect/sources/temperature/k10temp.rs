//! AMD's sensor of each package. It is read over PCI, which interrupts no CPU.
//!
//! The sensors of the core dies, `Tccd1` and up, are left out: nothing in sysfs says which CPUs are on which.

use super::thermometer::{Sensor, hwmon_devices};
use crate::machine::{CpuSet, Machine, SysDir};

pub fn sensors(root: &SysDir, machine: &Machine) -> Vec<Sensor> {
    // Each node is a PCI device, from 00:18.3 up in the order of the packages. The first EPYC has four in a package.
    let nodes = hwmon_devices(root, "k10temp");
    let per_package = nodes.len() / machine.packages.len();
    // Where a whole package is offline, the count may fit by chance and give its sensor to another.
    let is_ambiguous = nodes.len() > machine.packages.len() && machine.offline.len() >= machine.cpus.len();
    if per_package * machine.packages.len() != nodes.len() || is_ambiguous {
        return Vec::new();
    }
    let mut sensors = Vec::new();
    for (node, dir) in nodes.into_iter().enumerate() {
        // Tctl, in `temp1`, has an offset for the fans on some Ryzens. Tdie is then the true temperature.
        let has_tdie = dir.text("temp2_label").as_deref() == Some("Tdie");
        sensors.push(Sensor {
            cpus: machine.packages[node / per_package].cpus.clone(),
            interrupts: CpuSet::default(),
            input: if has_tdie { "temp2_input" } else { "temp1_input" }.into(),
            limit: (!has_tdie && dir.has("temp1_crit")).then(|| "temp1_crit".into()),
            offset: None,
            dir,
        });
    }
    sensors
}
