use super::{Opened, two_packages};
use crate::{
    collect::sources::limit_reasons::{LIMIT_REASONS, LimitReasons, POWER_LIMITED_TIME},
    testing::FakeRoot,
};
use std::{fs::File, os::unix::fs::FileExt};

/// The driver takes a file offset for the register's address.
fn set_register(root: &FakeRoot, cpu: u32, address: u64, value: u64) {
    let device = File::options().write(true).open(root.dir().path().join(format!("dev/cpu/{cpu}/msr"))).unwrap();
    device.write_all_at(&value.to_le_bytes(), address).unwrap();
}

/// Every CPU has logged every reason, and CPU 1 alone reports heat and bit 10 at present.
fn with_devices(model: u32) -> FakeRoot {
    let root = two_packages("GenuineIntel", 6, model);
    for cpu in 0..8 {
        root.set(&format!("dev/cpu/{cpu}/msr"), "");
        root.set(&format!("sys/class/msr/msr{cpu}"), "");
        set_register(&root, cpu, 0x606, 0xa0e03);
        set_register(&root, cpu, 0x64f, if cpu == 1 { 0xffff_0402 } else { 0xffff_0000 });
    }
    root
}

#[test]
fn only_the_status_bits_that_the_model_defines_are_believed() {
    // With CPU 0 hands-off, CPU 1 is asked.
    let reasons = |model| Opened::of::<LimitReasons>(&with_devices(model), "0").read(&LIMIT_REASONS);
    assert_eq!(reasons(0x9e), "0-1,4-5=1026 2-3,6-7=0");
    assert_eq!(reasons(0x55), "0-1,4-5=2 2-3,6-7=0");
    assert_eq!(reasons(0x1a), "no_sensor");
}

#[test]
fn haswell_has_another_address_and_other_bits() {
    let reasons = |model| {
        let root = with_devices(model);
        // Bit 5 is not heat there, and bit 10 is PL1 only on its clients.
        set_register(&root, 0, 0x690, 1 << 10 | 1 << 5 | 1);
        set_register(&root, 2, 0x690, 0);
        Opened::of::<LimitReasons>(&root, "").read(&LIMIT_REASONS)
    };
    assert_eq!(reasons(0x3c), "0-1,4-5=1025 2-3,6-7=0");
    assert_eq!(reasons(0x3f), "0-1,4-5=1 2-3,6-7=0");
}

#[test]
fn the_time_at_a_power_limit_is_in_the_processors_own_unit() {
    let root = with_devices(0x55);
    let mut opened = Opened::of::<LimitReasons>(&root, "2-3,6-7");
    set_register(&root, 0, 0x613, 512);
    assert_eq!(opened.read(&POWER_LIMITED_TIME), "0-1,4-5=0.5 2-3,6-7=hands_off");
}

#[test]
fn a_device_whose_driver_is_not_loaded_is_not_opened() {
    let root = with_devices(0x55);
    std::fs::remove_dir_all(root.dir().path().join("sys/class/msr")).unwrap();
    assert_eq!(Opened::of::<LimitReasons>(&root, "").read(&LIMIT_REASONS), "no_msr");
}
