//! Appends records to a file, each as soon as it is made.

use super::{
    frame::{self, FrameKind, LARGEST_PAYLOAD},
    payload::{self, DescriptionId},
    v2::Wire,
};
use crate::{
    base::{
        error::unmeasurable,
        text::counted,
        units::{Nanos, SECOND},
    },
    sample::{Record, trace::WatchSetup},
    watch::{Report, Watch},
};
use anyhow::{Context, Result, bail};
use serde::Serialize;
use std::{
    borrow::Cow,
    fs::File,
    io::{ErrorKind, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

/// The descriptions are written again this often, so that no one stretch of damage takes the whole file.
const REPEAT_EVERY: u64 = 256;

/// Where a file has a watch's report in place of its traces, a crash costs no more than this much of the watch.
const REPORT_EVERY: Nanos = 30 * SECOND;
/// It holds the descriptions and a short report.
pub const SMALLEST_MAX_SIZE: u64 = 32_000;
/// What `--max-size` keeps free for the report, unless that is more than half.
const ROOM_FOR_REPORT: u64 = 4 << 20;

pub struct Recorder {
    file: File,
    pub path: PathBuf,
    pub samples: u64,
    next_id: DescriptionId,
    context: Option<Description>,
    watch: Option<Description>,
    /// Without the report, which a full file has after these bytes.
    size: u64,
    max_size: Option<u64>,
    is_full: bool,
    /// The first watch in the file, which is the one that a replay reports.
    first_watch: Option<Arc<WatchSetup>>,
    /// Some of its traces are not in the file.
    lacks_traces: bool,
    reported_at: Option<Nanos>,
    has_last_report: bool,
    keeps_commands: bool,
}

/// The context or the watch that the frames to come belong to.
struct Description {
    id: DescriptionId,
    frame: Vec<u8>,
}

impl Recorder {
    /// Fails if the file is there, unless `force` is set.
    pub fn check(path: &Path, force: bool) -> Result<()> {
        if !force && path.is_file() {
            bail!("{} exists: choose another name, or add --force to overwrite it", path.display());
        }
        Ok(())
    }

    pub fn create(path: &Path, force: bool) -> Result<Self> {
        Self::check(path, force)?;
        // A pipe or a device holds nothing to lose.
        let overwrite = force || path.metadata().is_ok_and(|existing| !existing.is_file());
        let file = if overwrite { File::create(path) } else { File::create_new(path) };
        let file = file.with_context(|| format!("cannot create {}", path.display()))?;
        let mut recorder = Self {
            file,
            path: path.into(),
            samples: 0,
            next_id: 0,
            context: None,
            watch: None,
            size: 0,
            max_size: None,
            is_full: false,
            first_watch: None,
            lacks_traces: false,
            reported_at: None,
            has_last_report: false,
            keeps_commands: false,
        };
        recorder.append(&frame::file_header())?;
        Ok(recorder)
    }

    /// Once the frames near this size, only the watch's report is kept up to date.
    pub fn with_max_size(self, max_size: Option<u64>) -> Self {
        Self { max_size, ..self }
    }

    /// Command lines can hold secrets, so they are left out unless the user has asked for them.
    pub fn keeping_commands(self, keeps_commands: bool) -> Self {
        Self { keeps_commands, ..self }
    }

    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        if let Some(most) = self.max_size {
            let has_room = self.size + bytes.len() as u64 <= most - ROOM_FOR_REPORT.min(most / 2);
            self.is_full |= !has_room;
            // The screen needs one sample, however large the trace before it was.
            let is_needed = self.samples == 0 && self.reported_at.is_none();
            if !has_room || (self.is_full && !is_needed) {
                self.lacks_traces = true;
                return Ok(());
            }
        }
        self.size += bytes.len() as u64;
        self.write_bytes(bytes)
    }

    fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(|error| match error.kind() {
            ErrorKind::BrokenPipe => error.into(),
            _ => unmeasurable(format!(
                "cannot write {}: {error}. It ends after {}, all of which can be replayed",
                self.path.display(),
                counted(self.samples, "sample")
            )),
        })
    }

    /// Writes a description twice, since every frame after it is unreadable without it.
    fn describe(&mut self, kind: FrameKind, description: &impl Serialize) -> Result<Description> {
        let id = self.next_id;
        self.next_id += 1;
        let mut frame = Vec::new();
        frame::append(&mut frame, kind, &payload::pack_description(id, description)?);
        self.append(&frame.repeat(2))?;
        Ok(Description { id, frame })
    }

    pub fn write(&mut self, record: &Record) -> Result<()> {
        match record {
            Record::Context(context) => self.context = Some(self.describe(FrameKind::Context, context)?),
            Record::WatchStart(setup) => {
                self.first_watch.get_or_insert_with(|| setup.clone());
                self.watch = Some(self.describe(FrameKind::WatchStart, setup)?);
            }
            Record::Sample(sample) => {
                let Some(context) = &self.context else { return Ok(()) };
                let sample = if self.keeps_commands { Cow::Borrowed(sample) } else { sample.without_commands() };
                let mut bytes = data_frame(FrameKind::Sample, context.id, &*sample)?;
                if (self.samples + 1).is_multiple_of(REPEAT_EVERY) {
                    for description in self.context.iter().chain(&self.watch) {
                        bytes.extend(&description.frame);
                    }
                }
                self.append(&bytes)?;
                self.samples += 1;
            }
            Record::Trace(trace) => {
                let Some(watch) = &self.watch else { return Ok(()) };
                self.append(&data_frame(FrameKind::Trace, watch.id, trace)?)?;
            }
        }
        Ok(())
    }

    /// Records a watch that is already running. Its report covers what came before.
    pub fn join(&mut self, watch: &Watch) -> Result<()> {
        self.write(&Record::WatchStart(watch.setup().clone()))?;
        self.lacks_traces = true;
        self.write_report(watch)
    }

    /// Ask after each sample.
    pub fn is_report_due(&self, watch: &Watch) -> bool {
        let is_time = self.reported_at.is_none_or(|at| watch.elapsed() >= at + REPORT_EVERY);
        self.lacks_traces && !self.has_last_report && (is_time || watch.has_ended())
    }

    /// Does nothing while the traces alone give the same report.
    pub fn write_report(&mut self, watch: &Watch) -> Result<()> {
        if !self.lacks_traces || !self.first_watch.as_ref().is_some_and(|setup| watch.is_of(setup)) {
            return Ok(());
        }
        self.reported_at = Some(watch.elapsed());
        if watch.has_ended() {
            self.has_last_report = true;
        }
        let Some(most) = self.max_size else {
            return self.append(&report_frame(watch.report(), LARGEST_PAYLOAD as u64)?);
        };
        let frame = report_frame(watch.report(), (most - self.size).min(LARGEST_PAYLOAD as u64))?;
        // Each report takes the place of the one before. A pipe cannot take one back, so it gets only the last.
        if self.file.metadata()?.is_file() {
            self.file.seek(SeekFrom::Start(self.size))?;
            self.write_bytes(&frame)?;
            self.file.set_len(self.size + frame.len() as u64)?;
        } else if watch.has_ended() {
            self.write_bytes(&frame)?;
        }
        Ok(())
    }
}

/// To fit the room, the lesser spikes go first. The figures always stay.
fn report_frame(mut report: Report, room: u64) -> Result<Vec<u8>> {
    loop {
        let mut frame = Vec::new();
        frame::append(&mut frame, FrameKind::Report, &payload::pack_description(0, &report)?);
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
    let payload = payload::pack(id, data);
    if payload.len() > LARGEST_PAYLOAD {
        let mib = LARGEST_PAYLOAD >> 20;
        return Err(unmeasurable(format!("one interval needs more than a frame's {mib} MiB: use a shorter delay")));
    }
    let mut frame = Vec::new();
    frame::append(&mut frame, kind, &payload);
    Ok(frame)
}
