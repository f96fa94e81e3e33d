use super::{PACKAGE_TEMPERATURE, TEMPERATURE, THERMAL_LIMIT, Temperatures};
use crate::{
    collect::sources::testing::{Opened, skylake_sp, two_packages},
    testing::FakeRoot,
};
use std::{fs, os::unix::fs::symlink};

/// Adds a hwmon device under `device`, and returns its folder. Each sensor is a file number, a label and a reading.
fn hwmon(root: &FakeRoot, number: u32, driver: &str, device: &str, sensors: &[(u32, &str, &str)]) -> String {
    let dir = format!("sys/devices/{device}/hwmon/hwmon{number}");
    root.set(&format!("{dir}/name"), driver);
    for (file, label, input) in sensors {
        root.set(&format!("{dir}/temp{file}_label"), label);
        root.set(&format!("{dir}/temp{file}_input"), input);
    }
    let class = root.dir().path().join("sys/class/hwmon");
    fs::create_dir_all(&class).unwrap();
    symlink(root.dir().path().join(&dir), class.join(format!("hwmon{number}"))).unwrap();
    dir
}

/// The devices and their files are numbered in another order than the packages and cores. Returns the second's folder.
fn coretemp(root: &FakeRoot) -> String {
    let first = [(1, "Package id 0", "52000"), (2, "Core 8", "51000"), (3, "Core 0", "50000")];
    let second = [(1, "Package id 1", "62000"), (2, "Core 0", "60000"), (10, "Core 8", "61000")];
    hwmon(root, 7, "coretemp", "platform/coretemp.0", &first);
    hwmon(root, 1, "nvme", "pci0000:00/nvme0", &[(1, "Core 0", "99000")]);
    hwmon(root, 2, "coretemp", "platform/coretemp.1", &second)
}

#[test]
fn coretemp_gives_each_sensor_to_the_core_or_package_that_its_label_names() {
    let root = skylake_sp();
    let second = coretemp(&root);
    root.set(&format!("{second}/temp2_crit"), "97000");
    let mut opened = Opened::of::<Temperatures>(&root, "");
    assert_eq!(opened.read(&TEMPERATURE), "0,4=50 1,5=51 2,6=60 3,7=61 0-1,4-5=52 2-3,6-7=62");
    assert_eq!(opened.read(&PACKAGE_TEMPERATURE), "0-1,4-5=52 2-3,6-7=62");
    assert!(opened.read(&THERMAL_LIMIT).contains("1,5=unreadable 2,6=97 "));
}

#[test]
fn intels_limit_is_lowered_by_the_offset_wherever_that_can_be_read() {
    // TjMax is in the third byte of the register, and the offset in the fourth.
    let registers = format!("{}\0\0d\x11\0\0\0\0", "\0".repeat(0x1a2));
    for (files, limit) in [
        (
            [
                ("sys/class/thermal/cooling_device9/type", "TCC Offset"),
                ("sys/class/thermal/cooling_device9/cur_state", "3"),
            ],
            97,
        ),
        ([("sys/bus/pci/devices/0000:00:04.0/tcc_offset_degree_celsius", "8"), ("sys/class/msr/msr2", "")], 92),
        ([("dev/cpu/2/msr", &registers), ("sys/class/msr/msr2", "")], 83),
        ([("dev/cpu/2/msr", &registers), ("sys/class/thermal/cooling_device9/type", "Fan")], 100),
    ] {
        let root = skylake_sp();
        root.set(&format!("{}/temp2_crit", coretemp(&root)), "100000");
        files.iter().for_each(|(file, text)| root.set(file, text));
        assert!(
            Opened::of::<Temperatures>(&root, "").read(&THERMAL_LIMIT).contains(&format!("2,6={limit} ")),
            "{limit}"
        );
    }
}

#[test]
fn no_sensor_is_read_on_a_hands_off_core() {
    let root = skylake_sp();
    coretemp(&root);
    // The second package's own sensor is read on its first CPU.
    assert_eq!(
        Opened::of::<Temperatures>(&root, "2,5").read(&TEMPERATURE),
        "0,4=50 1,5=hands_off 2,6=hands_off 3,7=61 0-1,4-5=52 2-3,6-7=hands_off"
    );
}

