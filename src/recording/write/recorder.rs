//! Appends records to a file, each as soon as it is made.

use super::{destination, storage::Storage};
use crate::{
    base::{
        error::unmeasurable,
        text::counted,
        units::{Nanos, SECOND},
    },
    recording::format::{
        frame::{self, DescriptionId, FrameKind, LARGEST_PAYLOAD, REPEAT_EVERY},
        shared_table::SharedTable,
        v2::Wire,
    },
    sample::{
        Record, Sample,
        trace::{Trace, WatchSetup},
    },
    watch::{Report, Watch},
};
use anyhow::Result;
use serde::Serialize;
use std::{
    fs::File,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
};

/// Where a file has a watch's report in place of its traces, a crash costs no more than this much of the watch.
const REPORT_EVERY: Nanos = 30 * SECOND;
/// It holds the descriptions and a short report.
pub const SMALLEST_MAX_SIZE: u64 = 32_000;
/// The events of a fast loop would otherwise take a gigabyte an hour.
pub const DEFAULT_MAX_SIZE: u64 = 100_000_000;

pub struct Recorder {
    storage: Storage,
    pub path: PathBuf,
    pub samples: u64,
    next_id: DescriptionId,
    context: Option<Description>,
    watch: Option<Description>,
    first_watch: Option<FirstWatch>,
    keeps_commands: bool,
    process_table: SharedTable,
}

/// The context or the watch that the frames to come belong to.
struct Description {
    id: DescriptionId,
    frame: Vec<u8>,
}

/// The watch that a replay of the file reports.
struct FirstWatch {
    setup: Arc<WatchSetup>,
    id: DescriptionId,
    /// Some of its traces are not in the file.
    lacks_traces: bool,
    reported_at: Option<Nanos>,
    /// Its last trace or its last report has been dealt with.
    is_finished: bool,
}

impl Recorder {
    /// Fails if the file is there and `force` is not set, or if it could not be created.
    pub fn check(path: &Path, force: bool) -> Result<()> {
        destination::check(path, force)
    }

    pub fn create(path: &Path, force: bool) -> Result<Self> {
        Self::new(destination::create(path, force)?, path)
    }

    pub fn to_standard_output() -> Result<Self> {
        Self::new(destination::standard_output()?, Path::new("standard output"))
    }

    fn new(file: File, path: &Path) -> Result<Self> {
        let mut recorder = Self {
            storage: Storage::new(file),
            path: path.into(),
            samples: 0,
            next_id: 0,
            context: None,
            watch: None,
            first_watch: None,
            keeps_commands: false,
            process_table: SharedTable::default(),
        };
        recorder.append(&frame::file_header())?;
        Ok(recorder)
    }

    /// Once the frames near this size, only a watch's report is kept up to date. Without it, the file may grow by
    /// `DEFAULT_MAX_SIZE` from when a watch begins.
    pub fn with_max_size(mut self, max_size: u64) -> Self {
        self.storage.limit_size(max_size);
        self
    }

    /// Command lines can hold secrets, so they are left out unless the user has asked for them.
    pub fn keeping_commands(self, keeps_commands: bool) -> Self {
        Self { keeps_commands, ..self }
    }

    /// The file is full, and no report is still to come.
    pub fn is_finished(&self) -> bool {
        self.storage.is_full() && self.first_watch.as_ref().is_none_or(|watch| watch.is_finished)
    }

    /// Returns whether there was room.
    fn append(&mut self, frames: &[u8]) -> Result<bool> {
        match self.storage.append(frames, self.samples > 0) {
            Ok(had_room) => Ok(had_room),
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(error.into()),
            Err(error) => Err(unmeasurable(format!(
                "cannot write {}: {error}. It ends after {}, all of which can be replayed",
                self.path.display(),
                counted(self.samples, "sample")
            ))),
        }
    }

    /// Writes a description twice, since every frame after it is unreadable without it.
    fn describe(&mut self, kind: FrameKind, description: &impl Serialize) -> Result<Description> {
        let id = self.next_id;
        self.next_id += 1;
        let frame = frame::encode(kind, &frame::pack_json(id, description)?);
        self.append(&frame.repeat(2))?;
        Ok(Description { id, frame })
    }

    /// After an error it takes no more records, but still takes a watch's report.
    pub fn write(&mut self, record: &Record) -> Result<()> {
        match record {
            _ if self.storage.is_full() => {}
            Record::Context(context) => self.context = Some(self.describe(FrameKind::Context, context)?),
            Record::WatchStart(setup) => self.start_watch(setup)?,
            Record::Sample(sample) => self.write_sample(sample)?,
            Record::Trace(trace) => self.write_trace(trace)?,
        }
        Ok(())
    }

