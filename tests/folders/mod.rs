//! `record --dir`, and the replay of a folder.

use crate::common::*;
use serde_json::Value;
use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

fn times(reports: &[Value]) -> Vec<&str> {
    reports.iter().map(|report| report["time"].as_str().unwrap()).collect()
}

/// A frame of a kind that no release has yet.
fn unknown_frame() -> Vec<u8> {
    let mut frame = [&[0xf7, 0x9c, 99][..], &3_u32.to_le_bytes(), &crc32fast::hash(b"new").to_le_bytes()].concat();
    frame.extend((crc32fast::hash(&frame) as u16).to_le_bytes());
    [&frame[..], b"new"].concat()
}

#[test]
fn a_folder_opens_with_files_of_both_formats_and_of_a_newer_release() {
    let folder = folder();
    let live = run_in(&folder, "$P record --dir d -n 3 -d 0.05 --format json").with_status(0).lines();
    let read = |name| fs::read(format!("{FIXTURES}/{name}.pmc")).unwrap();
    let (one, two, grown) = (read("v1-tasks"), read("v2-processes"), read("v2-sensors"));
    let files = [
        ("z.pmc", one),
        ("y.pmc", [&grown[..10], &unknown_frame(), &grown[10..], &unknown_frame()].concat()),
        ("format-3.pmc", [&two[..8], &[3, 0], &two[10..]].concat()),
        ("x.pmc", two),
        ("empty.pmc", Vec::new()),
    ];
    let mut expected = live;
    for (name, bytes) in files {
        fs::write(folder.path().join("d").join(name), bytes).unwrap();
        expected.extend(run_in(&folder, &format!("$P replay d/{name} --format json")).lines());
    }
    let replayed = run_in(&folder, "gzip d/x.pmc; mkfifo d/pipe.pmc; $P replay d --format json").with_status(0);
    let mut reports = replayed.lines();
    assert!(replayed.err.contains("format-3.pmc") && replayed.err.contains("use a newer pmctop"), "{}", replayed.err);
    // A finding that lasts is followed from file to file.
    for report in expected.iter_mut().chain(&mut reports) {
        report["findings"].take();
    }
    assert_eq!(expected.len(), 3 + 1 + 2 + 2);
    expected.sort_by_key(|report| report["time"].to_string());
    assert_eq!(times(&reports), times(&expected));
    assert!(reports == expected);

    let summary = run_in(&folder, "$P replay d --summary --format json").with_status(0).json();
    assert_eq!(summary["samples"], reports.len());
    assert_eq!(find(&summary["episodes"], "id", "thermal_throttle")["tasks"][0]["name"], "hot");
    assert!(summary["left_out"].to_string().contains("format-3.pmc"), "{summary}");
    let of_watch = run(&format!("$P replay {FIXTURES}/v2-latency.pmc --summary")).with_status(0);
    assert!(of_watch.out.contains("in what was read") && of_watch.err.contains("holds a watch"), "{of_watch:?}");
    // A time within a hole has only that.
    let hole = find(&summary["episodes"], "id", "hole");
    let within = "$P replay d --from '2026-12-27 03:00' --to 03:20";
    let chosen = run_in(&folder, &format!("{within} --summary --format json")).with_status(0).json();
    assert_eq!(chosen["episodes"], Value::from([hole.clone()]));
    let before = run_in(&folder, "$P replay d --from 2001-01-01T00:00:00Z --summary --format json").json();
    assert_eq!(find(&before["episodes"], "from", "2001-01-01T00:00:00.000Z")["to"], summary["from"]);
    assert!(run_in(&folder, &format!("{within} -b")).with_status(2).err.contains("no sample that ends at these times"));
}

#[test]
fn a_growing_folder_is_private_has_one_recorder_and_is_followed_and_cut_by_time() {
    let folder = folder();
    let series = folder.path().join("new/d");
    let flags = format!("--dir {} -d 0.05", series.display());
    let recorder = Job::start(&format!("$P record {flags} --keep 1h"));
    let file = eventually("a file", || {
        fs::read_dir(&series).ok()?.flatten().map(|entry| entry.path()).find(|path| path.extension().is_some())
    });
    assert_eq!([&series, &file].map(|path| path.metadata().unwrap().permissions().mode() & 0o777), [0o700, 0o600]);
    assert!(run(&format!("$P record {flags}")).with_status(2).err.contains("already recording"));

    let mut follower = Job::start(&format!("$P replay {} --follow --format json", series.display()));
    let mut followed = BufReader::new(follower.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let first = followed.next().unwrap();
    drop(recorder);
    run(&format!("$P record {flags} -n 5")).with_status(0);
    let all = run(&format!("$P replay {} --format json", series.display())).with_status(0);
    assert!([first].into_iter().chain(followed).take(all.lines().len()).eq(all.out.lines()));

    let reports = all.lines();
    let last = &times(&reports)[reports.len() - 5..];
    let chosen = run(&format!("$P replay {} --format json --from {} --to {}", series.display(), last[1], last[3]));
    assert_eq!(times(&chosen.lines()), last[1..4]);
}

#[test]
fn the_samples_that_a_choice_of_times_passes_over_are_no_break() {
    let folder = folder();
    run_in(&folder, &format!("cat {FIXTURES}/v2-processes.pmc {FIXTURES}/v2-sensors.pmc > a; cat a a > twice"));
    let first = run_in(&folder, "$P replay a --format json").lines().remove(0);
    let chosen = format!("$P replay twice --format json --from {0} --to {0}", first["time"]);
    let printed = run_in(&folder, &chosen).with_status(0);
    assert_eq!(times(&printed.lines()).len(), 2);
    assert!(!printed.err.contains("goes back"), "{printed:?}");
    let summary = run_in(&folder, &format!("{chosen} --summary")).with_status(0).json();
    assert!(summary["samples"] == 2 && !summary.to_string().contains("overlap"), "{summary}");
}

#[test]
fn a_single_file_stops_at_its_size() {
    let folder = folder();
    let outcome = run_in(&folder, "$P record -o r -d 0.001 -p $$ --max-size 32k").with_status(0);
    assert!(outcome.err.contains("has reached --max-size"), "{outcome:?}");
    assert!((24_000..=32_000).contains(&folder.path().join("r").metadata().unwrap().len()));
}

#[test]
fn the_unit_records_where_a_replay_looks() {
    let unit = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/pmctop-record.service")).unwrap();
    let flags = unit.lines().find_map(|line| line.strip_prefix("ExecStart=/usr/bin/pmctop ")).unwrap();
    let default = flags.split(' ').skip_while(|word| *word != "--dir").nth(1).unwrap();
    assert!(run("$P replay --help").out.contains(default));
    let flags = flags.replace(default, "d").replace("$PMCTOP_RECORD_FLAGS", "--keep 30d --delay 0.05");
    let line = format!("$P {flags} -n 1 --format json && $P replay d --format json");
    let reports = run_in(&folder(), &line).with_status(0).lines();
    assert_eq!(times(&reports)[0], times(&reports)[1]);
}
