use super::{
    sources::{builtin, libpfm},
    *,
};
use crate::{machine::design, testing::FakeRoot};
use proptest::prelude::*;
use std::sync::LazyLock;

fn catalog(arch: &str) -> Catalog {
    Catalog::for_design(design::named(arch).unwrap(), &VendorEvents::default())
}

fn entry(arch: &str, text: &str) -> EventInfo {
    catalog(arch).resolve(text, Lookup::Everywhere).unwrap().remove(0)
}

fn error(arch: &str, text: &str) -> String {
    format!("{:#}", catalog(arch).resolve(text, Lookup::Everywhere).unwrap_err())
}

#[test]
fn every_spelling_reaches_its_code() {
    let cases = [
        ("core2", "uops_retired.any", 0x0fc2, Modes::All),
        ("nehalem", "UOPS_RETIRED:ANY", 0x01c2, Modes::All),
        ("nehalem", "0x4101C2", 0x01c2, Modes::User),
        ("nehalem", "0x4201c2", 0x01c2, Modes::Kernel),
        ("nehalem", "0x4001C2", 0x01c2, Modes::All),
        ("nehalem", "0x5301C2:K", 0x01c2, Modes::Kernel),
        ("nehalem", "R01c2:u", 0x01c2, Modes::User),
        ("nehalem", "CPU/Event=0x3C, any=1/u", 0x20_003c, Modes::User),
        ("nehalem", "cpu/instructions,cmask=16/", 0x1000_00c0, Modes::All),
        ("nehalem", "inst_retired.any_p", 0x00c0, Modes::All),
        ("nehalem", "clockticks", 0x003c, Modes::All),
        ("nehalem", "CPU_CLK_UNHALTED.REF_P", 0x013c, Modes::All),
        ("core2", "L2_LINES_IN", 0x7024, Modes::All),
        ("core2", "l2_lines_in:prefetch:self", 0x5024, Modes::All),
        ("core2", "L2_LINES_IN.BOTH_CORES.DEMAND", 0xc024, Modes::All),
        ("core2", "UOPS_RETIRED:STD_STA:LD_IND_BR", 0x03c2, Modes::All),
        ("zen4", "cpu/event=0x1a0,umask=1/", 0x1_0000_01a0, Modes::All),
        ("neoverse_v1", "op_retired", 0x3a, Modes::All),
    ];
    for (arch, text, config, modes) in cases {
        let entry = entry(arch, text);
        assert_eq!(
            (entry.event.encoding.config[0], entry.event.encoding.modes, entry.uncountable),
            (config, modes, None),
            "{text}"
        );
    }
}

#[test]
fn each_design_has_the_uops_event_of_its_manual() {
    let expected = |name: &str| match name {
        "netburst" | "yonah" | "neoverse_n1" => None,
        "core2" => Some(0x0fc2),
        "bonnell" | "silvermont" => Some(0x10c2),
        atom if atom.ends_with("mont") => Some(0x00c2),
        zen if zen.starts_with("zen") => Some(0x00c1),
        arm if arm.starts_with("neoverse") => Some(0x3a),
        _ => Some(0x02c2),
    };
    for design in design::all() {
        let uops = entry(&design.name, "uops");
        assert_eq!(
            uops.is_countable().then_some(uops.event.encoding.config[0]),
            expected(&design.name),
            "{}",
            design.name
        );
        let described = |entry: &EventInfo| !entry.event.title.is_empty() && !entry.about.is_empty();
        assert!(builtin::events(&catalog(&design.name).tables[0].core).iter().all(described), "{}", design.name);
    }
}

#[test]
fn shared_counters_know_their_scope() {
    assert_eq!(entry("core2", "0xF024").event.scope, EventScope::L2);
    assert_eq!(entry("core2", "0x7024").event.scope, EventScope::Thread);
    assert_eq!(entry("nehalem", "r2000c0").event.scope, EventScope::Core);
    assert!(entry("icelake", "r20003c").uncountable.unwrap().contains("AnyThread"));
    assert!(entry("zen3", "cpu/event=0x76,any=1/").uncountable.unwrap().contains("AnyThread"));
}

#[test]
fn mistakes_get_the_rule_or_the_nearest_name() {
    assert!(error("core2", "L2_LINES_IN:SELF:BOTH_CORES").contains("takes one of SELF or BOTH_CORES"));
    assert!(error("core2", "UOPS_RETIRD.ANY").contains("did you mean UOPS_RETIRED.ANY"));
    assert!(error("core2", "cpu/event=0x100/").contains("8 bits"));
    assert!(error("core2", "r11223344556677889").contains("64 bits"));
    assert!(entry("zen3", "UOPS_RETIRED.ANY").uncountable.unwrap().contains("other processors"));
    assert!(entry("zen3", "context-switches:u").uncountable.unwrap().contains("always read zero"));
}