    fn start_watch(&mut self, setup: &Arc<WatchSetup>) -> Result<()> {
        self.storage.expect_report(DEFAULT_MAX_SIZE);
        let id = self.next_id;
        let watch = FirstWatch { setup: setup.clone(), id, lacks_traces: false, reported_at: None, is_finished: false };
        self.first_watch.get_or_insert(watch);
        self.watch = Some(self.describe(FrameKind::WatchStart, setup)?);
        Ok(())
    }

    fn write_sample(&mut self, sample: &Sample) -> Result<()> {
        let Some(context) = &self.context else { return Ok(()) };
        let mut sample = self.process_table.leave_out(sample);
        if !self.keeps_commands {
            sample.to_mut().remove_commands();
        }
        let mut frames = data_frame(FrameKind::Sample, context.id, &*sample)?;
        if (self.samples + 1).is_multiple_of(REPEAT_EVERY) {
            for description in self.context.iter().chain(&self.watch) {
                frames.extend(&description.frame);
            }
        }
        if self.append(&frames)? {
            self.samples += 1;
        }
        Ok(())
    }

    fn write_trace(&mut self, trace: &Trace) -> Result<()> {
        let Some(id) = self.watch.as_ref().map(|watch| watch.id) else { return Ok(()) };
        let frame = data_frame(FrameKind::Trace, id, trace).inspect_err(|_| self.storage.close())?;
        // The screen needs one sample, however large the traces before it are.
        let must_yield = self.samples == 0 && !self.storage.has_room_for(&frame);
        let is_written = !must_yield && self.append(&frame)?;
        if let Some(first) = self.first_watch.as_mut().filter(|first| first.id == id) {
            first.lacks_traces |= !is_written;
            first.is_finished |= trace.ending.is_some() && !first.lacks_traces;
        }
        Ok(())
    }

    /// Records a watch that is already running. Its report covers what came before.
    pub fn join(&mut self, watch: &Watch) -> Result<()> {
        self.start_watch(watch.setup())?;
        if let Some(first) = &mut self.first_watch {
            first.lacks_traces = true;
        }
        self.write_report(watch)
    }

    /// The first watch, if that is this one and its traces alone do not give its report.
    fn unreported(&self, watch: &Watch) -> Option<&FirstWatch> {
        let first = self.first_watch.as_ref().filter(|first| watch.is_of(&first.setup) && !first.is_finished)?;
        (first.lacks_traces || self.storage.is_full()).then_some(first)
    }

    /// Ask after each sample.
    pub fn is_report_due(&self, watch: &Watch) -> bool {
        let is_time = |first: &FirstWatch| first.reported_at.is_none_or(|at| watch.elapsed() >= at + REPORT_EVERY);
        self.unreported(watch).is_some_and(|first| watch.has_ended() || is_time(first))
    }

    /// Does nothing while the traces alone give the same report.
    pub fn write_report(&mut self, watch: &Watch) -> Result<()> {
        let is_needed = self.unreported(watch).is_some();
        let Some(first) = self.first_watch.as_mut().filter(|_| is_needed) else { return Ok(()) };
        first.reported_at = Some(watch.elapsed());
        first.is_finished = watch.has_ended();
        let frame = report_frame(watch.report(), self.storage.room_for_report().min(LARGEST_PAYLOAD as u64))?;
        if self.storage.append(&frame, false).unwrap_or(false) {
            return Ok(());
        }
        let mut replaced = self.storage.replace_report(&frame, watch.has_ended());
        if replaced.is_err()
            && let Ok(shorter) = report_frame(watch.report(), self.storage.expendable_bytes())
        {
            replaced = self.storage.replace_report(&shorter, watch.has_ended());
        }
        match replaced {
            Err(error) if watch.has_ended() => Err(unmeasurable(format!(
                "cannot write the last report to {}: {error}. What it held before can be replayed",
                self.path.display()
            ))),
            // The next report may find room.
            _ => Ok(()),
        }
    }
}

/// To fit the room, the lesser spikes go first. The figures always stay.
fn report_frame(mut report: Report, room: u64) -> Result<Vec<u8>> {
    loop {
        let frame = frame::encode(FrameKind::Report, &frame::pack_json(0, &report)?);
        if frame.len() as u64 <= room {
            return Ok(frame);
        }
        if report.cpus.iter().all(|cpu| cpu.spikes.is_empty()) {
            return Err(unmeasurable("the watch's report does not fit into the recording: raise --max-size"));
        }
        for cpu in &mut report.cpus {
            cpu.spikes.truncate(cpu.spikes.len() / 2);
        }
    }
}

fn data_frame(kind: FrameKind, id: DescriptionId, data: &impl Wire) -> Result<Vec<u8>> {
    let payload = frame::pack(id, data);
    if payload.len() > LARGEST_PAYLOAD {
        let mib = LARGEST_PAYLOAD >> 20;
        return Err(unmeasurable(format!("one interval needs more than a frame's {mib} MiB: use a shorter delay")));
    }
    Ok(frame::encode(kind, &payload))
}
