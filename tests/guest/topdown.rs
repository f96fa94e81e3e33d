//! Top-down on the chips, against the shares that topdown.sh told them to count.

use crate::{common::*, harness::Results};
use serde_json::{Value, json};

const POINTS: f64 = 3.0;

/// What a chip can count.
struct Pipeline {
    /// The slots in a cycle, on CPUs 0 to 3 and on CPU 4.
    widths: [f64; 2],
    has_level_2: bool,
    /// Two busy threads each have figures of their own.
    divides_slots: bool,
}

fn pipeline_of(chip: &str) -> Option<Pipeline> {
    match chip {
        "nehalem" => None,
        "skylake-sp" => Some(Pipeline { widths: [4.0, 4.0], has_level_2: false, divides_slots: false }),
        "alder-lake" => Some(Pipeline { widths: [6.0, 5.0], has_level_2: true, divides_slots: true }),
        _ => Some(Pipeline { widths: [6.0, 6.0], has_level_2: true, divides_slots: true }),
    }
}

/// What topdown.sh starts.
struct Load {
    uops_per_cycle: f64,
    frontend: f64,
    bad: f64,
    mpki: f64,
}

const WAITS_FOR_MEMORY: Load = Load { uops_per_cycle: 0.6, frontend: 20.0, bad: 5.0, mpki: 45.0 };
const WAITS_FOR_CODE: Load = Load { uops_per_cycle: 0.4, frontend: 55.0, bad: 10.0, mpki: 5.0 };
const GUESSES_WRONG: Load = Load { uops_per_cycle: 1.1, frontend: 10.0, bad: 40.0, mpki: 5.0 };

#[track_caller]
fn assert_shares(metrics: &Value, expected: &[(&str, f64)]) {
    for (key, expected) in expected {
        let is_near = metrics[key].as_f64().is_some_and(|share| (share - expected).abs() <= POINTS);
        assert!(is_near, "{key} should be {expected:.1} in {metrics}");
    }
}

/// `slots` are those that the load gets in a cycle.
impl Load {
    fn retiring(&self, slots: f64) -> f64 {
        100.0 * self.uops_per_cycle / slots
    }

    fn backend(&self, slots: f64) -> f64 {
        100.0 - self.retiring(slots) - self.frontend - self.bad
    }

    #[track_caller]
    fn assert_level_1(&self, metrics: &Value, slots: f64) {
        assert_shares(metrics, &[("retiring_pct", self.retiring(slots)), ("bad_speculation_pct", self.bad)]);
        assert_shares(metrics, &[("frontend_bound_pct", self.frontend), ("backend_bound_pct", self.backend(slots))]);
    }

    /// lab/chip/model.c divides each share of level 1 in this way.
    #[track_caller]
    fn assert_level_2(&self, metrics: &Value, slots: f64) {
        let assert_parts = |whole: f64, first: &str, share: f64, second: &str| {
            assert_shares(metrics, &[(first, whole * share), (second, whole * (1.0 - share))]);
        };
        assert_parts(self.retiring(slots), "heavy_ops_pct", 0.1, "light_ops_pct");
        assert_parts(self.bad, "mispredict_pct", 0.9, "machine_clears_pct");
        assert_parts(self.frontend, "fetch_latency_pct", 0.6, "fetch_bandwidth_pct");
        assert_parts(self.backend(slots), "memory_bound_pct", self.mpki / (self.mpki + 5.0), "core_bound_pct");
    }
}

fn of_cpu(report: &Value, cpu: u32) -> &Value {
    &find(&report["cpus"], "cpu", cpu)["metrics"]
}

fn cpus_with(report: &Value, finding: &str) -> Value {
    find(&report["findings"], "id", finding)["cpus"].clone()
}

pub fn assert_as_told(results: &Results, chip: &str) {
    assert_eq!(cpus_with(results.last("topdown-default"), "memory_bound"), json!([0]));
    let report = results.last("topdown");
    let Some(pipeline) = pipeline_of(chip) else {
        return assert_eq!(report["cpus"][0]["missing"]["retiring_pct"], "not_supported");
    };
    let [width, width_of_cpu_4] = pipeline.widths;
    WAITS_FOR_MEMORY.assert_level_1(of_cpu(report, 0), width);
    WAITS_FOR_MEMORY.assert_level_1(&results.last("topdown-stat")["metrics"], width);
    GUESSES_WRONG.assert_level_1(of_cpu(report, 4), width_of_cpu_4);
    WAITS_FOR_CODE.assert_level_1(&report["cores"][1]["metrics"], width / 2.0);
    if pipeline.divides_slots {
        WAITS_FOR_CODE.assert_level_1(of_cpu(report, 2), width / 2.0);
    } else {
        assert_eq!(report["cpus"][2]["missing"]["retiring_pct"], "shared_core");
    }

    assert_eq!(cpus_with(report, "memory_bound"), json!([0]));
    assert_eq!(cpus_with(report, "frontend_bound"), json!([2, 3]));
    assert_eq!(cpus_with(report, "bad_speculation"), json!([4]));

    let deeper = results.last("topdown2");
    if pipeline.has_level_2 {
        WAITS_FOR_MEMORY.assert_level_2(of_cpu(deeper, 0), width);
        WAITS_FOR_CODE.assert_level_2(of_cpu(deeper, 2), width / 2.0);
    } else {
        assert_eq!(deeper["cpus"][0]["missing"]["memory_bound_pct"], "not_supported");
    }
}
