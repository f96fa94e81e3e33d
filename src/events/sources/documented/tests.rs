use super::*;
use crate::{
    events::{
        Arch, Catalog, Lookup, PmuRole, VendorEvents,
        sources::{builtin, libpfm},
    },
    machine::{Vendor, design},
    testing::FakeRoot,
};
use std::collections::BTreeSet;

fn catalog(arch: &str) -> Catalog {
    Catalog::for_arch(&Arch::named(arch).unwrap(), &VendorEvents::default())
}

/// `config` and `config1` on each kind of core that counts the event.
fn codes(catalog: &Catalog, name: &str) -> Vec<Option<[u64; 2]>> {
    let code = |info: &EventInfo| [info.event.encoding.config[0], info.event.encoding.config[1]];
    let answers = catalog.resolve(name, Lookup::Everywhere).unwrap();
    answers.iter().map(|info| info.is_countable().then(|| code(info))).collect()
}

/// Each kind of core that has a list and a design.
fn listed_cores() -> Vec<CorePmu> {
    let products: BTreeSet<_> = lists().iter().map(|list| list.product.as_str()).collect();
    let archs = products.into_iter().filter_map(|product| Arch::named(product).ok());
    archs.flat_map(|arch| arch.cores()).collect()
}

#[test]
fn every_list_unpacks_to_distinct_names_and_all_take_under_a_megabyte() {
    for list in lists() {
        let unpacked = list.unpack();
        assert_eq!(unpacked.lines().next(), Some(format!("# {}", list.path).as_str()));
        let names: BTreeSet<_> = lines(&unpacked).map(|line| folded(line.name)).collect();
        assert!(names.len() > 100 && names.len() == unpacked.lines().count() - 1, "{}", list.path);
    }
    assert!(include_bytes!("../../../../assets/events/documented.tsv.gz").len() < 1_000_000);
}

#[test]
fn every_design_from_nehalem_on_has_a_list() {
    let lacks_list = |design: &&design::Design| List::of_core(&catalog(&design.name).tables[0].core).is_none();
    let without: Vec<_> = design::all().iter().filter(lacks_list).map(|design| design.name.as_str()).collect();
    assert_eq!(without, ["netburst", "yonah", "core2"]);
}

#[test]
fn names_reach_the_codes_of_the_vendors_files() {
    let cases = [
        ("nehalem", "uops_executed.port015_stall_cycles", [0x0180_40b1, 0]),
        ("skylake", "MEM_LOAD_RETIRED:L3_MISS:u", [0x20d1, 0]),
        ("skylake", "CYCLE_ACTIVITY.STALLS_L3_MISS/cmask=1/", [0x0100_06a3, 0]),
        ("skylake", "FRONTEND_RETIRED.DSB_MISS", [0x01c6, 0x11]),
        ("sapphirerapids", "UOPS_RETIRED.MS", [0x04c2, 0x8]),
        ("skymont", "TOPDOWN_FE_BOUND.ALL", [0x019c, 0]),
        ("goldmont", "CPU_CLK_UNHALTED.REF_TSC", [0x0300, 0]),
        ("zen2", "ls_dispatch.ld_dispatch", [0x0129, 0]),
        ("zen5", "op_cache_hit_miss.op_cache_miss", [0x2_0000_048f, 0]),
        ("neoverse_n1", "LL_CACHE_MISS_RD", [0x37, 0]),
        ("neoverse_v3", "stall_backend_mem", [0x4005, 0]),
    ];
    for (arch, name, code) in cases {
        assert_eq!(codes(&catalog(arch), name), [Some(code)], "{arch} {name}");
    }
}

#[test]
fn the_stepping_tells_cascade_lake_from_skylake() {
    let on_stepping = |stepping| {
        let mut machine = FakeRoot::skylake().machine();
        machine.processor.stepping = Some(stepping);
        let catalog = Catalog::for_machine(&machine, &VendorEvents::default());
        catalog.resolve("MEM_LOAD_RETIRED.LOCAL_PMM", Lookup::Everywhere).unwrap().remove(0)
    };
    assert_eq!(on_stepping(7).event.encoding.config[0], 0x80d1);
    assert!(on_stepping(4).uncountable.unwrap().contains("--arch cascadelakex"));
}

#[test]
fn each_kind_of_a_hybrid_has_its_own_list_and_a_guest_on_one_has_none() {
    let hybrid = FakeRoot::alder_lake().catalog();
    assert_eq!(codes(&hybrid, "DTLB_LOAD_MISSES.WALK_COMPLETED"), [Some([0x0e12, 0]), Some([0x0e08, 0])]);
    assert_eq!(codes(&hybrid, "MEM_LOAD_RETIRED.L3_MISS"), [Some([0x20d1, 0]), None]);

    let mut guest = FakeRoot::x86("GenuineIntel", 6, 0x97, 1, 1).machine();
    guest.kinds[0].design = None;
    assert!(List::of_core(&Catalog::for_machine(&guest, &VendorEvents::default()).tables[0].core).is_none());
}

