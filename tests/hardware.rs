//! What needs a real PMU, root and perf.
#![cfg(test)]

mod common;

use common::*;

#[test]
#[ignore = "needs a PMU"]
fn stat_agrees_with_perf() {
    const LOOP: &str = "taskset -c 0 awk 'BEGIN { for (i = 0; i < 2e7; i++) x += i }'";
    let perf = run(&format!("perf stat -x, -e instructions:u -- {LOOP}")).err;
    let theirs = perf.lines().find_map(|line| line.split(',').next()?.parse().ok()).unwrap_or_else(|| panic!("{perf}"));
    assert_close(
        &run(&format!("$P stat --format json -e instructions:u -- {LOOP} 2>&1")).json()["counts"]["instructions:u"],
        theirs,
        0.01,
    );
}

#[test]
#[ignore = "needs a PMU"]
fn a_busy_cpu_has_an_ipc_without_multiplexing() {
    let _spinner = Job::start("taskset -c 0 sh -c 'while :; do :; done'");
    let cpu = &run("$P -C 0 -n 2 -d 0.5 --format json").json()["cpus"][0];
    assert!((0.1..10.0).contains(&number(&cpu["metrics"]["ipc"])) && number(&cpu["coverage"]) > 0.99, "{cpu}");
}

#[test]
#[ignore = "needs a PMU"]
fn a_known_loop_is_counted_right() {
    assert_eq!(find(&run("$P check -C 0 --format json").json()["checks"], "id", "instructions")["status"], "pass");
}
