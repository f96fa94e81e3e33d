use super::Opened;
use crate::{
    collect::sources::cpufreq::Cpufreq,
    sample::sensors::{ENERGY_PREFERENCE, FREQUENCY_CAP, TURBO},
    testing::FakeRoot,
};

fn with_policies(file: &str, texts: [&str; 4]) -> FakeRoot {
    let root = FakeRoot::nehalem(4, 1);
    for (cpu, text) in texts.iter().enumerate() {
        root.set_cpus(&format!("cpu{cpu}/cpufreq/scaling_max_freq"), "3000000");
        root.set_cpus(&format!("cpu{cpu}/cpufreq/{file}"), text);
    }
    root
}

#[test]
fn the_cap_is_read_everywhere_and_must_be_a_clock() {
    let root = with_policies("scaling_max_freq", ["1200000", "2000000", "0", "<unknown>"]);
    let mut opened = Opened::of::<Cpufreq>(&root, "1");
    assert_eq!(opened.read(&FREQUENCY_CAP), "0=1200000 1=2000000 2=absurd_sensor 3=unreadable");
    assert_eq!([opened.read(&ENERGY_PREFERENCE), opened.read(&TURBO)], ["no_cpufreq"; 2]);
    assert_eq!(Opened::of::<Cpufreq>(&FakeRoot::nehalem(1, 1), "").read(&FREQUENCY_CAP), "no_cpufreq");
}

#[test]
fn the_energy_preference_is_ranked_and_not_read_on_a_hands_off_cpu() {
    let root = with_policies("energy_performance_preference", ["power", "performance", "115", "default"]);
    assert_eq!(Opened::of::<Cpufreq>(&root, "1").read(&ENERGY_PREFERENCE), "0=3 1=hands_off 2=1 3=unreadable");
}

#[test]
fn each_driver_has_its_own_switch_for_turbo() {
    for (file, expected) in [("intel_pstate/no_turbo", "0-3=0"), ("cpufreq/boost", "0-3=1")] {
        let root = with_policies("scaling_governor", ["performance"; 4]);
        root.set_cpus(file, "1");
        assert_eq!(Opened::of::<Cpufreq>(&root, "").read(&TURBO), expected);
    }
}
