use super::Opened;
use crate::{
    collect::sources::cpufreq::{Cpufreq, ENERGY_PREFERENCE, FREQUENCY_CAP, TURBO},
    machine::{CpuSet, Tuning},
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

#[test]
fn the_top_p_state_of_acpi_cpufreq_is_no_cap_while_the_processor_may_boost() {
    let root = with_policies("scaling_driver", ["acpi-cpufreq"; 4]);
    for (cpu, (cap, top)) in [(30, 48), (30, 30), (22, 48), (22, 30)].into_iter().enumerate() {
        root.set_cpus(&format!("cpu{cpu}/cpufreq/scaling_available_frequencies"), "3000000 2200000 ");
        root.set_cpus(&format!("cpu{cpu}/cpufreq/scaling_max_freq"), &format!("{cap}00000"));
        root.set_cpus(&format!("cpu{cpu}/cpufreq/cpuinfo_max_freq"), &format!("{top}00000"));
    }
    for (boost, caps) in [("1", "0=4800000 1=no_cpufreq"), ("0", "0=3000000 1=3000000")] {
        root.set_cpus("cpufreq/boost", boost);
        assert_eq!(Opened::of::<Cpufreq>(&root, "").read(&FREQUENCY_CAP), format!("{caps} 2=2200000 3=2200000"));
        let tuning = Tuning::read(&root.dir(), &root.machine(), &CpuSet::default());
        assert_eq!(tuning.frequency_cap.unwrap(), "2.20 GHz on CPUs 2-3; none on CPUs 0-1");
    }
}
