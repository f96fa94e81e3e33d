use crate::{
    findings::finding::{Finding, Severity},
    metrics::tests::topdown::counting,
    testing::{FakeRoot, Findings, ScriptedPmu, snapshot},
};

/// The findings when CPUs 0 and 2, which share a core, run 2e9 cycles and count this many billions of some events.
fn findings(root: &FakeRoot, metrics: &[&str], billions: &[(&str, f64)]) -> Vec<Finding> {
    let context = root.context(&ScriptedPmu::with(6), metrics, &[]);
    let sample = counting(&context, &[0, 2], |name, cpu| {
        billions.iter().find(|(own, _)| *own == name && cpu % 2 == 0).map(|(_, count)| count * 1e9)
    });
    snapshot(&context, &sample).findings()
}

fn ids(findings: &[Finding]) -> Vec<&str> {
    assert!(findings.iter().all(|finding| finding.severity == Severity::Notice), "{findings:?}");
    findings.iter().map(|finding| finding.id).collect()
}

#[test]
fn by_default_a_core_with_topdown_registers_is_judged_by_them() {
    let judge = |[retiring, bad, frontend, backend, memory]: [f64; 5]| {
        let counts = [
            ("topdown-retiring", retiring),
            ("topdown-bad-spec", bad),
            ("topdown-fe-bound", frontend),
            ("topdown-be-bound", backend),
            ("topdown-mem-bound", memory),
            ("cache_misses", 0.03),
        ];
        findings(&FakeRoot::sapphire_rapids(), &[], &counts)
    };
    assert_eq!(judge([1.5, 1.0, 3.0, 4.5, 2.5]), []);
    assert_eq!(ids(&judge([1.0, 1.0, 5.5, 2.5, 1.0])), ["frontend_bound"]);
    assert_eq!(ids(&judge([2.0, 4.0, 1.0, 3.0, 1.0])), ["bad_speculation"]);
    assert_eq!(
        judge([1.0, 0.5, 1.0, 7.5, 6.0])[0].text,
        "CPUs 0,2 are memory-bound: on cpu0, 60% of the pipeline's slots wait for data, and IPC is 0.50 with 30 L2 \
         misses per 1000 instructions. To find the code that misses, run \
         'pmctop profile -e cache-misses -C 0,2 --for 10'."
    );
}

#[test]
fn the_registers_cost_no_second_group_and_no_column() {
    let context = FakeRoot::sapphire_rapids().context(&ScriptedPmu::with(8), &[], &[]);
    assert_eq!(context.plan.groups.len(), 1);
    assert!(context.plan.groups[0].position("topdown-mem-bound").is_some());
    assert_eq!(snapshot(&context, &counting(&context, &[], |_, _| None)).evaluator.column_of("memory_bound_pct"), None);
}

#[test]
fn without_topdown_misses_count_only_where_they_cost_time() {
    let judge = |billions: &[(&str, f64)]| findings(&FakeRoot::skylake(), &[], billions);
    assert_eq!(judge(&[]), []);
    assert_eq!(ids(&judge(&[("cache_misses", 0.03)])), ["memory_bound"]);
    assert_eq!(judge(&[("cache_misses", 0.12), ("instructions", 4.0)]), []);
    assert!(judge(&[("branch_misses", 0.04)])[0].text.contains("40 branches are mispredicted per 1000 instructions"));
    assert_eq!(judge(&[("branch_misses", 0.02)]), []);
}

#[test]
fn two_busy_threads_of_a_skylake_core_are_judged_by_the_cores_slots() {
    let counts = [
        ("UOPS_ISSUED.ANY", 1.3),
        ("IDQ_UOPS_NOT_DELIVERED.CORE", 2.2),
        ("INT_MISC.RECOVERY_CYCLES_ANY", 0.0),
        ("cache_misses", 0.03),
    ];
    let found = findings(&FakeRoot::skylake(), &["topdown"], &counts);
    // The back end stalls too little for the misses to matter.
    assert_eq!(ids(&found), ["frontend_bound"]);
    assert!(found[0].text.starts_with("CPUs 0,2 are front-end bound: on cpu0, 55% of"), "{}", found[0].text);
}
