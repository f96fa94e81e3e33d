//! An event is encoded as asked, or refused.

use crate::{events::*, testing::FakeRoot};
use std::sync::LazyLock;

struct TestMachine {
    catalog: Catalog,
    _root: FakeRoot,
}

static NEHALEM: LazyLock<TestMachine> = LazyLock::new(|| {
    let root = FakeRoot::nehalem(1, 2);
    for (name, id) in [("sched/sched_switch", "3"), ("sched/sched_waking", "7"), ("sched/sched_wakeup", "8")] {
        root.set(&format!("sys/kernel/tracing/events/{name}/id"), id);
    }
    root.set("sys/kernel/tracing/events/sched/enable", "0");
    root.set("list.json", r#"[{"EventName": "LINES.I", "EventCode": "0xf1", "UMask": "1"}]"#);
    let files = VendorEvents::load(&[root.dir().path().join("list.json")]).unwrap();
    TestMachine { catalog: Catalog::for_machine(&root.machine(), &files).with_root(root.dir()), _root: root }
});

fn resolve(text: &str) -> anyhow::Result<EventInfo> {
    Ok(NEHALEM.catalog.resolve(text, Lookup::Everywhere)?.remove(0))
}

fn encoding(text: &str) -> Encoding {
    let info = resolve(text).unwrap();
    assert_eq!(info.uncountable, None, "{text}");
    info.event.encoding
}

#[test]
fn modifiers_set_the_attributes_that_perf_sets() {
    let plain = encoding("cycles");
    let cases = [
        ("cycles:G", Encoding { exclude_host: true, ..plain.clone() }),
        ("cycles:H", Encoding { exclude_guest: true, ..plain.clone() }),
        ("cycles:D", Encoding { pinned: true, ..plain.clone() }),
        ("cycles:uppG", Encoding { modes: Modes::User, exclude_host: true, ..plain.clone() }),
        ("cpu/cycles/k:H", Encoding { modes: Modes::Kernel, exclude_guest: true, ..plain.clone() }),
        ("cycles/period=100000/u", Encoding { modes: Modes::User, ..plain.clone() }),
        ("cycles//k", Encoding { modes: Modes::Kernel, ..plain.clone() }),
        ("cycles:k=0", Encoding { modes: Modes::User, ..plain.clone() }),
        ("cycles:u=0", Encoding { modes: Modes::Kernel, ..plain.clone() }),
        ("cycles:u=1:k=0", Encoding { modes: Modes::User, ..plain.clone() }),
    ];
    for (text, expected) in cases {
        assert_eq!(encoding(text), expected, "{text}");
        assert!(!expected.counts_same_as(&plain), "{text}");
    }
    for text in
        ["cycles:GH", "cycles:p", "cycles:ppp", "cycles:P", "cycles:S", "cycles:ukh", "cpu/cycles,freq=99,name=x/"]
    {
        assert_eq!(encoding(text), plain, "{text}");
    }
}

#[test]
fn terms_reach_the_code() {
    let cases = [
        ("cpu/event=0xc2,umask=2,period=2000003/pp", 0x02c2, Modes::All),
        ("instructions/cmask=1/", 0x0100_00c0, Modes::All),
        ("r01c2/call-graph=dwarf/k", 0x01c2, Modes::Kernel),
        ("cpu/config=0x4101c2/", 0x01c2, Modes::User),
        ("cpu/r20003c,any=0/", 0x003c, Modes::All),
        ("lines:I", 0x01f1, Modes::All),
        ("lines:u:I", 0x01f1, Modes::User),
    ];
    for (text, config, modes) in cases {
        let encoding = encoding(text);
        assert_eq!((encoding.config[0], encoding.modes), (config, modes), "{text}");
    }
    assert_eq!(resolve("cpu/r20003c,any=0/").unwrap().event.scope, EventScope::Thread);
}

#[test]
fn what_the_kernel_would_ignore_is_not_counted() {
    let cases = [
        ("cycles:I", "idle task"),
        ("cycles:h", "hypervisor"),
        ("cycles:uh", "hypervisor"),
        ("faults:G", "guest"),
        ("task-clock:H", "guest"),
        ("msr/tsc/H", "guest"),
        ("task-clock:u", "clocks"),
        ("sched:sched_switch:u", "kernel mode"),
        ("r100000011c4", "0x10000000000 of config"),
        ("cpu/event=0xb7,config1=0x10001/", "0x10001 of config1"),
    ];
    for (text, phrase) in cases {
        assert!(resolve(text).unwrap().uncountable.is_some_and(|why| why.contains(phrase)), "{text}");
    }
}

#[test]
fn a_spelling_that_contradicts_itself_is_a_mistake() {
    let cases = [
        ("cycles:u=0:k=0", "no mode"),
        ("cycles:k:k=0", "both on and off"),
        ("cycles:e", "exclusive"),
        ("cpu/cycles/x", "the modifiers are"),
        ("cpu/event=1,event=2/", "two values"),
        ("cpu/period=1/", "no event"),
        ("cpu/cycles,percore=1/", "percore"),
        ("faults/cmask=1/", "takes no terms"),
        ("sched:sched_swich", "did you mean sched:sched_switch"),
    ];
    for (text, phrase) in cases {
        assert!(format!("{:#}", resolve(text).unwrap_err()).contains(phrase), "{text}");
    }
}

#[test]
fn a_tracepoint_is_counted_by_its_id() {
    for text in ["sched:sched_switch", "SCHED:sched_switch:k", "sched:sched_switch/period=1/"] {
        let encoding = encoding(text);
        assert_eq!((encoding.type_id, encoding.config[0], encoding.role), (2, 3, PmuRole::Software), "{text}");
        // Software event 3 is `context-switches`.
        assert!(!encoding.is_context_switches() && encoding.needs_kernel_mode());
    }
    let expand = |text| NEHALEM.catalog.expand(text);
    assert_eq!(expand("sched:*wak*:k"), ["sched:sched_wakeup:k", "sched:sched_waking:k"]);
    assert_eq!(expand("s*:*").len(), 3);
    assert_eq!(expand("irq:*"), ["irq:*"]);

    let root = FakeRoot::nehalem(1, 1);
    let unmounted = root.catalog().with_root(root.dir());
    let answer = unmounted.resolve("sched:sched_switch", Lookup::Everywhere).unwrap().remove(0);
    assert!(answer.uncountable.unwrap().contains("tracefs"));
    assert!(unmounted.resolve("uops_retired:anny", Lookup::Everywhere).is_err());
}
