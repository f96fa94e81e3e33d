//! Recordings as users hand them over: old, joined, gzipped or piped.

use crate::common::*;
use serde_json::Value;
use std::{io::Write, process::Stdio};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// A row with its marks as schema 1 had them, which listed the marked keys in `estimated` and `partial`.
fn with_marks_of_schema_1(row: &Value, pinned: &Value) -> Value {
    let mut row = row.clone();
    // That release did not see that a share of time depends on the scaling.
    for key in ["busy_pct", "smt_pct"] {
        let was_scaled = pinned["marks"][key][0] == "scaled";
        if let Some(Value::Array(marks)) = row.pointer_mut(&format!("/marks/{key}")) {
            marks.retain(|mark| was_scaled || mark != "scaled");
        }
    }
    for (list, ids) in [("estimated", &["scaled", "estimated"][..]), ("partial", &["partial"])] {
        let is_listed =
            |marks: &Value| marks.as_array().unwrap().iter().any(|mark| ids.contains(&mark.as_str().unwrap()));
        let marked = row["marks"].as_object().into_iter().flatten().filter(|(_, marks)| is_listed(marks));
        row[list] = marked.map(|(key, _)| key.clone()).collect();
    }
    row
}

/// The bins of a histogram, added up into those of `pinned`, which may be coarser.
fn in_bins_of(pinned: &[Value], histogram: &Value) -> Value {
    let mut bins = histogram.as_array().unwrap().iter();
    let add_up = |edge: &Value| {
        let mut count = 0;
        for bin in bins.by_ref() {
            count += bin["count"].as_u64().unwrap();
            if bin["below_us"].as_f64() == edge.as_f64() {
                break;
            }
        }
        serde_json::json!({ "below_us": edge, "count": count })
    };
    pinned.iter().map(|bin| &bin["below_us"]).map(add_up).collect()
}

