use super::{Grade::*, clocks::*, counting::*, siblings::*, *};

#[test]
fn instructions_must_be_within_a_thousandth() {
    assert_eq!([10_205_000.0, 10_215_000.0, 0.0].map(|count| grade_instructions(0, count).status), [Pass, Fail, Fail]);
}

#[test]
fn noise_can_slow_a_chain_but_not_hurry_it() {
    assert_eq!([1.01e7, 1.4e7, 0.8e7, 4e7].map(|count| grade_cycles(0, count).status), [Pass, Warn, Fail, Fail]);
}

#[test]
fn uops_say_how_a_fused_pair_counts() {
    assert_eq!(grade_uops(0, 0.99, "fused").status, Pass);
    assert!(grade_uops(0, 1.97, "unfused").text.contains("uop"));
    let doubled = grade_uops(0, 1.97, "fused");
    assert!(doubled.status == Fail && doubled.text.contains("counts as two"));
}

#[test]
fn siblings_and_outliers() {
    let pair = || CpuSet::from(vec![0, 1]);
    assert_eq!(
        [(1.9, true), (1.0, true), (1.0, false), (1.9, false)].map(|(slowdown, declared)| grade_contention(
            pair(),
            slowdown,
            declared
        )
        .status),
        [Pass, Warn, Pass, Warn]
    );
    assert_eq!([1e4, 2.1e7, 9e6].map(|sibling| grade_leak(pair(), 2.1e7, sibling).status), [Pass, Fail, Warn]);
    assert_eq!(
        [(2.9, false), (2.2, false), (1.0, false), (1.0, true)]
            .map(|(ghz, is_guest)| grade_outlier(0, ghz, 3.0, is_guest).status),
        [Pass, Warn, Fail, Warn]
    );
}

#[test]
fn a_retry_forgives_noise_and_merging_keeps_the_worst() {
    let mut counts = [3e7, 1.5e7, 1e7].into_iter();
    assert_eq!(Check::best_of(|| grade_cycles(0, counts.next().unwrap())).status, Pass);
    let merged = merge(vec![grade_cycles(0, 1.0e7), grade_cycles(1, 5e7), grade_cycles(2, 1.02e7)]);
    let lines: Vec<_> = merged.iter().map(|check| (check.cpus.to_string(), check.status, check.measured)).collect();
    assert_eq!(lines, [("0,2".into(), Pass, Some(1.02)), ("1".into(), Fail, Some(5.0))]);
}

#[test]
fn the_status_puts_a_failure_before_a_missing_pmu() {
    let status = |checks| Checkup { processor: String::new(), checks }.status();
    let skipped = || Check::on("instructions", 0, Skipped, "");
    assert_eq!(status(vec![skipped()]), Status::UNMEASURABLE);
    assert_eq!(status(vec![skipped(), grade_outlier(0, 1.0, 3.0, false)]), Status::FAILED);
    assert_eq!(status(vec![grade_instructions(0, 10_200_000.0)]), Status::FINE);
}
