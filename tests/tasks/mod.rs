//! Who runs, as any user can see it.

use crate::common::*;

const SECRET: &str = "password=hunter2";

fn spinner() -> Job {
    let job = Job::start(&format!("sh -c 'while :; do :; done' {SECRET}"));
    // The shell that starts it has `exec` in its own command line.
    let command = || std::fs::read(format!("/proc/{}/cmdline", job.pid())).ok();
    eventually("the spinner", || command().filter(|line| line.starts_with(b"sh\0-c\0while")));
    job
}

#[test]
fn a_process_has_its_owner_and_a_recording_keeps_no_command_line() {
    let (spinner, folder) = (spinner(), folder());
    let live = run_in(&folder, "$P record -o r -n 1 -d 0.3 --group-by process --format json").with_status(0).json();
    let process = find(&live["processes"], "pid", spinner.pid());
    assert_eq!(process["user"], run("id -un || id -u").out.lines().last().unwrap());
    assert!(process["command"].as_str().unwrap().ends_with(SECRET) && process["cgroup"].is_string(), "{process}");
    let share = number(&process["metrics"]["share_pct"]);
    assert!(share > 0.0 && share <= 100.0, "{process}");

    let replayed = run_in(&folder, "$P replay r --group-by user --format json").with_status(0);
    let report = replayed.json();
    assert!(number(&find(&report["groups"], "name", process["user"].clone())["share_pct"]) >= share);
    assert!(!replayed.out.contains(SECRET));
}

#[test]
fn batch_output_follows_no_task_unless_asked_and_a_recording_does() {
    let report = run("$P -n 1 -d 0.05 --format json").with_status(0).json();
    assert!(report.get("processes").is_none() && report.get("groups").is_none());
    let (spinner, folder) = (spinner(), folder());
    run_in(&folder, "$P record -o r -n 1 -d 0.3").with_status(0);
    let replayed = run_in(&folder, "$P replay r --group-by process --format json").with_status(0).json();
    assert_eq!(find(&replayed["processes"], "pid", spinner.pid())["name"], "sh");
}
