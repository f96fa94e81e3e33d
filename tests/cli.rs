//! The commands as any user can run them, with or without a PMU.
#![cfg(test)]

mod channels;
mod common;
mod folders;
mod recordings;
mod stat;
mod tasks;

use common::*;
use nix::sys::signal::Signal;
use std::{io::Write, net::TcpStream};

#[test]
fn bad_usage_gets_one_line_and_status_2() {
    let cases = [
        ("--frob", "--frob"),
        ("-d 0", "between 1ms and 24h"),
        ("-d -1", "expected seconds"),
        ("-n 0", "--count"),
        ("-C 3-1", "runs backwards"),
        ("-C 8000", "has no cpu8000"),
        ("--hands-off x", "expected CPUs"),
        ("--format xml", "table, csv, json"),
        ("-m ipx", "did you mean ipc"),
        ("-e instrucions", "did you mean instructions"),
        ("-m 'x = cache-misses'", "in braces"),
        ("-m 'x = (1'", "lacks its )"),
        ("-p 2147483647", "no process"),
        ("-p 1,no-such-name", "no process is named"),
        ("-u no-such-user", "no user"),
        ("--config /nonexistent", "cannot read"),
        ("--config /dev/zero", "64 KiB"),
        ("replay /dev/zero", "not a pmctop recording"),
        ("diff Cargo.toml Cargo.toml", "neither a recording"),
        ("explain --arch nehalm ipc", "did you mean nehalem"),
        ("topology --sysroot /nonexistent", "no CPUs"),
        ("explain --arch core2 L2_LINES_IN:ANY:PREFETCH", "exclude each other"),
        ("stat", "<COMMAND>"),
        ("stat -a -r 2", "need a command or --for"),
        ("stat -p 2147483647 --for 1", "no process"),
        ("stat -C 8000 true", "has no cpu8000"),
        ("stat --for 1 true", "cannot be used with"),
        ("serve --listen nonsense", "cannot listen"),
    ];
    for (flags, cause) in cases {
        let outcome = run(&format!("$P {flags}")).with_status(2);
        assert!(
            outcome.err.lines().count() == 1 && outcome.err.contains(cause) && outcome.out.is_empty(),
            "{flags}: {outcome:?}"
        );
    }
}

#[test]
fn json_has_a_line_for_each_report_and_a_reason_for_each_null() {
    let outcome = run("taskset 1 $P -n 3 -d 50ms --format json").with_status(0);
    assert!(outcome.lines().len() == 3 && outcome.err.lines().count() <= 1);
    let (report, online) = (outcome.json(), run("$P topology --format json").json()["cpus"].as_array().unwrap().len());
    assert_eq!((report["schema"].as_u64(), report["cpus"].as_array().unwrap().len()), (Some(2), online));
    let cpu = &report["cpus"][0];
    assert!(
        cpu["metrics"]
            .as_object()
            .unwrap()
            .iter()
            .all(|(key, value)| value.is_number() != cpu["missing"][key].is_string()),
        "{cpu}"
    );
}

#[test]
fn csv_is_rectangular() {
    let outcome = run("$P -n 2 -d 0.05 --format csv -m 'busy_pct,half = user_pct / 2'").with_status(0);
    let mut reader = csv::Reader::from_reader(outcome.out.as_bytes());
    assert_eq!(reader.headers().unwrap(), vec!["time", "scope", "cpus", "busy_pct", "half", "marks"]);
    assert_eq!(reader.records().filter(|record| &record.as_ref().unwrap()[1] == "system").count(), 2);
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let outcome = run("{ $P -d 0.01 --format csv; echo status $? >&2; } | head -n 1");
    assert!(outcome.err.ends_with("status 0\n") && !outcome.err.contains("pipe"), "{outcome:?}");
}

#[test]
fn a_stop_makes_one_long_interval() {
    let folder = folder();
    let path = folder.path().join("out");
    let job = Job::start(&format!("$P -d 0.05 --format json > {}", path.display()));
    let intervals = || -> Vec<f64> {
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        text.lines()
            .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok()?["interval_s"].as_f64())
            .collect()
    };
    eventually("a report", || intervals().pop());
    signal(job.pid(), Signal::SIGSTOP);
    std::thread::sleep(std::time::Duration::from_millis(600));
    signal(job.pid(), Signal::SIGCONT);
    eventually("the long interval, and one after it", || {
        intervals().into_iter().skip_while(|&seconds| seconds < 0.5).nth(1)
    });
    signal(job.pid(), Signal::SIGTERM);
    job.output().with_status(0);
}

