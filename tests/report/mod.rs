//! `report` on stored results of each sort and age.

use crate::common::*;
use serde_json::{Value, json};
use std::fs;

fn fixture(name: &str) -> String {
    format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn stored(name: &str) -> Value {
    fs::read_to_string(fixture(&format!("schema1-{name}.json"))).unwrap().parse().unwrap()
}

fn words(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// Holds a page to the elements and attributes that can neither run nor fetch anything.
fn assert_inert(page: &str) {
    let elements = "!DOCTYPE html head meta title style body section footer h1 h2 h3 p pre b strong span div ul li dl dt dd \
                    table thead tr th td figure figcaption svg line path rect text";
    for tag in page.split('<').skip(1).map(|rest| rest.split_once('>').unwrap().0) {
        let name = tag.trim_start_matches('/').split(' ').next().unwrap();
        assert!(elements.split(' ').any(|known| known == name), "<{tag}>");
        let outside_quotes = String::from_iter(tag.split('"').step_by(2));
        assert!([" on", "href", "src", "style="].iter().all(|word| !outside_quotes.contains(word)), "<{tag}>");
    }
    assert!(["url(", "@import", "NaN"].iter().all(|word| !page.contains(word)));
}

#[test]
fn each_sort_of_file_of_each_release_opens_with_its_verdict_first() {
    let cases = [
        ("schema1-check.json", "Verdict: fail. It failed instructions on", "is miscounted"),
        ("schema1-soak.json", "Verdict: pass. No check failed.", "Clock (GHz) of each core, estimated"),
        ("schema1-stat.json", "Verdict: measured.", "branches"),
        ("schema1-watch.json", "== Watch in", "Histogram of"),
        ("v1-watch.pmc", "== Watch in", "Histogram of"),
        ("v2-latency.pmc", "== Watch in", "Histogram of wake-up latency"),
        ("v1-simulated-core-i7-920.pmc", "== Recording in", "Clock (GHz) of the machine"),
        ("v2-sensors.pmc", "Verdict: critical. 3 episodes of thermal_throttle", "Temperature (°C) of the machine"),
    ];
    for (name, opening, evidence) in cases {
        let text = run(&format!("$P report {}", fixture(name))).with_status(0).out;
        let head = words(text.split("\n\n").next().unwrap());
        assert!(head.contains(opening) && head.contains("Verdict: "), "{text}");
        let page = run(&format!("$P report --format html {}", fixture(name))).with_status(0).out;
        assert!(page.find("class=\"verdict ").unwrap() < page.rfind(evidence).expect(name), "{page}");
        assert_inert(&page);
    }
}

#[test]
fn a_new_soak_is_drawn_over_time_and_reads_as_it_was_printed() {
    let folder = folder();
    run_in(&folder, "$P check --soak 2 -C 0 --format json > soak.json; $P report soak.json -o page.html")
        .with_status(0);
    let page = run_in(&folder, "cat page.html").out;
    assert!(page.contains("Clock (GHz) of each core, over time") && page.contains("<title>core 0 (cpu0"), "{page}");
    assert!(run_in(&folder, "$P report soak.json").out.contains("A soak of 2.00 s, half of compute"));
}

#[test]
fn a_folder_of_recordings_is_one_result_whose_verdict_owns_up_to_holes_and_unread_files() {
    let folder = folder();
    let make = format!("$P record --dir d -n 2 -d 0.05 && cp {} d", fixture("v2-tasks.pmc"));
    let text = words(&run_in(&folder, &format!("{make} && $P report d")).with_status(0).out);
    let (verdict, _) = text.split_once(" in between.").expect(&text);
    assert!(verdict.starts_with("== Recording in d Verdict: ") && text.contains(": 3 samples"), "{text}");
    let text = words(&run_in(&folder, "echo junk > d/bad.pmc; $P report d").with_status(3).out);
    assert!(text.contains("some of the folder could not be read") && text.contains("bad.pmc"), "{text}");
    let make = format!("rm d/bad.pmc d/v2-tasks.pmc; cp {} d", fixture("v2-sensors.pmc"));
    let text = words(&run_in(&folder, &format!("{make} && $P report d")).with_status(0).out);
    assert!(text.contains("== Recording in d ((none)) Verdict: critical."), "{text}");
    assert_eq!(text.matches(": 2 samples").count(), 2, "each host has a result of its own: {text}");
}

#[test]
fn a_stored_comparison_reads_as_it_was_printed() {
    let folder = folder();
    let mut slower = stored("stat");
    slower["elapsed_s"] = (3.0 * number(&slower["elapsed_s"])).into();
    fs::write(folder.path().join("slower"), slower.to_string()).unwrap();
    let diff = format!("$P diff {} slower --max-change elapsed_s=+3", fixture("schema1-stat.json"));
    let printed = run_in(&folder, &diff).with_status(1).out;
    let text = run_in(&folder, &format!("{diff} --format json > both; $P report both")).with_status(0).out;
    assert!(text.ends_with(&printed) && text.contains("Verdict: fail. The limit on elapsed_s is +3%."), "{text}");
    let page = run_in(&folder, "$P report both --format html").out;
    assert!(page.contains("elapsed_s (+200.0%)"), "{page}");
    assert_inert(&page);
}

/// Five like soaks, of which `h2` has a slow core, in the folder `rack`.
fn rack() -> tempfile::TempDir {
    let folder = folder();
    fs::create_dir(folder.path().join("rack")).unwrap();
    for name in ["h1", "h2", "h3", "h4", "h5"] {
        let mut soak = stored("soak");
        soak["host"]["name"] = name.into();
        if name == "h2" {
            soak["cores"][1]["metrics"]["ghz"] = json!(2.0);
        }
        fs::write(folder.path().join(format!("rack/{name}.json")), format!("\u{feff}{soak:#}\r\n")).unwrap();
    }
    folder
}

#[test]
fn a_rack_gets_one_verdict_and_a_file_that_cannot_be_read_keeps_it_from_passing() {
    let folder = rack();
    let text = words(&run_in(&folder, "$P report rack rack/h1.json").with_status(0).out);
    let verdict = "Verdict: pass. 5 of 5 hosts passed. Unlike the rest: h2.";
    assert!(text.contains(verdict) && text.contains("Soak of h2") && !text.contains("h1"), "{text}");
    let text = words(&run_in(&folder, ": > rack/h6.json; $P report rack/*").with_status(3).out);
    assert!(text.contains("Verdict: unknown. 1 of 6 hosts gave no result: rack/h6.json."), "{text}");
    let page = run_in(&folder, "$P report rack --format html").out;
    assert!(page.contains("Clock (GHz) of each core, by host") && page.contains("dots flagged"), "{page}");
}

#[test]
fn a_rack_that_broke_a_limit_fails_in_its_report_too() {
    let folder = rack();
    let limits = json!([{"key": "ghz", "limit_pct": 5.0, "direction": "either"}]);
    let mut hosts = Vec::new();
    for name in ["h1", "h2", "h3", "h4", "h5"] {
        let path = folder.path().join(format!("rack/{name}.json"));
        let mut soak: Value = fs::read_to_string(&path).unwrap().trim_start_matches('\u{feff}').parse().unwrap();
        hosts.push(json!({"host": name, "result": soak}));
        soak["limits"] = limits.clone();
        fs::write(path, soak.to_string()).unwrap();
    }
    fs::write(folder.path().join("whole"), json!({"schema": 2, "hosts": hosts, "limits": limits}).to_string()).unwrap();
    for name in ["rack", "whole"] {
        let text = words(&run_in(&folder, &format!("$P report {name}")).with_status(0).out);
        assert!(text.contains("Verdict: fail. 1 of 5 hosts failed: h2."), "{text}");
        assert!(text.contains("Soak of h2 Verdict: fail."), "{text}");
    }
}

#[test]
fn a_loop_that_other_tasks_slowed_does_not_blame_its_host() {
    let folder = rack();
    let mut soak = stored("soak");
    soak["packages"][0]["metrics"]["loop_gbs"] = (0.5 * number(&soak["packages"][0]["metrics"]["loop_gbs"])).into();
    for (memory_check, is_named) in [("pass", true), ("warn", false)] {
        soak["checks"][1]["status"] = memory_check.into();
        fs::write(folder.path().join("rack/busy.json"), soak.to_string()).unwrap();
        let text = words(&run_in(&folder, "$P report rack").with_status(0).out);
        assert_eq!(text.contains("GB/s in the memory loop"), is_named, "{text}");
    }
}

#[test]
fn bad_input_is_named_and_no_result_is_overwritten() {
    let folder = rack();
    assert!(run_in(&folder, "$P report absent -o page.html").with_status(2).err.contains("absent"));
    assert!(!folder.path().join("page.html").exists());
    assert!(run_in(&folder, "$P report -o rack/*.json").with_status(2).err.contains("is a recording or a result"));
    let many = run_in(&folder, "$P diff rack/* --format json > many; $P report many").with_status(2);
    assert!(many.err.contains("a diff of many files: name those files"), "{many:?}");
    assert!(run_in(&folder, "$P report rack -o many").with_status(2).err.contains("is a recording or a result"));
    run_in(&folder, "$P report rack -o page.html && $P report rack -o page.html").with_status(0);
    let cut = format!("head -c -40 {} > cut; $P report cut", fixture("v2-watch.pmc"));
    let text = run_in(&folder, &cut).out;
    assert!(!text.contains("Verdict: pass") && !text.contains("Verdict: exclusive"), "{text}");
}

/// Replaces every name and sentence, and leaves the words that the format fixes.
fn poison(value: &mut Value, hostile: &str) {
    let free_text = "name text evidence processor kernel cmdline bios command thread fix cause unit product serial slot part file note";
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| poison(item, hostile)),
        Value::Object(fields) => {
            let is_part_of_spike = fields.contains_key("us");
            for (key, value) in fields {
                if value.is_string()
                    && free_text.split(' ').any(|own| own == key)
                    && !(is_part_of_spike && key == "cause")
                {
                    *value = hostile.into();
                }
                poison(value, hostile);
            }
        }
        _ => {}
    }
}

