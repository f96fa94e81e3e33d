//! `check --hosts` through a real sshd.

use crate::common::{pty::Terminal, sshd::Sshd, *};
use serde_json::Value;
use std::fs;

const MACHINE: &str = r#"
vendor = "AuthenticAMD"
family = 25
model = 33
name = "Simulated 2-Core Processor"
base_ghz = 3.0
min_ghz = 1.5
max_ghz = 4.0
pmu = [{ design = "zen", cores = 2 }]
"#;

/// An SMBIOS table of four slots, of which the first `modules` hold 16 GiB.
fn memory_table(modules: u8) -> Vec<u8> {
    let mut table = Vec::new();
    for slot in 0..4 {
        let mut fields = [0; 0x15];
        (fields[0], fields[1], fields[0x0d], fields[0x10]) = (17, 0x15, if slot < modules { 0x40 } else { 0 }, 1);
        table.extend(fields);
        table.extend(format!("DIMM_A{slot}\0\0").bytes());
    }
    table
}

/// The loops themselves run on this machine's CPUs, which all the hosts share, so their speeds are taken out. The hosts
/// also wait for one of five locks, since a crowd of them could keep a thread from its turn.
fn add_host(sshd: &Sshd, name: &str, second_ghz: f64, modules: u8) {
    sshd.simulated(name, "./machine.toml");
    let loads = format!("{{ cpus = '0', busy = 1.0, ghz = 3.5 }}, {{ cpus = '1', busy = 1.0, ghz = {second_ghz:?} }}");
    fs::write(sshd.home(name).join("machine.toml"), format!("{MACHINE}load = [{loads}]")).unwrap();
    fs::write(sshd.home(name).join("DMI"), memory_table(modules)).unwrap();
    let firmware = r#"install -D DMI "$(dirname "${PMU_TABLE:?}")/sys/firmware/dmi/tables/DMI""#;
    let without_speeds = r#"sed -E 's/"(rounds_per_s|loop_gbs)":[0-9.e-]+/"\1":null/g'"#;
    let lock = format!("flock ../../lock$((1{} % 5))", name.trim_start_matches("node"));
    let lines = format!(
        "test \"$1\" = --version && exec {PMCTOP} --version\n{firmware}\n{lock} {PMCTOP} \"$@\" | {without_speeds}"
    );
    sshd.program(name, "pmctop", &lines);
}

fn not_passing(report: &Value) -> Vec<String> {
    let hosts = report["hosts"].as_array().unwrap().iter().filter(|host| host["status"] != "pass");
    hosts.map(|host| format!("{} {}", host["host"].as_str().unwrap(), host["status"].as_str().unwrap())).collect()
}

#[test]
#[ignore = "needs root, Python and a C compiler"]
fn of_twenty_hosts_it_names_the_slow_core_the_missing_module_and_the_one_that_is_down() {
    let sshd = Sshd::start();
    let names = Vec::from_iter((1..=20).map(|number| format!("node{number:02}")));
    for name in &names {
        match name.as_str() {
            "node07" => add_host(&sshd, name, 3.1, 4),
            "node12" => add_host(&sshd, name, 3.5, 3),
            "node15" => sshd.down(name),
            _ => add_host(&sshd, name, 3.5, 4),
        }
    }
    fs::write(sshd.path().join("hosts"), names.join("\n")).unwrap();
    let live = sshd.run("$P check --hosts hosts --soak 3 --dir rack").with_status(1).out;
    let stored = sshd.run("$P report rack").with_status(0).out;
    for text in [live, stored] {
        assert_eq!(
            Vec::from_iter(names.iter().filter(|name| text.contains(*name))),
            ["node07", "node12", "node15"],
            "{text}"
        );
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        let verdict = "Verdict: fail. 1 of 20 hosts failed: node12. 1 gave no result: node15. \
                       18 passed. Unlike the rest: node07 and node12.";
        for part in [verdict, "node07 cpu1: 3.10 GHz", "A module is missing from DIMM_A3", "Connection refused"] {
            assert!(text.contains(part), "{part}: {text}");
        }
    }
    let compared = sshd.run("$P diff rack/*.json --format json").with_status(1).json();
    assert_eq!(compared["unread"][0]["file"], "rack/node15.json");
    sshd.run("rm rack/node12.json; $P diff rack/*.json").with_status(3);
}

/// A host that answers the question for its version, and runs these lines in place of a check.
fn add_script(sshd: &Sshd, name: &str, lines: &str) {
    sshd.host(name, "");
    sshd.program(name, "pmctop", &format!("test \"$1\" = check || exec {PMCTOP} \"$@\"\n{lines}"));
}

#[test]
#[ignore = "needs root"]
fn a_host_that_gives_nothing_or_nonsense_keeps_the_rack_from_passing() {
    let sshd = Sshd::start();
    let soak = format!("{}/tests/fixtures/schema1-soak.json", env!("CARGO_MANIFEST_DIR"));
    for name in ["a", "b", "c"] {
        add_script(&sshd, name, &format!("cat {soak}"));
    }
    add_script(&sshd, "slow", &format!(r#"sed -E 's/"ghz":[0-9.]+/"ghz":2.0/g' {soak}"#));
    // Each answers only once the other has started.
    for (name, other) in [("left", "right"), ("right", "left")] {
        let wait = format!("touch started; timeout 60 sh -c 'until test -e ../{other}/started; do sleep 0.1; done'");
        add_script(&sshd, name, &format!("{wait} && cat {soak}"));
    }
    add_script(&sshd, "cut", &format!("head -c 500 {soak}"));
    add_script(&sshd, "hollow", r#"echo '{"schema":2,"processor":"x","checks":[]}'"#);
    add_script(&sshd, "refusing", "echo 'pmctop: no such CPU' >&2; exit 2");
    let check =
        |flags: &str, status| sshd.run(&format!("$P check --soak 1 --format json {flags}")).with_status(status).json();
    assert_eq!(not_passing(&check("--host a,left,right,slow", 0)), ["slow outlier"]);
    assert_eq!(not_passing(&check("--host a,b,c,slow --max-change ghz=10", 1)), ["slow fail"]);
    let report = check("--host a,cut,hollow,refusing", 3);
    assert_eq!(not_passing(&report), ["cut no_result", "hollow unknown", "refusing no_result"]);
    assert!(report["hosts"][3]["error"].as_str().unwrap().contains("no such CPU"), "{report}");

    fs::write(sshd.path().join("whole.json"), report.to_string()).unwrap();
    assert!(sshd.run("$P report whole.json").with_status(0).out.contains("Verdict: unknown."));
    for flags in ["--host a --dir whole.json", "--host a --max-change gz=3", "--dir rack"] {
        sshd.run(&format!("$P check {flags}")).with_status(2);
    }
}

#[test]
#[ignore = "needs root"]
fn ctrl_c_ends_the_soak_of_a_host_and_keeps_what_it_has() {
    let sshd = Sshd::start();
    sshd.host("a", "");
    let mut terminal = Terminal::start(&format!("exec {}", sshd.line("$P check --host a -C 0 --soak 1h --dir rack")));
    terminal.expect("1 running, about");
    let has_load = |pid: &u32| run(&format!("grep -x check-cpu0 /proc/{pid}/task/*/comm")).status == 0;
    eventually("the load", || sshd.processes("a").into_iter().find(has_load));
    terminal.press("\x03");
    assert_eq!(terminal.status(), 3);
    assert_eq!(sshd.run("cat rack/a.json").json()["soak"]["complete"], false);
    eventually("the host's processes to end", || sshd.processes("a").is_empty().then_some(()));
}
