//! `--host` through a real sshd on loopback, with simulated machines behind it.

use crate::common::{pty::Terminal, sshd::Sshd, *};
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use std::{
    fs,
    io::{BufRead, BufReader},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    process::ChildStdout,
};

/// A run without an end, and its JSON as it comes.
struct Running {
    job: Job,
    lines: std::io::Lines<BufReader<ChildStdout>>,
}

impl Running {
    fn start(sshd: &Sshd, command: &str) -> Self {
        let mut job = Job::start(&sshd.line(&format!("{command} --format json")));
        Self { lines: BufReader::new(job.0.stdout.take().unwrap()).lines(), job }
    }

    /// The next line of this host that has this key.
    fn next(&mut self, host: &str, key: &str) -> Value {
        let began = std::time::Instant::now();
        loop {
            let line: Value = serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap();
            if line["host"] == host && line.get(key).is_some() {
                return line;
            }
            assert!(began.elapsed() < PATIENCE, "{host} gave no {key}; the last line is {line}");
        }
    }
}

fn of_host(lines: &[Value], host: &str) -> Vec<Value> {
    lines.iter().filter(|line| line["host"] == host).cloned().collect()
}

/// The pmctop that runs on a host.
fn remote_pmctop(sshd: &Sshd, host: &str) -> u32 {
    let is_pmctop = |pid: &u32| fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|name| name == "pmctop\n");
    eventually("the remote pmctop", || sshd.processes(host).into_iter().find(is_pmctop))
}

fn wait_until_nothing_is_left(sshd: &Sshd, hosts: &[&str]) {
    eventually("the local ssh to end", || sshd.clients().is_empty().then_some(()));
    for host in hosts {
        eventually("the host's processes to end", || sshd.processes(host).is_empty().then_some(()));
        assert_eq!(fs::read_dir(sshd.home(host).join("tmp")).unwrap().count(), 0);
    }
}

/// The one that is shipped, which `scripts/dist x86_64` builds.
fn static_pmctop() -> String {
    let path = std::env::var("PMCTOP_X86").unwrap_or("target/dist/pmctop-x86_64".into());
    fs::canonicalize(&path).unwrap_or_else(|_| panic!("there is no {path}")).display().to_string()
}

#[test]
fn a_recording_goes_to_standard_output_and_makes_no_file() {
    let folder = folder();
    let piped = run_in(&folder, "$P record -o - -n 2 -d 0.05 | $P replay /dev/stdin --format json").with_status(0);
    assert_eq!((piped.lines().len(), fs::read_dir(&folder).unwrap().count()), (2, 0));
    assert!(run("$P record -o - -b").with_status(2).err.contains("would be printed into the recording"));
    Terminal::start("$P record -o -; sleep 60").expect("a recording is not text");
}

#[test]
fn bad_hosts_and_flags_are_refused_before_ssh_runs() {
    let folder = folder();
    run_in(&folder, "printf '#!/bin/sh\\n: >ran\\n' >ssh; chmod +x ssh").with_status(0);
    for (flags, message) in [
        ("--host=-oProxyCommand", "cannot start with '-'"),
        ("--host 'a;b'", "cannot hold ';'"),
        ("--host a,,b", "1 to 255 characters"),
        ("--hosts missing", "cannot read missing"),
        ("--sudo", "add --host or --hosts"),
        ("--host a -m ipcc", "unknown metric"),
        ("--host a --copy", "--copy needs a static pmctop"),
    ] {
        let outcome = run_in(&folder, &format!("PATH=$PWD $P -n 1 {flags}")).with_status(2);
        assert!(outcome.err.contains(message), "{outcome:?}");
    }
    assert!(!folder.path().join("ran").exists());
}

#[test]
#[ignore = "needs root"]
fn each_host_reports_its_own_machine_with_the_local_flags() {
    let sshd = Sshd::start();
    sshd.simulated("zen", "ryzen-5800x");
    sshd.simulated("xeon", "xeon-w5580");
    sshd.configure("xeon", "ProxyJump jump\nRequestTTY force\nRemoteCommand tmux");
    fs::write(sshd.path().join("rack"), "# rack 1\r\nzen\r\n\r\nxeon # behind a jump host\r\n").unwrap();
    fs::write(sshd.path().join("config"), "columns = ['ipc']\n").unwrap();
    let flags = "--hosts rack --config config -n 2 -d 0.2 -C 1-N -m 'twice = 2 * ipc'";
    let lines = sshd.run(&format!("$P {flags} --format json")).with_status(0).lines();
    for (host, machine) in [("zen", "ryzen-5800x"), ("xeon", "xeon-w5580")] {
        let expected: Value =
            serde_json::from_str(&run(&format!("{}/simulate {machine} --expect", lab())).out).unwrap();
        let reports = of_host(&lines, host);
        assert_eq!(reports.len(), 2);
        let cpus = reports[1]["cpus"].as_array().unwrap();
        assert_eq!(cpus.len(), expected["cpus"].as_array().unwrap().len() - 1);
        let ipc = number(&expected["cpus"][1]["metrics"]["ipc"]);
        assert_close(&cpus[0]["metrics"]["twice"], 2.0 * ipc, 0.01);
        assert!(cpus[0]["metrics"].get("ghz").is_none());
    }
    let csv = sshd.run("$P --hosts rack --for 0.2 -d 0.2 --format csv").with_status(0).out;
    let mut first_fields = Vec::from_iter(csv.lines().map(|line| line.split(',').next().unwrap()));
    first_fields.dedup();
    first_fields[1..].sort();
    first_fields.dedup();
    assert_eq!(first_fields, ["host", "xeon", "zen"]);
    wait_until_nothing_is_left(&sshd, &["zen", "xeon"]);
}

