use super::{
    boot::Boot,
    file::FileEncoder,
    folder::{Bounds, Folder},
    recorder::SeriesRecorder,
};
use crate::{
    base::units::{Nanos, SECOND, nanos},
    machine::HostIdentity,
    recording::{
        Position, Timeline,
        format::{
            frame::{self, FrameKind, pack},
            v2::Packed,
        },
    },
    sample::{
        BreakKind, Context, Counts, Period, ProcessInfo, ProcessTable, Record, Sample, SeriesOrigin, TaskAccount,
        TaskSample, WHOLE_PROCESS,
    },
    testing::{FakeRoot, ScriptedPmu, sample, uneven},
};
use std::{fs, ops::Range, os::unix::fs::PermissionsExt, path::Path, path::PathBuf, sync::Arc, time::UNIX_EPOCH};

const YEAR: i64 = 365 * 86_400 * SECOND as i64;
const ROOMY: Bounds = Bounds { keep: 160 * SECOND, max_size: 1 << 30 };

/// Takes a sample each second, by clocks that the test sets.
struct Machine {
    folder: tempfile::TempDir,
    context: Arc<Context>,
    boot: Boot,
    /// Of every sample so far.
    times: Vec<Nanos>,
}

impl Machine {
    fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            context: FakeRoot::nehalem(1, 2).context(&ScriptedPmu::with(4), &[], &[]),
            boot: Boot { id: "first".into(), uptime: 1000 * SECOND, booted_at: 20 * YEAR },
            times: Vec::new(),
        }
    }

    fn path(&self) -> &Path {
        self.folder.path()
    }

    fn start(&self, bounds: Bounds) -> SeriesRecorder {
        let mut recorder = SeriesRecorder::open(self.path(), bounds, true).unwrap();
        recorder.write(&Record::Context(self.context.clone())).unwrap();
        recorder
    }

    fn record(&mut self, recorder: &mut SeriesRecorder, samples: usize) {
        for _ in 0..samples {
            self.boot.uptime += SECOND;
            let unix_time = self.boot.uptime.saturating_add_signed(self.boot.booted_at);
            let sample = Sample { unix_time, interval: SECOND, ..sample(&self.context, uneven) };
            assert_eq!(recorder.write_sample(&sample, self.boot.clone()).unwrap(), None);
            self.times.push(unix_time);
        }
    }

    fn files(&self) -> Vec<PathBuf> {
        let mut files = Vec::from_iter(fs::read_dir(self.path()).unwrap().map(|entry| entry.unwrap().path()));
        files.sort();
        files
    }

    fn timeline(&self) -> Timeline {
        Timeline::open(self.path()).unwrap()
    }
}

fn next(timeline: &mut Timeline, after: Option<Position>) -> Option<Position> {
    timeline.next_within(after, &(0..=Nanos::MAX))
}

fn samples_of(timeline: &mut Timeline) -> Vec<Sample> {
    let positions =
        Vec::from_iter(std::iter::successors(next(timeline, None), |&earlier| next(timeline, Some(earlier))));
    positions.into_iter().map(|position| timeline.sample(position).unwrap().1).collect()
}

fn times_of(timeline: &mut Timeline) -> Vec<Nanos> {
    samples_of(timeline).iter().map(|sample| sample.unix_time).collect()
}

#[test]
fn old_files_go_and_no_setting_of_the_clock_takes_young_ones() {
    let mut machine = Machine::new();
    let mut recorder = machine.start(ROOMY);
    machine.record(&mut recorder, 200);
    assert_eq!(times_of(&mut machine.timeline()), machine.times[40..]);
    for step in [YEAR, -2 * YEAR] {
        machine.boot.booted_at += step;
        machine.record(&mut recorder, 10);
    }
    drop(recorder);
    machine.boot = Boot { id: "second".into(), uptime: 20 * SECOND, booted_at: 30 * YEAR };
    machine.record(&mut machine.start(ROOMY), 10);
    machine.boot.uptime += 10 * SECOND;
    machine.record(&mut machine.start(ROOMY), 10);
    let mut timeline = machine.timeline();
    // The second boot has been up for 50 s.
    assert_eq!(times_of(&mut timeline), machine.times[110..]);
    let kinds = Vec::from_iter(timeline.breaks().iter().map(|found| found.kind));
    assert_eq!(
        kinds,
        [BreakKind::ClockStep(YEAR), BreakKind::ClockStep(-2 * YEAR), BreakKind::Reboot, BreakKind::Hole]
    );
    for &time in &machine.times[110..] {
        for asked in [time, time - SECOND / 2] {
            let position = timeline.at(asked).unwrap();
            assert_eq!(timeline.period(position).unwrap().to, time);
        }
    }
}

