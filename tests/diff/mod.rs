//! `diff` on results that the binary itself wrote.

use crate::common::*;
use serde_json::{Value, json};

/// Each is a name, the flags of `stat`, and a command.
fn results(runs: &[(&str, &str, &str)]) -> tempfile::TempDir {
    let folder = folder();
    for (name, flags, command) in runs {
        run_in(&folder, &format!("$P stat --format json -o {name} {flags} -- {command}"));
    }
    folder
}

/// Copies a result with another elapsed time, which its runs then all but agree on.
fn retime(folder: &tempfile::TempDir, from: &str, to: &str, seconds: f64) {
    let mut result: Value = serde_json::from_slice(&std::fs::read(folder.path().join(from)).unwrap()).unwrap();
    result["elapsed_s"] = seconds.into();
    result["spread"]["elapsed_s"]["stddev"] = (seconds / 2000.0).into();
    std::fs::write(folder.path().join(to), format!("\u{feff}{result:#}\r\n")).unwrap();
}

#[test]
fn runs_give_an_interval_and_a_gate_and_one_run_neither() {
    let folder = results(&[("many", "-r 4", "true"), ("one", "", "true")]);
    for (name, seconds) in [("a", 1.0), ("b", 1.0001), ("c", 0.9999), ("slow", 1.1)] {
        retime(&folder, "many", name, seconds);
    }
    let diff = |words: &str, status| run_in(&folder, &format!("$P diff {words} --format json")).with_status(status);
    let elapsed = |words: &str, status| find(&diff(words, status).json()["metrics"], "key", "elapsed_s").clone();
    let slower = elapsed("a slow --max-change elapsed_s=3", 1);
    assert!(slower["significant"] == true && (9.0..10.0).contains(&number(&slower["low_pct"])), "{slower}");
    assert_eq!(elapsed("a b --max-change elapsed_s=3", 0)["significant"], false);
    assert_eq!(elapsed("one one --max-change elapsed_s=3", 3)["significant"], Value::Null);
    assert!(run_in(&folder, "$P diff one one").with_status(0).out.contains("One run cannot tell"));
    diff("a b --max-change elapsed_s=3 --max-change c6_pct=3", 3);
    assert!(diff("a b --max-change elapsed=3", 2).err.contains("did you mean elapsed_s"));

    let many = diff("a b slow c", 0).json();
    assert!(matches!(&many["outliers"].as_array().unwrap()[..], [only] if only["file"] == "slow"), "{many}");
    diff("a b slow --max-change elapsed_s=3", 1);
    diff("a b slow --max-change elapsed_s=20", 0);
}

#[test]
fn a_failed_command_or_another_sort_of_file_passes_no_gate() {
    let fails_third = "sh -c 'echo >> log; test $(wc -l < log) -lt 3'";
    let folder = results(&[("failed", "-r 5", fails_third), ("cpus", "-a -r 2", "true")]);
    retime(&folder, "failed", "failed", 1.0);
    let gate = |files: &str| run_in(&folder, &format!("$P diff {files} --max-change elapsed_s=50")).with_status(3);
    assert!(gate("failed failed").out.contains("ended with status 1"));
    assert!(gate("failed cpus").err.contains("two of a kind"));
    assert!(run_in(&folder, ": > host7; $P diff cpus host7").with_status(2).err.contains("host7 is empty"));
}

#[test]
fn among_many_an_unreadable_file_is_named_and_a_copy_counts_once() {
    let folder = results(&[("runs", "-r 4", "true")]);
    for (name, seconds) in [("a", 1.0), ("b", 1.0001), ("c", 0.9999), ("slow", 1.1)] {
        retime(&folder, "runs", name, seconds);
    }
    let banner = r#"printf 'Willkommen, Gr\374\337e {x} {"motd": 1} {\r\n[sudo] password for me: '"#;
    run_in(&folder, &format!("({banner}; cat slow; echo Connection closed.) > greeted; gzip -k slow; cp slow again"));
    run_in(&folder, ": > empty; head -c 300 a > cut; cat a b > both");
    let diff = |words: &str, status| run_in(&folder, &format!("$P diff {words} --format json")).with_status(status);

    let copies = diff("greeted slow slow.gz again a b c", 0).json();
    assert!(matches!(&copies["outliers"].as_array().unwrap()[..], [only] if only["file"] == "greeted"), "{copies}");
    assert_eq!(find(&copies["duplicates"], "file", "slow.gz")["of"], "greeted");

    for bad in ["empty", "cut", "both", "absent", "."] {
        let report = diff(&format!("{bad} a b c --max-change elapsed_s=3"), 3).json();
        assert_eq!((&report["unread"][0]["file"], &report["limits"][0]["status"]), (&bad.into(), &"unknown".into()));
        assert_eq!(diff(&format!("a b c slow {bad}"), 3).json()["outliers"][0]["file"], "slow");
    }
    diff("a b slow empty --max-change elapsed_s=3", 1);
    diff("empty cut absent", 3);
}

/// Release 0.1.0 wrote these on emulated machines.
#[test]
fn results_of_schema_1_open_with_their_figures_and_marks() {
    let path = |name: &str| format!("{}/tests/fixtures/schema1-{name}.json", env!("CARGO_MANIFEST_DIR"));
    let stored = |name: &str| -> Value { std::fs::read_to_string(path(name)).unwrap().parse().unwrap() };
    let line = |name: &str, key: &str| {
        let difference = run(&format!("$P diff {0} {0} --format json", path(name))).json();
        find(&difference["metrics"], "key", key).clone()
    };

    let stat = stored("stat");
    assert_eq!(line("stat", "ipc")["a"], stat["metrics"]["ipc"]);
    assert_eq!(line("stat", "ipc")["a_marks"], Value::Null);
    assert_eq!(line("stat", "branches")["a"], stat["counts"]["branches"]);
    assert_eq!(line("stat", "branches")["a_marks"], json!(["scaled"]));
    assert_eq!(line("watch", "preemption_max_us")["a"], stored("watch")["cpus"][0]["preemptions"]["max_us"]);
    let failed_check = run(&format!("$P diff {0} {0} --format json", path("check"))).with_status(1).json();
    assert_eq!(failed_check["a"]["failures"].as_array().unwrap().len(), 3);
    assert_eq!(line("soak", "ghz")["a_marks"], json!(["estimated"]));
    assert_eq!(line("soak", "rounds_per_s")["a_marks"], Value::Null);
}
