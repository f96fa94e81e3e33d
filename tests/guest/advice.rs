//! A watch follows a delay to the task behind it, and the fix that it prints makes the same gate pass.

use crate::{
    common::*,
    harness::{Guest, Results},
    trails,
};
use serde_json::Value;

const OPTIONS: &str = "--smp 4 --append 'isolcpus=2,3 nohz_full=2,3 rcu_nocbs=2,3'";

/// The spikes that the planted faults caused, the worst first.
fn long_spikes<'a>(results: &'a Results, label: &str) -> impl Iterator<Item = &'a Value> {
    let spikes = results.last(label)["cpus"][0]["spikes"].as_array().unwrap();
    spikes.iter().filter(|spike| number(&spike["duration_us"]) > 300_000.0)
}

#[track_caller]
fn spike_that_says<'a>(results: &'a Results, label: &str, words: &[&str]) -> &'a Value {
    let says = |spike: &&Value| words.iter().all(|word| spike["text"].as_str().unwrap().contains(word));
    long_spikes(results, label).find(says).unwrap_or_else(|| panic!("{label}: {}", results.last(label)))
}

fn check_command(results: &Results, label: &str, start: &str) {
    let result = |what| results.last(&format!("{label}-{what}"));
    assert!(result("command").as_str().unwrap().starts_with(start), "{label}: {}", result("command"));
    assert_eq!([result("status"), result("mended-status")], [1, 0], "{label}");
}

fn check_commands(results: &Results) {
    for (label, start) in [
        ("priority", "chrt -f -p 61 "),
        ("probe", "--probe-priority 61"),
        ("restart", "chrt -f 61"),
        ("fair-server", "echo 0 > /sys/kernel/debug/sched/fair_server/cpu3/runtime"),
        ("move", "taskset -p -c 0-1 "),
        ("timer-elsewhere", "sysctl kernel.timer_migration=0"),
        ("timer-here", "chrt -f -p 51 "),
        ("server", "chrt -f -p 51 "),
        ("quota", "echo max > /sys/fs/cgroup/job/cpu.max"),
        ("irq", "echo 0-1 > /proc/irq/4/smp_affinity_list"),
        ("workqueue", "echo 3 > /sys/devices/virtual/workqueue/cpumask"),
    ] {
        check_command(results, label, start);
    }
    assert!(results.last("move-command").as_str().unwrap().contains("; taskset -p -c 3 "));
    spike_that_says(results, "timer-here", &["ktimers/3", "preempted by hog"]);
    spike_that_says(results, "server", &["server was preempted by hog (SCHED_FIFO 50) on cpu1"]);
}

fn check_locks(results: &Results) {
    let words = ["a lock that low", "preempted by medium (SCHED_FIFO 50) on cpu1", "priority inversion"];
    assert!(spike_that_says(results, "lock", &words)["fix"].as_str().unwrap().contains("PTHREAD_PRIO_INHERIT"));
    assert_eq!([results.last("lock-status"), results.last("lock-mended-status")], [1, 0]);
    assert_eq!(results.last("lock-replayed"), results.last("lock"));

    assert_eq!(spike_that_says(results, "hands-off", &["a lock that low"])["trail"]["end"], "hands_off");
    assert!(results.last("hands-off")["traced_cpus"].as_array().unwrap().iter().all(|traced| traced["cpu"] != 2));
}

#[test]
#[ignore = "boots a guest"]
fn each_fix_makes_its_gate_pass() {
    let results = Guest::new("x86").with(OPTIONS).with_program("programs").run("mend trails advice");
    check_commands(&results);
    check_locks(&results);
    trails::check_tracing(&results);
}

fn check_audit(results: &Results) {
    let has = |label, id| results.last(label)["audit"].as_array().unwrap().iter().any(|finding| finding["id"] == id);
    for id in ["irq_affinity", "workqueue_affinity", "sibling_busy", "governor", "deep_idle", "nmi_watchdog"] {
        assert!(has("audit", id) && !has("audit-followed", id), "{id}");
    }
}

/// Later kernels than this let a real-time task run on unless an ordinary one waits.
#[test]
#[ignore = "boots a guest"]
fn each_fix_of_a_setting_works() {
    let options = "--smp 4,sockets=1,cores=2,threads=2 --slow-idle --tool cpupower";
    let guest = Guest::new("sapphire-rapids").isolating(3).with(options).on_linux_6_1();
    let results = guest.run("mend idle-exit audit held-back rt-limit");
    check_command(&results, "idle-exit", "cpupower -c 3 idle-set -D 400000");
    spike_that_says(&results, "idle-exit", &["leaving the idle state C1 (declared latency 400 ms)"]);
    assert!(!results.last("idle-exit-mended").to_string().contains("idle_exit"));
    check_audit(&results);
    trails::check_held_back(&results);
    check_command(&results, "rt-limit", "sysctl kernel.sched_rt_runtime_us=-1");
}
