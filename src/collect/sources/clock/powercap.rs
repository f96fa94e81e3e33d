//! Each package's power limits, from powercap, and the energy to hold against them.
//!
//! The energy comes from perf's `power` PMU, as powercap's own meter is for root only. A zone's `enabled` file is not
//! consulted: it also reads 0 when the firmware has locked a limit that is in force.

use crate::{
    base::units::seconds,
    collect::sources::{
        package_counters::{GroupToOpen, PackageCounters, WeightedEvent},
        sensor::{Die, dies, package_readers, read_within, why_missing},
        source::{Host, Listed, Refresh, Source},
    },
    events::sysfs_event,
    machine::{CpuSet, Machine, SysDir, Vendor},
    sample::{ChannelInfo, ChannelScope::Package, Reason, Value},
};
use std::ops::RangeInclusive;

const PACKAGE_ENERGY: ChannelInfo =
    ChannelInfo::counter("package_energy", Package, "joules", "The energy that the package drew").on_need();
const LONG_TERM_LIMIT: ChannelInfo =
    ChannelInfo::gauge("long_term_limit", Package, "watts", "The package's sustained power limit, PL1").on_need();
const SHORT_TERM_LIMIT: ChannelInfo =
    ChannelInfo::gauge("short_term_limit", Package, "watts", "The package's power limit for bursts, PL2").on_need();
const RATED_POWER: ChannelInfo =
    ChannelInfo::gauge("rated_power", Package, "watts", "The power that the package is built to sustain, its TDP")
        .on_need();

/// In microwatts. The register ends at 4096 W, which desktop boards set to mean no limit.
const PLAUSIBLE_LIMIT: RangeInclusive<f64> = 1e6..=5e9;

/// The zones of one die. A laptop has two, `intel-rapl` and `intel-rapl-mmio`, and obeys the lower.
struct Zones(Vec<SysDir>);

impl Zones {
    fn watts(&self, constraint: &str, file: &str) -> Value {
        let of_zone = |zone: &SysDir| {
            let mut names = (0..).map_while(|number| zone.text(&format!("constraint_{number}_name")));
            let number = names.position(|name| name == constraint).ok_or(Reason::NoPowerLimit)?;
            Ok(read_within(zone, &format!("constraint_{number}_{file}"), PLAUSIBLE_LIMIT)? / 1e6)
        };
        let lower = |first: Value, second: Value| match (first, second) {
            (Ok(first), Ok(second)) => Ok(first.min(second)),
            _ => first.or(second),
        };
        self.0.iter().map(of_zone).reduce(lower).unwrap_or(Err(Reason::NoPowerLimit))
    }
}

/// What RAPL meters and limits together: one package.
struct Domain {
    cpus: CpuSet,
    dies: Vec<Zones>,
    /// The CPUs that a read of a limit may interrupt.
    readers: CpuSet,
    meter: PackageCounters,
    /// A running total, so that the first interval after a pause in the reading gives no value.
    joules: f64,
}

impl Domain {
    fn watts(&self, constraint: &str, file: &str) -> Value {
        self.dies.iter().map(|zones| zones.watts(constraint, file)).sum()
    }
}

pub struct Powercap(Vec<Domain>);

/// The number in a zone's folder name is the order of its registration. Its `name` file says whose it is.
fn zones_of(class: &SysDir, die: &Die) -> Zones {
    let names = [format!("package-{}", die.package), format!("package-{}-die-{}", die.package, die.id)];
    let zones = class.names().into_iter().filter(|name| name.starts_with("intel-rapl")).map(|name| class.join(name));
    Zones(zones.filter(|zone| zone.text("name").is_some_and(|name| names.contains(&name))).collect())
}

fn energy_meters(machine: &Machine) -> Option<Vec<GroupToOpen>> {
    let pmu = machine.pmus.iter().find(|pmu| pmu.name == "power")?;
    let event = sysfs_event(pmu, "energy-pkg")?;
    let event = WeightedEvent { weight: event.scale?, encoding: event.encoding, sum: 0 };
    Some(pmu.cpumask.as_ref()?.iter().map(|cpu| GroupToOpen { cpu, events: vec![event.clone()] }).collect())
}

inventory::submit!(Listed::of::<Powercap>());

