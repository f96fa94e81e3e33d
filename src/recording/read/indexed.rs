//! A recording that decodes any sample or trace on demand, for the screen.

use super::{
    decoder::Decoder,
    frames::{Frames, Item},
    input::Source,
    scanner::Damage,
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

#[derive(Debug, Default)]
struct Index {
    samples: Vec<Place>,
    traces: Vec<Place>,
    is_of_watch: bool,
    /// The offset of the last report in the first of the joined recordings that has any.
    report: Option<u64>,
    damage: Damage,
}

#[derive(Debug, Clone)]
struct Place {
    offset: u64,
    description: Option<Arc<Frame>>,
}

impl Index {
    fn build(mut frames: Frames) -> Result<Self> {
        let mut index = Self::default();
        let mut has_sample = false;
        let mut takes_reports = true;
        while let Some(item) = frames.next()? {
            if matches!(item, Item::Start) {
                has_sample = false;
                takes_reports = index.report.is_none();
            }
            let Item::Frame(frame, description) = item else { continue };
            let place = Place { offset: frame.offset, description };
            match frame.header.kind {
                FrameKind::Sample => {
                    index.samples.push(place);
                    has_sample = true;
                }
                FrameKind::Trace => index.traces.push(place),
                FrameKind::WatchStart => index.is_of_watch |= !has_sample,
                FrameKind::Report if takes_reports => index.report = Some(frame.offset),
                _ => {}
            }
        }
        Ok(Self { damage: frames.damage().clone(), ..index })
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
        let index = Arc::new(Index::build(Frames::new(bytes, offset)).context(name.clone())?);
        let mut recording = Self { file: Arc::new(file), index, decoder: Decoder::new(name) };
        let has_contents = (0..recording.len()).any(|index| recording.sample(index).is_some())
            || (0..recording.trace_count()).any(|index| recording.trace(index).is_some())
            || recording.stored_report().is_some();
        ensure!(has_contents, recording.decoder.why_empty(&recording.index.damage));
        Ok(recording)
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
}
