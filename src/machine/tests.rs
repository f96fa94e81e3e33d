use super::*;
use crate::testing::FakeRoot;

fn cores(machine: &Machine) -> Vec<String> {
    machine.cores.iter().map(|core| core.cpus.to_string()).collect()
}

#[test]
fn cores_come_from_sibling_sets_across_holes_and_repeated_ids() {
    let root = FakeRoot::empty();
    root.set_cpus("online", "1-2,5-6");
    root.set_cpus("present", "0-6");
    root.set_cpus("offline", "0,3-4,7-255");
    root.set_cpus("nohz_full", "(null)");
    for (cpu, siblings, package, members) in
        [(1, "1,5", 0, "1,5"), (5, "1,5", 0, "1,5"), (2, "2", 3, "2,6"), (6, "6", 3, "2,6")]
    {
        for (file, text) in [
            ("thread_siblings_list", siblings),
            ("core_id", "0"),
            ("physical_package_id", &package.to_string()),
            ("core_siblings_list", members),
        ] {
            root.set_cpus(&format!("cpu{cpu}/topology/{file}"), text);
        }
    }
    let machine = root.machine();
    assert_eq!(cores(&machine), ["1,5", "2", "6"]);
    assert_eq!(
        machine.cpus.iter().map(|cpu| (cpu.id, cpu.package)).collect::<Vec<_>>(),
        [(1, 0), (2, 3), (5, 0), (6, 3)]
    );
    assert_eq!((machine.offline.to_string(), machine.nohz_full.len()), ("0,3-4".into(), 0));
    assert!(machine.is_consistent());
}

#[test]
fn an_old_kernel_has_only_masks() {
    let root = FakeRoot::empty();
    root.set_cpus("cpu1/online", "0");
    for cpu in [0, 2] {
        root.set_cpus(&format!("cpu{cpu}/topology/thread_siblings"), "00000000,00000005");
        root.set_cpus(&format!("cpu{cpu}/topology/physical_package_id"), "-1");
    }
    let machine = root.machine();
    assert_eq!(
        (cores(&machine), machine.offline.to_string(), machine.packages.len()),
        (vec!["0,2".to_owned()], "1".into(), 1)
    );
}

#[test]
fn without_sysfs_the_cpus_come_from_proc() {
    let root = FakeRoot::empty();
    assert!(Machine::read(&root.dir()).is_err());
    root.set("proc/stat", "cpu  1 1 1 1\ncpu0 1 1 1 1\ncpu3 1 1 1 1\nintr 0");
    assert_eq!(cores(&root.machine()), ["0", "3"]);
}

#[test]
fn hybrid_kinds_come_from_their_pmus() {
    let machine = FakeRoot::alder_lake().machine();
    let kinds: Vec<_> = machine.kinds.iter().map(|kind| (kind.title(), kind.cpus.to_string())).collect();
    assert_eq!(kinds, [("P-cores (Golden Cove)".into(), "0-1".into()), ("E-cores (Gracemont)".into(), "2-3".into())]);
}

#[test]
fn a_guest_of_a_hybrid_host_gets_no_guess() {
    let root = FakeRoot::x86("GenuineIntel", 6, 0x97, 2, 1);
    root.set("sys/hypervisor/type", "xen");
    assert_eq!(root.machine().kinds[0].design, None);
}

#[test]
fn big_and_little_come_from_parts_and_capacity() {
    let root = FakeRoot::empty();
    root.set_cpus("online", "0-1");
    root.set("proc/cpuinfo", "processor : 0\nCPU implementer : 0x41\nCPU part : 0xd05\n\nprocessor : 1\nCPU implementer : 0x41\nCPU part : 0xd40");
    root.set_cpus("cpu0/cpu_capacity", "400");
    root.set_cpus("cpu1/cpu_capacity", "1024");
    let titles: Vec<_> = root.machine().kinds.iter().map(Kind::title).collect();
    assert_eq!(titles, ["big cores (Neoverse V1)", "little cores (arm_41_d05)"]);
}

#[test]
fn models_map_to_their_designs() {
    let cases = [
        (Vendor::Intel, 15, 0x04, Some("netburst")),
        (Vendor::Intel, 6, 0x17, Some("core2")),
        (Vendor::Intel, 6, 0x55, Some("skylake")),
        (Vendor::Intel, 6, 0xbe, Some("gracemont")),
        (Vendor::Intel, 0x12, 0x1a, None),
        (Vendor::Amd, 0x19, 0x21, Some("zen3")),
        (Vendor::Amd, 0x19, 0x11, Some("zen4")),
        (Vendor::Amd, 0x1a, 0x50, None),
        (Vendor::Amd, 6, 0x17, None),
    ];
    for (vendor, family, model, expected) in cases {
        let processor = Processor { vendor, family: Some(family), model: Some(model), ..Processor::default() };
        assert_eq!(design::of_model(&processor).map(|design| design.name.as_str()), expected, "{family:#x} {model:#x}");
    }
}