#[test]
fn hostile_names_stay_text() {
    let hostile = "</title></svg><script>alert(1)</script>\" onload=\"x'<img src=x>&amp;\u{1b}[2J\u{202e}";
    let folder = folder();
    let mut latest_watch = run(&format!("$P replay --format json {}", fixture("v2-latency.pmc"))).json();
    latest_watch["chains"] = json!([{"threads": [hostile], "time": latest_watch["cpus"][0]["latency"]}]);
    let thread = &mut latest_watch["cpus"][0]["threads"][0];
    (thread["policy"], thread["priority"], thread["missed_cycles"]) = (hostile.into(), 87.into(), 4321.into());
    let stack = json!({"task": hostile, "tid": 7, "taken_at": "timer", "kernel": [hostile], "user": ["spin_forever"]});
    latest_watch["cpus"][0]["spikes"][0]["stack"] = json!({"holder": stack});
    let comparison = run("$P stat -r 2 --format json -o /dev/stdout --vs true -- true").json();
    let mut results = vec![latest_watch, comparison, stored("watch"), stored("stat"), stored("check")];
    for ghz in [3.0, 3.01, 3.02, 2.0] {
        let mut soak = stored("soak");
        soak["cores"][0]["metrics"]["ghz"] = ghz.into();
        soak["host"]["inventory"] = json!({"product": "", "serial": "", "modules": [{"slot": "", "part": ""}]});
        results.push(soak);
    }
    results.push(json!({"schema": 2, "host": hostile, "error": hostile}));
    for (index, mut result) in results.into_iter().enumerate() {
        poison(&mut result, hostile);
        fs::write(folder.path().join(format!("<img src=x onerror=y>\u{1b}{index}.json")), result.to_string()).unwrap();
    }
    let [page, text] =
        ["html", "table"].map(|format| run_in(&folder, &format!("$P report . --format {format}")).with_status(0).out);
    assert_inert(&page);
    assert!(
        page.contains("&lt;script&gt;alert(1)&lt;/script&gt;&quot; onload=&quot;x'&lt;img src=x&gt;&amp;amp;?[2J?")
    );
    for shown in ["Chains", "87", "4321", "spin_forever"] {
        assert!(page.contains(shown) && text.contains(shown), "{shown}");
    }
    assert!(!page.contains(['\u{1b}', '\u{202e}']) && !text.contains(['\u{1b}', '\u{202e}']));
}
