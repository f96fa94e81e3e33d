mod golden;
mod newer;
mod streaming;

use super::{format::frame::*, *};
use crate::{
    sample::{
        Context, Reason, Record, Sample,
        trace::{Trace, WatchSetup},
    },
    testing::{FakeRoot, Load, ScriptedPmu, sample, snapshot},
    watch::Watch,
};
use proptest::prelude::*;
use std::sync::{Arc, LazyLock};

/// Loads and times that differ from CPU to CPU and from sample to sample, as on a real machine.
fn noisy_samples(context: &Context, count: u64) -> Vec<Sample> {
    let noise = |seed: u64| {
        f64::from(crc32fast::hash(&seed.to_le_bytes().map(|byte| byte.wrapping_mul(byte | 3)))) / f64::from(u32::MAX)
    };
    let noisy = |index: u64| {
        let at = |cpu: u32, part: u64| noise((index * 1000 + u64::from(cpu)) * 7 + part);
        let mut sample = sample(context, |cpu| Load {
            busy: 0.3 + 0.7 * at(cpu, 0),
            ghz: 2.0 + 3.0 * at(cpu, 1),
            ipc: 0.5 + 3.0 * at(cpu, 2),
        });
        sample.unix_time += index;
        for (cpu, counts) in (0..).zip(sample.readings.iter_mut().flatten()) {
            counts.enabled += (at(cpu, 3) * 2e5) as u64;
            counts.running = counts.enabled;
            counts.values.iter_mut().for_each(|value| *value += (at(cpu, 4) * *value as f64 * 1e-3) as u64);
        }
        sample
    };
    (0..count).map(noisy).collect()
}

fn write(records: impl Iterator<Item = Record>) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut recorder = Recorder::create(file.path(), true).unwrap();
    records.for_each(|record| recorder.write(&record).unwrap());
    std::fs::read(file.path()).unwrap()
}

fn record(context: &Arc<Context>, samples: &[Sample]) -> Vec<u8> {
    write([Record::Context(context.clone())].into_iter().chain(samples.iter().cloned().map(Record::Sample)))
}

fn record_watch(setup: &Arc<WatchSetup>, traces: &[Trace]) -> Vec<u8> {
    write([Record::WatchStart(setup.clone())].into_iter().chain(traces.iter().cloned().map(Record::Trace)))
}

fn open_bytes(bytes: &[u8]) -> anyhow::Result<Recording> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Recording::new(Source { name: "r".into(), ..Source::open(file.path())? })
}

const V1_WATCH: &[u8] = include_bytes!("../../../tests/fixtures/v1-watch.pmc");

static WATCH: LazyLock<(Arc<WatchSetup>, Vec<Trace>)> = LazyLock::new(|| {
    let mut recording = open_bytes(V1_WATCH).unwrap();
    let traces = (0..recording.trace_count()).map(|index| recording.trace(index).unwrap().1).collect();
    (recording.trace(0).unwrap().0, traces)
});

fn replay(bytes: &[u8]) -> anyhow::Result<(Vec<Sample>, Vec<String>)> {
    let mut recording = open_bytes(bytes)?;
    let read: Vec<_> = (0..recording.len()).filter_map(|index| recording.sample(index)).collect();
    assert!(read.iter().all(|(context, _)| context.plan == FIXTURE.0.plan));
    let samples: Vec<_> = read.into_iter().map(|(_, sample)| sample).collect();
    // What the screen shows, a stream gives too.
    let mut reader = reader_of(std::io::Cursor::new(bytes.to_vec()));
    let streamed = std::iter::from_fn(|| reader.next().unwrap()).filter_map(sample_of);
    assert_eq!(streamed.collect::<Vec<_>>(), samples);
    assert_eq!(reader.warnings(), recording.warnings());
    Ok((samples, reader.warnings()))
}

fn reader_of(bytes: impl std::io::Read + 'static) -> Reader {
    Reader::new(Source { name: "r".into(), bytes: Box::new(bytes), offset: 0, file: None })
}

fn sample_of(entry: Entry) -> Option<Sample> {
    if let Entry::Sample(_, sample) = entry { Some(sample) } else { None }
}

static FIXTURE: LazyLock<(Arc<Context>, Vec<Sample>, Vec<u8>)> = LazyLock::new(|| {
    let context = FakeRoot::nehalem(2, 2).context(&ScriptedPmu::with(4), &[], &[]);
    let mut samples = noisy_samples(&context, 12);
    samples[3].readings[1] = Err(Reason::Offline);
    samples[3].channels[0][1] = Err(Reason::Offline);
    samples[4].readings[2].as_mut().unwrap().values[..2].copy_from_slice(&[u64::MAX, 1 << 63]);
    samples[5].channels[5][..3].copy_from_slice(&[Ok(-0.25), Ok(1e30), Err(Reason::HandsOff)]);
    let bytes = record(&context, &samples);
    (context, samples, bytes)
});

#[test]
fn samples_come_back_exactly() {
    assert_eq!(replay(&FIXTURE.2).unwrap(), (FIXTURE.1.clone(), Vec::new()));
}