#[test]
#[ignore = "needs root"]
fn a_host_that_fails_costs_one_line_with_the_reason() {
    let sshd = Sshd::start();
    sshd.host("good", "printf 'Welcome\\033[2J\\n\\377pmctop 0.1.0'; echo 'tput: no TERM' >&2");
    sshd.down("down");
    sshd.configure("password", "PubkeyAuthentication no");
    sshd.configure("password-jump", "ProxyJump password");
    sshd.configure("unknown", "HostKeyAlias other");
    sshd.host("lacking", "rm $BIN/pmctop");
    sshd.host("endless-banner", "exec yes");
    sshd.host("closed", "echo 'This account is closed' >&2; exit 1");
    let answers = |version| format!("[ \"$1\" = --version ] && echo pmctop {version} && exit");
    for (host, version, rest) in [
        ("old", "0.1.0", ": >./-"),
        ("endless-junk", "0.2.0", "exec cat /dev/zero"),
        ("endless-errors", "0.2.0", "exec yes >&2"),
        ("newer", "9.0.0", "printf '\\211PMCTOP\\n\\011\\000 and more'; cat"),
        ("failing", "0.2.0", "printf 'pmctop: no \\033[2Jgood\\n' >&2; exit 2"),
    ] {
        sshd.host(host, "");
        sshd.program(host, "pmctop", &format!("{}\n{rest}", answers(version)));
    }
    let reasons = [
        ("down", "Connection refused"),
        ("password", "it asks for a password"),
        ("password-jump", "ssh-copy-id (jump host"),
        ("unknown", "its host key is unknown"),
        ("lacking", "pmctop is not installed there"),
        ("endless-banner", "its login prints more than"),
        ("closed", "This account is closed"),
        ("old", "its pmctop 0.1.0 is too old"),
        ("endless-junk", "it sends more than 4 MiB"),
        ("endless-errors", "it prints more than 1 MiB"),
        ("newer", "use a newer pmctop"),
        ("failing", "no ?[2Jgood"),
    ];
    let hosts = reasons.map(|(host, _)| host);
    let outcome = sshd.run(&format!("$P --host {},good -n 2 -d 0.1 --format json", hosts.join(","))).with_status(3);
    let lines = outcome.lines();
    for (host, reason) in reasons {
        let [line] = &of_host(&lines, host)[..] else { panic!("{host}: {outcome:?}") };
        assert!(line["error"].as_str().unwrap().contains(reason), "{line}");
        assert_eq!(*line, json!({"host": host, "error": line["error"]}));
    }
    assert_eq!(of_host(&lines, "good").iter().filter(|report| report["cpus"].is_array()).count(), 2);
    assert!(outcome.err.contains("reports are missing from down, password,"), "{outcome:?}");
    assert!(!sshd.home("old").join("-").exists());
    wait_until_nothing_is_left(&sshd, &["good", "endless-banner", "endless-junk", "endless-errors", "newer"]);
}

#[test]
#[ignore = "needs root"]
fn hosts_that_never_answer_hold_up_no_other_and_a_dropped_one_comes_back() {
    let sshd = Sshd::start();
    // The kernel accepts each connection, and nothing ever answers it.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    sshd.configure("slow*", &format!("Port {}", silent.local_addr().unwrap().port()));
    sshd.host("good", "");
    let slow = Vec::from_iter((0..10).map(|number| format!("slow{number}"))).join(",");
    let mut running = Running::start(&sshd, &format!("$P -d 0.2 --host {slow},good"));
    running.next("good", "cpus");
    // This line comes only once, so it has come after the other.
    assert_eq!(running.next("slow0", "error")["error"], "no answer within 20 s");
    signal(remote_pmctop(&sshd, "good"), Signal::SIGKILL);
    assert_eq!(running.next("good", "error")["error"], "pmctop was ended there by signal 9");
    running.next("good", "cpus");
    signal(running.job.pid(), Signal::SIGINT);
    running.lines.by_ref().for_each(drop);
    assert_eq!(running.job.0.wait().unwrap().code(), Some(3));
    wait_until_nothing_is_left(&sshd, &["good"]);
}

