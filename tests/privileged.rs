//! What needs root, and two CPUs.
#![cfg(test)]

mod common;
mod kills;
mod probes;
mod profile;

use common::{pty::Terminal, *};
use nix::sys::signal::Signal;
use std::os::unix::fs::PermissionsExt;

const AS_NOBODY: &str = "setpriv --reuid 65534 --regid 65534 --clear-groups";

fn spinner() -> Job {
    let job = Job::start("taskset -c 1 sh -c 'while :; do :; done'");
    eventually("the spinner", || {
        run(&format!("grep -x sh /proc/{0}/comm && grep -P 'list:\\t1$' /proc/{0}/status", job.pid()))
            .status
            .eq(&0)
            .then_some(())
    });
    job
}

/// With a copy of pmctop that anyone can run.
fn public_folder() -> tempfile::TempDir {
    let folder = folder();
    std::fs::set_permissions(&folder, std::fs::Permissions::from_mode(0o755)).unwrap();
    run_in(&folder, "cp $P pmctop").with_status(0);
    folder
}

#[test]
#[ignore = "needs root"]
fn a_gate_names_an_intruder_that_has_exited_and_replays_the_same() {
    let (spinner, folder) = (spinner(), folder());
    let line = format!(
        "cp /bin/true =visitor; $P watch -C 1 -p {} --max-intrusions 0 --record r --format json & until [ -s r ]; do sleep 0.05; done
         for visit in 1 2 3; do taskset -c 1 ./=visitor; done; kill -TERM $!; wait $!",
        spinner.pid()
    );
    let live = run_in(&folder, &line).with_status(1);
    let cpu = &live.json()["cpus"][0];
    assert_eq!(
        (&cpu["verdict"], &find(&cpu["intruders"], "name", "=visitor")["tasks"]),
        (&"disturbed".into(), &3.into())
    );
    assert_eq!(run_in(&folder, "$P replay r --format json").with_status(1).out, live.out);
    assert!(run_in(&folder, "$P replay r --format csv").out.contains(",intruder,'=visitor,"));
}

#[test]
#[ignore = "needs root"]
fn a_command_and_its_children_are_the_workload() {
    let report = run("$P watch -C 1 --format json -- sh -c 'for n in 1 2 3; do sleep 0.05; done; grep -q \"list:.1$\" /proc/self/status'").with_status(0).json();
    assert!(
        report["ended"].as_str().unwrap().contains("status: 0") && number(&report["cpus"][0]["sleeps"]["count"]) >= 3.0
    );
    assert!(
        report["cpus"][0]["intruders"].as_array().unwrap().iter().all(|intruder| intruder["name"] != "sleep"),
        "{report}"
    );
}

#[test]
#[ignore = "needs root"]
fn a_loss_with_no_switch_after_it_is_reported() {
    let folder = folder();
    let job = Job::start(&format!("$P watch -C 1 --format json --record {}/r", folder.path().display()));
    eventually("the watch", || folder.path().join("r").exists().then_some(()));
    signal(job.pid(), Signal::SIGSTOP);
    run("taskset -c 1 perf bench sched pipe -l 100000").with_status(0);
    [Signal::SIGTERM, Signal::SIGCONT].into_iter().for_each(|sent| signal(job.pid(), sent));
    let report = job.output().json();
    assert!(
        number(&report["cpus"][0]["lost_records"]) > 0.0 && report["cpus"][0]["verdict"] != "exclusive",
        "{report}"
    );
}

#[test]
#[ignore = "needs root"]
fn in_a_pid_namespace_an_outside_spinner_is_not_idle_time() {
    let _spinner = spinner();
    let cpu = &run("unshare --pid --fork --mount-proc $P watch -C 1 --for 0.5 --format json").json()["cpus"][0];
    assert!(cpu["verdict"] != "exclusive" && cpu["idle"]["total_us"].as_f64().unwrap_or(0.0) == 0.0, "{cpu}");
}

