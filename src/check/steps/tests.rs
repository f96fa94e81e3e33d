use super::{
    counting::{grade_cycles, grade_instructions, grade_uops},
    outliers::grade_outlier,
    siblings::{grade_contention, grade_leak},
};
use crate::{
    base::error::Status,
    check::report::{Check, CheckId, CheckReport, Grade::*},
    findings::peers::Peers,
    machine::CpuSet,
    testing::FakeRoot,
};

#[test]
fn instructions_must_be_within_a_thousandth() {
    assert_eq!([10_205_000.0, 10_215_000.0, 0.0].map(|count| grade_instructions(0, count).status), [Pass, Fail, Fail]);
}

#[test]
fn noise_can_slow_a_chain_but_not_hurry_it() {
    assert_eq!([1.01e7, 1.4e7, 0.8e7, 4e7].map(|count| grade_cycles(0, count).status), [Pass, Warn, Fail, Fail]);
}

#[test]
fn uops_say_how_a_fused_pair_counts() {
    let cases = [
        (0.99, "fused", Pass, "counts as one uop."),
        (1.97, "unfused", Pass, "counts as two uops."),
        (1.97, "fused", Fail, "where one was expected"),
        (0.99, "unfused", Fail, "counts something else"),
        (0.99, "arm_uops", Pass, "A loop of loads"),
    ];
    for (per_instruction, unit, status, phrase) in cases {
        let check = grade_uops(0, per_instruction, unit);
        assert!(check.status == status && check.text.contains(phrase), "{per_instruction} {unit}: {check:?}");
    }
}

#[test]
fn siblings_must_slow_each_other_and_count_apart() {
    let pair = || CpuSet::from(vec![0, 1]);
    assert_eq!([1.9, 1.0].map(|slowdown| grade_contention(pair(), slowdown, true).status), [Pass, Warn]);
    assert_eq!([1.9, 1.0].map(|slowdown| grade_contention(pair(), slowdown, false).status), [Warn, Pass]);
    assert_eq!([1e4, 2.1e7, 9e6].map(|sibling| grade_leak(pair(), 2.1e7, sibling).status), [Pass, Fail, Warn]);
}

#[test]
fn a_slow_cpu_fails_unless_it_is_a_guests() {
    assert_eq!([2.9, 2.2, 1.0].map(|ghz| grade_outlier(0, ghz, 3.0, false).status), [Pass, Warn, Fail]);
    assert_eq!(grade_outlier(0, 1.0, 3.0, true).status, Warn);
}

/// The speed that each CPU is held against, when CPUs 0 to 3 run at 5 GHz and the rest at 2.5.
fn usual(root: &FakeRoot) -> Vec<Option<f64>> {
    let machine = root.machine();
    let speeds = machine.online().iter().map(|cpu| (cpu, if cpu < 4 { 5.0 } else { 2.5 })).collect();
    let usual = Peers::of(&machine).usual(&speeds);
    machine.online().iter().map(|cpu| usual.get(&cpu).copied()).collect()
}

fn six_cores_with(file: &str, values: [u32; 6]) -> FakeRoot {
    let root = FakeRoot::x86("AuthenticAMD", 0x1a, 0x24, 6, 1);
    for (cpu, value) in values.iter().enumerate() {
        root.set_cpus(&format!("cpu{cpu}/{file}"), &value.to_string());
    }
    root
}

#[test]
fn a_cpu_is_held_only_against_cores_that_are_built_like_it() {
    let apart = [5.0, 5.0, 5.0, 5.0, 2.5, 2.5].map(Some);
    for file in ["cpufreq/cpuinfo_max_freq", "acpi_cppc/highest_perf", "cpu_capacity", "cpufreq/base_frequency"] {
        assert_eq!(usual(&six_cores_with(file, [208, 202, 196, 208, 125, 125])), apart, "{file}");
    }
    // Low-power E-cores have no L3.
    let root = FakeRoot::x86("GenuineIntel", 6, 0xaf, 6, 1);
    for cpu in 0..4 {
        root.set_cpus(&format!("cpu{cpu}/cache/index1/level"), "3");
        root.set_cpus(&format!("cpu{cpu}/cache/index1/shared_cpu_list"), "0-3");
    }
    assert_eq!(usual(&root), apart);
}

#[test]
fn a_capped_cpu_keeps_its_peers_and_a_lone_core_has_none() {
    assert_eq!(usual(&six_cores_with("cpufreq/scaling_max_freq", [50, 50, 50, 50, 25, 25])), [Some(5.0); 6]);
    assert_eq!(usual(&six_cores_with("cpu_capacity", [1024, 700, 700, 700, 400, 400]))[0], None);
    assert_eq!(usual(&FakeRoot::nehalem(1, 2)), [None, None]);
}

#[test]
fn an_arm_guest_is_known_by_its_firmware() {
    let is_guest = |files: &[(&str, &str)]| {
        let root = FakeRoot::empty();
        root.set_online(&CpuSet::one(0));
        root.set("proc/cpuinfo", "processor : 0\nCPU implementer : 0x41\nCPU part : 0xd0c");
        for (file, text) in files {
            root.set(file, text);
        }
        root.machine().processor.virtualised
    };
    let dmi = |vendor, product| {
        is_guest(&[("sys/class/dmi/id/sys_vendor", vendor), ("sys/class/dmi/id/product_name", product)])
    };
    assert!(
        dmi("Amazon EC2", "c7g.large") && dmi("QEMU", "KVM Virtual Machine") && dmi("Google", "Google Compute Engine")
    );
    assert!(dmi("Microsoft Corporation", "Virtual Machine"));
    assert!(
        !dmi("Amazon EC2", "c7g.metal") && !dmi("Microsoft Corporation", "Surface Pro") && !dmi("Ampere", "Mt. Jade")
    );
    assert!(is_guest(&[("sys/firmware/devicetree/base/compatible", "linux,dummy-virt\0")]));
    assert!(is_guest(&[("sys/firmware/devicetree/base/psci/method", "hvc\0")]));
    assert!(!is_guest(&[("sys/firmware/devicetree/base/psci/method", "smc\0")]));
    let fadt = |flags: char| is_guest(&[("sys/firmware/acpi/tables/FACP", &format!("{}{flags}\0", "x".repeat(129)))]);
    assert!(fadt('\x03') && !fadt('\x01'));
}

#[test]
fn a_retry_forgives_noise_and_merging_keeps_the_worst() {
    let mut counts = [3e7, 1.5e7, 1e7].into_iter();
    assert_eq!(Check::best_of(|| grade_cycles(0, counts.next().unwrap())).status, Pass);
    let checks = vec![grade_cycles(0, 1.0e7), grade_cycles(1, 5e7), grade_cycles(2, 1.02e7)];
    let merged = CheckReport::new(String::new(), checks).checks;
    let lines: Vec<_> = merged.iter().map(|check| (check.cpus.to_string(), check.status, check.measured)).collect();
    assert_eq!(lines, [("0,2".into(), Pass, Some(1.02)), ("1".into(), Fail, Some(5.0))]);
}

#[test]
fn the_status_puts_a_failure_before_a_missing_pmu() {
    let status = |checks| CheckReport::new(String::new(), checks).status();
    let skipped = || Check::on(CheckId::Instructions, 0, Skipped, "");
    assert_eq!(status(vec![skipped()]), Status::UNMEASURABLE);
    assert_eq!(status(vec![skipped(), grade_outlier(0, 1.0, 3.0, false)]), Status::FAILED);
    assert_eq!(status(vec![grade_instructions(0, 10_200_000.0)]), Status::FINE);
}
