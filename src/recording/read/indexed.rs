//! A recording that decodes any sample or trace on demand, for the screen.

use super::{
    decoder::Decoder,
    frames::{Frames, Item},
    input::Source,
    scanner::{Damage, Scanner},
};
use crate::{
    recording::format::{
        frame::{Frame, FrameKind, HEADER_BYTES},
        stored,
    },
    sample::{
        Context, Period, Sample,
        trace::{Trace, WatchSetup},
    },
    watch::Report,
};
use anyhow::{Context as _, Result, ensure};
use std::{
    env,
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    sync::Arc,
};

/// A small gzipped file can unpack to fill a disk.
const LARGEST_COPY_GIB: u64 = 8;

/// Cheap to clone, so that another thread can read elsewhere in it.
#[derive(Debug, Clone)]
pub struct Recording {
    file: Arc<File>,
    index: Arc<Index>,
    decoder: Decoder,
}

#[derive(Debug, Clone, Default)]
struct Index {
    samples: Vec<Place>,
    traces: Vec<Place>,
    is_of_watch: bool,
    /// The offset of the last report in the first of the joined recordings that has any.
    report: Option<u64>,
    damage: Damage,
    /// Where the last whole frame ends. This and the rest say how to go on if the file grows.
    end: u64,
    descriptions: Vec<Arc<Frame>>,
    part_has_sample: bool,
    is_past_reports: bool,
}

#[derive(Debug, Clone)]
struct Place {
    offset: u64,
    description: Option<Arc<Frame>>,
    /// Only of a sample.
    period: Option<Period>,
}

impl Index {
    fn extend(&mut self, mut frames: Frames) -> Result<()> {
        while let Some(item) = frames.next()? {
            if matches!(item, Item::Start) {
                self.part_has_sample = false;
                self.is_past_reports = self.report.is_some();
            }
            let Item::Frame(frame, description) = item else { continue };
            self.end = frame.offset + (HEADER_BYTES + frame.header.length) as u64;
            let place = Place { offset: frame.offset, description, period: stored::period(&frame) };
            match frame.header.kind {
                FrameKind::Sample => {
                    self.samples.push(place);
                    self.part_has_sample = true;
                }
                FrameKind::Trace => self.traces.push(place),
                FrameKind::WatchStart => self.is_of_watch |= !self.part_has_sample,
                FrameKind::Report if !self.is_past_reports => self.report = Some(frame.offset),
                _ => {}
            }
        }
        self.descriptions = frames.descriptions().into();
        self.damage = Damage { places: self.damage.places + frames.damage().places, ..frames.damage().clone() };
        Ok(())
    }
}

/// Keeps what is read from a stream in a file.
struct Tee {
    stream: Box<dyn Read>,
    copy: File,
}

impl Read for Tee {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.copy.stream_position()? > LARGEST_COPY_GIB << 30 {
            return Err(io::Error::other(format!("it is over {LARGEST_COPY_GIB} GiB: unpack it to a file")));
        }
        let length = self.stream.read(buffer)?;
        self.copy.write_all(&buffer[..length]).map_err(cannot_copy)?;
        Ok(length)
    }
}

fn cannot_copy(error: io::Error) -> io::Error {
    io::Error::other(format!("cannot copy it to {} (set TMPDIR): {error}", env::temp_dir().display()))
}

impl Recording {
    pub fn new(Source { name, mut bytes, offset, file }: Source) -> Result<Self> {
        let file = match file {
            Some(file) => file,
            // Seeking needs a file. This one has no name, and goes when it is closed.
            None => {
                let mut copy = tempfile::tempfile().map_err(cannot_copy).context(name.clone())?;
                copy.seek(SeekFrom::Start(offset))?;
                bytes = Box::new(Tee { stream: bytes, copy: copy.try_clone()? });
                copy
            }
        };
        let mut index = Index::default();
        index.extend(Frames::new(bytes, offset)).context(name.clone())?;
        let mut recording = Self { file: Arc::new(file), index: Arc::new(index), decoder: Decoder::new(name) };
        let has_contents = (0..recording.len()).any(|index| recording.sample(index).is_some())
            || (0..recording.trace_count()).any(|index| recording.trace(index).is_some())
            || recording.stored_report().is_some();
        ensure!(has_contents, recording.decoder.why_empty(&recording.index.damage));
        Ok(recording)
    }

    /// Takes in the frames that have been appended since, and returns whether there are any.
    pub fn follow(&mut self) -> bool {
        let end = self.index.end;
        if self.file.metadata().is_ok_and(|metadata| metadata.len() > end) {
            let index = Arc::make_mut(&mut self.index);
            let frames = Frames::resuming(Scanner::resuming(self.file.clone(), end), index.descriptions.clone());
            index.damage.read_error = index.extend(frames).err().map(|error| format!("{error:#}"));
        }
        self.index.end > end
    }

    pub fn period(&self, index: usize) -> Option<Period> {
        self.index.samples.get(index)?.period
    }

    /// The number of samples, with any that cannot be decoded.
    pub fn len(&self) -> usize {
        self.index.samples.len()
    }

    pub fn trace_count(&self) -> usize {
        self.index.traces.len()
    }

    /// Whether `pmctop watch` made it, or any of the recordings that were joined into it.
    pub fn is_of_watch(&self) -> bool {
        self.index.is_of_watch
    }

    /// If there is one, the traces cover only a part of its watch.
    pub fn stored_report(&self) -> Option<Report> {
        stored::report(&Frame::read_at(&self.file, self.index.report?)?)
    }

    /// The number of traces that were written before a sample; all of them for the last one.
    pub fn traces_before(&self, sample: usize) -> usize {
        match self.index.samples.get(sample).filter(|_| sample + 1 < self.len()) {
            Some(sample) => self.index.traces.partition_point(|trace| trace.offset < sample.offset),
            None => self.trace_count(),
        }
    }

    /// `None` if it cannot be read, which `warnings` then tells.
    pub fn sample(&mut self, index: usize) -> Option<(Arc<Context>, Sample)> {
        let (context, sample) = self.decode_sample(index)?;
        let samples_back = sample.process_table.samples_back;
        if samples_back == 0 {
            return Some((context, sample));
        }
        // The decoder keeps the table of processes that the earlier sample has.
        self.decode_sample(index.saturating_sub(samples_back));
        self.decode_sample(index)
    }

    fn decode_sample(&mut self, index: usize) -> Option<(Arc<Context>, Sample)> {
        let place = self.index.samples.get(index)?;
        self.decoder.sample(&Frame::read_at(&self.file, place.offset)?, place.description.as_deref())
    }

    /// `None` if it cannot be read, which `warnings` then tells.
    pub fn trace(&mut self, index: usize) -> Option<(Arc<WatchSetup>, Trace)> {
        let place = self.index.traces.get(index)?;
        self.decoder.trace(&Frame::read_at(&self.file, place.offset)?, place.description.as_deref())
    }

    /// What the user should know of the file, and of the frames decoded so far.
    pub fn warnings(&mut self) -> Vec<String> {
        // A warning about a cut gives the time of the last sample.
        (0..self.len()).rev().find_map(|index| self.sample(index));
        self.decoder.warnings(&self.index.damage, self.len())
    }

    /// A file of a series may end within a frame, while it is written or after a crash. The folder shows that as a hole.
    pub fn warnings_in_folder(&mut self) -> Vec<String> {
        if self.index.damage.cut_at.is_some() && self.sample(0).is_some_and(|(context, _)| context.series.is_none()) {
            return self.warnings();
        }
        self.decoder.warnings(&Damage { cut_at: None, ..self.index.damage.clone() }, self.len())
    }
}
