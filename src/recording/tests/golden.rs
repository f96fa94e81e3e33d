//! Pins format 2. A failure here means that stored recordings would be misread: change the code, not the test.

// `..Default::default()` stays where it adds nothing yet, so that a new field needs no edit here.
#![allow(clippy::needless_update)]

use crate::{
    recording::{
        Recording, Source,
        format::v2::{Packed, Wire},
    },
    sample::{trace::*, *},
};
use std::{fmt::Debug, path::PathBuf};

fn fixture(name: &str) -> Recording {
    let path: PathBuf = [env!("CARGO_MANIFEST_DIR"), "tests/fixtures", name].iter().collect();
    Recording::new(Source::open(&path).unwrap()).unwrap()
}

/// Each `v2-` fixture was written from its `v1-` one, and format 1's types cannot change.
#[test]
fn stored_files_of_format_2_read_as_they_did() {
    for name in ["simulated-core-i7-920", "tasks", "watch"] {
        let mut frozen = fixture(&format!("v1-{name}.pmc"));
        let mut stored = fixture(&format!("v2-{name}.pmc"));
        assert_eq!((stored.len(), stored.trace_count()), (frozen.len(), frozen.trace_count()));
        for index in 0..frozen.len() {
            assert_eq!(stored.sample(index).unwrap(), frozen.sample(index).unwrap());
        }
        for index in 0..frozen.trace_count() {
            assert_eq!(stored.trace(index).unwrap(), frozen.trace(index).unwrap());
        }
    }
}

/// A field that is appended, and is zero here, changes neither direction.
fn assert_stored_as<T: Wire + PartialEq + Debug>(value: &T, hex: &str) {
    let mut bytes = Vec::new();
    value.put(&mut bytes);
    assert_eq!(bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>(), hex);
    assert_eq!(T::take(&mut &bytes[..]).as_ref(), Some(value));
}

#[test]
fn every_field_of_a_sample_keeps_its_place() {
    let counts = Counts { enabled: 1001, running: 900, values: vec![5, u64::MAX / 2] };
    let task = TaskSample {
        pid: 1,
        tid: 2,
        name: "a".into(),
        process_name: "b".into(),
        cpu: 3,
        run_time: 4,
        switches: 5,
        readings: vec![(6, Ok(counts.clone())), (7, Err(Reason::Reset))],
        ..Default::default()
    };
    let sample = Sample {
        unix_time: 8,
        interval: 1000,
        readings: vec![Ok(counts.clone()), Err(Reason::Offline), Ok(counts)],
        channels: vec![vec![Ok(9.0), Ok(-0.5), Ok(1e30), Err(Reason::HandsOff)], Vec::new(), vec![Ok(1.0); 3]],
        tasks: vec![task],
        tasks_incomplete: true,
        cgroups: vec!["/c".into()],
        ..Default::default()
    };
    assert_stored_as(
        &sample,
        "5e08e80703040593030affffffffffffffffff01ffffffffffffffff7f1104059303010103080c02e70701c6d2f8c99587a8\
         c6ea010006000704011e0102016101620304050206000fe90784070205ffffffffffffffff7f070a0101022f63",
    );
}

#[test]
fn every_field_of_a_process_keeps_its_place() {
    let [user, command, cgroup] = ["a", "b", "c"].map(|text| Some(text.into()));
    let process = ProcessInfo { pid: 1, user, command, cgroup, ..Default::default() };
    let sample = Sample { processes: vec![process.into()], ..Default::default() };
    assert_stored_as(&sample, "1300000000000000010a01010161010162010163");
}

#[test]
fn every_field_of_an_account_and_a_table_keeps_its_place() {
    let [started, cpu_time, rss_bytes] = [3, 4, 5].map(Some);
    let (name, state, ppid) = ("n".into(), Some('S'), Some(2));
    let process = ProcessInfo { pid: 1, name, state, ppid, started, cpu_time, rss_bytes, ..Default::default() };
    let account = TaskAccount {
        pid: 1,
        tid: 2,
        state,
        started: 3,
        cpu_time: 4,
        user_time: 5,
        system_time: 6,
        major_faults: 7,
        wait_time: Some(8),
        preemptions: Some(9),
        lacks_threads: true,
    };
    let process_table = ProcessTable { taken_at: 6, processes: vec![process.into()], samples_back: 7 }.into();
    assert_stored_as(
        &Sample { accounts: vec![account], process_table, exited: vec![8], ..Default::default() },
        "2f0000000000000000010e0102015303040506070108010901140601100100000001\
         6e01530102010301040105070108",
    );
}

