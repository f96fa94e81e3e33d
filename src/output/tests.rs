use super::{
    document::{Document, Format},
    monitor::Printer,
    serve::prometheus::Exporter,
    stat::StatResult,
};
use crate::{
    base::units::SECOND,
    metrics::Grouping,
    sample::{CommandRun, Context, Record, Sample, Subject, TaskSample},
    testing::{FakeRoot, ScriptedPmu, sample, uneven},
};
use serde_json::{Value, json};
use std::sync::Arc;

fn nehalem(metrics: &[&str], events: &[&str]) -> Context {
    (*FakeRoot::nehalem(2, 2).context(&ScriptedPmu::with(4), metrics, events)).clone()
}

fn records(context: &Context, sample: &Sample) -> [Record; 2] {
    [Record::Context(Arc::new(context.clone())), Record::Sample(sample.clone())]
}

pub fn printed(format: Format, context: &Context, sample: &Sample) -> String {
    let mut printer = Printer::new(format);
    let mut out = Vec::new();
    for record in records(context, sample) {
        printer.print(&record, &mut out).unwrap();
    }
    String::from_utf8(out).unwrap()
}

pub fn served(context: &Context, sample: &Sample) -> String {
    let mut exporter = Exporter::default();
    for record in records(context, sample) {
        exporter.absorb(&record).unwrap();
    }
    String::from_utf8(exporter.page().text.to_vec()).unwrap()
}

fn csv_header(context: &Context) -> String {
    printed(Format::Csv, context, &sample(context, uneven)).lines().next().unwrap().to_owned()
}

/// A sample in which every group ran for half of the interval.
fn multiplexed(context: &Context) -> Sample {
    let mut sample = sample(context, uneven);
    for counts in sample.readings.iter_mut().flatten() {
        counts.running /= 2;
        counts.values.iter_mut().for_each(|value| *value /= 2);
    }
    sample
}

#[test]
fn two_columns_never_share_a_key() {
    let context = nehalem(&["smi", "cs = 7", "Time = 1"], &["cs", "smi", "cycles", "CYCLES"]);
    assert_eq!(csv_header(&context), "time,scope,cpus,smi,cs,{Time},{cs},{smi},cycles,{CYCLES},marks");
    let report: Value = serde_json::from_str(&printed(Format::Json, &context, &multiplexed(&context))).unwrap();
    let cpu = &report["cpus"][0];
    assert_eq!([&cpu["metrics"]["cs"], &cpu["counts"]["cs"]], [&json!(7.0), &json!(1000)]);
    assert_eq!([&cpu["marks"]["cs"], &cpu["marks"]["{cs}"]], [&Value::Null, &json!(["scaled"])]);
}

#[test]
fn the_default_columns_come_in_the_order_of_their_preset() {
    let mut context = nehalem(&[], &["cs"]);
    let of_cpus = "time,scope,cpus,busy_pct,ghz,avg_ghz,ipc,uops_per_inst,smt_pct,cache_mpki,branch_mpki,user_pct,\
                   system_pct,idle_pct,steal_pct,ctx_per_s,irq_per_s,smi,cs";
    assert!(csv_header(&context).starts_with(of_cpus), "{}", csv_header(&context));
    context.plan.subject = Subject::CpusAndTasks;
    let of_tasks = "time,scope,cpus,pid,tid,name,share_pct,ctx_per_s,ghz,ipc,uops_per_inst,cache_mpki,branch_mpki,cs";
    assert!(csv_header(&context).starts_with(of_tasks), "{}", csv_header(&context));
}

#[test]
fn a_users_metric_takes_the_place_of_a_tasks_column() {
    let mut context = nehalem(&["ipc", "share_pct = 5"], &[]);
    context.plan.subject = Subject::CpusAndTasks;
    let mut sample = sample(&context, uneven);
    sample.tasks = vec![TaskSample { run_time: SECOND, ..TaskSample::default() }];
    assert_eq!(
        csv_header(&context),
        "time,scope,cpus,pid,tid,name,share_pct,ctx_per_s,ipc,wait_pct,user_pct,system_pct,preemptions_per_s,\
         major_faults_per_s,rss_mb,user,cgroup,container,command,tasks,state,ppid,cpu_s,marks"
    );
    let report: Value = serde_json::from_str(&printed(Format::Json, &context, &sample)).unwrap();
    assert_eq!(report["threads"][0]["metrics"]["share_pct"], 5.0);
}

#[test]
fn csv_ends_with_the_marks_of_each_row() {
    let root = FakeRoot::x86("GenuineIntel", 6, 0x1a, 2, 2);
    root.set_cpus("nohz_full", "3");
    let context = root.context(&ScriptedPmu::with(4), &["ipc", "avg_ghz", "marks = 1"], &[]);
    // Multiplexing begins only after the header is out.
    let mut printer = Printer::new(Format::Csv);
    let mut out = Vec::new();
    for record in
        records(&context, &sample(&context, uneven)).into_iter().chain([Record::Sample(multiplexed(&context))])
    {
        printer.print(&record, &mut out).unwrap();
    }
    let text = String::from_utf8(out).unwrap();
    assert!(text.starts_with("time,scope,cpus,ipc,avg_ghz,{marks},marks\n"), "{text}");
    let marks_of = |row: &str| -> Vec<&str> {
        text.lines().filter(|line| line.contains(row)).filter_map(|line| line.rsplit(',').next()).collect()
    };
    assert_eq!(marks_of(",cpu,0,"), ["", "avg_ghz:scaled"]);
    assert_eq!(marks_of(",core,\"0,2\",")[0], "ipc:estimated avg_ghz:estimated");
    assert_eq!(
        marks_of(",system,"),
        ["ipc:partial avg_ghz:partial", "ipc:scaled ipc:partial avg_ghz:scaled avg_ghz:partial"]
    );
}