/// Every number of `expected` is in `found` at the same place. Sentences may be reworded, and fields added.
fn assert_same_figures(expected: &Value, found: &Value, place: &str) {
    match expected {
        Value::Object(fields) => {
            let has_marks = fields.contains_key("estimated");
            let found = if has_marks { &with_marks_of_schema_1(found, expected) } else { found };
            for (name, value) in fields {
                let value = if name == "schema" { &2.into() } else { value };
                let own = match value {
                    Value::Array(bins) if name.ends_with("histogram") => &in_bins_of(bins, &found["histogram"]),
                    _ => &found[name],
                };
                assert_same_figures(value, own, &format!("{place}.{name}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(found.as_array().map(Vec::len), Some(items.len()), "{place}");
            for (index, item) in items.iter().enumerate() {
                assert_same_figures(item, &found[index], &format!("{place}[{index}]"));
            }
        }
        Value::Number(_) => {
            let is_near = |found: f64| (found - number(expected)).abs() <= 1e-9 * number(expected).abs();
            assert!(found.as_f64().is_some_and(is_near), "{place}: {found}, and it was {expected}");
        }
        _ => assert_eq!(found, expected, "{place}"),
    }
}

/// The `.json` is what the format's release printed for the recording, less the findings, the audit and the sentences.
fn assert_replays_as_released(name: &str) {
    let expected = std::fs::read_to_string(format!("{FIXTURES}/{name}.json")).unwrap();
    let found = run(&format!("$P replay {FIXTURES}/{name}.pmc --format json")).lines();
    assert_same_figures(&serde_json::from_str(&expected).unwrap(), &found.into(), name);
}

#[test]
fn format_1_gives_the_figures_that_its_release_gave() {
    for name in ["v1-simulated-core-i7-920", "v1-tasks", "v1-watch"] {
        assert_replays_as_released(name);
    }
}

/// The last four were recorded on an emulated Skylake-SP, and hold what format 1 could not.
#[test]
fn format_2_gives_the_figures_that_its_release_gave() {
    for name in ["simulated-core-i7-920", "tasks", "watch", "sensors", "processes", "latency", "capped"] {
        assert_replays_as_released(&format!("v2-{name}"));
    }
}

#[test]
fn joined_recordings_of_either_format_are_each_read_by_their_own_context() {
    let folder = folder();
    run_in(&folder, &format!("cp {FIXTURES}/v1-simulated-core-i7-920.pmc a; cp {FIXTURES}/v1-tasks.pmc b"));
    run_in(&folder, "$P record -o c -n 2 -d 0.02 -m 'x = 7'; $P record -o d -n 1 -d 0.02 -m 'y = 8'");
    let apart = run_in(&folder, "for f in a b c d a; do $P replay $f --format json; done").lines();
    let joined = run_in(&folder, "cat a b c d a > all; $P replay all --format json").with_status(0);
    assert_eq!(joined.lines(), apart);
    assert!(!joined.err.contains("damaged"), "{}", joined.err);
    assert!(run_in(&folder, "cat c d > cd; $P replay cd --format csv").err.contains("columns change"));
}

#[test]
fn each_of_several_joined_watches_is_reported() {
    let line =
        format!("cd {FIXTURES}; cat v1-tasks.pmc v1-watch.pmc v1-watch.pmc | $P replay /dev/stdin --format json");
    let outcome = run(&line).with_status(1);
    let apart =
        run(&format!("for name in tasks watch watch; do $P replay {FIXTURES}/v1-$name.pmc --format json; done"));
    assert_eq!(outcome.lines(), apart.lines());
}

#[test]
fn a_joined_recording_that_was_cut_at_its_start_is_not_overlooked() {
    let line = format!("cd {FIXTURES}; (head -c 40 v1-watch.pmc; cat v1-watch.pmc) | $P replay /dev/stdin -b");
    assert!(run(&line).err.contains("a watch of which no frame can be read"));
}

#[test]
fn gzipped_recordings_and_pipes_open() {
    let folder = folder();
    run_in(&folder, &format!("cp {FIXTURES}/v1-simulated-core-i7-920.pmc r; gzip -k r"));
    let plain = run_in(&folder, "$P replay r --format json").lines();
    for line in ["$P replay r.gz", "cat r | $P replay /dev/stdin", "cat r.gz | $P replay /dev/stdin"] {
        assert_eq!(run_in(&folder, &format!("{line} --format json")).with_status(0).lines(), plain, "{line}");
    }
    let compared = run_in(&folder, "cat r | $P diff r.gz /dev/stdin --format json").with_status(0).json();
    assert_eq!(find(&compared["metrics"], "key", "ipc")["change_pct"], 0.0);
    let cut = run_in(&folder, "head -c -60 r.gz > cut; $P replay cut --format json").with_status(0);
    assert_eq!(cut.lines(), plain[..2]);
    assert!(cut.err.contains("could not be read to its end"), "{}", cut.err);
    assert!(run("echo text | gzip | $P replay /dev/stdin").with_status(2).err.contains("not a pmctop recording"));
}

#[test]
fn a_recording_outlives_the_reader_of_its_output() {
    let folder = folder();
    run_in(&folder, "$P record -o r -b -d 0.02 -n 10 | true");
    assert_eq!(run_in(&folder, "$P replay r --format json").lines().len(), 10);
    let full = run_in(&folder, "$P record -o s -b -d 0.02 -n 3 > /dev/full").with_status(2);
    assert!(full.err.contains("No space left"), "{}", full.err);
    assert_eq!(run_in(&folder, "$P replay s --format json").lines().len(), 3);
}

#[test]
fn a_banner_hides_no_recording_and_a_copy_of_one_counts_once() {
    let folder = folder();
    run_in(&folder, &format!("cp {FIXTURES}/v2-tasks.pmc r; gzip -k r; (echo Welcome; cat r) > greeted"));
    let compared = run_in(&folder, "$P diff greeted r r.gz --format json").with_status(0).json();
    assert_eq!(compared["duplicates"].as_array().unwrap().len(), 2, "{compared}");
}

#[test]
fn no_output_replaces_a_recording_unless_forced() {
    let folder = folder();
    run_in(&folder, &format!("cp {FIXTURES}/v2-watch.pmc w; cp w r; cp w kept; gzip -k r; ln -s r soft; ln r hard"));
    for name in ["r", "r.gz", "soft", "hard"] {
        for line in ["stat -o $F -- touch ran", "watch -C 0 -o $F -- touch ran", "replay w --trace $F", "record -o $F"]
        {
            let refused = run_in(&folder, &format!("F={name}; $P {line}")).with_status(2);
            assert!(refused.err.contains("--force"), "{refused:?}");
        }
    }
    for line in [
        "replay r --trace soft --force",
        "watch -C 0 -o soft --record hard --force -- touch ran",
        "watch -C 0 -o new --record ./new -- touch ran",
        "watch -C 0 --record r --force -- touch ran >> r",
        "record -o r --force -b >> r",
    ] {
        run_in(&folder, &format!("$P {line}")).with_status(2);
    }
    run_in(&folder, "cmp r kept && zcat r.gz | cmp - kept && test ! -e ran -a ! -e new").with_status(0);
    run_in(&folder, "$P stat -o soft --force -- true && test -L soft && grep -q elapsed r").with_status(0);
    run_in(&folder, "$P replay w --trace kept --force && grep -q traceEvents kept").with_status(0);
}

#[test]
fn an_earlier_result_stays_until_the_new_one_is_whole() {
    let folder = folder();
    run_in(&folder, "echo earlier > result; chmod 640 result; $P stat -o result -- ./absent").with_status(127);
    let full = run_in(&folder, "ulimit -f 1; $P stat --format json -o result -- true").with_status(2);
    assert!(full.err.contains("elapsed_s") && full.err.contains("cannot write result"), "{full:?}");
    assert_eq!(run_in(&folder, "cat result; ls -A").out, "earlier\nresult\n");
    let replaced = run_in(&folder, "$P stat -o result -- true; grep -c earlier result; stat -c %a result");
    assert_eq!(replaced.out, "0\n640\n");
    assert!(run_in(&folder, "$P stat -o /dev/stdout -- echo own > log; cat log").out.starts_with("own\n"));
}

#[test]
fn only_its_owner_can_read_a_recording() {
    let line = "umask 022; echo > old; echo > target; ln -s target link
                for file in new old link; do $P record -o $file --force -n 1 -d 0.02; done; stat -c %a new old target";
    assert_eq!(run_in(&folder(), line).out, "600\n600\n600\n");
}

#[test]
fn each_report_is_printed_while_the_pipe_is_still_open() {
    for (name, packer) in [("v2-tasks", "cat"), ("v1-tasks", "gzip"), ("v2-watch", "cat")] {
        let (folder, file) = (folder(), format!("{FIXTURES}/{name}.pmc"));
        let expected = run(&format!("$P replay {file} --format json"));
        let mut command = shell("TMPDIR=/nonexistent exec $P replay /dev/stdin --format json > out");
        let mut replay = command.current_dir(&folder).stdin(Stdio::piped()).spawn().unwrap();
        let bytes = shell(&format!("{packer} < {file}")).output().unwrap().stdout;
        replay.stdin.as_ref().unwrap().write_all(&bytes).unwrap();
        eventually("every report", || (run_in(&folder, "cat out").out == expected.out).then_some(()));
        assert_eq!(replay.wait().unwrap().code(), Some(expected.status));
    }
}

#[test]
fn the_screen_replays_a_gzipped_pipe() {
    let line = format!("(echo Welcome; cat {FIXTURES}/v2-tasks.pmc) | gzip | $P replay /dev/stdin --view tasks");
    let mut terminal = pty::Terminal::start(&line);
    terminal.expect("spin");
    terminal.press("q");
    assert_eq!(terminal.status(), 0);
}
