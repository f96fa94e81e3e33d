//! The file's header, and the frames that follow it.

pub const MAGIC: &[u8; 8] = b"\x89PMCTOP\n";
pub const VERSION: u16 = 1;
pub const FILE_HEADER_BYTES: usize = MAGIC.len() + 2;
pub const HEADER_BYTES: usize = 13;
pub const SYNC: [u8; 2] = [0xf7, 0x9c];
pub const LARGEST_PAYLOAD: usize = 16 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FrameKind {
    Context = 1,
    Sample = 2,
    WatchStart = 3,
    Trace = 4,
}

/// A header has a check of its own, so that the frames can be counted without reading them.
#[derive(Debug, Clone, Copy)]
pub struct Header {
    /// `None` for a kind that a later release added, which is skipped.
    pub kind: Option<FrameKind>,
    pub length: u32,
    pub checksum: u32,
}

pub fn file_header() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat()
}

fn header_check(fields: &[u8]) -> [u8; 2] {
    (crc32fast::hash(fields) as u16).to_le_bytes()
}

pub fn append(out: &mut Vec<u8>, kind: FrameKind, payload: &[u8]) {
    let fields =
        [&SYNC[..], &[kind as u8], &(payload.len() as u32).to_le_bytes(), &crc32fast::hash(payload).to_le_bytes()]
            .concat();
    out.extend([&fields[..], &header_check(&fields), payload].concat());
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (fields, check) = bytes.first_chunk::<HEADER_BYTES>()?.split_last_chunk::<2>()?;
        (fields.starts_with(&SYNC) && *check == header_check(fields)).then_some(())?;
        let word = |offset: usize| fields[offset..].first_chunk().copied().map(u32::from_le_bytes);
        let kind = [FrameKind::Context, FrameKind::Sample, FrameKind::WatchStart, FrameKind::Trace]
            .into_iter()
            .find(|kind| *kind as u8 == fields[2]);
        Some(Self { kind, length: word(3)?, checksum: word(7)? })
    }
}