#[test]
fn a_name_resolves_for_each_kind_of_core() {
    let catalog = FakeRoot::alder_lake().catalog();
    let codes = |text| -> Vec<_> {
        let entries = catalog.resolve(text, Lookup::Everywhere).unwrap();
        entries
            .iter()
            .map(|entry| entry.is_countable().then_some((entry.event.encoding.type_id, entry.event.encoding.config[0])))
            .collect()
    };
    assert_eq!(codes("uops"), [Some((4, 0x02c2)), Some((10, 0x00c2))]);
    assert_eq!(codes("cpu_atom/event=0xc4/"), [None, Some((10, 0xc4))]);
}

#[test]
fn an_unknown_model_gets_no_guess() {
    let catalog = FakeRoot::x86("GenuineIntel", 19, 0x77, 1, 1).catalog();
    let is_countable = |text| catalog.resolve(text, Lookup::Everywhere).unwrap()[0].is_countable();
    assert_eq!(
        ["instructions", "ref-cycles", "uops", "UOPS_RETIRED.SLOTS"].map(is_countable),
        [true, true, false, false]
    );
}

#[test]
fn a_search_for_hyperthreading_finds_the_events_about_smt() {
    let cases = [
        ("nehalem", "hyperthreading", "UOPS_EXECUTED.CORE_STALL_CYCLES"),
        ("skylake", "Hyper-Threading", "CPU_CLK_UNHALTED.THREAD_ANY"),
        ("skylake", "hyper threading recovery", "INT_MISC.RECOVERY_CYCLES_ANY"),
        ("icelake", "SMT", "CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE"),
        ("zen4", "hyperthreading", "de_no_dispatch_per_slot.smt_contention"),
    ];
    for (arch, query, name) in cases {
        let catalog = catalog(arch);
        let found = catalog.tables[0].search(query);
        assert!(found.iter().any(|info| info.is_named(name)), "{query} on {arch}");
        assert!(!found.iter().any(|info| info.is_named("branches")), "{query} on {arch}");
    }
}

#[test]
fn commas_inside_slashes_or_braces_do_not_split() {
    let groups = spelling::split_groups("a, cpu/event=1,any=1/k,{b,cpu/x,y/}:u").unwrap();
    assert_eq!(groups, [vec!["a"], vec!["cpu/event=1,any=1/k"], vec!["b:u", "cpu/x,y/:u"]]);
}

#[test]
#[ignore = "needs libpfm4"]
fn built_in_codes_agree_with_libpfm4() {
    let (mut compared, mut differing) = (0, Vec::new());
    let catalogs: Vec<_> = design::all().iter().map(|design| catalog(&design.name)).collect();
    let pfm = libpfm::library().expect("libpfm4 is not installed");
    for core in catalogs.iter().map(|catalog| &catalog.tables[0].core) {
        let Some(pmu) = core.libpfm_name.filter(|pmu| !pfm.events_of(pmu).is_empty()) else { continue };
        let definitions = builtin::definitions(core);
        for entry in builtin::events(core).iter().filter(|entry| {
            entry.event.encoding.role == PmuRole::Core && entry.is_countable() && !entry.event.encoding.is_generic()
        }) {
            let spelt = definitions
                .iter()
                .rev()
                .filter(|own| own.role.as_ref().is_some_and(|role| entry.is_named(role)))
                .find_map(|own| own.libpfm.as_deref());
            match pfm.encode(pmu, spelt.unwrap_or(&entry.event.mnemonic)) {
                Ok(encoded) => {
                    let (theirs, ours) =
                        (core.decode(encoded.value).event.encoding.config[0], entry.event.encoding.config[0]);
                    // For branches libpfm4 picks the mask that can also be sampled precisely; the count is the same.
                    let is_twin =
                        (entry.is_named("branches") || entry.is_named("branch_misses")) && theirs == ours | 0x400;
                    // Here libpfm4 has 0x3824, and we follow Intel's own list.
                    let is_disputed = entry.is_named("L2_RQSTS.L2_PF_MISS");
                    differing.extend(
                        (theirs != ours && !is_twin && !is_disputed)
                            .then(|| format!("{pmu}::{} {theirs:#x} {ours:#x}", entry.event.mnemonic)),
                    );
                    compared += 1;
                }
                // Its table for Tremont has only the architectural events.
                Err(_) => assert!(
                    !entry.is_named("uops") || pmu == "tmt",
                    "libpfm4 should know {pmu}::{}",
                    entry.event.mnemonic
                ),
            }
        }
    }
    assert!(compared > 200 && differing.is_empty(), "{compared} compared: {differing:#?}");
}