/// No field of its rows is as a neighbour or a default would have it, and the last task is out of order and has no process.
fn sample_of_tables() -> Sample {
    let process = |pid| {
        let [user, command, cgroup] = ["u", "c", "/g"].map(|text| Some(text.into()));
        let [started, cpu_time, rss_bytes] = [20, 30, 4096].map(Some);
        let (name, state, ppid) = ("p".into(), Some('S'), Some(1));
        ProcessInfo {
            pid,
            user,
            command,
            cgroup,
            name,
            state,
            ppid,
            started,
            cpu_time,
            rss_bytes,
            ..Default::default()
        }
        .into()
    };
    let account = |(pid, tid)| TaskAccount {
        pid,
        tid,
        state: Some('R'),
        started: 21,
        cpu_time: 31,
        user_time: 40,
        system_time: 50,
        major_faults: 60,
        wait_time: Some(70),
        preemptions: Some(80),
        lacks_threads: true,
        ..Default::default()
    };
    let readings = [(0, Ok(Counts { enabled: 91, running: 45, values: vec![5, 6] })), (1, Err(Reason::Reset))];
    let task = |(pid, tid, count)| TaskSample {
        pid,
        tid,
        name: "t".into(),
        process_name: "q".into(),
        cpu: 2,
        run_time: 90,
        switches: 3,
        readings: readings[..count].into(),
        switches_unknown: true,
        cpu_unknown: true,
        sampled_slices: 4,
        is_time_estimated: true,
        ..Default::default()
    };
    Sample {
        tasks: [(7, 7, 2), (7, 8, 0), (9, 9, 2), (3, 3, 0)].map(task).into(),
        processes: [7, 8, 9].map(process).into(),
        accounts: [(7, 0), (7, 7), (7, 8), (9, 0)].map(account).into(),
        process_table: ProcessTable { taken_at: 6, processes: vec![process(1)], samples_back: 0 }.into(),
        ..Default::default()
    }
}

/// Only reading is pinned, since another compressor may write other bytes.
fn assert_read_as(expected: &Sample, hex: &str) {
    let bytes = Vec::from_iter((0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()));
    assert_eq!(Sample::take(&mut &bytes[..]).as_ref(), Some(expected));
}

#[test]
fn tables_of_plain_columns_keep_their_place() {
    assert_read_as(
        &sample_of_tables(),
        "ab010000000000010000000106009d014d8e3d0b02311044339bbd7c88e589dd29d8d888606d29d6e235a2e515b62768efbf\
         f0ef3ac922f8de4ed82a3b1f7117d518b3d798b24f789a090f5385e895a8277371aeb96da40998b8bf5d41eca994adf79e7f\
         66e065c36db09942b6f75f02c662405f0ca804b4c580ae98f15eda1c5836c7a8cec594703675467441744d7447744f128e66\
         c2c9acc5568c672166d05241300a7a0104ada0f33cf405",
    );
}

#[test]
fn every_column_of_differences_keeps_its_place_and_its_guess() {
    let mut bytes = Vec::new();
    Packed::new(sample_of_tables()).unwrap().put(&mut bytes);
    assert_eq!(Sample::take(&mut &bytes[..]), Some(sample_of_tables()));
    assert_read_as(
        &sample_of_tables(),
        "cc0100000000000100000001060000bd019d8eb16e82310c847d17933f2a7f87ee9d51b7be00aa3a75e952d1950990584102\
         8991918187e0217840ce0948b022cbf97cf6c5c921bd59ca60a2b2b4fc4d3dd84503d85e392fa2839fcbac825835fcd77bb7\
         fc006d304e6495beff067fecd94569dc445d331b301999e966461bd2293a2698a81775c517f39f20e3a261d7d02cdd110ff2\
         7427c9995390d06858eb5eef6b8c75c46b73656c22b2cb417667ad084fae88efc6b6e89486ab921dc4bb49975119d5a64f09\
         f84b54bd8e0b",
    );
}