#[test]
fn the_csv_of_tasks_and_of_groups_ends_with_their_marks() {
    let mut context = nehalem(&["ipc"], &[]);
    context.plan.subject = Subject::CpusAndTasks;
    let mut sample = sample(&context, uneven);
    sample.tasks = vec![TaskSample { run_time: SECOND, ..TaskSample::default() }];
    sample.tasks_incomplete = true;
    for grouping in [None, Some(Grouping::User)] {
        let mut printer = Printer::new(Format::Csv).grouped_by(grouping);
        let mut out = Vec::new();
        for record in records(&context, &sample) {
            printer.print(&record, &mut out).unwrap();
        }
        let text = String::from_utf8(out).unwrap();
        assert!(text.contains(",cpu_s,marks\n") && text.contains(",share_pct:partial ctx_per_s:partial\n"), "{text}");
        let last = text.lines().last().unwrap();
        assert!(last.contains(",unattributed,,,,(unattributed),70,") && last.ends_with(",share_pct:partial"), "{text}");
    }
}

#[test]
fn stat_keeps_its_keys_apart_and_its_marks_reach_diff() {
    let mut context = nehalem(&["ipc", "branches = 7", "elapsed_s = 8"], &["branches"]);
    let sample = multiplexed(&context);
    let on_first_cpu = context.plan.placements().zip(sample.readings).filter(|((_, _, cpu), _)| *cpu == 0);
    let readings = on_first_cpu.map(|((group, ..), reading)| (group, reading)).collect();
    context.plan.subject = Subject::Command;
    let run = CommandRun { elapsed: SECOND, readings, ..CommandRun::default() };
    let result = StatResult::of_runs(&context, &[run.into()], "true".into()).unwrap();
    let rows: Vec<_> = result.records().iter().map(|row| format!("{} {} {}", row[1], row[2], row[5])).collect();
    assert_eq!(
        rows[1..7],
        ["elapsed_s 1 ", "ipc 2 ", "branches 7 ", "{elapsed_s} 8 ", "joules  ", "{branches} 1000 scaled"]
    );

    let read_back: StatResult = serde_json::from_str(&serde_json::to_string(&result).unwrap()).unwrap();
    let summary = read_back.summary();
    let side = || crate::compare::Side { file: "a".into(), summary: summary.clone() };
    let text = super::diff::Difference::new(&side(), &side(), &[]).text();
    let line = text.iter().find(|line| line.starts_with("{branches}")).unwrap();
    assert_eq!(
        line.split_whitespace().collect::<Vec<_>>(),
        ["{branches}", "~1.00k", "~1.00k", "~+0.0%", "cannot", "tell"]
    );
}

#[test]
fn serve_adds_only_the_metrics_that_it_was_given() {
    let plain = nehalem(&[], &[]);
    assert!(!served(&plain, &sample(&plain, uneven)).contains("pmctop_metric"));

    let context = nehalem(&["default", "avg_ghz", "twice = 2 * user_pct"], &[]);
    let page = served(&context, &multiplexed(&context));
    for line in [
        r#"pmctop_metric{key="twice",scope="cpu",cpu="2",core="0",package="0",kind="nehalem"} 100"#,
        r#"pmctop_metric{key="twice",scope="core",core="0",package="0",kind="nehalem"} 150"#,
        r#"pmctop_metric{key="twice",scope="system"} 85"#,
        r#"pmctop_metric_mark{key="avg_ghz",mark="scaled",scope="system"} 1"#,
    ] {
        assert!(page.lines().any(|own| own == line), "{line} is not in {page}");
    }
    assert!(!page.contains(r#"key="ipc""#));
}

#[test]
fn serve_leaves_out_a_guests_cache_event_that_never_counts() {
    let mut context = nehalem(&[], &[]);
    let counting = sample(&context, uneven);
    let mut silent = counting.clone();
    let place = context.plan.groups[0].position("cache_misses").unwrap();
    silent.readings.iter_mut().flatten().for_each(|counts| counts.values[place] = 0);
    let series = r#"pmctop_events_total{event="cache_misses""#;
    assert!(served(&context, &silent).contains(series));
    context.machine.processor.virtualised = true;
    assert!(!served(&context, &silent).contains(series));
    assert!(served(&context, &silent).contains(r#"pmctop_events_total{event="cycles""#));
    assert!(served(&context, &counting).contains(series));
}

#[test]
fn a_watch_of_schema_1_is_printed_in_the_present_one_with_its_marks() {
    let report: crate::watch::Report =
        serde_json::from_str(include_str!("../../tests/fixtures/schema1-watch.json")).unwrap();
    let printed = json!(report);
    let cpu = &printed["cpus"][0];
    assert_eq!(
        [&printed["schema"], &cpu["marks"]["ipc"], &cpu["estimated"]],
        [&json!(2), &json!(["estimated"]), &Value::Null]
    );
}