#[test]
#[ignore = "needs libpfm4"]
fn libpfm4_adds_names_and_rules() {
    assert_eq!(entry("skylake", "offcore_response_0:dmnd_data_rd").event.encoding.config[..2], [0x01b7, 0x10001]);
    assert_eq!(entry("core2", "L2_LINES_OUT:BOTH_CORES").event.scope, EventScope::L2);
    assert!(error("core2", "L2_LINES_OUT:SELF:BOTH_CORES").contains("exclude each other"));
    assert!(error("zen3", "RETIRED_INSTRUCTIONS:g").contains("would ignore"));
    // Each thread needs its own set-up in libpfm4's copy of glibc.
    let in_new_thread = std::thread::spawn(|| entry("skylake", "uops_issued:any:c=1:i").event.encoding.config[0]);
    assert_eq!(in_new_thread.join().unwrap(), 0x0180_010e);
    assert!(!entry("skylake", "UOPS_RETIRED.ALL").is_countable());
    assert!(catalog("skylake").tables[0].search("").len() > 400);
}

static CORE2: LazyLock<Catalog> = LazyLock::new(|| catalog("core2"));

proptest! {
    #![proptest_config(crate::testing::seeded(300))]
    #[test]
    fn fields_and_raw_codes_agree(event: u8, umask: u8, cmask: u8, user: bool, kernel: bool) {
        let code = u64::from(cmask) << 24 | u64::from(umask) << 8 | u64::from(event);
        let pasted = format!("{:#x}", code | 1 << 22 | u64::from(user) << 16 | u64::from(kernel) << 17);
        let fields = format!("cpu/event={event:#x},umask={umask},cmask={cmask}/{}{}", if user { "u" } else { "" }, if kernel { "k" } else { "" });
        for text in [pasted, fields] {
            let encoding = CORE2.resolve(&text, Lookup::Builtin).unwrap().remove(0).event.encoding;
            prop_assert_eq!((encoding.config[0], encoding.modes), (code, Modes::from_flags(user, kernel)));
        }
    }

    #[test]
    fn any_text_is_refused_or_resolves(text in "(cpu|event|L2_LINES_IN|SELF|0x|r|[/,=:.{}uk1f é]){0,9}") {
        for name in spelling::split_groups(&text).unwrap_or_default().concat() {
            prop_assert!(!name.is_empty());
            prop_assert!(CORE2.resolve(&name, Lookup::Builtin).ok().is_none_or(|entries| entries.len() == 1));
        }
    }
}

#[test]
fn the_files_of_an_uncore_pmu_are_read_only_for_an_event_that_the_core_lacks() {
    let root = FakeRoot::nehalem(1, 1);
    root.pmu("uncore_cha_0", 20, &[("cpumask", "0"), ("format/event", "config:0-7"), ("events/snoops", "event=1")]);
    let catalog = root.catalog();
    catalog.resolve("cycles", Lookup::Everywhere).unwrap();
    for absent in ["topdown-retiring", "power/energy-pkg/"] {
        assert!(!catalog.resolve(absent, Lookup::Builtin).unwrap()[0].is_countable());
    }
    // Had the file been read by now, the change would go unseen.
    root.pmu("uncore_cha_0", 20, &[("events/snoops", "event=2")]);
    assert_eq!(catalog.resolve("snoops", Lookup::Everywhere).unwrap()[0].event.encoding.config[0], 2);
}

#[test]
fn only_the_servers_of_an_intel_design_have_remote_fills() {
    let code = |vendor, family, model| {
        let catalog = FakeRoot::x86(vendor, family, model, 1, 1).catalog();
        let info = catalog.resolve("remote_fills", Lookup::Builtin).unwrap().remove(0);
        info.is_countable().then_some(info.event.encoding.config[0])
    };
    let on_intel = [0x3c, 0x3f, 0x5e, 0x55].map(|model| code("GenuineIntel", 6, model));
    assert_eq!(on_intel, [None, Some(0x04d3), None, Some(0x02d3)]);
    assert_eq!([0x01, 0x31].map(|model| code("AuthenticAMD", 0x17, model)), [None, Some(0x4043)]);
}

#[test]
fn the_list_follows_each_change_of_the_search() {
    let catalog = catalog("skylake");
    for query in ["", "", "l2 miss", "no such event", "l2 miss", "l2 miss", ""] {
        let listed = Vec::from_iter(catalog.search(query).into_iter().map(|listed| &listed.info.event.mnemonic));
        let found = Vec::from_iter(catalog.tables[0].search(query).into_iter().map(|info| &info.event.mnemonic));
        assert_eq!(listed, found, "{query}");
        assert_eq!(listed.is_empty(), query == "no such event");
    }
}
