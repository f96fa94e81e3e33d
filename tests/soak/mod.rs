//! `check --soak`. The tests play the faulty hardware from outside, as a debugger would.

use crate::common::{pty::Terminal, *};
use serde_json::Value;
use std::{fs, os::unix::fs::FileExt};

/// Starts a soak, and returns once its line of progress says that the load has begun. Its output goes to `result`.
fn start(folder: &tempfile::TempDir, flags: &str) -> Terminal {
    let mut terminal = Terminal::start(&format!("exec $P check {flags} > {}/result", folder.path().display()));
    terminal.expect("0 wrong results");
    terminal
}

fn result(folder: &tempfile::TempDir) -> Outcome {
    run_in(folder, "cat result")
}

fn with_status<'a>(report: &'a Value, status: &str) -> Vec<(&'a str, String)> {
    let checks = report["checks"].as_array().unwrap().iter().filter(|check| check["status"] == status);
    checks.map(|check| (check["id"].as_str().unwrap(), check["cpus"].to_string())).collect()
}

#[test]
fn a_sound_machine_passes_and_its_results_compare() {
    let folder = folder();
    let report = run_in(&folder, "$P check --soak 2 --format json > a; s=$?; cat a; exit $s").with_status(0).json();
    assert!(with_status(&report, "skipped").iter().all(|(id, _)| !["compute", "memory"].contains(id)), "{report}");
    assert_eq!(report["soak"]["complete"], true);
    assert!(number(&report["cores"][0]["metrics"]["ghz"]) > 0.0, "{report}");
    assert!(number(&report["packages"][0]["metrics"]["loop_gbs"]) > 0.0 && report["host"]["settings"].is_object());
    let clock = find(&report["history"]["series"], "key", "ghz")["values"].as_array().unwrap();
    assert_eq!(clock.len(), report["history"]["times_s"].as_array().unwrap().len());
    assert!(clock.iter().any(|ghz| ghz.as_f64() > Some(0.0)), "{report}");
    assert!(number(&report["host"]["inventory"]["memory_bytes"]) > 0.0);

    let mut slow = report.clone();
    slow["cores"][0]["metrics"]["ghz"] = (0.7 * number(&report["cores"][0]["metrics"]["ghz"])).into();
    fs::write(folder.path().join("slow"), slow.to_string()).unwrap();
    for name in ["b", "c"] {
        let mut other = report.clone();
        other["host"]["name"] = name.into();
        fs::write(folder.path().join(name), other.to_string()).unwrap();
    }
    let outliers = &run_in(&folder, "$P diff a b slow c --format json").with_status(0).json()["outliers"];
    assert!(outliers[1].is_null() && outliers[0]["file"] == "slow", "{outliers}");
    assert_eq!(outliers[0]["cpus"], report["cores"][0]["cpus"]);

    run_in(
        &folder,
        r#"sed 's/"status":"pass"/"status":"fail"/' a > bad; sed 's/"complete":true/"complete":false/' a > cut"#,
    );
    for (files, status) in [("a bad", 1), ("a b c bad", 1), ("absent a b bad", 1), ("a cut", 3), ("a b cut", 3)] {
        run_in(&folder, &format!("$P diff {files}")).with_status(status);
    }
    assert!(run_in(&folder, "$P diff a b bad --format csv").with_status(1).err.contains("bad failed"));
}

#[test]
fn ctrl_c_prints_what_there_is_and_does_not_pass() {
    let folder = folder();
    let mut terminal = start(&folder, "--soak 1h -C 0");
    terminal.press("\x03");
    assert_eq!(terminal.status(), 3);
    let out = result(&folder).out;
    assert!(out.contains("was interrupted after") && out.contains("core 0"), "{out}");
}

/// An address in the first megabyte of a CPU's buffer, which even a slow machine gets to sweep.
fn inside_buffer(pid: u32) -> Option<u64> {
    let maps = fs::read_to_string(format!("/proc/{pid}/maps")).ok()?;
    let range = |line: &str| {
        let (start, end) = line.split_once(" rw-p ")?.0.split_once('-')?;
        Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
    };
    let largest = maps.lines().filter_map(range).max_by_key(|range| range.end - range.start)?;
    (largest.end - largest.start >= 16 << 20).then_some(largest.start + (512 << 10))
}

#[test]
fn a_bit_that_flips_in_memory_fails() {
    let folder = folder();
    let mut terminal = start(&folder, "--soak 6 -C 0 --format json");
    let memory = fs::File::options().read(true).write(true).open(format!("/proc/{}/mem", terminal.pid())).unwrap();
    let address = inside_buffer(terminal.pid()).unwrap();
    let mut byte = [0];
    memory.read_exact_at(&mut byte, address).unwrap();
    memory.write_all_at(&[byte[0] ^ 4], address).unwrap();
    assert_eq!(terminal.status(), 1);
    assert_eq!(with_status(&result(&folder).json(), "fail"), [("memory", "[0]".into())]);
}

/// Stops a thread, and flips a bit of each vector register that holds a floating-point number. Returns how many did.
#[cfg(target_arch = "x86_64")]
fn corrupt_registers(thread: i32) -> usize {
    let null = std::ptr::null_mut::<libc::c_void>();
    // SAFETY: the thread is our child's, and the kernel reads and writes only `registers`, for which zeros are valid.
    unsafe {
        let mut registers: libc::user_fpregs_struct = std::mem::zeroed();
        assert_eq!(libc::ptrace(libc::PTRACE_SEIZE, thread, null, null), 0, "{}", std::io::Error::last_os_error());
        libc::ptrace(libc::PTRACE_INTERRUPT, thread, null, null);
        libc::waitpid(thread, std::ptr::null_mut(), libc::__WALL);
        libc::ptrace(libc::PTRACE_GETFPREGS, thread, null, &raw mut registers);
        let mut flipped = 0;
        for [low, high] in registers.xmm_space.as_chunks_mut::<2>().0 {
            // Pointers and counts look like tiny numbers, and must stay as they are.
            let value = f64::from_bits(u64::from(*high) << 32 | u64::from(*low));
            if (1e3..1e16).contains(&value.abs()) && value.fract() == 0.0 {
                *high ^= 1 << 15;
                flipped += 1;
            }
        }
        libc::ptrace(libc::PTRACE_SETFPREGS, thread, null, &raw mut registers);
        libc::ptrace(libc::PTRACE_DETACH, thread, null, null);
        flipped
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_core_that_computes_wrongly_fails_alone() {
    let folder = folder();
    let mut terminal = start(&folder, "--soak 1h --format json");
    let named = run(&format!("grep -lx check-cpu0 /proc/{}/task/*/comm", terminal.pid())).out;
    let thread = named.split('/').nth(4).unwrap().parse().unwrap();
    // Some of the values are no longer needed when they are hit.
    let mut hits = 0;
    eventually("numbers in the registers", || {
        hits += corrupt_registers(thread).min(1);
        (hits == 60).then_some(())
    });
    terminal.press("\x03");
    assert_eq!(terminal.status(), 1);
    assert_eq!(with_status(&result(&folder).json(), "fail"), [("compute", "[0]".into())]);
}
