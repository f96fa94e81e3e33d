//! Opens a recording by its frame headers alone, and decodes any frame on demand.

use super::{
    frame::{FILE_HEADER_BYTES, FrameKind, HEADER_BYTES, Header, LARGEST_PAYLOAD, MAGIC, SYNC, VERSION},
    payload::{self, DescriptionId},
};
use crate::{
    base::{text::counted, units::timestamp},
    metrics::Evaluator,
    sample::{
        Context, Sample,
        trace::{Trace, WatchSetup},
    },
};
use anyhow::{Context as _, Result, bail, ensure};
use std::{
    collections::{BTreeSet, HashMap},
    fs::File,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Arc,
};

const SEARCH_BYTES: usize = 64 << 10;
/// A file with no frame this near its start is no recording, however large it is.
const FIRST_FRAME_WITHIN: u64 = 64 << 20;

/// Where the frames are.
#[derive(Debug, Default)]
struct Index {
    samples: Vec<u64>,
    traces: Vec<u64>,
    /// The first whole copy of each.
    descriptions: HashMap<DescriptionId, u64>,
    starts_with_watch: bool,
    damaged_stretches: u64,
    /// Where the last whole frame ends, if more follows.
    cut_at: Option<u64>,
}

/// Cheap to clone, so that another thread can read elsewhere in it.
#[derive(Debug, Clone)]
pub struct Recording {
    path: PathBuf,
    file: Arc<File>,
    index: Arc<Index>,
    context: Option<(DescriptionId, Arc<Context>)>,
    watch: Option<(DescriptionId, Arc<WatchSetup>)>,
    /// Frames whose header is sound and whose contents are not.
    unreadable: BTreeSet<u64>,
}

pub fn is_recording(path: &Path) -> bool {
    let mut magic = [0; MAGIC.len()];
    path.is_file() && File::open(path).and_then(|file| file.read_exact_at(&mut magic, 0)).is_ok() && magic == *MAGIC
}

fn header_at(file: &File, offset: u64) -> Option<Header> {
    let mut bytes = [0; HEADER_BYTES];
    file.read_exact_at(&mut bytes, offset).ok()?;
    Header::parse(&bytes)
}

fn payload_at(file: &File, offset: u64) -> Option<Vec<u8>> {
    let header = header_at(file, offset).filter(|header| header.length as usize <= LARGEST_PAYLOAD)?;
    let mut payload = vec![0; header.length as usize];
    file.read_exact_at(&mut payload, offset + HEADER_BYTES as u64).ok()?;
    (crc32fast::hash(&payload) == header.checksum).then_some(payload)
}

/// The next sound header in `from..until`.
fn search(file: &File, mut from: u64, until: u64) -> Option<u64> {
    let mut bytes = vec![0; SEARCH_BYTES];
    while from < until {
        let length = file.read_at(&mut bytes, from).ok().filter(|&length| length >= HEADER_BYTES)?;
        let found = bytes[..length]
            .windows(HEADER_BYTES)
            .position(|window| window.starts_with(&SYNC) && Header::parse(window).is_some());
        if let Some(position) = found {
            return Some(from + position as u64);
        }
        from += (length - HEADER_BYTES + 1) as u64;
    }
    None
}

impl Index {
    fn build(file: &File, size: u64) -> Result<Self> {
        let (mut index, mut offset) = (Self::default(), FILE_HEADER_BYTES as u64);
        let mut previous = None;
        while offset < size {
            let header = header_at(file, offset);
            let end = header.map(|header| offset + HEADER_BYTES as u64 + u64::from(header.length));
            if let Some(header) = header {
                ensure!(
                    header.length as usize <= LARGEST_PAYLOAD,
                    "the frame at byte {offset} claims {} bytes, and the limit is {LARGEST_PAYLOAD}",
                    header.length
                );
            }
            let Some((header, end)) = header.zip(end.filter(|&end| end <= size)) else {
                // If bytes are missing, the frame before has run over into the next.
                let from =
                    previous.take().filter(|&previous| payload_at(file, previous).is_none()).unwrap_or(offset) + 1;
                match search(
                    file,
                    from,
                    if index.descriptions.is_empty() { size.min(FIRST_FRAME_WITHIN) } else { size },
                ) {
                    Some(next) => (offset, index.damaged_stretches) = (next, index.damaged_stretches + 1),
                    None => return Ok(Self { cut_at: Some(offset), ..index }),
                }
                continue;
            };
            index.starts_with_watch |= header.kind == Some(FrameKind::WatchStart) && index.samples.is_empty();
            match header.kind {
                Some(FrameKind::Sample) => index.samples.push(offset),
                Some(FrameKind::Trace) => index.traces.push(offset),
                Some(FrameKind::Context | FrameKind::WatchStart) => {
                    match payload_at(file, offset).as_deref().and_then(payload::description_id) {
                        Some((id, _)) => drop(index.descriptions.entry(id).or_insert(offset)),
                        None => index.damaged_stretches += 1,
                    }
                }
                None => {}
            }
            (previous, offset) = (Some(offset), end);
        }
        Ok(index)
    }
}

