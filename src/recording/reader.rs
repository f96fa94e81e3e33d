//! An open recording, which decodes any sample or trace on demand.

use super::{
    description::{StoredContext, StoredWatch, Unusable},
    frame::{self, FILE_HEADER_BYTES, Format, VERSION},
    index::{Frame, Index, frame_at},
    payload, v1, v2,
};
use crate::{
    base::{
        text::{counted, listed},
        units::{Nanos, timestamp},
    },
    sample::{
        Context, Sample,
        trace::{Trace, WatchSetup},
    },
    watch::{Report, Watch},
};
use anyhow::{Context as _, Result, bail, ensure};
use std::{
    collections::BTreeSet,
    fs::File,
    hash::Hasher,
    ops::Range,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Arc,
};

/// No watch lasts this long, some 70 years, and the sums of such times would overflow.
const LONGEST_WATCH: Nanos = 1 << 61;
/// A warning names no more than this many of the things that a newer pmctop recorded.
const MOST_NAMED: usize = 8;

/// Cheap to clone, so that another thread can read elsewhere in it.
#[derive(Debug, Clone)]
pub struct Recording {
    path: PathBuf,
    file: Arc<File>,
    index: Arc<Index>,
    context: Latest<StoredContext>,
    watch: Latest<StoredWatch>,
    /// Frames whose header is sound and whose contents are not.
    unreadable: BTreeSet<u64>,
    /// What a newer pmctop recorded, and the frames read so far were given without.
    left_out: BTreeSet<String>,
    /// Why some frames of a newer pmctop could not be used at all.
    too_new: Option<String>,
    unknown_limits: BTreeSet<String>,
    other_warnings: Vec<String>,
}

pub struct RecordedWatch {
    pub traces: Range<usize>,
    /// If there is one, the traces cover only a part of the watch.
    pub stored_report: Option<Report>,
}

impl RecordedWatch {
    /// Of the first watch among its traces. A later one was begun with a key, and is for the screen.
    pub fn report(&self, recording: &mut Recording) -> Option<Report> {
        if self.stored_report.is_some() {
            return self.stored_report.clone();
        }
        let mut watch: Option<Watch> = None;
        for index in self.traces.clone() {
            let Some((setup, trace)) = recording.trace(index) else { continue };
            let watch = watch.get_or_insert_with(|| Watch::new(setup.clone()));
            if !watch.is_of(&setup) {
                break;
            }
            watch.apply(trace);
        }
        watch.map(|watch| watch.report())
    }
}

/// The description that was used last, which the next frame nearly always needs too.
#[derive(Debug, Clone)]
struct Latest<T> {
    offset: u64,
    description: Result<T, Unusable>,
}

impl<T> Latest<T> {
    /// No frame starts at offset 0.
    const NONE: Self = Self { offset: 0, description: Err(Unusable::Damaged) };

    fn load(&mut self, file: &File, offset: u64, read: fn(&Frame) -> Result<T, Unusable>) -> Result<&T, Unusable> {
        if offset != self.offset {
            self.offset = offset;
            self.description = frame_at(file, offset).ok_or(Unusable::Damaged).and_then(|frame| read(&frame));
        }
        self.description.as_ref().map_err(Unusable::clone)
    }
}

impl Recording {
    /// `path` names it in messages.
    pub(super) fn of_file(path: &Path, file: File) -> Result<Self> {
        let name = path.display();
        let metadata = file.metadata().with_context(|| format!("cannot read {name}"))?;
        let mut header = [0; FILE_HEADER_BYTES];
        let version = file.read_exact_at(&mut header, 0).ok().and_then(|()| frame::version_of(&header));
        let version = version.with_context(|| format!("{name} is not a pmctop recording"))?;
        ensure!(
            version <= VERSION,
            "{name} is a recording of version {version}, and this pmctop reads up to {VERSION}: use a newer pmctop"
        );
        let index = Index::build(&file, metadata.len()).with_context(|| name.to_string())?;
        let mut recording = Self {
            path: path.into(),
            file: Arc::new(file),
            index: Arc::new(index),
            context: Latest::NONE,
            watch: Latest::NONE,
            unreadable: BTreeSet::new(),
            left_out: BTreeSet::new(),
            too_new: None,
            unknown_limits: BTreeSet::new(),
            other_warnings: Vec::new(),
        };
        let has_sample = (0..recording.len()).any(|index| recording.sample(index).is_some());
        let has_report = || recording.watches().iter().any(|watch| watch.stored_report.is_some());
        if has_sample || has_report() || (0..recording.trace_count()).any(|index| recording.trace(index).is_some()) {
            return Ok(recording);
        }
        match recording.too_new {
            Some(cause) => bail!("{name} has something that this pmctop does not know ({cause}): use a newer pmctop"),
            None => bail!("{name} ends or is damaged before its first whole sample"),
        }
    }

    /// The number of samples, damaged ones included.
    pub fn len(&self) -> usize {
        self.index.samples.len()
    }

    /// Whether `pmctop watch` made it, or any of the recordings that were joined into it.
    pub fn is_of_watch(&self) -> bool {
        self.index.parts.iter().any(|part| part.is_of_watch)
    }

    /// The same for every copy of it, gzipped or not.
    pub fn digest(&self) -> u64 {
        self.index.digest.finish()
    }

    /// The number of recordings that were joined into it.
    pub fn part_count(&self) -> usize {
        self.index.parts.len()
    }