#[test]
fn explanations_answer_the_recurring_questions() {
    let cases: [(&str, &[&str]); 8] = [
        ("--arch core2 0x410FC2", &["1.08", "1.32", "RETIRE_SLOTS", "user mode only", "event=0xc2,umask=0x0f"]),
        ("--arch nehalem 0x4101C2", &["UOPS_RETIRED.ANY", "unfused", "1.32", "RETIRE_SLOTS"]),
        ("--arch netburst uops_retired", &["1.41", "fuses nothing"]),
        ("--arch core2 L2_LINES_IN", &["BOTH_CORES", "PREFETCH", "LAST_LEVEL_CACHE_MISSES"]),
        ("--arch nehalem cpu/event=0x3c,any=1/", &["its own counters", "the whole core"]),
        ("--arch skylake Clockticks", &["CPU_CLK_UNHALTED"]),
        ("--arch zen3 Clockticks", &["ls_not_halted_cyc"]),
        ("--arch zen3 uops_per_inst", &["uops / instructions", "ex_ret_ops"]),
    ];
    for (words, phrases) in cases {
        let text =
            run(&format!("$P explain {words}")).with_status(0).out.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(phrases.iter().all(|phrase| text.contains(phrase)), "{text}");
    }
    let encoding = &run("$P explain --arch nehalem 0x4101C2 --format json").json()["encodings"][0];
    assert_eq!(
        *encoding,
        serde_json::json!({"pmu": "cpu", "type": 4, "config": "0x1c2", "user": true, "kernel": false})
    );
    assert!(run("$P events --arch core2 lines allocated").out.contains("L2_LINES_IN:BOTH_CORES:ANY"));
}

#[test]
fn stat_passes_on_status_output_and_limits() {
    let folder = folder();
    let outcome =
        run_in(&folder, "ulimit -Sn 200; $P stat --format json -o a.json -- sh -c 'ulimit -Sn; exit 7'").with_status(7);
    assert_eq!(outcome.out, "200\n");
    run_in(&folder, "$P stat -- sh -c 'kill -TERM $$'").with_status(143);
    run_in(&folder, "$P stat -o a.json -- ./absent").with_status(127);
    run_in(&folder, "$P stat -r 3 --format json -o b.json -- sleep 0.02").with_status(0);
    assert!(number(&run_in(&folder, "cat b.json").json()["spread"]["elapsed_s"]["min"]) >= 0.02);
    assert!(find(&run_in(&folder, "$P diff a.json b.json --format json").json()["metrics"], "key", "elapsed_s")["change_pct"].is_number());
}

#[test]
fn stat_counts_children_that_nobody_waited_for() {
    // The child runs until it has had a third of a second, and the command only waits for word of that.
    let child = r#"while read -r _ _ _ _ _ _ _ _ _ _ _ _ _ u s _ < /proc/$$/stat; [ $((u + s)) -lt 33 ]; do :; done"#;
    for ending in ["echo > done", "echo > done; exec sleep 1"] {
        let folder = folder();
        std::fs::write(folder.path().join("child"), format!("{child}; {ending}")).unwrap();
        let line = "mkfifo done; $P stat --format json -o out -- sh -c '(sh child &); read _ < done'; cat out";
        let result = run_in(&folder, line).json();
        let seconds = |key: &str| number(&result["metrics"][key]) / 100.0 * number(&result["elapsed_s"]);
        assert!(seconds("busy_pct") > 0.3 && seconds("user_pct") + seconds("system_pct") > 0.3, "{result}");
    }
}

#[test]
fn every_thread_is_listed_when_descriptors_run_out() {
    let finish = std::sync::Barrier::new(101);
    let outcome = std::thread::scope(|scope| {
        for _ in 0..100 {
            scope.spawn(|| finish.wait());
        }
        let outcome = run(&format!("ulimit -n 64; $P -p {} -n 2 -d 0.05 --format json", std::process::id()));
        finish.wait();
        outcome
    });
    assert!(outcome.with_status(0).json()["threads"].as_array().unwrap().len() > 100);
}