impl Recording {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display();
        let metadata = path.metadata().with_context(|| format!("cannot read {name}"))?;
        ensure!(metadata.is_file(), "{name} is not a pmctop recording: it is no regular file");
        let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
        let mut header = [0; FILE_HEADER_BYTES];
        ensure!(
            file.read_exact_at(&mut header, 0).is_ok() && header.starts_with(MAGIC),
            "{name} is not a pmctop recording"
        );
        match u16::from_le_bytes([header[8], header[9]]) {
            VERSION => {}
            0 => bail!("{name} is not a pmctop recording"),
            version => bail!(
                "{name} is a recording of version {version}, and this pmctop reads up to {VERSION}: use a newer pmctop"
            ),
        }
        let index = Arc::new(Index::build(&file, metadata.len()).with_context(|| name.to_string())?);
        let mut recording = Self {
            path: path.into(),
            file: Arc::new(file),
            index,
            context: None,
            watch: None,
            unreadable: BTreeSet::new(),
        };
        let has_sample = (0..recording.len()).any(|index| recording.sample(index).is_some());
        ensure!(
            has_sample || (0..recording.trace_count()).any(|index| recording.trace(index).is_some()),
            "{name} ends or is damaged before its first whole sample"
        );
        Ok(recording)
    }

    /// The number of samples, damaged ones included.
    pub fn len(&self) -> usize {
        self.index.samples.len()
    }

    /// Whether `pmctop watch` made it.
    pub fn is_of_watch(&self) -> bool {
        self.index.starts_with_watch
    }

    pub fn trace_count(&self) -> usize {
        self.index.traces.len()
    }

    /// The number of traces that were written before a sample; all of them for the last one.
    pub fn traces_before(&self, sample: usize) -> usize {
        match self.index.samples.get(sample).filter(|_| sample + 1 < self.len()) {
            Some(offset) => self.index.traces.partition_point(|trace| trace < offset),
            None => self.trace_count(),
        }
    }

    fn description<T: serde::de::DeserializeOwned>(&self, id: DescriptionId) -> Option<Arc<T>> {
        let payload = payload_at(&self.file, *self.index.descriptions.get(&id)?)?;
        payload::unpack_description(payload::description_id(&payload)?.1).map(Arc::new)
    }

    fn decode<T>(
        &mut self,
        offset: u64,
        unpack: impl FnOnce(&mut Self, DescriptionId, &[u8]) -> Option<T>,
    ) -> Option<T> {
        let decoded = payload_at(&self.file, offset)
            .and_then(|payload| payload::description_id(&payload).and_then(|(id, body)| unpack(self, id, body)));
        if decoded.is_none() {
            self.unreadable.insert(offset);
        }
        decoded
    }

    pub fn sample(&mut self, index: usize) -> Option<(Arc<Context>, Sample)> {
        self.decode(*self.index.samples.get(index)?, |recording, id, body| {
            if recording.context.as_ref().is_none_or(|(known, _)| *known != id) {
                let is_sound =
                    |context: &Arc<Context>| context.is_consistent() && Evaluator::new(context.clone()).is_ok();
                recording.context = Some((id, recording.description(id).filter(is_sound)?));
            }
            let (_, context) = recording.context.as_ref()?;
            Some((context.clone(), payload::unpack_sample(body, context)?))
        })
    }

    pub fn trace(&mut self, index: usize) -> Option<(Arc<WatchSetup>, Trace)> {
        self.decode(*self.index.traces.get(index)?, |recording, id, body| {
            if recording.watch.as_ref().is_none_or(|(known, _)| *known != id) {
                let is_sound = |setup: &Arc<WatchSetup>| setup.cpus.len() <= crate::machine::MAX_CPUS as usize;
                recording.watch = Some((id, recording.description(id).filter(is_sound)?));
            }
            Some((recording.watch.as_ref()?.1.clone(), payload::unpack_trace(body)?))
        })
    }

    /// What the user should know of the parts read so far.
    pub fn warnings(&mut self) -> Vec<String> {
        let mut warnings = Vec::new();
        if let Some(offset) = self.index.cut_at {
            let last = (0..self.len()).rev().find_map(|index| self.sample(index));
            let time = last.map(|(_, sample)| format!(", at {}", timestamp(sample.unix_time))).unwrap_or_default();
            warnings.push(format!(
                "{} is cut short at byte {offset}: it ends after {}{time}",
                self.path.display(),
                counted(self.len() as u64, "sample")
            ));
        }
        let damaged = self.index.damaged_stretches + self.unreadable.len() as u64;
        if damaged > 0 {
            warnings.push(format!(
                "{} is damaged in {}; the frames there are skipped",
                self.path.display(),
                counted(damaged, "place")
            ));
        }
        warnings
    }
}
