//! The x86 path under the kernel's real drivers: every way of counting, against what `load` told the chip to count,
//! and against turbostat and perf.

use crate::{
    common::*,
    harness::{Guest, Results},
    topdown,
};
use serde_json::Value;

const TOLERANCE: f64 = 0.02;

/// What chips.sh starts.
struct Load {
    name: &'static str,
    cpu: u32,
    ipc: f64,
    ghz: f64,
    uops_per_inst: f64,
}

const FAST: Load = Load { name: "fast", cpu: 0, ipc: 2.0, ghz: 3.0, uops_per_inst: 1.2 };
const SLOW: Load = Load { name: "slow", cpu: 6, ipc: 0.7, ghz: 2.2, uops_per_inst: 1.4 };

struct Chip {
    name: &'static str,
    base_ghz: f64,
    /// With every core busy: 20 W for each package and 12 W for each core. Nehalem has no energy meter.
    watts: Option<f64>,
}

const NEHALEM: Chip = Chip { name: "nehalem", base_ghz: 2.6667, watts: None };
const SKYLAKE_SP: Chip = Chip { name: "skylake-sp", base_ghz: 2.1, watts: Some(88.0) };
const SAPPHIRE_RAPIDS: Chip = Chip { name: "sapphire-rapids", base_ghz: 2.0, watts: Some(68.0) };
const ALDER_LAKE: Chip = Chip { name: "alder-lake", base_ghz: 3.6, watts: Some(92.0) };
const METEOR_LAKE: Chip = Chip { name: "meteor-lake", base_ghz: 3.0, watts: Some(92.0) };
const ZEN4: Chip = Chip { name: "zen4", base_ghz: 2.4, watts: Some(68.0) };

#[track_caller]
fn assert_as_told(metrics: &Value, load: &Load) {
    assert_close(&metrics["ipc"], load.ipc, TOLERANCE);
    assert_close(&metrics["ghz"], load.ghz, TOLERANCE);
    assert_close(&metrics["uops_per_inst"], load.uops_per_inst, TOLERANCE);
}

#[track_caller]
fn assert_as_peer(metrics: &Value, peer: &Value) {
    assert_close(&metrics["ipc"], number(&peer["ipc"]), TOLERANCE);
    assert_close(&metrics["ghz"], number(&peer["ghz"]), TOLERANCE);
}

fn assert_watts(results: &Results, expected: Option<f64>) {
    let watts = &results.last("monitor")["system"]["metrics"]["watts"];
    let Some(expected) = expected else { return assert_eq!(*watts, Value::Null) };
    assert_close(watts, expected, TOLERANCE);
    assert_close(watts, number(results.last("turbostat-watts")), TOLERANCE);
    assert_close(watts, number(results.last("perf-watts")), TOLERANCE);
}

fn prove(chip: &Chip, guest: Guest) {
    let results = guest.with("--perf --tool turbostat").run("chips topdown");
    for load in [FAST, SLOW] {
        let metrics = &find(&results.last("monitor")["cpus"], "cpu", load.cpu)["metrics"];
        assert_as_told(metrics, &load);
        assert_as_peer(metrics, results.last(&format!("turbostat-{}", load.cpu)));
        assert_as_peer(metrics, results.last(&format!("perf-{}", load.cpu)));
        assert_as_told(&find(&results.last("tasks")["threads"], "name", load.name)["metrics"], &load);
    }
    assert_watts(&results, chip.watts);
    topdown::assert_as_told(&results, chip.name);

    let watched = &results.last("watch")["cpus"][0];
    assert_close(&watched["ipc"], SLOW.ipc, TOLERANCE);
    assert_close(&watched["thread_per_ref"], SLOW.ghz / chip.base_ghz, TOLERANCE);

    assert_as_told(&results.last("stat")["metrics"], &SLOW);
    assert_as_peer(&results.last("stat")["metrics"], results.last("perf-stat"));
}

macro_rules! chip_tests {
    ($($test:ident: $chip:ident $(.$kernel:ident())?,)*) => {$(
        #[test]
        #[ignore = "boots a guest"]
        fn $test() {
            prove(&$chip, Guest::new($chip.name)$(.$kernel())?);
        }
    )*};
}

chip_tests! {
    nehalem: NEHALEM,
    skylake_sp: SKYLAKE_SP,
    sapphire_rapids: SAPPHIRE_RAPIDS,
    alder_lake: ALDER_LAKE,
    meteor_lake: METEOR_LAKE,
    zen4: ZEN4,
    alder_lake_on_linux_6_1: ALDER_LAKE.on_linux_6_1(),
    zen4_on_linux_6_1: ZEN4.on_linux_6_1(),
}
