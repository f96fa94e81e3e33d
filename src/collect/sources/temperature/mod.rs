//! The temperatures of cores and packages. Each driver's file finds its sensors, and says which CPUs they describe.

mod coretemp;
mod k10temp;
mod tcc_offset;
#[cfg(test)]
mod tests;
mod thermal_zones;
mod thermometer;

use super::{
    sensor::why_missing,
    source::{Host, Listed, Refresh, Source},
};
use crate::{
    machine::{CpuSet, Machine, Vendor},
    sample::{
        ChannelInfo,
        ChannelScope::{Core, Package},
        Reason, Value,
    },
};
use std::collections::HashMap;
use thermometer::Sensor;

/// Its places are those of the sensors, narrowest first: cores, clusters and packages.
const TEMPERATURE: ChannelInfo = ChannelInfo::gauge(
    "temperature",
    Core,
    "°C",
    "The temperature of each core, cluster and package that has a sensor",
)
.on_need();
/// It has the places of `TEMPERATURE`.
const THERMAL_LIMIT: ChannelInfo =
    ChannelInfo::gauge("thermal_limit", Core, "°C", "The temperature at which the processor is slowed").on_need();
const PACKAGE_TEMPERATURE: ChannelInfo =
    ChannelInfo::gauge("package_temperature", Package, "°C", "The temperature of the package");

/// Some CPUs, and the sensors of just those CPUs.
struct Place {
    cpus: CpuSet,
    sensors: Vec<Sensor>,
}

impl Place {
    fn highest(&self, read: fn(&Sensor) -> Value) -> Value {
        highest(self.sensors.iter().map(read))
    }
}

/// If one of the values is missing, the highest is not known.
fn highest(values: impl Iterator<Item = Value>) -> Value {
    values.reduce(|highest, next| Ok(highest?.max(next?))).unwrap_or(Err(Reason::NoSensor))
}

pub struct Temperatures {
    /// Narrowest first.
    places: Vec<Place>,
    /// For each package, the indices of the places that give its temperature.
    packages: Vec<Vec<usize>>,
    has_lost_sensor: bool,
    vendor: Vendor,
}

/// Where cores have sensors, every core gets a place, so that one without a sensor says so.
fn places_of(machine: &Machine, sensors: Vec<Sensor>) -> Vec<Place> {
    let mut by_cpus = HashMap::<CpuSet, Vec<Sensor>>::new();
    for sensor in sensors {
        by_cpus.entry(sensor.cpus.clone()).or_default().push(sensor);
    }
    if machine.cores.iter().any(|core| by_cpus.contains_key(&core.cpus)) {
        for core in &machine.cores {
            by_cpus.entry(core.cpus.clone()).or_default();
        }
    }
    let mut places: Vec<_> = by_cpus.into_iter().map(|(cpus, sensors)| Place { cpus, sensors }).collect();
    places.sort_by_key(|place| (place.cpus.len(), place.cpus.first()));
    places
}

/// The package's own sensor, or else those of its dies or clusters. Those of single cores serve only where they
/// interrupt nobody, since the package's temperature is meant to be cheap.
fn places_of_package(machine: &Machine, places: &[Place], package: &CpuSet) -> Vec<usize> {
    if let Some(own) = places.iter().position(|place| place.cpus == *package) {
        return vec![own];
    }
    let is_cheap = |place: &Place| {
        let is_core = machine.cores.iter().any(|core| core.cpus == place.cpus);
        !place.sensors.is_empty() && (!is_core || place.sensors.iter().all(|sensor| sensor.interrupts.is_empty()))
    };
    (0..places.len())
        .filter(|&index| places[index].cpus.without(package).is_empty() && is_cheap(&places[index]))
        .collect()
}

inventory::submit!(Listed::of::<Temperatures>());

impl Source for Temperatures {
    fn channels() -> &'static [ChannelInfo] {
        &[TEMPERATURE, THERMAL_LIMIT, PACKAGE_TEMPERATURE]
    }

    fn open(host: &Host) -> Result<Self, Reason> {
        let Host { root, machine, .. } = *host;
        let sensors = match machine.processor.vendor {
            Vendor::Intel => coretemp::sensors(root, machine),
            Vendor::Amd => k10temp::sensors(root, machine),
            Vendor::Arm | Vendor::Other => thermal_zones::sensors(root, machine),
        };
        if sensors.is_empty() {
            return Err(why_missing(machine, Reason::NoSensor));
        }
        let places = places_of(machine, sensors);
        let packages = machine.packages.iter().map(|package| places_of_package(machine, &places, &package.cpus));
        Ok(Self { packages: packages.collect(), places, has_lost_sensor: false, vendor: machine.processor.vendor })
    }

    fn places(&self, channel: &ChannelInfo, machine: &Machine) -> Result<Vec<CpuSet>, Reason> {
        if channel.name != PACKAGE_TEMPERATURE.name {
            Ok(self.places.iter().map(|place| place.cpus.clone()).collect())
        } else if self.packages.iter().all(Vec::is_empty) {
            Err(Reason::NoSensor)
        } else {
            Ok(channel.scope.places(machine))
        }
    }

    fn interrupts(&self, channel: &ChannelInfo, cpus: &CpuSet) -> CpuSet {
        let read: Vec<&Place> = if channel.name == PACKAGE_TEMPERATURE.name {
            let of_packages = self.packages.iter().flatten().map(|&index| &self.places[index]);
            of_packages.filter(|place| place.cpus.overlaps(cpus)).collect()
        } else {
            self.places.iter().find(|place| place.cpus == *cpus).into_iter().collect()
        };
        read.iter().flat_map(|place| &place.sensors).flat_map(|sensor| sensor.interrupts.iter()).collect()
    }

    /// AMD counts no throttling, so only the temperature shows that it boosts at its limit. It is one file for each package.
    fn is_cheap(&self, channel: &ChannelInfo) -> bool {
        self.vendor == Vendor::Amd && channel.name == TEMPERATURE.name
    }

    fn read(&mut self, refresh: &mut Refresh) {
        let mut has_lost_sensor = false;
        let mut celsius = |place: &Place| {
            let value = place.highest(Sensor::celsius);
            has_lost_sensor |= value.is_err() && place.sensors.iter().any(|sensor| !sensor.dir.path().exists());
            value
        };
        refresh.fill(&TEMPERATURE, |place| celsius(&self.places[place]));
        refresh.fill(&PACKAGE_TEMPERATURE, |package| {
            highest(self.packages[package].iter().map(|&place| celsius(&self.places[place])))
        });
        refresh.fill(&THERMAL_LIMIT, |place| self.places[place].highest(Sensor::limit_celsius));
        self.has_lost_sensor |= has_lost_sensor;
    }

    /// A driver that was reloaded has its sensors under new numbers.
    fn is_stale(&self) -> bool {
        self.has_lost_sensor
    }
}