#[test]
fn every_field_of_a_trace_keeps_its_place() {
    let scheduling = Scheduling {
        policy: Policy::Deadline { runtime: 3, period: 4 },
        is_kernel_thread: true,
        quota: Some(Quota { file: "q".into(), runtime: 5, period: 6 }),
        ..Default::default()
    };
    let kinds = [
        EventKind::Switch { from: 7, to: 8, departure: Departure::Blocked },
        EventKind::Exit { task: 9 },
        EventKind::Moved { task: 10 },
        EventKind::Lost { records: 11 },
        EventKind::Offline,
    ];
    let refresh = CpuRefresh {
        cpu: 12,
        ticks: Some(Ticks::from_array([13, 14, 15, 16, 17])),
        sibling_ticks: vec![(18, Ticks::default())],
        interrupts: Some(vec![("i".into(), 19)]),
        softirqs: vec![("s".into(), 20)],
        handlers: vec![Handler { name: "h".into(), count: 21, total: 22, longest: 23, ..Default::default() }],
        counts: vec![("c".into(), 24.5)],
        own_interrupts: 25,
        estimated: vec!["e".into()],
        counter_interrupts: 26,
        governor: Some("g".into()),
        ..Default::default()
    };
    let trace = Trace {
        sequence: 27,
        until: 28,
        tasks: vec![Task { pid: 1, tid: 2, name: "t".into(), chosen: false, scheduling, ..Default::default() }],
        events: (1..).zip(kinds).map(|(step, what)| Event { at: 100 * step, cpu: 29, what }).collect(),
        refreshes: vec![refresh],
        ending: Some(Ending::CommandKilled { signal: 11, dumped_core: true }),
        ..Default::default()
    };
    assert_stored_as(
        &trace,
        "5a1b1c011001020174000a1a03040101040171050605641d03070808641d0909641d110a641d190b641d20012a0c01050d0e\
         0f101101120001010169130101731401050168151617010163c0f08004190101651a01016701120b01",
    );
}

#[test]
fn reasons_keep_their_numbers() {
    let stored = "no_pmu no_permission not_supported unknown_model no_counter not_counted hands_off not_selected \
        offline reset implausible idle too_short other_scope no_smt opt_in needs_kernel_mode unreadable no_descriptors \
        counters_held left_free newer not_read other_cpus_listed ticks_jumped";
    for (number, id) in (0..).zip(stored.split(' ')) {
        assert_eq!(Reason::numbered(number).id(), id);
    }
    assert_eq!(Reason::numbered(10_000), Reason::Newer);
}

/// The fixtures hold the names of the fields, and only some of the variants.
#[test]
fn the_variants_in_a_description_keep_their_names() {
    use crate::{events, machine::Vendor};
    fn assert_known<T: serde::de::DeserializeOwned>(list: &str) {
        serde_json::from_str::<Vec<T>>(list).unwrap();
    }
    assert_known::<Vendor>(r#"["intel", "amd", "arm", "other"]"#);
    assert_known::<Subject>(r#"["cpus", "cpus_and_tasks", {"process": 1}, "command"]"#);
    assert_known::<Denial>(
        r#"[{"paranoid": 2}, "filtered", "unsupported", {"descriptors": {"needed": 2, "limit": 1}}]"#,
    );
    assert_known::<events::PmuRole>(r#"["core", "software", "register", "shared"]"#);
    assert_known::<events::Modes>(r#"["all", "user", "kernel"]"#);
    assert_known::<events::EventScope>(r#"["thread", "core", "l2", "package"]"#);
    assert_known::<Workload>(
        r#"["longest", {"process": {"pid": 1, "name": ""}}, {"command": {"line": ""}}, "threads"]"#,
    );
}