#[test]
#[ignore = "needs root"]
fn sudo_never_asks() {
    let sshd = Sshd::start();
    for (host, sudo) in
        [("allowed", "shift; exec \"$@\""), ("denied", "echo 'sudo: a password is required' >&2; exit 1")]
    {
        sshd.host(host, "");
        sshd.program(host, "sudo", &format!("echo \"$1 $3\" >>calls; echo 'sudo: unable to resolve host' >&2; {sudo}"));
    }
    let lines = sshd.run("$P --host allowed,denied --sudo -n 1 -d 0.1 --format json").with_status(3).lines();
    assert!(of_host(&lines, "allowed")[0]["cpus"].is_array());
    assert!(of_host(&lines, "denied")[0]["error"].as_str().unwrap().contains("a password is required"));
    assert_eq!(fs::read_to_string(sshd.home("allowed").join("calls")).unwrap(), "-n --version\n-n record\n");
}

#[test]
#[ignore = "needs root and the static binary"]
fn a_copy_is_private_and_a_local_kill_leaves_nothing_behind() {
    let sshd = Sshd::start();
    for host in ["bare", "arm", "full"] {
        sshd.host(host, "rm -f $BIN/pmctop");
    }
    sshd.program("arm", "uname", "echo Linux aarch64");
    sshd.program(
        "full",
        "cat",
        "[ /proc/$$/fd/1 -ef /dev/null ] && exec /bin/cat; head -c 100; echo 'No space left on device' >&2",
    );
    let pmctop = static_pmctop();
    let lines =
        sshd.run(&format!("{pmctop} --copy --host bare,arm,full -n 1 -d 0.1 --format json")).with_status(3).lines();
    assert!(of_host(&lines, "bare")[0]["cpus"].is_array(), "{lines:?}");
    assert!(of_host(&lines, "arm")[0]["error"].as_str().unwrap().contains("install pmctop-aarch64 there"));
    assert_eq!(of_host(&lines, "full")[0]["error"], "the copy failed: No space left on device");
    wait_until_nothing_is_left(&sshd, &["bare", "arm", "full"]);

    // With this delay the host writes nothing, so no failed write can be what ends it.
    let running = Running::start(&sshd, &format!("{pmctop} --copy --host bare -d 1h"));
    let is_recording =
        |pid: &u32| fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|words| words.ends_with(b"--heartbeat\0"));
    let remote = eventually("the copy to run", || sshd.processes("bare").into_iter().find(is_recording));
    let copy = fs::read_link(format!("/proc/{remote}/exe")).unwrap();
    assert!(copy.starts_with(sshd.home("bare").join("tmp")));
    assert_eq!(copy.parent().unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o700);
    signal(running.job.pid(), Signal::SIGKILL);
    wait_until_nothing_is_left(&sshd, &["bare"]);

    // The same in the middle of the copy.
    sshd.program("full", "cat", "head -c 100; : >begun; until [ -e killed ]; do sleep 0.05; done; exec /bin/cat");
    let running = Running::start(&sshd, &format!("{pmctop} --copy --host full"));
    eventually("the copy to begin", || sshd.home("full").join("begun").exists().then_some(()));
    signal(running.job.pid(), Signal::SIGKILL);
    fs::write(sshd.home("full").join("killed"), "").unwrap();
    wait_until_nothing_is_left(&sshd, &["full"]);
}

#[test]
#[ignore = "needs root"]
fn the_screen_has_a_row_for_each_host_and_opens_one_in_every_view() {
    let sshd = Sshd::start();
    sshd.simulated("zen", "ryzen-5800x");
    sshd.simulated("xeon", "xeon-w5580");
    sshd.down("down");
    let mut terminal = Terminal::of_size(&format!("exec {}", sshd.line("$P --host zen,xeon,down -d 0.2")), (130, 30));
    terminal.expect("Connection refused");
    terminal.expect("Ryzen");
    terminal.press("j");
    terminal.expect("W5580");
    terminal.press("\r2");
    assert!(terminal.expect("cpu7").contains("pmctop  xeon"));
    terminal.press("w");
    terminal.expect("only locally");

    // These are carried out by the pmctop that is running there.
    let remote = remote_pmctop(&sshd, "xeon");
    terminal.press("5/sshd_config\r");
    terminal.expect(" sshd ");
    terminal.press("6/r01c2");
    terminal.expect("Events with 'r01c2'");
    terminal.press("\r2");
    terminal.expect("Event count  r01c2");
    terminal.press("-");
    terminal.expect("500 ms");
    assert_eq!(remote_pmctop(&sshd, "xeon"), remote);

    signal(remote, Signal::SIGSTOP);
    terminal.expect("s old: the host or the link is slow");
    terminal.press("8");
    terminal.expect("2 silent");
    signal(remote, Signal::SIGCONT);
    terminal.expect("1 silent");

    signal(terminal.pid(), Signal::SIGKILL);
    wait_until_nothing_is_left(&sshd, &["zen", "xeon"]);
}