#[test]
fn times_that_come_twice_are_entered_twice_and_no_hole_is_made_up_between() {
    let mut machine = Machine::new();
    let mut recorder = machine.start(ROOMY);
    machine.record(&mut recorder, 8);
    machine.boot.booted_at -= 8 * SECOND as i64;
    machine.record(&mut recorder, 8);
    let (mut timeline, times) = (machine.timeline(), machine.times[3]..=machine.times[4]);
    let (mut latest, mut entries) = (None, Vec::new());
    while let Some(position) = timeline.next_within(latest, &times) {
        entries.push(timeline.entry(latest.replace(position), position));
    }
    let [step] = timeline.breaks()[..] else { panic!("{:?}", timeline.breaks()) };
    assert_eq!(entries, [Some(Vec::new()), None, Some(vec![step]), None]);
    assert_eq!(step.unrecorded(), 0);
}

#[test]
fn a_step_just_after_a_sample_is_not_taken_for_one_before_it() {
    let earlier = Boot { id: String::new(), uptime: 9 * SECOND, booted_at: 2 * YEAR };
    let now = Boot { uptime: 10 * SECOND, booted_at: YEAR, ..earlier.clone() };
    for booted_at in [YEAR, 2 * YEAR] {
        assert_eq!(now.booted_at_for(booted_at as Nanos + 10 * SECOND, &earlier), booted_at);
    }
}