#[test]
#[ignore = "needs root"]
fn the_screen_watches_and_leaves_the_report() {
    let _spinner = spinner();
    let mut terminal = Terminal::start("exec $P -C 1 -d 0.1");
    terminal.expect("cpu1");
    terminal.press("5");
    terminal.expect(" sh ");
    terminal.press("1Gw");
    terminal.expect("preemptions");
    terminal.press("q");
    assert!(terminal.status() == 0 && terminal.is_as_found());
    assert!(String::from_utf8_lossy(&terminal.received).contains("It ended because you quit"));
}

#[test]
#[ignore = "needs root, and perf_event_paranoid above 0"]
fn nobody_gets_a_reduced_monitor_and_a_clear_refusal() {
    let folder = public_folder();
    let outcome = run_in(&folder, &format!("{AS_NOBODY} ./pmctop -n 2 -d 0.05 --format json")).with_status(0);
    assert!(
        outcome.json()["source"] == "procfs" && outcome.err.lines().count() == 1 && outcome.err.contains("sudo"),
        "{outcome:?}"
    );
    assert!(run_in(&folder, &format!("{AS_NOBODY} ./pmctop watch -C 1 --for 1")).with_status(3).err.contains("sudo"));
}

#[test]
#[ignore = "needs root"]
fn a_started_command_gets_none_of_our_privilege() {
    let folder = public_folder();
    let ambient = format!("{AS_NOBODY} --inh-caps +perfmon --ambient-caps +perfmon");
    for start in [ambient, format!("setcap cap_perfmon+ep pmctop && {AS_NOBODY}")] {
        let out = run_in(
            &folder,
            &format!(
                "{start} ./pmctop stat -- sh -c 'grep -E \"Cap(Prm|Eff|Amb)\" /proc/self/status; ls -l /proc/self/fd'"
            ),
        )
        .with_status(0)
        .out;
        assert!(out.matches("0000000000000000").count() == 3 && !out.contains("perf_event"), "{out}");
    }
}

#[test]
#[ignore = "needs root"]
fn it_runs_with_files_of_proc_and_sys_missing() {
    let blank = |file| format!("mount --bind /dev/null /proc/{file}");
    let hidden = [
        "mount -t tmpfs none /sys".into(),
        "mount -t tmpfs none /proc/sys".into(),
        blank("interrupts"),
        blank("cpuinfo"),
        blank("softirqs"),
    ]
    .join(" && ");
    let within =
        |mounts: &str, command| run(&format!("unshare --mount sh -c '{mounts} && $P {command} --format json'"));
    let cpu = &within(&hidden, "-n 1 -d 0.1").with_status(0).json()["cpus"][1];
    assert!(
        cpu["metrics"]["idle_pct"].is_number()
            && cpu["metrics"]["ctx_per_s"].is_number()
            && cpu["metrics"]["irq_per_s"].is_null(),
        "{cpu}"
    );
    assert!(
        within(&hidden, "watch -C 1 --for 0.1 --max-irq-rate 9").with_status(3).json()["cpus"][0]["irq_per_s"]
            .is_null()
    );
    assert!(within(&blank("stat"), "-n 1 -d 0.1").with_status(0).json()["system"]["metrics"]["idle_pct"].is_null());
}

#[test]
#[ignore = "needs root and OpenSSH"]
fn it_exits_when_an_ssh_client_is_killed() {
    let (folder, port) = (folder(), free_port());
    let path = folder.path().display();
    run_in(&folder, "mkdir -p /run/sshd; for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done")
        .with_status(0);
    let options = format!(
        "-oListenAddress=127.0.0.1 -oAuthorizedKeysFile={path}/user.pub -oStrictModes=no -oPasswordAuthentication=no -oUsePAM=yes -oPidFile=none"
    );
    let _server = Job::start(&format!("/usr/sbin/sshd -D -f /dev/null -p {port} -h {path}/host {options}"));
    eventually("sshd", || std::net::TcpStream::connect(("127.0.0.1", port)).ok());
    // The shell keeps SIGHUP to itself, as sudo can.
    let remote = format!("trap '' HUP; sh -c 'echo \\$\\$ > {path}/pid; exec $P'; true");
    let client = format!(
        "exec ssh -tt -F none -p {port} -i {path}/user -oStrictHostKeyChecking=no -oUserKnownHostsFile={path}/known root@127.0.0.1 \"{remote}\""
    );
    let mut terminal = Terminal::start(&client);
    terminal.expect("busy");
    let pid = run_in(&folder, "cat pid").out.trim().parse().unwrap();
    signal(terminal.pid(), Signal::SIGKILL);
    eventually("the exit", || state_of(pid).is_none_or(|state| state == 'Z').then_some(()));
}

