use super::{Opened, skylake_sp};
use crate::{
    collect::{
        perf::Target,
        sources::powercap::{LONG_TERM_LIMIT, PACKAGE_ENERGY, Powercap, RATED_POWER, SHORT_TERM_LIMIT},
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
    let meter = [("format/event", "config:0-7"), ("events/energy-pkg", "event=2"), ("events/energy-pkg.scale", "5e-8")];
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