#[test]
fn a_process_is_followed_under_a_harmless_name() {
    let folder = folder();
    let line = r#"name=$(printf '=x\033[2J'); cp /bin/sleep "./$name"; "./$name" 20 & until grep -q x /proc/$!/comm; do :; done
        for format in table csv json; do $P -p $! -n 1 -d 0.05 --format $format; done; kill $!"#;
    let out = run_in(&folder, line).out;
    assert!(!out.contains('\x1b') && out.contains(",'=x?[2J,") && out.contains(r#""name":"=x\u001b[2J""#), "{out}");
}

#[test]
fn a_replay_prints_what_the_live_run_did() {
    let folder = folder();
    for format in ["table", "csv", "json"] {
        let live =
            run_in(&folder, &format!("$P record -o r --force -n 3 -d 0.03 -m 'x = idle_pct / 3' --format {format}"))
                .with_status(0);
        assert_eq!(run_in(&folder, &format!("$P replay r --format {format}")).with_status(0).out, live.out);
    }
    assert!(run_in(&folder, "$P record -o r -n 1").with_status(2).err.contains("--force"));
    let cut = run_in(&folder, "head -c -3 r > cut; $P replay cut --format json").with_status(0);
    assert!(cut.lines().len() == 2 && cut.err.contains("it ends after 2 samples"), "{cut:?}");
}

#[test]
fn a_recording_outlives_a_kill_and_a_full_disk() {
    let folder = folder();
    let killed = run_in(
        &folder,
        "$P record -o k -d 0.01 & until $P replay k >/dev/null; do :; done; kill -9 $!; $P replay k --format json",
    );
    assert!(!killed.with_status(0).lines().is_empty());
    assert!(
        run_in(&folder, "ulimit -f 64; $P record -o f -d 1ms")
            .with_status(3)
            .err
            .contains("all of which can be replayed")
    );
    assert!(run_in(&folder, "$P replay f --format json").with_status(0).lines().len() > 1);
}

/// These files are never made again: they stand for what users have stored.
#[test]
fn version_1_recordings_keep_opening() {
    let reports = run("$P replay tests/fixtures/v1-simulated-core-i7-920.pmc --format json").with_status(0).lines();
    assert_eq!(reports.len(), 3);
    let (cpu, core) = (&reports[2]["cpus"][5]["metrics"], &reports[2]["cores"][1]["metrics"]);
    for (value, expected) in [
        (&cpu["ipc"], 0.9),
        (&cpu["uops_per_inst"], 1.4),
        (&cpu["ghz"], 2.8),
        (&cpu["cpi"], 1.0 / 0.9),
        (&core["ipc"], 2.1),
    ] {
        assert_close(value, expected, 0.002);
    }
    let watch = run("$P replay tests/fixtures/v1-watch.pmc --format json").with_status(1).json();
    assert_close(&find(&watch["cpus"][0]["intruders"], "name", "intrude")["period_us"], 100_000.0, 0.01);
    let tasks = run("$P replay tests/fixtures/v1-tasks.pmc --format json").with_status(0).json();
    assert!(number(&find(&tasks["threads"], "name", "spin")["metrics"]["share_pct"]) > 80.0);
}

#[test]
fn bad_clients_do_not_keep_a_scrape_waiting() {
    let mut job = Job::start("$P serve --listen 0 -d 0.05");
    let address = job.address();
    assert!(address.starts_with("127.0.0.1:"));
    let stall = |_| {
        TcpStream::connect(&address)
            .and_then(|mut stream| stream.write_all(b"GET /metrics HTTP/1.1\r\nA: ").map(|()| stream))
            .unwrap()
    };
    let _stalled: Vec<_> = (0..200).map(stall).collect();
    let endless = [b"GET /".to_vec(), vec![b'a'; 50_000]].concat();
    for (request, status) in [
        (&endless[..], "431"),
        (b"\0\x01\r\n\r\n", "400"),
        (b"POST /metrics HTTP/1.1\r\n\r\n", "405"),
        (b"GET /x HTTP/1.1\r\n\r\n", "404"),
    ] {
        assert!(exchange(&address, request).unwrap().starts_with(&format!("HTTP/1.1 {status}")), "{status}");
    }
    let page =
        eventually("figures", || get(&address, "/metrics").filter(|page| page.contains("pmctop_cpu_seconds_total{")));
    assert!(page.contains("pmctop_machine_info{"));
}

#[test]
fn generated_pages_are_current() {
    for page in ["metrics", "usage"] {
        let written = std::fs::read_to_string(format!("docs/{page}.md")).unwrap();
        assert!(run(&format!("$P generate {page}")).out == written, "run: pmctop generate {page} > docs/{page}.md");
    }
    for what in ["man", "bash", "zsh", "fish"] {
        assert!(run(&format!("$P generate {what}")).out.replace('\\', "").contains("max-preemption"), "{what}");
    }
}

/// A command with a child that ignores SIGTERM, and a grandchild that has lost its parent. The file `pids` names both.
const FAMILY: &str = "(trap '' TERM; exec sleep 300) & child=$!; (sleep 300 & echo $child $! > new); mv new pids";

fn family_in(folder: &tempfile::TempDir) -> Vec<u32> {
    let pids = eventually("the command to start", || std::fs::read_to_string(folder.path().join("pids")).ok());
    pids.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
}

#[test]
fn all_that_a_command_started_ends_with_stat() {
    use nix::sys::signal::Signal::{SIGHUP, SIGTERM};
    for ending in [None, Some(SIGTERM), Some(SIGHUP)] {
        let folder = folder();
        let rest = if ending.is_some() { "trap 'exit 0' TERM; wait" } else { "" };
        std::fs::write(folder.path().join("command"), format!("{FAMILY}; {rest}")).unwrap();
        let mut stat = shell("exec $P stat -o out -- sh command").current_dir(&folder).spawn().unwrap();
        let family = family_in(&folder);
        if let Some(ending) = ending {
            signal(stat.id(), ending);
        }
        assert_eq!(stat.wait().unwrap().code(), Some(ending.map_or(0, |ending| 128 + ending as i32)));
        assert_eq!(family.into_iter().map(state_of).collect::<Vec<_>>(), [None, None], "{ending:?}");
    }
}

#[test]
fn stat_spares_a_daemon_and_the_jobs_of_the_shell_that_became_it() {
    let folder = folder();
    let daemon = "setsid sh -c 'echo $$ > daemon; exec sleep 30' & until [ -s daemon ]; do sleep 0.01; done";
    std::fs::write(folder.path().join("command"), daemon).unwrap();
    run_in(&folder, "exec > /dev/null 2>&1; sleep 30 & echo $! > job; exec $P stat -- sh command").with_status(0);
    for file in ["daemon", "job"] {
        let pid = std::fs::read_to_string(folder.path().join(file)).unwrap().trim().parse().unwrap();
        assert!(matches!(state_of(pid), Some('R' | 'S' | 'D')), "{file}");
        signal(pid, nix::sys::signal::Signal::SIGKILL);
    }
}

#[test]
fn a_command_under_stat_has_the_terminal() {
    let mut terminal = pty::Terminal::start(r#"exec $P stat -- sh -c 'read word; echo "got $word"; exec cat'"#);
    terminal.press("hello\n");
    terminal.expect("got hello");
    terminal.press("\x03");
    terminal.expect("elapsed");
    assert_eq!(terminal.status(), 130);
}

/// Runs a shell line under a seccomp filter that fails `perf_event_open` with `errno`.
fn run_in_sandbox(errno: i32, line: &str) -> Outcome {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k: u32, skip_if_not: u8| libc::sock_filter { code: code as u16, jt: 0, jf: skip_if_not, k };
    let mut filter = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, libc::SYS_perf_event_open as u32, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | errno as u32, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let mut command = shell(line);
    // SAFETY: between fork and exec the closure makes system calls only, on memory that it owns.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(&mut command, move || {
            let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
            nix::sys::prctl::set_no_new_privs()?;
            nix::errno::Errno::result(libc::prctl(
                libc::PR_SET_SECCOMP,
                libc::SECCOMP_MODE_FILTER,
                &raw const program,
            ))?;
            Ok(())
        })
    };
    finish(&mut command)
}