#[test]
fn a_cpu_takes_at_most_64_bytes_a_sample() {
    let bytes = record(&FIXTURE.0, &noisy_samples(&FIXTURE.0, 600)).len();
    println!("{:.1} bytes per CPU per sample", bytes as f64 / 2400.0);
    assert!(bytes <= 64 * 4 * 600, "{bytes}");
}

/// The bytes of all the frames of one kind in an undamaged file.
fn bytes_of(kind: FrameKind, file: &[u8]) -> usize {
    let mut rest = &file[FILE_HEADER_BYTES..];
    let mut total = 0;
    while let Some(header) = Header::parse(rest) {
        let length = HEADER_BYTES + header.length;
        total += if header.kind == kind { length } else { 0 };
        rest = &rest[length..];
    }
    total
}

#[test]
fn traces_come_back_exactly_and_are_no_larger_than_in_format_1() {
    let (setup, traces) = &*WATCH;
    let bytes = record_watch(setup, traces);
    let mut recording = open_bytes(&bytes).unwrap();
    for (index, trace) in traces.iter().enumerate() {
        assert_eq!(recording.trace(index), Some((setup.clone(), trace.clone())));
    }
    let (now, before) = (bytes_of(FrameKind::Trace, &bytes), bytes_of(FrameKind::Trace, V1_WATCH));
    assert!(now <= before, "{now} bytes, and format 1 took {before}");
}

#[test]
fn a_recording_that_was_cut_anywhere_does_not_spoil_one_that_is_joined_on() {
    let (context, samples, bytes) = &*FIXTURE;
    let mut other = (**context).clone();
    other.machine.host = "other".into();
    let second = record(&Arc::new(other), &samples[5..7]);
    for length in (ENDS[1]..ENDS[2]).step_by(5) {
        let mut recording = open_bytes(&[&bytes[..length], &second].concat()).unwrap();
        let read = (0..recording.len()).filter_map(|index| recording.sample(index));
        let hosts: Vec<_> = read.map(|(context, _)| context.machine.host.clone()).collect();
        assert_eq!(hosts, ["bench", "other", "other"], "cut at {length}");
    }
}

#[test]
fn other_files_are_refused_by_name() {
    let message = |bytes: &[u8]| format!("{:#}", replay(bytes).unwrap_err());
    assert!(message(b"time,scope\n").contains("not a pmctop recording"));
    assert!(message(&[&MAGIC[..], &[3, 0]].concat()).contains("newer pmctop"));
    let fields = [&SYNC[..], &[2], &[0xff; 4], &[0; 4]].concat();
    assert!(
        message(&[file_header(), fields.clone(), crc32fast::hash(&fields).to_le_bytes()[..2].to_vec()].concat())
            .contains("claims 4294967295 bytes")
    );
}

#[test]
fn a_sound_frame_that_does_not_fit_its_context_is_skipped() {
    let changes: [fn(&mut Sample); 5] = [
        |sample| _ = sample.readings.pop(),
        |sample| sample.readings[0].as_mut().unwrap().values.push(1),
        |sample| _ = sample.channels.pop(),
        |sample| _ = sample.channels[0].pop(),
        |sample| sample.channels[1] = vec![Ok(0.0); 1 << 16],
    ];
    for change in changes {
        let mut samples = FIXTURE.1[..2].to_vec();
        change(&mut samples[0]);
        let (read, warnings) = replay(&record(&FIXTURE.0, &samples)).unwrap();
        assert_eq!(read, samples[1..]);
        assert!(warnings.concat().contains("damaged in 1 place"));
    }
}

#[test]
fn a_machine_that_contradicts_itself_is_not_used() {
    let mut context = (*FIXTURE.0).clone();
    context.machine.cpus[0].core = 99;
    assert!(replay(&record(&Arc::new(context), &FIXTURE.1)).is_err());
}

#[test]
fn an_existing_file_is_kept_and_a_full_disk_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert!(Recorder::create(file.path(), false).err().unwrap().to_string().contains("--force"));
    assert!(Recorder::create("/dev/full".as_ref(), false).err().unwrap().to_string().contains("No space left"));
}

