//! Finds the whole frames in a stream of bytes, past any damage. It waits for no byte beyond the frame that it returns.

use crate::recording::format::frame::{
    self, FILE_HEADER_BYTES, Frame, FrameKind, HEADER_BYTES, Header, LARGEST_PAYLOAD, MAGIC, SYNC, VERSION,
};
use anyhow::{Result, ensure};
use std::{
    fs::File,
    io::{self, BufRead, BufReader, ErrorKind, Read},
    os::unix::fs::FileExt,
    sync::Arc,
};

const READ_BYTES: usize = 64 << 10;
/// A file with no frame this near its start is no recording, however large it is.
const FIRST_FRAME_WITHIN: u64 = 64 << 20;

pub enum Found {
    FileHeader,
    Frame(Frame),
}

/// What was wrong with the bytes so far.
#[derive(Debug, Clone, Default)]
pub struct Damage {
    pub places: u64,
    /// Where the last whole frame ends, if more follows.
    pub cut_at: Option<u64>,
    pub read_error: Option<String>,
}

/// Reads on from an offset of its own, since other threads may share the file.
struct FileTail {
    file: Arc<File>,
    offset: u64,
}

impl Read for FileTail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|&length| self.offset += length as u64)
    }
}

pub struct Scanner {
    /// `None` once it has ended.
    stream: Option<BufReader<Box<dyn Read>>>,
    buffer: Vec<u8>,
    /// The first byte of `buffer` that has not been dealt with, and its place in the stream.
    start: usize,
    offset: u64,
    has_frame: bool,
    /// The latest `next` went past the damaged start of a watch.
    pub has_lost_watch_start: bool,
    pub damage: Damage,
}

impl Scanner {
    pub fn new(stream: Box<dyn Read>, offset: u64) -> Self {
        let stream = Some(BufReader::with_capacity(READ_BYTES, stream));
        Self {
            stream,
            buffer: Vec::new(),
            start: 0,
            offset,
            has_frame: false,
            has_lost_watch_start: false,
            damage: Damage::default(),
        }
    }

    /// Starts in the midst of a file that is known to be a recording.
    pub fn resuming(file: Arc<File>, offset: u64) -> Self {
        Self { has_frame: true, ..Self::new(Box::new(FileTail { file, offset }), offset) }
    }

    /// The bytes to come: at least `length`, unless the stream ends first.
    fn peek(&mut self, length: usize) -> &[u8] {
        while self.buffer.len() - self.start < length
            && let Some(stream) = &mut self.stream
        {
            self.buffer.drain(..std::mem::take(&mut self.start));
            match stream.fill_buf() {
                Ok([]) => self.stream = None,
                Ok(bytes) => {
                    self.buffer.extend_from_slice(bytes);
                    stream.consume(stream.buffer().len());
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                // A gzipped file that was cut keeps its start.
                Err(error) => (self.stream, self.damage.read_error) = (None, Some(error.to_string())),
            }
        }
        &self.buffer[self.start..]
    }

    fn skip(&mut self, length: usize) {
        self.start += length;
        self.offset += length as u64;
    }

    /// Takes the file header or the whole frame that starts here.
    fn take(&mut self) -> Result<Option<Found>> {
        let offset = self.offset;
        if let Some(version) = frame::version_of(self.peek(FILE_HEADER_BYTES)) {
            ensure!(
                version <= VERSION,
                "the recording at byte {offset} is of version {version}, and this pmctop reads up to {VERSION}: use a \
                 newer pmctop"
            );
            self.skip(FILE_HEADER_BYTES);
            return Ok(Some(Found::FileHeader));
        }
        let Some(header) = Header::parse(self.peek(HEADER_BYTES)) else { return Ok(None) };
        let length = header.length;
        ensure!(
            length <= LARGEST_PAYLOAD,
            "the frame at byte {offset} claims {length} bytes, and the limit is {LARGEST_PAYLOAD}"
        );
        let Some(payload) = self.peek(HEADER_BYTES + length).get(HEADER_BYTES..HEADER_BYTES + length) else {
            return Ok(None);
        };
        let Some(frame) = Frame::checked(offset, header, payload) else {
            self.has_lost_watch_start |= header.kind == FrameKind::WatchStart;
            return Ok(None);
        };
        self.skip(HEADER_BYTES + length);
        self.has_frame = true;
        Ok(Some(Found::Frame(frame)))
    }

    pub fn next(&mut self) -> Result<Option<Found>> {
        let from = self.offset;
        self.has_lost_watch_start = false;
        // A frame that is all there and fails its checksum is damage, also at the end.
        let claimed = Header::parse(self.peek(HEADER_BYTES)).map(|header| (HEADER_BYTES + header.length) as u64);
        while !self.peek(1).is_empty() && (self.has_frame || self.offset < FIRST_FRAME_WITHIN) {
            let has_skipped = self.offset > from;
            if let Some(found) = self.take()? {
                self.damage.places += u64::from(has_skipped);
                return Ok(Some(found));
            }
            // If bytes are missing, a frame has run over into the next, so the search starts inside it.
            let rest = &self.peek(1)[1..];
            let next = rest.iter().position(|byte| [SYNC[0], MAGIC[0]].contains(byte)).unwrap_or(rest.len());
            self.skip(1 + next);
        }
        if claimed.is_some_and(|length| from + length <= self.offset) {
            self.damage.places += 1;
        } else if self.offset > from {
            self.damage.cut_at = Some(from);
        }
        Ok(None)
    }
}
