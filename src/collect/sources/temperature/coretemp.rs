//! Intel's sensors: one for each core, and from Sandy Bridge on one for each die. The kernel reads a core's on that core.

use super::{
    tcc_offset::TccOffset,
    thermometer::{Sensor, hwmon_devices},
};
use crate::{
    collect::{
        sources::sensor::{Die, dies, package_readers},
        system::isolation::kernel_version,
    },
    machine::{CpuSet, Machine, SysDir},
};
use std::collections::BTreeMap;

/// The N of `/sys/devices/platform/coretemp.N`.
fn device_number(dir: &SysDir) -> Option<usize> {
    dir.path().iter().rev().find_map(|part| part.to_str()?.strip_prefix("coretemp.")?.parse().ok())
}

/// A device's number, also in its label "Package id N", is the die's logical id and not `physical_package_id`. Sysfs
/// does not show logical ids. From Linux 6.9 they follow the hardware's ids, and before that the order of the CPUs.
fn dies_by_logical_id(root: &SysDir, machine: &Machine) -> Vec<Die> {
    let mut dies = dies(root, machine);
    if kernel_version(&machine.kernel) < vec![6, 9] {
        dies.sort_by_key(|die| die.cpus.first());
    }
    dies
}

fn sensors_of_die(root: &SysDir, machine: &Machine, dir: &SysDir, die: &Die) -> Vec<Sensor> {
    let mut cores = BTreeMap::<u32, &CpuSet>::new();
    for core in machine.cores.iter().filter(|core| core.cpus.overlaps(&die.cpus)) {
        if let Some(id) = core.cpus.first().and_then(|cpu| root.cpu_dir(cpu).value("topology/core_id")) {
            cores.insert(id, &core.cpus);
        }
    }
    let offset = TccOffset::in_sysfs(root);
    let mut sensors = Vec::new();
    // The files' own numbers have meant different things in different kernels, so only the labels count.
    for file in dir.names() {
        let Some(stem) = file.strip_suffix("_label") else { continue };
        let label = dir.text(&file).unwrap_or_default();
        let sensor = |cpus: &CpuSet, interrupts: CpuSet| Sensor {
            cpus: cpus.clone(),
            offset: offset.clone().or_else(|| Some(TccOffset::Register(root.clone(), interrupts.first()?))),
            interrupts,
            dir: dir.clone(),
            input: format!("{stem}_input"),
            limit: Some(format!("{stem}_crit")),
        };
        if label.starts_with("Package id ") || label.starts_with("Physical id ") {
            sensors.push(sensor(&die.cpus, package_readers(machine, &die.cpus)));
        } else if let Some(&cpus) = label.strip_prefix("Core ").and_then(|id| cores.get(&id.parse().ok()?)) {
            sensors.push(sensor(cpus, cpus.clone()));
        }
    }
    sensors
}

pub fn sensors(root: &SysDir, machine: &Machine) -> Vec<Sensor> {
    let devices: BTreeMap<usize, SysDir> =
        hwmon_devices(root, "coretemp").into_iter().filter_map(|dir| Some((device_number(&dir)?, dir))).collect();
    if devices.is_empty() {
        return Vec::new();
    }
    let dies = dies_by_logical_id(root, machine);
    let mut sensors = Vec::new();
    for (rank, (&number, dir)) in devices.iter().enumerate() {
        // A die that is all offline leaves a gap in the numbers, and one that is all nohz_full has no device. With
        // both, nothing tells which device is whose.
        let die = match dies.len() == devices.len() {
            true => dies.get(rank),
            false => dies.get(number).filter(|_| machine.offline.is_empty()),
        };
        if let Some(die) = die {
            sensors.extend(sensors_of_die(root, machine, dir, die));
        }
    }
    sensors
}