#[test]
fn a_bad_reading_is_no_temperature() {
    let root = skylake_sp();
    let second = coretemp(&root);
    let mut opened = Opened::of::<Temperatures>(&root, "");
    for (text, expected) in
        [("-273000", "absurd_sensor"), ("255000", "absurd_sensor"), ("nan", "absurd_sensor"), ("", "unreadable")]
    {
        root.set(&format!("{second}/temp2_input"), text);
        assert!(opened.read(&TEMPERATURE).contains(&format!("2,6={expected} 3,7=61")), "{text}");
    }
    assert!(!opened.sources.is_stale());
}

#[test]
fn a_reloaded_driver_makes_the_source_stale() {
    let root = skylake_sp();
    let second = coretemp(&root);
    let mut opened = Opened::of::<Temperatures>(&root, "");
    fs::remove_dir_all(root.dir().path().join(second)).unwrap();
    assert_eq!(opened.read(&PACKAGE_TEMPERATURE), "0-1,4-5=52 2-3,6-7=unreadable");
    assert!(opened.sources.is_stale());
}

#[test]
fn a_package_without_a_device_does_not_get_anothers() {
    let root = skylake_sp();
    hwmon(&root, 0, "coretemp", "platform/coretemp.1", &[(1, "Package id 1", "62000"), (2, "Core 0", "60000")]);
    assert_eq!(
        Opened::of::<Temperatures>(&root, "").read(&TEMPERATURE),
        "0,4=no_sensor 1,5=no_sensor 2,6=60 3,7=no_sensor 2-3,6-7=62"
    );
}

#[test]
fn k10temp_gives_each_package_its_true_temperature_and_interrupts_nobody() {
    let root = two_packages("AuthenticAMD", 0x17, 0x08);
    hwmon(&root, 0, "k10temp", "pci0000:00/0000:00:19.3", &[(1, "Tctl", "87000"), (2, "Tdie", "60000")]);
    hwmon(&root, 1, "k10temp", "pci0000:00/0000:00:18.3", &[(1, "Tctl", "55125"), (3, "Tccd1", "40000")]);
    let mut opened = Opened::of::<Temperatures>(&root, "0-7");
    assert_eq!(opened.read(&TEMPERATURE), "0-1,4-5=55.125 2-3,6-7=60");
    assert_eq!(opened.read(&THERMAL_LIMIT), "0-1,4-5=no_sensor 2-3,6-7=no_sensor");
}

#[test]
fn a_thermal_zone_describes_the_cpus_that_it_cools() {
    let root = FakeRoot::x86("", 0, 0, 4, 1);
    root.set_cpus("cpu2/cpufreq/related_cpus", "2 3");
    for (file, text) in [
        ("0/type", "bigcore0-thermal"),
        ("0/temp", "71000"),
        ("0/cdev0/type", "cpufreq-cpu2"),
        ("0/trip_point_0_type", "passive"),
        ("0/trip_point_0_temp", "75000"),
        ("0/trip_point_1_type", "passive"),
        ("0/trip_point_1_temp", "85000"),
        ("0/trip_point_2_type", "critical"),
        ("0/trip_point_2_temp", "115000"),
        ("0/trip_point_3_type", "passive"),
        ("0/trip_point_3_temp", "-274000"),
        ("1/type", "soc-thermal"),
        ("1/temp", "60000"),
        ("2/type", "gpu-thermal"),
        ("2/temp", "90000"),
    ] {
        root.set(&format!("sys/class/thermal/thermal_zone{file}"), text);
    }
    let mut opened = Opened::of::<Temperatures>(&root, "2");
    assert_eq!(opened.read(&TEMPERATURE), "2-3=71 0-3=60");
    assert_eq!(opened.read(&THERMAL_LIMIT), "2-3=75 0-3=no_sensor");
}

#[test]
fn a_machine_without_sensors_says_why() {
    let root = skylake_sp();
    assert_eq!(Opened::of::<Temperatures>(&root, "").read(&TEMPERATURE), "no_sensor");
    root.set("sys/hypervisor/type", "xen");
    assert_eq!(Opened::of::<Temperatures>(&root, "").read(&TEMPERATURE), "virtual_machine");
}