#[test]
fn the_events_of_our_formulas_have_the_codes_of_the_vendors_lists() {
    // Some old cores and Atoms count these under a second code too. Ours is the one that every core has.
    const TWINS: [(&str, u64, u64); 4] = [
        ("INST_RETIRED.ANY_P", 0x00c0, 0x01c0),
        ("BR_INST_RETIRED.ALL_BRANCHES", 0x00c4, 0x04c4),
        ("BR_MISP_RETIRED.ALL_BRANCHES", 0x00c5, 0x04c5),
        ("CPU_CLK_UNHALTED.REF", 0x0300, 0x013c),
    ];
    let mut compared = 0;
    let mut differing = BTreeSet::new();
    for core in listed_cores() {
        let documented = events(&core);
        let is_raw = |info: &&EventInfo| {
            let encoding = &info.event.encoding;
            info.has_encoding() && encoding.role == PmuRole::Core && !encoding.is_generic()
        };
        for own in builtin::events(&core).iter().filter(is_raw) {
            for listed in documented.iter().filter(|listed| own.is_named(&listed.event.mnemonic)) {
                compared += 1;
                let [ours, theirs] = [own, listed].map(|info| info.event.encoding.config[0]);
                if ours != theirs && !TWINS.contains(&(listed.event.mnemonic.as_str(), ours, theirs)) {
                    differing.insert(format!("{} {} {ours:x} {theirs:x}", core.kind, listed.event.mnemonic));
                }
            }
        }
    }
    assert!(compared > 800 && differing.is_empty(), "{compared} compared: {differing:#?}");
}

/// libpfm4's code for the event, under any of the ways in which it spells the vendors' names.
fn libpfm_code(core: &CorePmu, listed: &EventInfo, theirs: &[EventInfo]) -> Option<[u64; 4]> {
    const AMD_EVENT_NUMBER: u64 = 0xf_0000_00ff;
    let name = &listed.event.mnemonic;
    let (event, mask) = name.split_once('.').unwrap_or((name, ""));
    let mut spellings = vec![name.clone(), format!("{event}:{}", mask.replace('.', "_"))];
    if event == "OFFCORE_RESPONSE" && !mask.is_empty() {
        spellings.push(format!("OFFCORE_RESPONSE_0.{mask}"));
    }
    if core.vendor == Vendor::Amd {
        // It names AMD's events by their long titles, so these are paired by their number and the mask's name.
        let number = |info: &EventInfo| info.event.encoding.config[0] & AMD_EVENT_NUMBER;
        let has_mask = |info: &EventInfo| same_name(info.event.mnemonic.split_once(':').unwrap_or_default().1, mask);
        let twin = theirs.iter().find(|info| number(info) == number(listed) && has_mask(info));
        spellings.extend(twin.map(|info| info.event.mnemonic.clone()));
    }
    let found = spellings.iter().find_map(|spelling| libpfm::look_up(core, spelling).ok()?)?;
    Some(found.event.encoding.config)
}

#[test]
#[ignore = "needs libpfm4"]
fn documented_codes_agree_with_libpfm4_or_the_difference_is_settled() {
    let settled: BTreeSet<_> = include_str!("settled.txt").lines().collect();
    let mut compared = 0;
    let mut unsettled = BTreeSet::new();
    for core in listed_cores() {
        let theirs = libpfm::events(&core);
        for listed in events(&core) {
            let Some(code) = libpfm_code(&core, &listed, &theirs) else { continue };
            compared += 1;
            let ours = listed.event.encoding.config;
            let name = listed.event.mnemonic;
            let line = format!("{} {name} {:x}/{:x} {:x}/{:x}", core.kind, ours[0], ours[1], code[0], code[1]);
            if code != ours && !settled.contains(line.as_str()) {
                unsettled.insert(line);
            }
        }
    }
    assert!(compared > 7000 && unsettled.is_empty(), "{compared} compared: {unsettled:#?}");
}

#[test]
#[ignore = "needs libpfm4"]
fn libpfm4_lends_its_descriptions_but_not_its_codes() {
    let icelake = catalog("icelake");
    let found = icelake.tables[0].search("TOPDOWN.BACKEND_BOUND_SLOTS");
    assert_eq!(found.iter().map(|info| info.event.encoding.config[0]).collect::<Vec<_>>(), [0x02a4]);
    assert!(found[0].about.contains("slots"), "{}", found[0].about);
    // It has this one under another name.
    assert!(catalog("zen3").tables[0].search("ex_ret_brn_far")[0].about.contains("far"));
}