#[test]
#[ignore = "needs root"]
fn lost_records_keep_a_latency_limit_from_passing() {
    // The command stops pmctop while it overflows the rings.
    let command = "kill -STOP $PPID; perf bench sched pipe -l 100000 > /dev/null; kill -CONT $PPID";
    let report =
        run(&format!("$P watch -C 1 --max-latency 1h --format json -- sh -c '{command}'")).with_status(3).json();
    assert!(number(&report["cpus"][0]["lost_tracepoint_records"]) > 0.0);
}

#[test]
#[ignore = "needs root"]
fn a_storm_of_switches_is_sampled_and_with_tasks_counted() {
    let _storm = Job::start("taskset -c 1 perf bench sched pipe -T -l 1000000000");
    let storm = |flags: &str| {
        let line = format!("$P -C 1 -n 3 -d 1 -m 'faults = {{page-faults}}' --group-by name {flags} --format json");
        let report = run(&line).with_status(0).lines().pop().unwrap();
        let is_storm = |group: &&serde_json::Value| group["name"] == "sched-pipe" && number(&group["share_pct"]) > 0.0;
        report["groups"].as_array().unwrap().iter().find(is_storm).cloned()
    };
    let is_estimate = |group: &serde_json::Value| group["marks"]["faults"].to_string().contains("estimated");
    eventually("an estimate", || storm("").filter(is_estimate));
    let counted = storm("--tasks").unwrap();
    assert!(counted["metrics"]["faults"].is_number() && !is_estimate(&counted), "{counted}");
}

#[test]
#[ignore = "needs root"]
fn tasks_are_not_named_from_the_proc_of_another_namespace() {
    for command in ["--group-by name -b -n 1", "-p 1 -b -n 1", "profile -a --for 0.1"] {
        let refused = run(&format!("unshare --pid --fork $P {command}")).with_status(3);
        assert!(refused.err.contains("/proc is that of another pid namespace"), "{command}");
    }
    let recorded = run("unshare --pid --fork $P record -o - -n 1 -d 0.1 | $P replay /dev/stdin --format json").json();
    assert!(recorded["cpus"][0]["metrics"]["busy_pct"].is_number() && recorded["processes"].is_null(), "{recorded}");
}

/// The processes of each report, from a shell that has its own process ids and its own `/proc`.
fn processes_in_namespace(script: &str) -> Vec<serde_json::Value> {
    let folder = public_folder();
    std::fs::write(folder.path().join("script"), format!("spin='while :; do :; done'\n{script}")).unwrap();
    let reports = run_in(&folder, "unshare --pid --fork --mount-proc sh script").with_status(0).lines();
    reports.iter().map(|report| report["processes"].clone()).collect()
}

#[test]
#[ignore = "needs root"]
fn a_process_with_a_reused_id_has_its_own_user_and_command() {
    let reports = processes_in_namespace(
        r#"$P --group-by process -n 8 -d 0.3 --format json >out & monitor=$!
        until test -s out; do sleep 0.05; done
        echo 4999 >/proc/sys/kernel/ns_last_pid; sh -c "$spin" first &
        until grep -q first out; do sleep 0.05; done; kill 5000; wait 5000
        echo 4999 >/proc/sys/kernel/ns_last_pid; setpriv --reuid 65534 sh -c "$spin" second &
        wait $monitor; cat out"#,
    );
    let rows = reports.iter().flat_map(|report| report.as_array().unwrap()).filter(|row| row["pid"] == 5000);
    let owners = Vec::from_iter(rows.filter_map(|row| Some((row["user"] == "root", row["command"].as_str()?))));
    assert_eq!(owners.first(), Some(&(true, "sh -c while :; do :; done first")));
    assert_eq!(owners.last(), Some(&(false, "sh -c while :; do :; done second")));
}

