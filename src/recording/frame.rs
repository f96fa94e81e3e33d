//! The file's header, and the frames that follow it. Both formats frame their payloads in the same way.

pub const MAGIC: &[u8; 8] = b"\x89PMCTOP\n";
/// The format that this pmctop writes, and the highest that it reads.
pub const VERSION: u16 = 2;
pub const FILE_HEADER_BYTES: usize = MAGIC.len() + 2;
pub const HEADER_BYTES: usize = 13;
pub const SYNC: [u8; 2] = [0xf7, 0x9c];
pub const LARGEST_PAYLOAD: usize = 16 << 20;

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
}

/// A header has a check of its own, so that the frames can be counted without reading them.
#[derive(Debug, Clone, Copy)]
pub struct Header {
    /// `None` for a kind that a later release added, which is skipped.
    pub kind: Option<FrameKind>,
    pub format: Format,
    pub length: u32,
    pub checksum: u32,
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

pub fn append(out: &mut Vec<u8>, kind: FrameKind, payload: &[u8]) {
    let start = out.len();
    out.extend(SYNC);
    out.push(kind as u8);
    out.extend((payload.len() as u32).to_le_bytes());
    out.extend(crc32fast::hash(payload).to_le_bytes());
    out.extend(header_check(&out[start..]));
    out.extend(payload);
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (fields, check) = bytes.first_chunk::<HEADER_BYTES>()?.split_last_chunk::<2>()?;
        if !fields.starts_with(&SYNC) || *check != header_check(fields) {
            return None;
        }
        let kind = match fields[2] {
            1 | 5 => Some(FrameKind::Context),
            2 | 6 => Some(FrameKind::Sample),
            3 | 7 => Some(FrameKind::WatchStart),
            4 | 8 => Some(FrameKind::Trace),
            9 => Some(FrameKind::Report),
            _ => None,
        };
        let format = if fields[2] <= 4 { Format::One } else { Format::Two };
        let word = |offset: usize| fields[offset..].first_chunk().copied().map(u32::from_le_bytes);
        Some(Self { kind, format, length: word(3)?, checksum: word(7)? })
    }
}
