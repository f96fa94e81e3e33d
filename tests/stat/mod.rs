//! `stat` on CPUs and on a running process.

use crate::common::*;
use nix::sys::signal::Signal;
use serde_json::Value;

fn stat(folder: &tempfile::TempDir, flags: &str) -> Outcome {
    run_in(folder, &format!("$P stat --format json -o /dev/stdout {flags}"))
}

fn cpu_seconds(result: &Value) -> f64 {
    number(&result["metrics"]["busy_pct"]) / 100.0 * number(&result["elapsed_s"])
}

#[test]
fn cpus_are_counted_for_a_time_or_during_a_command() {
    let folder = folder();
    let _spinner = Job::start("taskset -c 0 sh -c 'while :; do :; done'");
    let timed = stat(&folder, "-C 0 --for 0.3 -r 2").with_status(0).json();
    assert!(number(&timed["spread"]["elapsed_s"]["min"]) >= 0.3 && timed["runs"] == 2, "{timed}");
    assert!(number(&timed["metrics"]["idle_pct"]) < 30.0 && timed["cpus"] == serde_json::json!([0]), "{timed}");
    let during = stat(&folder, "-a -- sh -c 'sleep 0.3; exit 5'").with_status(5).json();
    assert!(number(&during["metrics"]["user_pct"]) > 0.0, "{during}");
    assert_eq!(during["host"]["kernel"], run("uname -r").out.trim());
    assert!(during["host"]["settings"]["smt"].is_string());
    assert!(during["metrics"]["joules"].is_number() != during["missing"]["joules"].is_string());
}

#[test]
fn warm_up_runs_are_made_and_left_out() {
    let folder = folder();
    let result = stat(&folder, "--warmup 2 -r 3 -- sh -c 'test -e log || sleep 2; echo >> log'").with_status(0).json();
    assert_eq!(run_in(&folder, "wc -l < log").out.trim(), "5");
    assert!(result["runs"] == 3 && number(&result["spread"]["elapsed_s"]["max"]) < 2.0, "{result}");
    assert!(stat(&folder, "--warmup 1 -- sh -c 'exit 9'").with_status(9).err.contains("warm-up"));
}

#[test]
fn each_run_reads_a_file_from_where_it_stood() {
    let line = "seq 1000 >input; { read _; $P stat --warmup 1 -r 3 -o /dev/null -- wc -l; } <input";
    assert_eq!(run_in(&folder(), line).with_status(0).out, "999\n".repeat(4));
}

#[test]
fn a_pipe_is_refused_only_if_a_repeated_command_reads_it() {
    let piped = |writer: &str, command: &str| run(&format!("{writer} | {{ $P stat -o /dev/null {command}; }}"));
    for writer in ["seq 30000", "(sleep 0.3; seq 30000)"] {
        let refused = piped(writer, "-r 3 -- wc -l").with_status(2);
        assert!(refused.out == "30000\n" && refused.err.contains("cannot be repeated"), "{}", refused.err);
    }
    piped("yes", "--warmup 1 -- head -c 1").with_status(2);
    assert_eq!(piped("seq 3", "-- wc -l").with_status(0).out, "3\n");
    assert_eq!(piped("true", "-r 2 -- wc -l").with_status(0).out, "0\n0\n");
    // The input is left whole for whoever reads it next.
    assert_eq!(piped("seq 3", "-r 2 -- sleep 0.05 && cat").with_status(0).out, "1\n2\n3\n");
}

#[test]
fn a_process_is_counted_with_the_children_that_it_starts_until_it_exits() {
    let folder = folder();
    // The child runs until it has had a third of a second.
    let child = r#"while read -r _ _ _ _ _ _ _ _ _ _ _ _ _ u s _ < /proc/$$/stat; [ $((u + s)) -lt 33 ]; do :; done"#;
    std::fs::write(folder.path().join("child"), child).unwrap();
    let path = folder.path().display();
    run_in(&folder, "mkfifo go done");
    let parent = Job::start(&format!("sh -c 'cd {path}; read _ < go; sh child; echo > done; sleep 0.5'"));
    let during = stat(&folder, &format!("-p {} -- sh -c 'echo > go; read _ < done'", parent.pid()));
    if during.err.contains("No permission") {
        return assert_eq!(during.status, 3);
    }
    assert!((0.3..0.6).contains(&cpu_seconds(&during.with_status(0).json())));

    let sleeper = Job::start("sleep 2");
    let until_exit = stat(&folder, &format!("-p {}", sleeper.pid())).with_status(0).json();
    assert!(cpu_seconds(&until_exit) < 0.1 && until_exit["pid"] == sleeper.pid(), "{until_exit}");
}

#[test]
fn ctrl_c_ends_an_open_count_well_and_a_timed_one_badly() {
    for (flags, status) in [("-a", 0), ("--for 1h", 130)] {
        let job = Job::start(&format!("$P stat {flags}"));
        let catches_sigint = || {
            let text = std::fs::read_to_string(format!("/proc/{}/status", job.pid())).ok()?;
            let mask = u64::from_str_radix(text.split_once("SigCgt:")?.1.split_whitespace().next()?, 16).ok()?;
            // SIGTERM is caught last, and the shell that becomes pmctop does not catch it.
            (mask >> (libc::SIGTERM - 1) & 1 == 1).then_some(())
        };
        eventually("the handlers", catches_sigint);
        signal(job.pid(), Signal::SIGINT);
        assert!(job.output().with_status(status).err.contains("elapsed"));
    }
}

#[test]
fn two_commands_take_turns_in_mixed_order_and_are_compared() {
    let folder = folder();
    let flags = r#"--warmup 1 --vs 'echo b >> log; sleep 0.2' --max-change elapsed_s=+3 -- sh -c 'echo a >> log'"#;
    let outcome = stat(&folder, flags);
    let (status, difference) = (outcome.status, outcome.json());
    let log = run_in(&folder, "tail -n +3 log | paste -d '' - - | sort | uniq -c | xargs").out;
    assert_eq!(log.trim(), "5 ab 5 ba");
    let elapsed = find(&difference["metrics"], "key", "elapsed_s");
    assert!(number(&elapsed["b"]) >= 0.2 && elapsed["significant"].is_boolean(), "{elapsed}");
    // A long stall of the machine leaves the change in doubt, and the interval then says so.
    let is_shown = elapsed["low_pct"].as_f64().map_or(status == 1, |low| low > 3.0);
    let verdict = difference["limits"][0]["status"].as_str().unwrap();
    assert_eq!((status, verdict), if is_shown { (1, "fail") } else { (3, "unknown") }, "{elapsed}");
}

#[test]
fn a_command_that_fails_in_its_turn_ends_the_comparison_and_passes_no_gate() {
    let folder = folder();
    let fails_third = "--vs 'echo >> log; test $(wc -l < log) -lt 3 || exit 7' --max-change elapsed_s=1e9 -- true";
    let difference = stat(&folder, fails_third).with_status(7).json();
    assert_eq!((&difference["b"]["note"], &difference["limits"][0]["status"]), (&"2 runs".into(), &"unknown".into()));
    assert!(stat(&folder, "--vs false -- true").with_status(1).err.contains("'false' ended with status 1"));
    assert!(stat(&folder, "--vs true --max-change elapsed=3 -- true").with_status(2).err.contains("elapsed_s"));
    stat(&folder, "--max-change elapsed_s=3 -- true").with_status(2);
    stat(&folder, "-a --vs true").with_status(2);
}
