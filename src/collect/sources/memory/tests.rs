use super::*;
use crate::{
    collect::{
        perf::Target,
        sources::testing::{Opened, skylake_sp, two_packages},
    },
    testing::{FakeRoot, ScriptedPmu},
};

/// On the scripted PMU every event counts a billion in each interval.
fn controllers(root: &FakeRoot, names: &[&str], cpumask: &str, events: &[&str]) {
    for name in names {
        let formats = [("format/event", "config:0-7,32-37"), ("format/umask", "config:8-15,24-27")];
        root.pmu(name, 30, &formats);
        root.pmu(name, 30, &[("cpumask", cpumask), ("format/rdwrmask", "config:8-9")]);
        events.iter().for_each(|event| root.pmu(name, 30, &[(&format!("events/{event}"), "event=4")]));
    }
}

fn with_two_channels() -> FakeRoot {
    let root = skylake_sp();
    controllers(&root, &["uncore_imc_0", "uncore_imc_1"], "0,2", &["cas_count_read", "cas_count_write"]);
    root
}

fn read_bytes(root: &FakeRoot) -> String {
    Opened::of::<MemoryTraffic>(root, "").read_named("memory_read_bytes")
}

#[test]
fn a_package_sums_its_controllers_and_counts_no_byte_twice() {
    let root = with_two_channels();
    controllers(&root, &["uncore_imc_free_running_0"], "0,2", &["read", "write"]);
    assert_eq!(read_bytes(&root), "0-1,4-5=128000000000 2-3,6-7=128000000000");
    let total = Opened::of::<MemoryTraffic>(&root, "").read_named("memory_bytes");
    assert_eq!(total, "0-1,4-5=256000000000 2-3,6-7=256000000000");
}

#[test]
fn each_design_of_controller_is_found_by_its_names() {
    for (pmu, events, gigabytes) in [
        ("uncore_imc", &["data_reads", "data_writes"][..], 64),
        ("uncore_imc_free_running_0", &["data_read", "data_write"], 64),
        (
            "uncore_imc_0",
            &["cas_count_read_sch0", "cas_count_read_sch1", "cas_count_write_sch0", "cas_count_write_sch1"],
            128,
        ),
        ("amd_umc_0", &[], 64),
        ("nvidia_scf_pmu_0", &["cmem_rd_data", "cmem_wr_total_bytes"], 32),
        ("ali_drw_21000", &["hif_rd", "hif_wr", "hif_rmw"], 64),
        ("hisi_sccl1_ddrc0", &["flux_rd", "flux_wr"], 32),
    ] {
        // With one reader for both packages, nothing tells whose traffic it is.
        let root = skylake_sp();
        controllers(&root, &[pmu], "0", events);
        assert_eq!(read_bytes(&root), format!("0-7={gigabytes}000000000"), "{pmu}");
    }
}

#[test]
fn xeon_6_counts_both_schedulers_whatever_the_kernel_names() {
    let new = ["cas_count_read_sch0", "cas_count_read_sch1", "cas_count_write_sch0", "cas_count_write_sch1"];
    for model in [0xad, 0xae, 0xaf, 0xdd] {
        for events in [&["cas_count_read", "cas_count_write"][..], &new] {
            let root = two_packages("GenuineIntel", 6, model);
            controllers(&root, &["uncore_imc_0"], "0,2", events);
            assert_eq!(read_bytes(&root), "0-1,4-5=128000000000 2-3,6-7=128000000000", "{model:x}");
        }
    }
}

#[test]
fn xeon_max_adds_its_hbm_to_its_dimms() {
    for pmus in [["uncore_hbm_0", "uncore_hbm_1"], ["uncore_type_14_0", "uncore_type_14_1"]] {
        let root = two_packages("GenuineIntel", 6, 0x8f);
        controllers(&root, &pmus, "0,2", &[]);
        assert_eq!(read_bytes(&root), "0-1,4-5=64000000000 2-3,6-7=64000000000");
        controllers(&root, &["uncore_imc_0"], "0,2", &["cas_count_read", "cas_count_write"]);
        assert_eq!(read_bytes(&root), "0-1,4-5=128000000000 2-3,6-7=128000000000");
    }
}

#[test]
fn a_umc_counter_is_opened_again_before_it_sticks_and_a_stuck_one_is_not_summed() {
    let root = two_packages("AuthenticAMD", 0x19, 0x11);
    controllers(&root, &["amd_umc_0", "amd_umc_1"], "0", &[]);
    let mut opened = Opened::of::<MemoryTraffic>(&root, "");
    let mut read_until = |total: u64| {
        opened.pmu.script().next_total = Some(total);
        (opened.read_named("memory_read_bytes"), opened.sources.is_stale())
    };
    assert!(!read_until(1 << 46).1);
    let (bytes, is_stale) = read_until(1 << 47);
    assert!(is_stale && bytes != "0-7=saturated", "{bytes}");
    assert_eq!(read_until((1 << 48) - 1), ("0-7=saturated".into(), true));
}

#[test]
fn the_data_fabric_of_zen_3_gives_only_a_total_and_only_on_servers() {
    let root = two_packages("AuthenticAMD", 0x19, 1);
    controllers(&root, &["amd_df"], "0,2", &[]);
    assert_eq!(read_bytes(&root), "no_uncore");
    let cpuinfo = root.dir().text("proc/cpuinfo").unwrap();
    root.set("proc/cpuinfo", &cpuinfo.replace("Test(R) CPU 9000", "AMD EPYC 7763"));
    assert_eq!(read_bytes(&root), "not_supported");
    let total = Opened::of::<MemoryTraffic>(&root, "").read_named("memory_bytes");
    assert_eq!(total, "0-1,4-5=512000000000 2-3,6-7=512000000000");
}

#[test]
fn controllers_that_are_read_on_a_hands_off_cpu_are_not_even_opened() {
    let mut opened = Opened::of::<MemoryTraffic>(&with_two_channels(), "2");
    assert_eq!(opened.read_named("memory_read_bytes"), "0-1,4-5=128000000000 2-3,6-7=hands_off");
    assert_eq!(opened.pmu.script().opened, [Target::Cpu(0); 2]);
}

#[test]
fn a_machine_without_bandwidth_says_why() {
    let root = skylake_sp();
    assert_eq!(read_bytes(&root), "no_uncore");
    root.set("sys/hypervisor/type", "xen");
    assert_eq!(read_bytes(&root), "virtual_machine");

    let pmu = ScriptedPmu::with(4);
    pmu.script().errno = Some(libc::EACCES);
    assert_eq!(
        Opened::with_pmu::<MemoryTraffic>(&with_two_channels(), "", pmu).read_named("memory_bytes"),
        "no_permission"
    );
}

#[test]
fn no_traffic_at_all_is_not_believed() {
    let reasons = |reads: [Result<f64, Reason>; 2]| {
        let mut places = reads.map(|read| Ok(Rates { per_second: [read?, 0.0, 0.0], is_scaled: false }));
        withhold_if_silent(&mut places);
        places.map(Result::err)
    };
    assert_eq!(reasons([Ok(64.0), Ok(0.0)]), [None; 2]);
    assert_eq!(reasons([Err(Reason::HandsOff), Ok(0.0)]), [Some(Reason::HandsOff), Some(Reason::AbsurdSensor)]);
}