#[test]
#[ignore = "needs root"]
fn a_process_that_hidepid_hides_has_not_exited() {
    let reports = processes_in_namespace(
        r#"mount -o remount,hidepid=2 /proc; sh -c "$spin" &
        rights=+perfmon,+sys_admin
        user="setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps $rights --ambient-caps $rights"
        $user ./pmctop stat -p $! --for 0.1s 2>&1 | grep -q hidepid || exit 1
        $user ./pmctop --tasks -n 1 -d 0.3 --format json"#,
    );
    assert!(find(&reports[0], "name", "(hidden)")["user"].is_null());
}

#[test]
#[ignore = "needs root"]
fn under_sudo_a_new_recording_is_the_callers() {
    let folder = public_folder();
    let record = "SUDO_UID=65534 SUDO_GID=65534 $P record -n 1 -d 0.02 --force -o";
    run_in(&folder, "echo > old; ln old other; echo > target; ln -s target link");
    run_in(&folder, &format!("for file in new old link; do {record} $file; done"));
    assert_eq!(run_in(&folder, "stat -c %u new old other target").out, "65534\n65534\n0\n0\n");
    run_in(&folder, &format!("{AS_NOBODY} ./pmctop replay new")).with_status(0);
}

#[test]
#[ignore = "needs root"]
fn a_capped_watch_holds_no_argument_and_is_not_taken_for_whole() {
    let folder = folder();
    let line = "$P watch -C 1 -d 0.01 --for 3s --record r --max-size 32k --format json -- /bin/sh -c 'sleep 60' s3cret";
    let live = run_in(&folder, line).json();
    assert_eq!(live["cpus"][0]["workload"]["name"], "sh");
    assert_eq!(run_in(&folder, "$P replay r --format json").json(), live);
    let compared = run_in(&folder, "$P diff r r --max-change busy_pct=99 --format json").with_status(3).json();
    assert!(compared["a"]["flaw"].as_str().unwrap().contains("only a part of its watch"), "{compared}");
}

#[test]
#[ignore = "needs root"]
fn a_full_disk_costs_a_watch_its_events_and_not_its_report() {
    for (size, when_to_fill) in [("100M", "sleep 1"), ("64k", "sleep 3")] {
        let folder = folder();
        let script = format!(
            "mount -t tmpfs -o size=256k none disk
             $P watch -C 1 -d 0.01 --record disk/r --max-size {size} --format json -o live -- sh -c '
                 {when_to_fill}; cat /dev/zero > disk/fill; for n in $(seq 200); do sleep 0.002; done'
             $P replay disk/r --format json"
        );
        std::fs::write(folder.path().join("script"), script).unwrap();
        let replayed = run_in(&folder, "mkdir disk; unshare -m sh script");
        assert_eq!(replayed.json()["ended"], "the command ended (exit status: 0)", "{replayed:?}");
        assert_eq!(replayed.json()["duration_s"], run_in(&folder, "cat live").json()["duration_s"]);
        assert!(!replayed.err.contains("damaged") && !replayed.err.contains("cut short"), "{replayed:?}");
    }
}

/// When the command is told to end, it copies the results as they are then, and goes on.
#[test]
#[ignore = "needs root"]
fn after_a_hang_up_the_results_are_written_before_the_command_is_ended() {
    for mode in ["", "-b"] {
        let folder = folder();
        let command =
            "trap '' HUP; trap 'cp r early; cp report early-report' TERM; : > up; while :; do sleep 0.05 & wait; done";
        std::fs::write(folder.path().join("command"), command).unwrap();
        let flags = format!("-C 1 -d 0.1 --record r -o report {mode}");
        let mut terminal =
            Terminal::start(&format!("cd {}; exec $P watch {flags} -- sh command", folder.path().display()));
        terminal.expect("preemption");
        eventually("the command", || folder.path().join("up").exists().then_some(()));
        terminal.hang_up();
        terminal.status();
        // Without a terminal, pmctop may kill the command before it has made its copies.
        let has_copies = run_in(&folder, "test -s early-report").status == 0;
        assert!(has_copies || mode.is_empty());
        let line = if has_copies { "$P replay early -b; cat early-report" } else { "$P replay r -b; cat report" };
        let results = run_in(&folder, line);
        assert_eq!(results.out.matches("It ended because").count(), 2, "{results:?}");
    }
}