#[test]
fn a_sandbox_without_perf_is_told_from_a_filter_and_from_a_missing_pmu() {
    for errno in [libc::ENOSYS, libc::ENODEV] {
        for flags in ["-b -n 1 -d 0.05", "-b -n 1 -e cycles", "watch -C 0 --for 0.1s -b", "stat -- true", "check"] {
            let Outcome { out, err, .. } = run_in_sandbox(errno, &format!("$P {flags}"));
            let words = format!("{out}{err}").split_whitespace().collect::<Vec<_>>().join(" ");
            assert!(words.contains("sandbox lacks perf_event_open") && !words.contains("vPMU"), "{flags}: {words}");
        }
    }
    assert!(run_in_sandbox(libc::EPERM, "$P -b -n 1 -d 0.05").err.contains("seccomp"));
}

#[test]
fn a_recorded_watch_becomes_a_trace_for_perfetto() {
    let report = run("$P replay tests/fixtures/v1-watch.pmc --format json").json();
    let outcome = run("$P replay tests/fixtures/v1-watch.pmc --trace /dev/stdout").with_status(0);
    let trace: serde_json::Value = serde_json::from_str(&outcome.out).unwrap();
    let runs = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["name"] == "intrude");
    let total: f64 = runs.map(|event| number(&event["dur"])).sum();
    assert_close(&find(&report["cpus"][0]["intruders"], "name", "intrude")["total_us"], total, 1e-6);
    let line = "cp $OLDPWD/tests/fixtures/v1-watch.pmc w; $P replay w --trace ./w";
    let folder = folder();
    run(&format!("cd {}; {line}", folder.path().display())).with_status(2);
}

#[test]
fn a_watch_is_compared_from_its_recording_or_its_json() {
    let watch = "tests/fixtures/v1-watch.pmc";
    let report = run(&format!("$P replay {watch} --format json")).json();
    let diff = run(&format!("$P replay {watch} --format json | $P diff {watch} /dev/stdin --format json"))
        .with_status(0)
        .json();
    let line = find(&diff["metrics"], "key", "preemption_max_us");
    assert_eq!((&line["a"], &line["change_pct"]), (&report["cpus"][0]["preemptions"]["max_us"], &0.0.into()));
}
