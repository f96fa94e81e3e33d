//! Made-up channels, which have nothing but an entry in the metric table, reach every row and output.

use crate::{
    base::units::SECOND,
    compare::Summary,
    metrics::{Snapshot, define::needs, derivation},
    output::{
        Format,
        tests::{printed, served},
    },
    sample::{Channel, ChannelKind, ChannelScope, Context, Reason, Sample, Subject, TaskSample, Value},
    testing::{FakeRoot, ScriptedPmu, sample, snapshot, uneven},
};
use std::sync::Arc;

/// Two packages of two cores: CPUs 0, 1, 4 and 5 are the first, and 0 and 4 are siblings.
struct Bench {
    context: Context,
    sample: Sample,
}

impl Bench {
    fn new(metrics: &[&str]) -> Self {
        let root = FakeRoot::nehalem(4, 2);
        for cpu in 0..8 {
            root.set_cpus(&format!("cpu{cpu}/topology/physical_package_id"), &(cpu % 4 / 2).to_string());
        }
        let context = (*root.context(&ScriptedPmu::with(4), metrics, &[])).clone();
        Self { sample: sample(&context, uneven), context }
    }

    fn with(mut self, name: &str, scope: ChannelScope, kind: ChannelKind, places: &[&str], values: &[Value]) -> Self {
        let places = places.iter().map(|cpus| cpus.parse().unwrap()).collect();
        self.context.channels.push(Channel { name: name.into(), scope, kind, places, ..Channel::default() });
        self.sample.channels.push(values.to_vec());
        self
    }

    fn with_load(self) -> Self {
        self.with("made_up_load", ChannelScope::System, ChannelKind::Gauge, &["0-7"], &[Ok(1.5)])
    }

    fn snapshot(&self) -> Snapshot {
        snapshot(&Arc::new(self.context.clone()), &self.sample)
    }

    /// The cells of one column that are not blank.
    fn column(&self, key: &str) -> String {
        let snapshot = self.snapshot();
        let metric = snapshot.evaluator.column_of(key).unwrap();
        let mut cells = Vec::new();
        for (index, row) in snapshot.shown_rows() {
            let cell = snapshot.evaluator.metrics[metric].cell(snapshot.row(index)[metric]);
            if !cell.is_empty() {
                cells.push(format!("{}: {cell}", row.label(&self.context.machine)));
            }
        }
        cells.join(", ")
    }
}

const CORES: [&str; 4] = ["0,4", "1,5", "2,6", "3,7"];
const PACKAGES: [&str; 2] = ["0-1,4-5", "2-3,6-7"];

#[test]
fn a_gauge_of_the_system_is_on_its_row_only_in_every_output() {
    let bench = Bench::new(&["made_up_load", "twice = 2 * made_up_load"]).with_load();
    assert_eq!(bench.column("made_up_load"), "all: 1.50");
    assert_eq!(bench.column("twice"), "all: 3");
    assert_eq!(needs::channels(&bench.context.plan.columns).unwrap(), ["made_up_load"]);

    let csv = printed(Format::Csv, &bench.context, &bench.sample);
    assert!(csv.ends_with(",system,0-7,1.5,3,\n") && csv.contains(",cpu,0,,,\n"), "{csv}");
    let json: serde_json::Value = serde_json::from_str(&printed(Format::Json, &bench.context, &bench.sample)).unwrap();
    assert_eq!(json["system"]["metrics"]["made_up_load"], 1.5);
    assert_eq!(json["packages"][0]["missing"]["made_up_load"], "other_scope");
    let page = served(&bench.context, &bench.sample);
    let series: Vec<_> = page.lines().filter(|line| line.contains("made_up_load")).collect();
    assert_eq!(
        series,
        [
            r#"pmctop_channel{channel="made_up_load",unit="",cpus="0-7"} 1.5"#,
            r#"pmctop_metric{key="made_up_load",scope="system"} 1.5"#
        ]
    );

    let snapshot = bench.snapshot();
    assert_eq!(Summary::of_snapshot(&snapshot).lines[0].value.value(), Some(1.5));
    let derivation = derivation::of(&snapshot, snapshot.system_row(), snapshot.evaluator.shown[0]);
    assert_eq!(derivation.terms[0].value.value(), Some(1.5));
}