    /// The traces of each of those that `pmctop watch` made. One that was cut before it shows what made it may have
    /// been a gate, so it is listed too, with no traces.
    pub fn watches(&self) -> Vec<RecordedWatch> {
        let traces_before = |offset: u64| self.index.traces.partition_point(|trace| *trace < offset);
        let mut watches = Vec::new();
        for (index, part) in self.index.parts.iter().enumerate() {
            if part.has_sample && !part.is_of_watch {
                continue;
            }
            let end = self.index.parts.get(index + 1).map_or(u64::MAX, |next| next.start);
            let stored_report = part.reports.iter().rev().find_map(|&offset| self.report_at(offset));
            watches.push(RecordedWatch { traces: traces_before(part.start)..traces_before(end), stored_report });
        }
        watches
    }

    fn report_at(&self, offset: u64) -> Option<Report> {
        serde_json::from_slice(&payload::description_json(&frame_at(&self.file, offset)?.payload)?).ok()
    }

    pub fn trace_count(&self) -> usize {
        self.index.traces.len()
    }

    /// The number of traces that were written before a sample; all of them for the last one.
    pub fn traces_before(&self, sample: usize) -> usize {
        match self.index.samples.get(sample) {
            Some(offset) if sample + 1 < self.len() => self.index.traces.partition_point(|trace| trace < offset),
            _ => self.trace_count(),
        }
    }

    /// `None` if it cannot be read, which `warnings` then tells.
    pub fn sample(&mut self, index: usize) -> Option<(Arc<Context>, Sample)> {
        let offset = *self.index.samples.get(index)?;
        self.decode_sample(offset).map_err(|unusable| self.skip(offset, unusable)).ok()
    }

    /// `None` if it cannot be read, which `warnings` then tells.
    pub fn trace(&mut self, index: usize) -> Option<(Arc<WatchSetup>, Trace)> {
        let offset = *self.index.traces.get(index)?;
        self.decode_trace(offset).map_err(|unusable| self.skip(offset, unusable)).ok()
    }

    fn decode_sample(&mut self, offset: u64) -> Result<(Arc<Context>, Sample), Unusable> {
        let frame = frame_at(&self.file, offset).ok_or(Unusable::Damaged)?;
        let (id, body) = payload::split_id(&frame.payload).ok_or(Unusable::Damaged)?;
        let description = self.index.description(offset, id).ok_or(Unusable::Damaged)?;
        let stored = self.context.load(&self.file, description, StoredContext::read)?;
        self.left_out.extend(stored.left_out.iter().cloned());
        let sample = stored.sample(frame.format, body).ok_or(Unusable::Damaged)?;
        Ok((stored.context.clone(), sample))
    }

    fn decode_trace(&mut self, offset: u64) -> Result<(Arc<WatchSetup>, Trace), Unusable> {
        let frame = frame_at(&self.file, offset).ok_or(Unusable::Damaged)?;
        let (id, body) = payload::split_id(&frame.payload).ok_or(Unusable::Damaged)?;
        let description = self.index.description(offset, id).ok_or(Unusable::Damaged)?;
        let stored = self.watch.load(&self.file, description, StoredWatch::read)?;
        self.unknown_limits.extend(stored.unknown_limits.iter().cloned());
        let trace = match frame.format {
            Format::One => v1::trace(body),
            Format::Two => v2::trace(body),
        };
        let trace = trace.ok_or(Unusable::Damaged)?;
        if trace.until >= LONGEST_WATCH || trace.events.iter().any(|event| event.at >= LONGEST_WATCH) {
            return Err(Unusable::Damaged);
        }
        Ok((stored.setup.clone(), trace))
    }

    fn skip(&mut self, offset: u64, unusable: Unusable) {
        match unusable {
            Unusable::Damaged => _ = self.unreadable.insert(offset),
            Unusable::Newer(cause) => self.too_new = Some(cause),
        }
    }

    /// Whether a watch that was read so far has a limit that only a newer pmctop can judge.
    pub fn has_unknown_limit(&self) -> bool {
        !self.unknown_limits.is_empty()
    }

    pub(super) fn add_warning(&mut self, warning: String) {
        self.other_warnings.push(warning);
    }

    /// What the user should know of the frames read so far.
    pub fn warnings(&mut self) -> Vec<String> {
        let name = self.path.display().to_string();
        let mut warnings = self.other_warnings.clone();
        if let Some(offset) = self.index.cut_at {
            let last = (0..self.len()).rev().find_map(|index| self.sample(index));
            let time = last.map(|(_, sample)| format!(", at {}", timestamp(sample.unix_time))).unwrap_or_default();
            let samples = counted(self.len() as u64, "sample");
            warnings.push(format!("{name} is cut short at byte {offset}: it ends after {samples}{time}"));
        }
        let damaged = self.index.damaged_stretches + self.unreadable.len() as u64;
        if damaged > 0 {
            warnings.push(format!("{name} is damaged in {}; the frames there are skipped", counted(damaged, "place")));
        }
        if self.has_unknown_limit() {
            let limits = some_of(&self.unknown_limits);
            warnings.push(format!("{name} has a limit that this pmctop cannot judge ({limits}): use a newer pmctop"));
        }
        if !self.left_out.is_empty() {
            warnings.push(format!("{name} was made by a newer pmctop, and this one lacks {}", some_of(&self.left_out)));
        }
        if let Some(cause) = &self.too_new {
            warnings.push(format!("some of {name} needs a newer pmctop ({cause}); the frames there are skipped"));
        }
        warnings
    }
}

fn some_of(names: &BTreeSet<String>) -> String {
    let mut named: Vec<String> = names.iter().take(MOST_NAMED).cloned().collect();
    if names.len() > MOST_NAMED {
        named.push(format!("{} more", names.len() - MOST_NAMED));
    }
    listed(named, "and")
}
