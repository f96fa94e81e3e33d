//! Finds the frames of a file from their headers alone, past any damage.

use super::{
    frame::{self, FILE_HEADER_BYTES, Format, FrameKind, HEADER_BYTES, Header, LARGEST_PAYLOAD, VERSION},
    payload::{self, DescriptionId},
};
use anyhow::{Result, ensure};
use std::{
    collections::HashMap,
    fs::File,
    hash::{DefaultHasher, Hasher},
    os::unix::fs::FileExt,
};

const SEARCH_BYTES: usize = 64 << 10;
/// A file with no frame this near its start is no recording, however large it is.
const FIRST_FRAME_WITHIN: u64 = 64 << 20;

/// Where the frames are, as offsets into the file.
#[derive(Debug, Default)]
pub struct Index {
    pub samples: Vec<u64>,
    pub traces: Vec<u64>,
    /// One, unless recordings were joined with `cat`.
    pub parts: Vec<Part>,
    pub damaged_stretches: u64,
    /// Where the last whole frame ends, if more follows.
    pub cut_at: Option<u64>,
    /// Of the frames' checksums.
    pub digest: DefaultHasher,
}

/// What one run of pmctop wrote. Each part numbers its descriptions from 0.
#[derive(Debug, Default)]
pub struct Part {
    pub start: u64,
    /// A watch began before the first sample, so `pmctop watch` made it.
    pub is_of_watch: bool,
    pub has_sample: bool,
    /// The latest one stands for its watch.
    pub reports: Vec<u64>,
    /// The first whole copy of each.
    descriptions: HashMap<DescriptionId, DescriptionFrame>,
}

#[derive(Debug)]
struct DescriptionFrame {
    offset: u64,
    checksum: u32,
}

/// A frame whose contents match their checksum.
pub struct Frame {
    pub format: Format,
    pub payload: Vec<u8>,
}

/// Enough bytes for either kind of header, or what is left of the file.
fn bytes_at(file: &File, offset: u64, bytes: &mut [u8; HEADER_BYTES]) -> usize {
    file.read_at(bytes, offset).unwrap_or(0)
}

pub fn frame_at(file: &File, offset: u64) -> Option<Frame> {
    let mut bytes = [0; HEADER_BYTES];
    let length = bytes_at(file, offset, &mut bytes);
    let header = Header::parse(&bytes[..length]).filter(|header| header.length as usize <= LARGEST_PAYLOAD)?;
    let mut payload = vec![0; header.length as usize];
    file.read_exact_at(&mut payload, offset + HEADER_BYTES as u64).ok()?;
    (crc32fast::hash(&payload) == header.checksum).then_some(Frame { format: header.format, payload })
}

/// The next sound header in `from..until`, of a frame or of a joined recording.
fn search(file: &File, mut from: u64, until: u64) -> Option<u64> {
    let is_header = |bytes: &[u8]| Header::parse(bytes).is_some() || frame::version_of(bytes).is_some();
    let mut bytes = vec![0; SEARCH_BYTES];
    while from < until {
        let length = file.read_at(&mut bytes, from).ok().filter(|&length| length >= HEADER_BYTES)?;
        if let Some(position) = bytes[..length].windows(HEADER_BYTES).position(is_header) {
            return Some(from + position as u64);
        }
        from += (length - HEADER_BYTES + 1) as u64;
    }
    None
}

impl Index {
    pub fn build(file: &File, size: u64) -> Result<Self> {
        let mut index = Self::default();
        let mut offset = 0;
        let mut previous_frame = None;
        while offset < size {
            let mut bytes = [0; HEADER_BYTES];
            let length = bytes_at(file, offset, &mut bytes);
            if let Some(version) = frame::version_of(&bytes[..length]) {
                ensure!(
                    version <= VERSION,
                    "the recording that is joined on at byte {offset} is of version {version}, and this pmctop reads \
                     up to {VERSION}: use a newer pmctop"
                );
                index.parts.push(Part { start: offset, ..Part::default() });
                offset += FILE_HEADER_BYTES as u64;
                previous_frame = None;
                continue;
            }
            if let Some(header) = Header::parse(&bytes[..length]) {
                ensure!(
                    header.length as usize <= LARGEST_PAYLOAD,
                    "the frame at byte {offset} claims {} bytes, and the limit is {LARGEST_PAYLOAD}",
                    header.length
                );
                let end = offset + HEADER_BYTES as u64 + u64::from(header.length);
                if end <= size {
                    index.add(file, offset, header);
                    previous_frame = Some(offset);
                    offset = end;
                    continue;
                }
            }
            // If bytes are missing, the frame before has run over into the next, so the search starts inside it.
            let broken_frame = previous_frame.take().filter(|&previous| frame_at(file, previous).is_none());
            let has_description = index.parts.iter().any(|part| !part.descriptions.is_empty());
            let until = if has_description { size } else { size.min(FIRST_FRAME_WITHIN) };
            let Some(next) = search(file, broken_frame.unwrap_or(offset) + 1, until) else {
                index.cut_at = Some(offset);
                break;
            };
            index.damaged_stretches += 1;
            offset = next;
        }
        Ok(index)
    }

    fn add(&mut self, file: &File, offset: u64, header: Header) {
        self.digest.write_u32(header.checksum);
        match header.kind {
            Some(FrameKind::Sample) => self.samples.push(offset),
            Some(FrameKind::Trace) => self.traces.push(offset),
            Some(FrameKind::Context | FrameKind::WatchStart) => self.add_description(file, offset, header.checksum),
            Some(FrameKind::Report) => {
                if let Some(part) = self.parts.last_mut() {
                    part.reports.push(offset);
                }
            }
            None => {}
        }
        if let Some(part) = self.parts.last_mut() {
            part.is_of_watch |= header.kind == Some(FrameKind::WatchStart) && !part.has_sample;
            part.has_sample |= header.kind == Some(FrameKind::Sample);
        }
    }

    fn add_description(&mut self, file: &File, offset: u64, checksum: u32) {
        let Some(id) = frame_at(file, offset).and_then(|frame| Some(payload::split_id(&frame.payload)?.0)) else {
            self.damaged_stretches += 1;
            return;
        };
        // A number that comes again with other contents is a joined recording's, whose file header was lost.
        let known = self.parts.last().and_then(|part| part.descriptions.get(&id));
        if known.is_some_and(|known| known.checksum != checksum) {
            self.parts.push(Part { start: offset, ..Part::default() });
        }
        if let Some(part) = self.parts.last_mut() {
            part.descriptions.entry(id).or_insert(DescriptionFrame { offset, checksum });
        }
    }

    /// The offset of the description that the frame at `offset` means by `id`.
    pub fn description(&self, offset: u64, id: DescriptionId) -> Option<u64> {
        let part = self.parts.partition_point(|part| part.start <= offset).checked_sub(1)?;
        Some(self.parts[part].descriptions.get(&id)?.offset)
    }
}
