//! A recording that is read as its bytes come.

use super::*;
use std::{
    cell::Cell,
    io::{self, Cursor, Read},
    rc::Rc,
};

/// Gives one byte at a time, and counts them.
struct Trickle {
    bytes: Cursor<Vec<u8>>,
    taken: Rc<Cell<usize>>,
}

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.read(&mut buffer[..1])?;
        self.taken.set(self.taken.get() + length);
        Ok(length)
    }
}

fn trickling(bytes: Vec<u8>) -> (Reader, Rc<Cell<usize>>) {
    let taken = Rc::new(Cell::new(0));
    (reader_of(Trickle { bytes: Cursor::new(bytes), taken: taken.clone() }), taken)
}

#[test]
fn a_sample_needs_no_byte_beyond_its_frame() {
    let (mut reader, taken) = trickling(FIXTURE.2.clone());
    for (sample, &end) in FIXTURE.1.iter().zip(&ENDS[1..]) {
        assert_eq!(reader.next().unwrap().and_then(sample_of).as_ref(), Some(sample));
        assert_eq!(taken.get(), end);
    }
}

#[test]
fn a_watch_is_reported_at_its_last_trace_unless_a_stored_report_may_follow() {
    let (setup, traces) = &*WATCH;
    for (skipped, waits) in [(0, false), (1, true)] {
        let bytes = record_watch(setup, &traces[skipped..]);
        let (mut reader, taken) = trickling([&bytes[..], &FIXTURE.2].concat());
        while !matches!(reader.next().unwrap().unwrap(), Entry::Report(_)) {}
        assert_eq!(taken.get() > bytes.len(), waits);
    }
}

#[test]
fn samples_whose_context_is_lost_wait_for_its_repeat() {
    let samples = noisy_samples(&FIXTURE.0, 300);
    let mut bytes = record(&FIXTURE.0, &samples);
    bytes[FILE_HEADER_BYTES..ENDS[0]].fill(0);
    let (read, warnings) = replay(&bytes).unwrap();
    assert!(read == samples && warnings.concat().contains("damaged in 1 place"), "{warnings:?}");
}

#[test]
fn frames_do_not_wait_for_ever_for_a_description() {
    let orphan = encode(FrameKind::Sample, &[vec![7], vec![0; 15 << 20]].concat());
    let mut stream: Box<dyn Read> = Box::new(Cursor::new(FIXTURE.2[..ENDS[0]].to_vec()));
    stream = Box::new(stream.chain(Cursor::new(orphan.clone())).chain(&FIXTURE.2[ENDS[0]..ENDS[1]]));
    stream = Box::new(stream.chain(Cursor::new(orphan.repeat(8))));
    let taken = Rc::new(Cell::new(0));
    let mut reader = reader_of(stream.chain(Trickle { bytes: Cursor::new(vec![0]), taken: taken.clone() }));
    assert_eq!(reader.next().unwrap().and_then(sample_of).as_ref(), Some(&FIXTURE.1[0]));
    assert_eq!(taken.get(), 0);
}

#[test]
fn a_joined_recording_whose_header_is_lost_keeps_its_own_context() {
    let mut other = (*FIXTURE.0).clone();
    other.machine.host = "other".into();
    let second = record(&Arc::new(other), &FIXTURE.1[..1]);
    let mut reader = reader_of(Cursor::new([&FIXTURE.2[..ENDS[1]], &second[FILE_HEADER_BYTES..]].concat()));
    for host in ["bench", "other"] {
        assert!(matches!(reader.next().unwrap(), Some(Entry::Sample(context, _)) if context.machine.host == host));
    }
}

#[test]
fn a_watch_whose_start_is_damaged_is_not_taken_for_the_monitors_recording() {
    let mut start = encode(FrameKind::WatchStart, b"set-up");
    start[HEADER_BYTES] ^= 1;
    let mut reader = reader_of(Cursor::new([&FIXTURE.2[..ENDS[0]], &start, &FIXTURE.2[ENDS[0]..]].concat()));
    while reader.next().unwrap().is_some() {}
    assert!(reader.has_watch && reader.unreadable_watches == 1);
}