proptest! {
    #![proptest_config(crate::testing::seeded(600))]
    #[test]
    fn a_cut_keeps_every_whole_frame(length in 0..FIXTURE.2.len()) {
        let whole = ENDS.iter().skip(1).filter(|&&end| end <= length).count();
        match replay(&FIXTURE.2[..length]) {
            Ok((samples, warnings)) => {
                prop_assert_eq!(&samples[..], &FIXTURE.1[..whole]);
                prop_assert_eq!(warnings.concat().contains("cut short"), !ENDS.contains(&length));
            }
            Err(_) => prop_assert_eq!(whole, 0),
        }
    }

    #[test]
    fn a_changed_byte_costs_one_frame_at_most(place in FILE_HEADER_BYTES..FIXTURE.2.len(), change in 1..=255u8) {
        let mut bytes = FIXTURE.2.clone();
        bytes[place] ^= change;
        let (samples, warnings) = replay(&bytes).unwrap();
        let spared = FIXTURE.1.iter().enumerate().filter(|(index, _)| !(ENDS[*index]..ENDS[index + 1]).contains(&place));
        prop_assert_eq!(samples, spared.map(|(_, sample)| sample.clone()).collect::<Vec<_>>());
        prop_assert!(!warnings.is_empty());
    }

    /// A real payload with some bytes changed gets far into the decoder, where random bytes would fail at once.
    #[test]
    fn a_sound_frame_of_any_content_is_whole_or_reported(
        changes in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![Just(0u8), Just(1), Just(255), any::<u8>()]), 1..4),
    ) {
        let (context, samples, _) = &*FIXTURE;
        let mut changed = pack(0, &samples[3]);
        for (place, byte) in changes {
            *place.get_mut(&mut changed) = byte;
        }
        let mut bytes = FIXTURE.2[..ENDS[1]].to_vec();
        bytes.extend(encode(FrameKind::Sample, &changed));
        let (read, warnings) = replay(&bytes).unwrap();
        prop_assert_eq!(read.len() + warnings.len(), 2);
        for sample in &read {
            prop_assert_eq!(sample.readings.len(), samples[0].readings.len());
            prop_assert!(sample.channels.iter().map(Vec::len).eq(samples[0].channels.iter().map(Vec::len)));
            snapshot(context, sample);
        }
    }

    #[test]
    fn a_trace_of_any_content_is_whole_or_reported(changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4)) {
        let (setup, traces) = &*WATCH;
        let mut changed = pack(0, &traces[0]);
        for (place, byte) in changes {
            *place.get_mut(&mut changed) = byte;
        }
        let mut bytes = record_watch(setup, &traces[..1]);
        bytes.extend(encode(FrameKind::Trace, &changed));
        let mut recording = open_bytes(&bytes).unwrap();
        match recording.trace(1) {
            Some((setup, trace)) => Watch::new(setup).apply(trace),
            None => prop_assert!(recording.warnings().concat().contains("damaged in 1 place")),
        }
    }
}

/// The length of the fixture with each number of samples.
static ENDS: LazyLock<Vec<usize>> =
    LazyLock::new(|| (0..=FIXTURE.1.len()).map(|count| record(&FIXTURE.0, &FIXTURE.1[..count]).len()).collect());

/// Records the fixture's watch from one of its traces on, and returns the file's size and its report.
fn record_in_part(first_trace: usize, max_size: Option<u64>) -> (u64, String) {
    let (setup, traces) = &*WATCH;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("watch.pmc");
    let mut recorder = Recorder::create(&path, false).unwrap().with_max_size(max_size.unwrap_or(DEFAULT_MAX_SIZE));
    let mut watch = Watch::new(setup.clone());
    if first_trace == 0 {
        recorder.write(&Record::WatchStart(setup.clone())).unwrap();
    }
    for (index, trace) in traces.iter().enumerate() {
        if index == first_trace && index > 0 {
            recorder.join(&watch).unwrap();
        }
        // Names that no event uses make it large.
        recorder.write(&Record::Trace(Trace { names: vec!["x".repeat(9000)], ..trace.clone() })).unwrap();
        watch.apply(trace.clone());
        if recorder.is_report_due(&watch) {
            recorder.write_report(&watch).unwrap();
        }
    }
    let mut reader = Reader::new(Source::open(&path).unwrap());
    let Some(Entry::Report(report)) = std::iter::from_fn(|| reader.next().unwrap()).last() else { panic!("no report") };
    let report = serde_json::to_string(&report).unwrap();
    assert_eq!(reader.warnings(), [""; 0]);
    (path.metadata().unwrap().len(), report)
}

#[test]
fn a_watch_that_outgrows_its_file_or_began_before_it_keeps_its_exact_report() {
    let (whole_size, report) = record_in_part(0, None);
    let (size, bounded) = record_in_part(0, Some(SMALLEST_MAX_SIZE));
    assert!(size <= SMALLEST_MAX_SIZE && size < whole_size, "{size} of {whole_size}");
    assert_eq!(bounded, report);
    assert_eq!(record_in_part(1, None).1, report);
}

#[test]
fn a_watch_bounds_a_recording_that_was_given_no_size() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("watch.pmc");
    let mut recorder = Recorder::create(&path, false).unwrap();
    recorder.write(&Record::Context(FIXTURE.0.clone())).unwrap();
    recorder.write(&Record::Sample(FIXTURE.1[0].clone())).unwrap();
    recorder.write(&Record::WatchStart(WATCH.0.clone())).unwrap();
    let large = Record::Trace(Trace { names: vec!["x".repeat(12_000_000)], ..Trace::default() });
    (0..10).for_each(|_| recorder.write(&large).unwrap());
    assert!((80_000_000..DEFAULT_MAX_SIZE).contains(&path.metadata().unwrap().len()));
    assert!(recorder.is_report_due(&Watch::new(WATCH.0.clone())) && !recorder.is_finished());
}
