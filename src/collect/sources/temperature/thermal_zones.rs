//! The kernel's thermal zones, which is where Arm boards have their sensors. A read interrupts no CPU.

use super::thermometer::{PLAUSIBLE_LIMIT, Sensor};
use crate::{
    collect::sources::sensor::read_within,
    machine::{CpuSet, Machine, SysDir},
};

/// A zone's type is its name in the device tree, such as `cpu-thermal` or `bigcore0-thermal`. Other zones describe a
/// GPU, a battery or the case, and ACPI's `acpitz` could describe anything.
const PROCESSOR_WORDS: [&str; 6] = ["cpu", "soc", "cluster", "core", "big", "little"];

/// The CPUs whose clock the zone lowers when it is hot. Each cooling device is named after one CPU of its policy.
fn cooled_cpus(root: &SysDir, zone: &SysDir) -> CpuSet {
    let mut cpus = CpuSet::default();
    for number in zone.numbered("cdev") {
        let name = zone.text(&format!("cdev{number}/type")).unwrap_or_default();
        if let Some(cpu) = name.strip_prefix("cpufreq-cpu").and_then(|cpu| cpu.parse().ok()) {
            let related = root.cpu_dir(cpu).text("cpufreq/related_cpus").unwrap_or_default();
            cpus = cpus.union(&related.split(' ').filter_map(|cpu| cpu.parse().ok()).chain([cpu]).collect());
        }
    }
    cpus
}

/// The file of the lowest passive trip point, at which throttling begins. One that is not in use has an absurd value.
fn throttling_trip(zone: &SysDir) -> Option<String> {
    let kinds = (0..).map_while(|trip| zone.text(&format!("trip_point_{trip}_type")));
    let passive = kinds.enumerate().filter(|(_, kind)| kind == "passive");
    let files = passive.map(|(trip, _)| format!("trip_point_{trip}_temp"));
    files.min_by_key(|file| read_within(zone, file, PLAUSIBLE_LIMIT).map_or(u64::MAX, |limit| limit as u64))
}

pub fn sensors(root: &SysDir, machine: &Machine) -> Vec<Sensor> {
    let class = root.join("sys/class/thermal");
    let mut sensors = Vec::new();
    for number in class.numbered("thermal_zone") {
        let zone = class.join(format!("thermal_zone{number}"));
        let name = zone.text("type").unwrap_or_default().to_lowercase();
        if !PROCESSOR_WORDS.iter().any(|word| name.contains(word)) || name.contains("gpu") {
            continue;
        }
        let cooled = cooled_cpus(root, &zone).intersection(&machine.online());
        sensors.push(Sensor {
            cpus: if cooled.is_empty() { machine.online() } else { cooled },
            interrupts: CpuSet::default(),
            input: "temp".into(),
            limit: throttling_trip(&zone),
            offset: None,
            dir: zone,
        });
    }
    sensors
}