impl Source for Powercap {
    fn channels() -> &'static [ChannelInfo] {
        &[PACKAGE_ENERGY, LONG_TERM_LIMIT, SHORT_TERM_LIMIT, RATED_POWER]
    }

    fn open(host: &Host) -> Result<Self, Reason> {
        let Host { root, machine, .. } = *host;
        let class = root.join("sys/class/powercap");
        // AMD has zones too, with a meter and no limit.
        if machine.processor.vendor != Vendor::Intel || class.names().is_empty() {
            return Err(why_missing(machine, Reason::NoPowerLimit));
        }
        let dies = dies(root, machine);
        let meters = energy_meters(machine).unwrap_or_default();
        let mut packages = Vec::new();
        for package in &machine.packages {
            let own_dies = || dies.iter().filter(|die| die.package == package.id);
            let mut zones: Vec<_> = own_dies().map(|die| zones_of(&class, die)).collect();
            // Where one zone serves all the dies, its limit counts once.
            zones.dedup_by(|a, b| a.0.first().map(SysDir::path) == b.0.first().map(SysDir::path));
            packages.push(Domain {
                cpus: package.cpus.clone(),
                dies: zones,
                readers: own_dies().fold(CpuSet::default(), |all, die| all.union(&package_readers(machine, &die.cpus))),
                meter: PackageCounters::open(host, &package.cpus, &meters),
                joules: 0.0,
            });
        }
        Ok(Self(packages))
    }

    fn interrupts(&self, channel: &ChannelInfo, cpus: &CpuSet) -> CpuSet {
        match self.0.iter().find(|package| package.cpus == *cpus) {
            Some(package) if channel.name == PACKAGE_ENERGY.name => package.meter.readers.clone(),
            Some(package) => package.readers.clone(),
            None => cpus.clone(),
        }
    }

    fn read(&mut self, refresh: &mut Refresh) {
        let interval = seconds(refresh.sample.interval);
        refresh.fill_from_totals(&PACKAGE_ENERGY, |index| {
            let package = &mut self.0[index];
            let [watts] = package.meter.read()?.per_second;
            package.joules += watts * interval;
            Ok(package.joules)
        });
        refresh.fill(&LONG_TERM_LIMIT, |package| self.0[package].watts("long_term", "power_limit_uw"));
        refresh.fill(&SHORT_TERM_LIMIT, |package| self.0[package].watts("short_term", "power_limit_uw"));
        refresh.fill(&RATED_POWER, |package| self.0[package].watts("long_term", "max_power_uw"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        collect::{
            perf::Target,
            sources::testing::{Opened, skylake_sp},
        },
        testing::FakeRoot,
    };

    fn zone(root: &FakeRoot, folder: &str, name: &str, constraints: &[(&str, u64)]) {
        let set = |file: String, text: &str| root.set(&format!("sys/class/powercap/{folder}/{file}"), text);
        set("name".into(), name);
        for (number, (name, watts)) in constraints.iter().enumerate() {
            set(format!("constraint_{number}_name"), name);
            set(format!("constraint_{number}_power_limit_uw"), &(watts * 1_000_000).to_string());
        }
    }

    fn with_zones() -> FakeRoot {
        let root = skylake_sp();
        zone(&root, "intel-rapl:0", "package-1", &[("long_term", 125), ("short_term", 0)]);
        zone(&root, "intel-rapl:0:0", "dram", &[("long_term", 9)]);
        zone(&root, "intel-rapl:1", "package-0", &[("short_term", 150), ("long_term", 100)]);
        let meter =
            [("format/event", "config:0-7"), ("events/energy-pkg", "event=2"), ("events/energy-pkg.scale", "5e-8")];
        root.pmu("power", 20, &meter);
        root.pmu("power", 20, &[("cpumask", "0,2")]);
        root
    }

    #[test]
    fn a_limit_is_found_by_its_names_and_the_lower_of_two_zones_holds() {
        let root = with_zones();
        zone(&root, "intel-rapl-mmio:0", "package-0", &[("long_term", 28)]);
        let mut opened = Opened::of::<Powercap>(&root, "");
        assert_eq!(opened.read(&LONG_TERM_LIMIT), "0-1,4-5=28 2-3,6-7=125");
        assert_eq!(opened.read(&SHORT_TERM_LIMIT), "0-1,4-5=150 2-3,6-7=absurd_sensor");
        root.set("sys/class/powercap/intel-rapl:1/constraint_1_max_power_uw", "45000000");
        assert_eq!(opened.read(&RATED_POWER), "0-1,4-5=45 2-3,6-7=unreadable");
        assert_eq!(opened.read(&PACKAGE_ENERGY), "0-1,4-5=50 2-3,6-7=50");
        assert_eq!(Opened::of::<Powercap>(&skylake_sp(), "").read(&LONG_TERM_LIMIT), "no_power_limit");
    }

    #[test]
    fn a_package_that_is_read_on_a_hands_off_cpu_is_left_alone() {
        let root = with_zones();
        let mut opened = Opened::of::<Powercap>(&root, "2,5");
        assert_eq!(opened.read(&LONG_TERM_LIMIT), "0-1,4-5=100 2-3,6-7=hands_off");
        assert_eq!(opened.pmu.script().opened, [Target::Cpu(0)]);
    }
}
