//! The static builds on real kernels under emulation, where CPUs can be isolated, unplugged and hogged.
//! Each script in tests/guest/ prints lines of a label and some JSON.
#![cfg(test)]

mod common;

use common::*;
use serde_json::{Value, json};

struct Results(Vec<(String, Value)>);

impl Results {
    fn all(&self, label: &str) -> Vec<&Value> {
        self.0.iter().filter(|(own, _)| own == label).map(|(_, value)| value).collect()
    }

    #[track_caller]
    fn last(&self, label: &str) -> &Value {
        self.all(label).pop().unwrap_or_else(|| panic!("no {label}"))
    }
}

fn guest(arch: &str, options: &str, script: &str) -> Results {
    let (lab, folder) = (lab(), folder());
    let (machine, compiler) = if arch == "x86" { ("x86_64", "cc") } else { ("aarch64", "aarch64-linux-gnu-gcc") };
    let path = folder.path().display();
    let outcome = run(&format!(
        "{compiler} -O2 -static -o {path}/workload {lab}/workload.c && cp target/dist/pmctop-{machine} {path}/pmctop &&
         GUEST_TIMEOUT=600 {lab}/guest {arch} {options} --add {path}/pmctop --add {path}/workload -- \"$(cat tests/guest/common.sh tests/guest/{script}.sh)\""
    ));
    println!(
        "{}",
        outcome.out.lines().map(|line| line.chars().take(300).collect::<String>() + "\n").collect::<String>()
    );
    let labelled =
        |line: &str| line.split_once(' ').and_then(|(label, text)| Some((label.to_owned(), text.parse().ok()?)));
    Results(outcome.with_status(0).out.lines().filter_map(labelled).collect())
}

/// Function calls, reschedules, irq work and timer ticks on CPU 3 between two marks.
fn interrupts(results: &Results, from: &str, to: &str) -> [f64; 4] {
    ["CAL", "RES", "IWI", "LOC"].map(|name| number(&results.last(to)[name]) - number(&results.last(from)[name]))
}

#[test]
#[ignore = "needs the lab and scripts/dist"]
fn an_isolated_cpu_is_left_alone() {
    let results = guest("x86", "--append 'isolcpus=3 nohz_full=3 rcu_nocbs=3' --add $(command -v chrt)", "isolated");
    assert_eq!(interrupts(&results, "default-from", "default-to")[..3], [0.0; 3]);
    let refreshes = number(&results.last("read-to")["reports"]) - number(&results.last("read-from")["reports"]);
    assert!(refreshes >= 8.0 && (interrupts(&results, "read-from", "read-to")[0] - refreshes).abs() <= 1.0);
    for policy in ["normal", "fifo"] {
        let mark = |name| format!("{policy}-{name}");
        let [during, whole] =
            [("from", "to"), ("before", "after")].map(|(from, to)| interrupts(&results, &mark(from), &mark(to)));
        assert!(
            during[..3] == [0.0; 3] && during[3] <= 1.0 && whole[..3].iter().sum::<f64>() <= 20.0,
            "{policy}: {during:?} {whole:?}"
        );
        assert_eq!(results.last(&mark("report"))["cpus"][0]["verdict"], "exclusive");
    }
    assert!(results.last("hogged-monitor")["cpus"][3]["metrics"]["ctx_per_s"].is_number());
    assert!(
        results.last("hogged-check")["checks"]
            .as_array()
            .unwrap()
            .iter()
            .any(|check| check["cpus"] == json!([3]) && check["status"] == "skipped")
    );
    assert!(number(&results.last("traced")["cpus"][0]["handlers"][0]["max_us"]) > 0.0);
    assert!(
        find(&results.last("nobody")["findings"], "id", "no_permission")["text"].as_str().unwrap().contains("is 3")
    );
}

#[test]
#[ignore = "needs the lab and scripts/dist"]
fn hotplug_smt_and_clock_steps_are_survived() {
    let results = guest("x86", "", "hotplug");
    assert!(find(&results.last("back")["cpus"], "cpu", 5)["metrics"]["ctx_per_s"].is_number());
    let reports = results.all("report");
    assert!(reports.iter().any(|report| report["cpus"].as_array().unwrap().len() == 4));
    for report in &reports {
        assert!((0.0..60.0).contains(&number(&report["interval_s"])));
        assert!(
            report["cpus"]
                .as_array()
                .unwrap()
                .iter()
                .all(|cpu| cpu["metrics"]["ctx_per_s"].as_f64().is_none_or(|rate| (0.0..1e5).contains(&rate)))
        );
    }
    let last = results.last("report");
    assert!(
        last["time"].as_str().unwrap().starts_with("2001-")
            && last["system"]["partial"] == json!([])
            && last["cpus"].as_array().unwrap().len() == 8
    );
    let exported: Vec<_> = results.all("exported").into_iter().map(number).collect();
    assert!(exported.len() >= 2 && exported.is_sorted() && results.last("absent") == 0, "{exported:?}");
}

#[test]
#[ignore = "needs the lab and scripts/dist"]
fn an_arm_pmu_counts_as_perf_does() {
    let results = guest("arm64", "--perf", "arm-cpus");
    let ipc = number(results.last("perf-instructions")) / number(results.last("perf-cycles"));
    assert_close(&results.last("monitor")["cpus"][1]["metrics"]["ipc"], ipc, 0.01);
    for label in ["twelve", "rival"] {
        let (report, cpu) = (results.last(label), &results.last(label)["cpus"][0]);
        assert!(
            (0.1..0.95).contains(&number(&cpu["coverage"]))
                && find(&report["findings"], "id", "multiplexed").is_object(),
            "{cpu}"
        );
        assert_close(&cpu["counts"]["cycles"], 1e9 * number(&report["interval_s"]), 0.03);
    }
    for (name, share, tolerance) in [("spin", 97.0, 0.04), ("intrude", 2.0, 0.3)] {
        let metrics = &find(&results.last("tasks")["threads"], "name", name)["metrics"];
        assert_close(&metrics["share_pct"], share, tolerance);
        assert_close(&metrics["ipc"], ipc, 0.01);
    }
}

#[test]
#[ignore = "needs the lab and scripts/dist"]
fn an_arm_pmu_counts_a_task_exactly() {
    let results = guest("arm64", "--perf --smp 1", "arm-task");
    assert_eq!(find(&results.last("check")["checks"], "id", "instructions")["status"], "pass");
    assert_close(&results.last("stat")["counts"]["instructions"], number(results.last("perf-instructions")), 0.01);
    let followed = results.last("followed");
    assert_close(&followed["threads"][0]["metrics"]["ipc"], 0.25, 0.01);
    assert_eq!(followed["mode"], "user");
}