#[test]
fn the_size_holds_at_every_sample_and_only_its_own_files_go() {
    let bounds = Bounds { max_size: 64_000, ..ROOMY };
    let mut machine = Machine::new();
    let mut recorder = machine.start(bounds);
    machine.record(&mut recorder, 1);
    let own = machine.files().remove(0);
    assert_eq!(own.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let others = ["pmctop-19700101T000000.000Z.pmc", "incident.pmc", "notes"].map(|name| machine.path().join(name));
    others.iter().for_each(|copy| _ = fs::copy(&own, copy).unwrap());
    for _ in 0..20 {
        drop(recorder);
        recorder = machine.start(bounds);
        for _ in 0..5 {
            machine.record(&mut recorder, 1);
            let own = machine.files().into_iter().filter(|file| !others.contains(file));
            assert!(own.map(|file| file.metadata().unwrap().len()).sum::<u64>() <= bounds.max_size);
        }
    }
    assert!(!own.exists() && others.iter().all(|copy| copy.exists()));
    // The two copies show once.
    let times = times_of(&mut machine.timeline());
    assert!(times[0] == machine.times[0] && times.len() > 20 && machine.times.ends_with(&times[1..]));
}

#[test]
fn a_full_disk_takes_half_of_the_series_however_often_the_recorder_starts() {
    let mut machine = Machine::new();
    machine.record(&mut machine.start(ROOMY), 100);
    let size = |machine: &Machine| machine.files().iter().map(|file| file.metadata().unwrap().len()).sum::<u64>();
    let whole = size(&machine);
    for _ in 0..3 {
        let mut folder = Folder::open(machine.path(), ROOMY).unwrap();
        while folder.yield_to_full_disk().unwrap() {}
        assert!((whole / 2..whole * 3 / 4).contains(&size(&machine)));
        drop(folder);
        machine.record(&mut machine.start(ROOMY), 1);
    }
}

#[test]
fn the_files_of_another_machine_stay_and_those_from_before_a_change_of_this_one_go() {
    let mut machine = Machine::new();
    let folder = Folder::open(machine.path(), ROOMY).unwrap();
    let mut expected = Vec::new();
    // Each bit is one part of the origin that differs.
    for (changes, is_copy) in (0..8_u32).flat_map(|changes| [(changes, false), (changes, true)]) {
        let path = machine.path().join(format!("pmctop-{changes}-{is_copy}.pmc"));
        let Ok(created) = fs::File::create(&path).unwrap().metadata().unwrap().created() else { return };
        let unix_time = nanos(created.duration_since(UNIX_EPOCH).unwrap()) - u64::from(is_copy) * 60 * SECOND;
        let mut series = folder.next_file(unix_time, "first", unix_time as i64);
        series.name = path.file_name().unwrap().to_str().unwrap().into();
        let SeriesOrigin { machine_id, host, folder_inode } = &mut series.origin;
        *machine_id ^= changes & 1;
        *folder_inode ^= u64::from(changes & 2);
        host.push_str(if changes & 4 == 0 { "" } else { "-2" });
        let old = Sample { unix_time, interval: SECOND, ..sample(&machine.context, uneven) };
        fs::write(&path, FileEncoder::new(series).encode(&machine.context, &old, true).unwrap()).unwrap();
        // A clone differs only in its name or its id, since it has this folder's inode too.
        expected.push((path, (changes | if is_copy { 2 } else { 0 }).count_ones() > 1));
    }
    drop(folder);
    machine.record(&mut machine.start(ROOMY), 1);
    for (path, stays) in expected {
        assert_eq!(path.exists(), stays, "{path:?}");
    }
}

/// Writes a recording with a sample at each of these seconds.
fn record_host(machine: &Machine, file: &str, host: &str, seconds: Range<u64>) {
    let host = Some(HostIdentity { name: host.into(), ..HostIdentity::default() });
    let context = Context { host, ..Context::clone(&machine.context) };
    let mut bytes = frame::file_header();
    bytes.extend(frame::encode(FrameKind::Context, &frame::pack_json(0, &context).unwrap()));
    for second in seconds {
        let sample = Sample { unix_time: second * SECOND, interval: SECOND, ..sample(&machine.context, uneven) };
        bytes.extend(frame::encode(FrameKind::Sample, &pack(0, &sample)));
    }
    fs::write(machine.path().join(file), bytes).unwrap();
}

fn seconds_of(timeline: &mut Timeline) -> Vec<u64> {
    times_of(timeline).iter().map(|time| time / SECOND).collect()
}

#[test]
fn a_copy_counts_once_and_a_cut_is_named() {
    let machine = Machine::new();
    record_host(&machine, "night.pmc", "a", 10..14);
    record_host(&machine, "night (copy).pmc", "a", 10..14);
    record_host(&machine, "early copy.pmc", "a", 10..12);
    let mut timeline = machine.timeline();
    assert_eq!((seconds_of(&mut timeline), timeline.warnings()), (vec![10, 11, 12, 13], Vec::new()));
    record_host(&machine, "half.pmc", "a", 14..16);
    let half = fs::File::options().write(true).open(machine.path().join("half.pmc")).unwrap();
    half.set_len(half.metadata().unwrap().len() - 1).unwrap();
    let mut timeline = machine.timeline();
    assert_eq!(seconds_of(&mut timeline), [10, 11, 12, 13, 14]);
    assert!(timeline.warnings()[0].contains("half.pmc is cut short"));
}

#[test]
fn hosts_that_recorded_at_the_same_time_are_not_one_timeline() {
    let machine = Machine::new();
    record_host(&machine, "1.pmc", "rack-a", 10..14);
    record_host(&machine, "2.pmc", "rack-b", 10..13);
    record_host(&machine, "3.pmc", "rack-b", 30..31);
    record_host(&machine, "4.pmc", "renamed", 14..16);
    let mut timeline = machine.timeline();
    assert_eq!(seconds_of(&mut timeline), [10, 11, 12, 13, 14, 15]);
    let [warning] = &timeline.warnings()[..] else { panic!("{:?}", timeline.warnings()) };
    assert!(warning.contains("those of rack-b") && warning.contains("of rack-a and renamed"), "{warning}");
    let each =
        timeline.by_host().into_iter().map(|(host, mut own)| (host.unwrap(), seconds_of(&mut own), own.warnings()));
    let expected = [("rack-a", vec![10, 11, 12, 13]), ("rack-b", vec![10, 11, 12, 30]), ("renamed", vec![14, 15])];
    assert_eq!(Vec::from_iter(each), expected.map(|(host, seconds)| (host.into(), seconds, Vec::new())));
}

#[test]
fn asked_time_before_the_first_sample_or_after_the_last_is_a_hole() {
    let mut machine = Machine::new();
    machine.record(&mut machine.start(ROOMY), 30);
    let (first, last) = (machine.times[0] - SECOND, machine.times[29]);
    let holes = |from, to| {
        let found = machine.timeline().holes_at_ends(Period { from, to }, None);
        Vec::from_iter(found.iter().map(|hole| (hole.from, hole.to)))
    };
    let (early, late) = (first - 60 * SECOND, last + 60 * SECOND);
    assert_eq!(holes(early, late), [(early, first), (last, late)]);
    assert!(holes(first + 5 * SECOND, last - 5 * SECOND).is_empty());
    assert!(holes(first, last + 2 * SECOND).is_empty(), "the next sample is not overdue");
}

#[test]
fn a_second_recorder_is_refused_and_a_deleted_folder_is_made_again() {
    let mut machine = Machine::new();
    let mut recorder = machine.start(ROOMY);
    machine.record(&mut recorder, 2);
    fs::remove_dir_all(machine.path()).unwrap();
    machine.record(&mut recorder, 2);
    assert_eq!(times_of(&mut machine.timeline()), machine.times[2..]);
    let refusal = SeriesRecorder::open(machine.path(), ROOMY, false).err().unwrap();
    assert!(refusal.to_string().starts_with("another pmctop is already recording"));
}

#[test]
fn a_timeline_follows_a_folder_while_its_oldest_files_go() {
    let mut machine = Machine::new();
    let mut recorder = machine.start(Bounds { keep: 48 * SECOND, ..ROOMY });
    machine.record(&mut recorder, 1);
    let mut timeline = machine.timeline();
    let first = next(&mut timeline, None).unwrap();
    let mut position = first;
    for _ in 0..60 {
        assert!(!timeline.refresh() && next(&mut timeline, Some(position)).is_none());
        machine.record(&mut recorder, 1);
        assert!(timeline.refresh());
        position = next(&mut timeline, Some(position)).unwrap();
        assert_eq!(timeline.sample(position).unwrap().1.unix_time, *machine.times.last().unwrap());
    }
    assert!(timeline.sample(first).is_none() && timeline.previous(first).is_none());
    assert_eq!(next(&mut timeline, Some(first)), next(&mut timeline, None));
    assert_eq!((timeline.breaks(), timeline.warnings()), (Vec::new(), Vec::new()));
}

#[test]
fn packed_tasks_come_back_exactly_from_a_third_of_the_bytes() {
    let machine = Machine::new();
    let mut busy = sample(&machine.context, uneven);
    for pid in 1000..1300_u32 {
        let noise = u64::from(crc32fast::hash(&pid.to_le_bytes()));
        let (name, cgroup) =
            (format!("worker-{}", pid % 7), Some(format!("/system.slice/w{}.service", pid % 7).into()));
        let readings =
            vec![(0, Ok(Counts { enabled: noise >> 9, running: noise >> 9, values: vec![noise, noise / 3] }))];
        let process_name = name.as_str().into();
        busy.tasks.push(TaskSample {
            pid,
            tid: pid,
            name: name.as_str().into(),
            process_name,
            readings,
            ..TaskSample::default()
        });
        busy.processes.push(Arc::new(ProcessInfo {
            pid,
            name: name.into(),
            cgroup,
            cpu_time: Some(noise),
            ..ProcessInfo::default()
        }));
        let account =
            |tid| TaskAccount { pid, tid, cpu_time: noise, wait_time: Some(noise % 999), ..TaskAccount::default() };
        busy.accounts.extend([account(WHOLE_PROCESS), account(pid)]);
    }
    busy.process_table = Arc::new(ProcessTable { taken_at: 1, processes: busy.processes.clone(), samples_back: 0 });
    let later = |count: u64| Sample {
        unix_time: busy.unix_time + count * busy.interval,
        tasks_incomplete: count == 2,
        ..busy.clone()
    };
    let samples = Vec::from_iter((0..4).map(later));
    let mut recorder = machine.start(ROOMY);
    for sample in &samples {
        recorder.write_sample(sample, Boot { id: String::new(), uptime: sample.unix_time, booted_at: 0 }).unwrap();
    }
    assert_eq!(samples_of(&mut machine.timeline()), samples);
    let mut timeline = machine.timeline();
    let last = timeline.last().unwrap();
    assert_eq!(timeline.sample(last).unwrap().1, samples[3]);
    let plain = pack(0, &busy).len();
    assert!(pack(0, &Packed::new(busy).unwrap()).len() < plain / 3);
}
