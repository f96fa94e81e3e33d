//! Reads a recording from start to end, and hands out each record as soon as its bytes have come.

use super::{
    decoder::Decoder,
    frames::{Frames, Item},
    input::Source,
};
use crate::{
    recording::format::{
        frame::{Frame, FrameKind},
        stored,
    },
    sample::{
        Context, Sample,
        trace::{Trace, WatchSetup},
    },
    watch::{Report, Watch},
};
use anyhow::{Context as _, Result};
use std::{
    hash::{DefaultHasher, Hasher},
    sync::Arc,
};

pub enum Entry {
    Sample(Arc<Context>, Sample),
    /// Of the watch that the next `Report` is about.
    Trace(Arc<WatchSetup>, Trace),
    /// Of a recording that `pmctop watch` made. A watch that a key began later is for the screen.
    Report(Box<Report>),
}

/// How far the recording has come that is being read. Several may have been joined with `cat`.
#[derive(Default)]
enum Part {
    /// Nothing says yet what made it.
    Unknown,
    #[default]
    Monitor,
    Watch(Box<WatchSoFar>),
    /// A watch whose report has been handed out.
    Reported,
}

#[derive(Default)]
struct WatchSoFar {
    watch: Option<Watch>,
    traces: u64,
    lacks_traces: bool,
    /// If there is one, the traces cover only a part of the watch.
    stored_report: Option<Report>,
}

impl WatchSoFar {
    /// Returns whether the trace is this watch's.
    fn apply(&mut self, setup: &Arc<WatchSetup>, trace: &Trace) -> bool {
        let watch = self.watch.get_or_insert_with(|| Watch::new(setup.clone()));
        let is_own = watch.is_of(setup);
        if is_own {
            self.lacks_traces |= trace.sequence != self.traces;
            self.traces += 1;
            watch.apply(trace.clone());
        }
        is_own
    }

    /// No later frame can change its report.
    fn is_complete(&self) -> bool {
        match &self.stored_report {
            Some(report) => report.ended.is_some(),
            None => !self.lacks_traces && self.watch.as_ref().is_some_and(Watch::has_ended),
        }
    }
}

pub struct Reader {
    pub name: String,
    frames: Frames,
    decoder: Decoder,
    part: Part,
    skips_watches: bool,
    samples: usize,
    digest: DefaultHasher,
    /// Some watch so far is in the file with its report, and only a part of its samples and traces.
    pub has_partial_watch: bool,
    /// The recordings so far that were or may have been of a watch, and gave no report.
    pub unreadable_watches: u64,
    pub has_watch: bool,
    pub has_entry: bool,
}

impl Reader {
    pub fn new(source: Source) -> Self {
        Self {
            frames: Frames::new(source.bytes, source.offset),
            decoder: Decoder::new(source.name.clone()),
            name: source.name,
            part: Part::default(),
            skips_watches: false,
            samples: 0,
            has_entry: false,
            digest: DefaultHasher::new(),
            has_partial_watch: false,
            unreadable_watches: 0,
            has_watch: false,
        }
    }

    /// Hands out samples alone, as if the monitor had made every recording.
    pub fn without_watches(self) -> Self {
        Self { skips_watches: true, ..self }
    }

    /// Waits for the next entry. It fails if the file is of a newer format, or ends without any entry.
    pub fn next(&mut self) -> Result<Option<Entry>> {
        loop {
            let entry = if matches!(&self.part, Part::Watch(watch) if watch.is_complete()) {
                self.end_part(Part::Reported)
            } else {
                match self.frames.next().with_context(|| self.name.clone())? {
                    Some(Item::Start) => self.end_part(Part::Unknown),
                    Some(Item::LostWatchStart) => {
                        self.classify(FrameKind::WatchStart);
                        None
                    }
                    Some(Item::Frame(frame, description)) => self.decode(&frame, description.as_deref()),
                    None if matches!(self.part, Part::Watch(_) | Part::Unknown) => self.end_part(Part::Reported),
                    None if self.has_entry => return Ok(None),
                    None => return Err(self.decoder.why_empty(self.frames.damage())),
                }
            };
            if entry.is_some() {
                self.has_entry = true;
                return Ok(entry);
            }
        }
    }

    /// `pmctop watch` begins its watch before its first sample.
    fn classify(&mut self, kind: FrameKind) {
        match (&self.part, kind) {
            (Part::Unknown, FrameKind::Sample) => self.part = Part::Monitor,
            (Part::Unknown, FrameKind::WatchStart | FrameKind::Trace) if !self.skips_watches => {
                self.part = Part::Watch(Box::default());
                self.has_watch = true;
            }
            _ => {}
        }
    }

    fn decode(&mut self, frame: &Frame, description: Option<&Frame>) -> Option<Entry> {
        self.digest.write_u32(frame.header.checksum);
        self.classify(frame.header.kind);
        match (frame.header.kind, &mut self.part) {
            (FrameKind::Sample, _) => {
                self.samples += 1;
                let (context, sample) = self.decoder.sample(frame, description)?;
                Some(Entry::Sample(context, sample))
            }
            (FrameKind::Trace, Part::Watch(watch)) => {
                let (setup, trace) = self.decoder.trace(frame, description)?;
                watch.apply(&setup, &trace).then_some(Entry::Trace(setup, trace))
            }
            (FrameKind::Report, part) => {
                self.has_partial_watch = true;
                if let Part::Watch(watch) = part {
                    watch.stored_report = stored::report(frame).or(watch.stored_report.take());
                }
                None
            }
            _ => None,
        }
    }

    fn end_part(&mut self, next: Part) -> Option<Entry> {
        let report = match std::mem::replace(&mut self.part, next) {
            Part::Monitor | Part::Reported => return None,
            // One that was cut before it shows what made it may have been a gate.
            Part::Unknown => None,
            Part::Watch(part) => part.stored_report.or(part.watch.map(|watch| watch.report())),
        };
        self.unreadable_watches += u64::from(report.is_none());
        report.map(|report| Entry::Report(Box::new(report)))
    }

    /// Whether the latest sample was taken beside a watch that gets a `Report`.
    pub fn is_in_watch(&self) -> bool {
        !matches!(self.part, Part::Monitor)
    }

    /// Of all that was read. It is the same for every copy of a recording, gzipped or not.
    pub fn digest(&self) -> u64 {
        self.digest.finish()
    }

    /// Whether a watch so far has a limit that only a newer pmctop can judge.
    pub fn has_unknown_limit(&self) -> bool {
        self.decoder.has_unknown_limit()
    }

    /// What the user should know of the frames read so far.
    pub fn warnings(&self) -> Vec<String> {
        self.decoder.warnings(self.frames.damage(), self.samples)
    }
}