#[test]
fn a_package_is_counted_once() {
    let mut bench = Bench::new(&["made_up_watts", "each = made_up_joules / cores"]);
    bench = bench.with("made_up_joules", ChannelScope::Package, ChannelKind::Counter, &PACKAGES, &[Ok(20.0), Ok(60.0)]);
    assert_eq!(bench.column("made_up_watts"), "package 0: 20.0, package 1: 60.0, all: 80.0");
    assert_eq!(bench.column("each"), "package 0: 10, package 1: 30, all: 20");
    bench.context.plan.shown = "0".parse().unwrap();
    assert_eq!(bench.column("made_up_watts"), "package 0: 20.0, all: 20.0");
}

#[test]
fn a_maximum_is_over_the_places_that_have_a_value() {
    let values = [Ok(40e3), Ok(90e3), Ok(50e3), Err(Reason::Unreadable)];
    let bench = Bench::new(&["made_up_celsius", "mean = made_up_heat / 1000"]);
    let bench = bench.with("made_up_heat", ChannelScope::Core, ChannelKind::Gauge, &CORES, &values);
    let cores = "core 0: 40, core 1: 90, core 2: 50, core 3: -";
    assert_eq!(bench.column("made_up_celsius"), format!("{cores}, package 0: 90, package 1: *50, all: *90"));
    // A formula of the user's takes a gauge's mean, since the sum of some temperatures means nothing.
    assert_eq!(bench.column("mean"), format!("{cores}, package 0: 65, package 1: *50, all: *60"));
}

#[test]
fn a_place_shows_only_on_rows_that_hold_all_of_it() {
    let column = |scope, places: &[&str]| {
        let bench = Bench::new(&["made_up_per_s"]);
        bench
            .with("made_up_count", scope, ChannelKind::Counter, places, &vec![Ok(5.0); places.len()])
            .column("made_up_per_s")
    };
    assert_eq!(column(ChannelScope::Node, &["0-7"]), "all: 5");
    assert_eq!(column(ChannelScope::Node, &[PACKAGES[0], PACKAGES[1], ""]), "package 0: 5, package 1: 5, all: 15");
    assert_eq!(column(ChannelScope::Cache, &PACKAGES[..1]), "package 0: 5, package 1: -, all: *5");
    let of_cpus = column(ChannelScope::Cpu, &["0", "1", "2", "3", "4", "5", "6", "7"]);
    assert!(of_cpus.starts_with("cpu0: 5, ") && of_cpus.ends_with("core 3: 10, package 0: 20, package 1: 20, all: 40"));
}

#[test]
fn a_core_keeps_its_own_sensor_inside_that_of_its_package() {
    let places = [&CORES[..], &PACKAGES].concat();
    let values = [40e3, 41e3, 50e3, 55e3, 45e3, 52e3].map(Ok);
    let bench = Bench::new(&["made_up_celsius"]);
    assert_eq!(
        bench.with("made_up_heat", ChannelScope::Core, ChannelKind::Gauge, &places, &values).column("made_up_celsius"),
        "core 0: 40, core 1: 41, core 2: 50, core 3: 55, package 0: 45, package 1: 55, all: 55"
    );
}

#[test]
fn a_later_formula_stands_in_at_the_places_where_the_first_has_no_value() {
    let counter = |bench: Bench, name, values: [Value; 2]| {
        bench.with(name, ChannelScope::Package, ChannelKind::Counter, &PACKAGES, &values)
    };
    let bench = counter(Bench::new(&["mem_gbs"]), "memory_bytes", [Ok(1e9), Err(Reason::NotCounted)]);
    let bench = counter(bench, "memory_bytes_scaled", [Ok(1e9), Ok(2e9)]);
    assert_eq!(bench.column("mem_gbs"), "package 0: 1.00, package 1: ~2.00, all: ~3.00");
}

