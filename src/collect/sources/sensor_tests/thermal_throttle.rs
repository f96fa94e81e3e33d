use super::{Opened, skylake_sp, two_packages};
use crate::collect::sources::thermal_throttle::{CORE_THROTTLES, PACKAGE_THROTTLES_SINCE_BOOT, ThermalThrottle};

#[test]
fn an_episode_counts_once_for_its_core_even_a_hands_off_one() {
    let root = skylake_sp();
    assert_eq!(Opened::of::<ThermalThrottle>(&root, "").read(&CORE_THROTTLES), "no_sensor");
    let set = |cpu: u32, count| root.set_cpus(&format!("cpu{cpu}/thermal_throttle/core_throttle_count"), count);
    (0..8).for_each(|cpu| set(cpu, "7"));
    let mut opened = Opened::of::<ThermalThrottle>(&root, "1");
    set(1, "9");
    set(5, "9");
    assert_eq!(opened.read(&CORE_THROTTLES), "0,4=0 1,5=2 2,6=0 3,7=0");
    assert_eq!(opened.read(&CORE_THROTTLES), "0,4=0 1,5=0 2,6=0 3,7=0");
    assert_eq!(opened.read(&PACKAGE_THROTTLES_SINCE_BOOT), "no_sensor");
}

#[test]
fn only_intel_counts_episodes() {
    let root = two_packages("AuthenticAMD", 0x19, 0x11);
    assert_eq!(Opened::of::<ThermalThrottle>(&root, "").read(&CORE_THROTTLES), "not_supported");
}
