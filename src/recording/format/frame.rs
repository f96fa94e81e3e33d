//! The file's header, and the frames that follow it. Both formats frame their payloads in the same way. Every
//! payload starts with the number of the description that it belongs to: a sample's context, or a trace's watch.

use super::v2::Wire;
use anyhow::Result;
use miniz_oxide::{deflate::compress_to_vec, inflate::decompress_to_vec_with_limit};
use serde::Serialize;
use std::{fs::File, os::unix::fs::FileExt};

/// Numbers the contexts and watches of one recording.
pub type DescriptionId = u32;

pub const MAGIC: &[u8; 8] = b"\x89PMCTOP\n";
/// The format that this pmctop writes, and the highest that it reads.
pub const VERSION: u16 = 2;
pub const FILE_HEADER_BYTES: usize = MAGIC.len() + 2;
pub const HEADER_BYTES: usize = 13;
pub const SYNC: [u8; 2] = [0xf7, 0x9c];
pub const LARGEST_PAYLOAD: usize = 16 << 20;
/// The descriptions are written again after so many samples, so that no one stretch of damage takes the whole file.
pub const REPEAT_EVERY: u64 = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    One,
    Two,
}

/// The numbers are those of format 2. Format 1 has 1 to 4 in the same order, so that where recordings were joined, a
/// frame is never read by the wrong format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FrameKind {
    Context = 5,
    Sample = 6,
    WatchStart = 7,
    Trace = 8,
    /// Of a watch whose traces are not all in the file.
    Report = 9,
    /// A later release added it, and it is skipped.
    Unknown,
}

impl FrameKind {
    /// The kind of frame without which this kind cannot be read.
    pub fn description(self) -> Option<Self> {
        match self {
            Self::Sample => Some(Self::Context),
            Self::Trace => Some(Self::WatchStart),
            _ => None,
        }
    }
}

pub fn file_header() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat()
}

/// The version of the file header that `bytes` start with, if they do.
pub fn version_of(bytes: &[u8]) -> Option<u16> {
    let version = u16::from_le_bytes(*bytes.strip_prefix(MAGIC)?.first_chunk()?);
    (version > 0).then_some(version)
}

fn header_check(fields: &[u8]) -> [u8; 2] {
    (crc32fast::hash(fields) as u16).to_le_bytes()
}

pub fn encode(kind: FrameKind, payload: &[u8]) -> Vec<u8> {
    let mut frame = SYNC.to_vec();
    frame.push(kind as u8);
    frame.extend((payload.len() as u32).to_le_bytes());
    frame.extend(crc32fast::hash(payload).to_le_bytes());
    frame.extend(header_check(&frame));
    frame.extend(payload);
    frame
}

/// The payload of a sample or a trace.
pub fn pack(id: DescriptionId, data: &impl Wire) -> Vec<u8> {
    let mut payload = Vec::new();
    id.put(&mut payload);
    data.put(&mut payload);
    payload
}

/// A description or a report is deflated JSON.
pub fn pack_json(id: DescriptionId, description: &impl Serialize) -> Result<Vec<u8>> {
    let mut payload = Vec::new();
    id.put(&mut payload);
    payload.extend(compress_to_vec(&serde_json::to_vec(description)?, 6));
    Ok(payload)
}

/// A header has a check of its own, so that a damaged length is not trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    pub kind: FrameKind,
    pub format: Format,
    pub length: usize,
    pub checksum: u32,
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (fields, check) = bytes.first_chunk::<HEADER_BYTES>()?.split_last_chunk::<2>()?;
        if !fields.starts_with(&SYNC) || *check != header_check(fields) {
            return None;
        }
        let kind = match fields[2] {
            1 | 5 => FrameKind::Context,
            2 | 6 => FrameKind::Sample,
            3 | 7 => FrameKind::WatchStart,
            4 | 8 => FrameKind::Trace,
            9 => FrameKind::Report,
            _ => FrameKind::Unknown,
        };
        let format = if fields[2] <= 4 { Format::One } else { Format::Two };
        let word = |offset: usize| fields[offset..].first_chunk().copied().map(u32::from_le_bytes);
        Some(Self { kind, format, length: word(3)? as usize, checksum: word(7)? })
    }
}

/// A frame whose payload matches its checksum.
#[derive(Debug)]
pub struct Frame {
    pub offset: u64,
    pub header: Header,
    pub id: Option<DescriptionId>,
    /// The rest of the payload.
    pub body: Vec<u8>,
}

impl Frame {
    pub fn checked(offset: u64, header: Header, mut payload: &[u8]) -> Option<Self> {
        let is_whole = crc32fast::hash(payload) == header.checksum;
        is_whole.then(|| Self { offset, header, id: DescriptionId::take(&mut payload), body: payload.to_vec() })
    }

    pub fn read_at(file: &File, offset: u64) -> Option<Self> {
        let mut bytes = [0; HEADER_BYTES];
        file.read_exact_at(&mut bytes, offset).ok()?;
        let header = Header::parse(&bytes).filter(|header| header.length <= LARGEST_PAYLOAD)?;
        let mut payload = vec![0; header.length];
        file.read_exact_at(&mut payload, offset + HEADER_BYTES as u64).ok()?;
        Self::checked(offset, header, &payload)
    }

    pub fn json(&self) -> Option<Vec<u8>> {
        decompress_to_vec_with_limit(&self.body, LARGEST_PAYLOAD / 2).ok()
    }
}
