use super::{
    counters::reader::classify,
    perf::{Target, ring::*},
    *,
};
use crate::{
    findings::shortcomings,
    machine::CpuSet,
    sample::{Context, Counts, Denial, Reason, Record, Sample, trace::Departure},
    testing::{FakeRoot, ScriptedPmu},
};
use std::sync::Arc;

fn groups(context: &Context) -> Vec<String> {
    context
        .plan
        .groups
        .iter()
        .map(|group| group.counters.iter().map(|counter| counter.names.join("=")).collect::<Vec<_>>().join(" "))
        .collect()
}

#[test]
fn the_default_takes_what_fits_beside_the_watchdog_and_never_multiplexes() {
    let (root, pmu) = (FakeRoot::nehalem(2, 2), ScriptedPmu::with(4));
    let basics = "instructions cycles ref_cycles uops core_cycles cache_misses";
    assert_eq!(groups(&root.context(&pmu, &[], &[])), [format!("{basics} branch_misses tsc smi context_switches")]);
    pmu.script().watchdog = true;
    root.set("proc/sys/kernel/nmi_watchdog", "1");
    let context = root.context(&pmu, &[], &[]);
    assert_eq!(groups(&context), [format!("{basics} tsc smi context_switches")]);
    assert_eq!(context.plan.why_absent(0, "branch_misses"), Reason::NoCounter);
    // A rival that takes turns is no reason for a smaller group.
    pmu.script().rival = true;
    assert_eq!(groups(&root.context(&pmu, &[], &[])), groups(&context));
}

#[test]
fn more_events_than_counters_keep_each_ratio_together() {
    let context = FakeRoot::nehalem(2, 1).context(
        &ScriptedPmu::with(2),
        &["ipc", "x = r1111 / r2222"],
        &["r3333,INST_RETIRED.ANY", "{r4444,r5555}"],
    );
    assert_eq!(
        groups(&context),
        ["instructions=INST_RETIRED.ANY cycles ref_cycles r1111 r2222 tsc smi", "r3333", "r4444 r5555"]
    );
}

#[test]
fn a_refusal_is_told_from_a_missing_pmu() {
    let pmu = ScriptedPmu::with(4);
    pmu.script().errno = Some(libc::EACCES);
    let root = FakeRoot::nehalem(1, 1);
    root.set("proc/sys/kernel/perf_event_paranoid", "3");
    let context = root.context(&pmu, &[], &[]);
    assert_eq!((context.plan.access.has_pmu, context.plan.access.denial), (true, Some(Denial::Paranoid(Some(3)))));
    assert!(shortcomings(&context)[0].text.contains("even cap_perfmon is not enough"));
    assert!(shortcomings(&context)[0].text.ends_with("2 will do."));
    pmu.script().errno = Some(libc::EPERM);
    assert!(shortcomings(&root.context(&pmu, &[], &[]))[0].text.contains("--cap-add PERFMON"));
}

#[test]
fn reads_are_classed_by_the_one_before() {
    let counts = |enabled, values: &[u64]| Counts { enabled, running: enabled, values: values.to_vec() };
    let earlier = counts(10, &[5, 5]);
    assert_eq!(classify(&earlier, Ok(&counts(30, &[6, 9])), true), Ok(counts(20, &[1, 4])));
    assert_eq!(classify(&earlier, Ok(&counts(30, &[6, 4])), true), Err(Reason::Reset));
    assert_eq!(classify(&earlier, Ok(&counts(30, &[6])), true), Err(Reason::Offline));
    assert_eq!(classify(&earlier, Ok(&earlier), true), Err(Reason::Offline));
    assert_eq!(classify(&earlier, Ok(&earlier), false), Ok(counts(0, &[0, 0])));
}

fn start(root: &FakeRoot, pmu: &ScriptedPmu) -> impl FnMut() -> Sample + use<> {
    let options = Options { delay: 1_000_000, ..Options::default() };
    let (mut collector, poller) = (
        Collector::start(Arc::new(pmu.clone()), root.dir(), root.machine(), options, None).unwrap(),
        Poller::new().unwrap(),
    );
    move || loop {
        if let Some(Record::Sample(sample)) = collector.next(&poller.0).unwrap() {
            return sample;
        }
    }
}

#[test]
fn each_cpu_is_read_once_and_a_hands_off_one_never_opened() {
    let (root, pmu) = (FakeRoot::nehalem(3, 1), ScriptedPmu::with(4));
    root.set_cpus("nohz_full", "2");
    let mut next = start(&root, &pmu);
    pmu.script().reads.clear();
    next();
    assert_eq!(pmu.script().reads, [Target::Cpu(0), Target::Cpu(1)]);
    assert!(!pmu.script().opened.contains(&Target::Cpu(2)));
}

#[test]
fn cpus_that_go_and_come_back_are_reopened() {
    let (root, pmu) = (FakeRoot::nehalem(2, 1), ScriptedPmu::with(4));
    let mut next = start(&root, &pmu);
    let mut states = || next().readings.iter().map(|reading| reading.as_ref().err().copied()).collect::<Vec<_>>();
    // Within one interval, so that the online list never shows it.
    pmu.script().hotplugs += 1;
    assert_eq!([states(), states()], [[Some(Reason::Offline); 2], [None; 2]]);
    root.set_online(&CpuSet::one(1));
    assert_eq!([states().len(), states().len()], [2, 1]);
    root.set_online(&(0..2).collect());
    assert_eq!([states(), states()], [vec![None], vec![None; 2]]);
}

fn id(tid: u32) -> TaskId {
    TaskId { pid: tid, tid }
}

#[test]
fn a_switch_is_taken_from_either_of_its_records_once() {
    let record = |other: u32, own: u32, time: u64| {
        [[other, other, own, own].map(u32::to_ne_bytes).concat(), time.to_ne_bytes().to_vec()].concat()
    };
    let mut decoder = Decoder::default();
    assert_eq!(
        decoder.decode(15, 0x6000, &record(2, 1, 50)),
        Some((50, RingRecord::Switch { from: id(1), to: id(2), departure: Departure::Preempted }))
    );
    assert_eq!(decoder.decode(15, 0, &record(1, 2, 51)), None);
    assert_eq!(
        decoder.decode(15, 0, &record(2, 1, 90)),
        Some((90, RingRecord::Switch { from: id(2), to: id(1), departure: Departure::Unrecorded }))
    );
    assert_eq!(decoder.decode(15, 0, &[0; 9]), None);
}

#[test]
fn what_findings_need_is_measured_whatever_is_shown_and_whether_or_not_tasks_are_followed() {
    let root = FakeRoot::sapphire_rapids();
    for (metrics, surveys_tasks) in [("default", false), ("default", true), ("ipc", false), ("thermal", true)] {
        let mut options = Options { surveys_tasks, ..Options::default() };
        options.selection.apply_flags(&[metrics.into()], &[]).unwrap();
        let perf = Arc::new(ScriptedPmu::with(8));
        let context = Collector::start(perf, root.dir(), root.machine(), options, None).unwrap().context().unwrap();
        let on_cores = Vec::from_iter(context.plan.groups.iter().filter(|group| group.kind.is_some()));
        assert_eq!(on_cores.len(), 1, "{metrics}");
        for event in ["topdown-fe-bound", "topdown-mem-bound", "cache_misses", "branch_misses"] {
            assert!(on_cores[0].position(event).is_some(), "{metrics}: {event}");
        }
        for name in ["throttled_seconds", "cpu_stall_seconds", "interrupts"] {
            assert!(context.channels.iter().any(|channel| channel.name == name), "{metrics}: {name}");
        }
    }
}