#[test]
fn a_channel_of_tasks_is_a_column_of_tasks() {
    let mut bench = Bench::new(&["made_up_per_s", "made_up_load"]).with_load();
    bench = bench.with("made_up_count", ChannelScope::Task, ChannelKind::Counter, &[], &[Ok(1.0), Ok(2.0), Ok(4.0)]);
    bench.context.plan.subject = Subject::CpusAndTasks;
    let thread = |pid, tid| TaskSample { pid, tid, run_time: SECOND, ..TaskSample::default() };
    bench.sample.tasks = vec![thread(7, 7), thread(8, 8), thread(7, 9)];
    let csv = printed(Format::Csv, &bench.context, &bench.sample);
    let lines: Vec<_> = csv.lines().collect();
    assert!(
        lines[0].contains(",ctx_per_s,made_up_per_s,") && lines[1].contains(",0,5,") && lines[2].contains(",0,2,"),
        "{csv}"
    );
    assert_eq!(bench.column("made_up_per_s"), "");
}

#[test]
fn a_channel_of_cgroups_has_rows_of_its_own() {
    let bench = Bench::new(&["ipc", "made_up_per_s"]);
    let mut bench = bench.with("made_up_count", ChannelScope::Cgroup, ChannelKind::Counter, &[], &[Ok(1.0), Ok(2.0)]);
    bench.sample.cgroups = vec!["/a".into(), "/b,\"".into()];
    let output = |format| printed(format, &bench.context, &bench.sample);
    let csv = output(Format::Csv);
    assert!(
        csv.starts_with("time,scope,cpus,ipc,made_up_per_s,cgroup,marks\n") && csv.contains(",cpu,0,2,,,\n"),
        "{csv}"
    );
    assert!(csv.ends_with(",cgroup,,,2,\"/b,\"\"\",\n"), "{csv}");
    assert!(output(Format::Json).contains(r#""cgroups":[{"cgroup":"/a","metrics":{"made_up_per_s":1.0}"#));
    assert!(output(Format::Table).contains("cgroup  /s\n/a       1\n"));
    assert!(served(&bench.context, &bench.sample).contains(r#"{key="made_up_per_s",scope="cgroup",cgroup="/b,\""} 2"#));
}

#[test]
fn a_channel_without_values_gives_its_reason() {
    let reason = |bench: &Bench| {
        let snapshot = bench.snapshot();
        let metric = snapshot.evaluator.column_of("made_up_load").unwrap();
        assert!(!snapshot.evaluator.is_available(metric));
        snapshot.row(snapshot.system_row())[metric].missing()
    };
    assert_eq!(reason(&Bench::new(&["made_up_load"])), Some(Reason::NotRead));
    let mut bench = Bench::new(&["made_up_load"]).with_load();
    bench.context.channels.last_mut().unwrap().absent = Some(Reason::NoPermission);
    assert_eq!(reason(&bench), Some(Reason::NoPermission));
}

#[test]
fn a_table_says_why_each_column_that_was_asked_for_is_left_out() {
    let mut bench = Bench::new(&["ipc", "made_up_load", "made_up_celsius", "made_up_watts"]).with_load();
    bench.context.channels.last_mut().unwrap().absent = Some(Reason::NoUncore);
    let table = printed(Format::Table, &bench.context, &bench.sample);
    assert!(table.contains("Not shown: made_up_load. No known memory controller"), "{table}");
    assert!(table.contains("Not shown: made_up_celsius, made_up_watts. "), "{table}");
}

#[test]
fn a_users_metric_keeps_its_key_and_columns_come_as_asked_for() {
    let bench = Bench::new(&["made_up_load = 7", "made_up_preset = 8"]).with_load();
    assert!(bench.column("made_up_load").starts_with("cpu0: 7, "));
    assert!(bench.column("made_up_preset").starts_with("cpu0: 8, "));

    assert!(Bench::new(&["power = 9"]).column("power").starts_with("cpu0: 9, "));
    assert!(Bench::new(&["uops", "ipc = 5"]).column("ipc").starts_with("cpu0: 5, "));

    let header = |metrics| {
        let bench = Bench::new(metrics);
        printed(Format::Csv, &bench.context, &bench.sample).lines().next().unwrap().to_owned()
    };
    assert!(header(&["power", "made_up_load", "own = 1"]).ends_with(",package_c6_pct,made_up_load,own,marks"));
    assert_eq!(header(&["made_up_load", "ipc"]), "time,scope,cpus,made_up_load,ipc,marks");
}
