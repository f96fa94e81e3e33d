//! Opens what the user named: a file or a pipe, gzipped or not, and a recording or something else.

use super::{frame::MAGIC, reader::Recording};
use anyhow::{Context, Result, bail, ensure};
use flate2::read::MultiGzDecoder;
use nix::poll::{PollFd, PollFlags, poll};
use std::{
    fs::File,
    io::{self, BufReader, Cursor, ErrorKind, Read, Write},
    os::{
        fd::{AsFd, AsRawFd},
        unix::fs::{FileTypeExt, OpenOptionsExt},
    },
    path::Path,
};

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
/// How long a named pipe may stay without a writer.
const WRITER_WAIT_MS: u16 = 2000;
/// A login banner or a warning of sudo may come before a recording that was fetched through ssh.
const LONGEST_BANNER: usize = 64 << 10;
/// A small gzipped file can unpack to fill a disk.
const LARGEST_COPY_GIB: u64 = 8;

pub enum Input {
    Recording(Box<Recording>),
    /// The contents from their first byte, unpacked.
    Other(Box<dyn Read>),
}

/// A stream with its first bytes, which say what it is. A pipe cannot be read twice, so they are kept.
struct Peeked {
    head: Vec<u8>,
    rest: Box<dyn Read>,
}

impl Peeked {
    fn new(stream: impl Read + 'static) -> io::Result<Self> {
        let mut rest = Box::new(BufReader::new(stream));
        let mut head = Vec::new();
        while head.len() < LONGEST_BANNER && !head.ends_with(MAGIC) && head != GZIP_MAGIC {
            if rest.by_ref().take(1).read_to_end(&mut head)? == 0 {
                break;
            }
        }
        Ok(Self { head, rest })
    }

    fn whole(self) -> Box<dyn Read> {
        Box::new(Cursor::new(self.head).chain(self.rest))
    }
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display();
        let cannot_read = || format!("cannot read {name}");
        let kind = path.metadata().with_context(cannot_read)?.file_type();
        ensure!(kind.is_file() || kind.is_fifo(), "{name} is not a pmctop recording: it is no regular file or pipe");
        let file = if kind.is_fifo() { open_pipe(path) } else { File::open(path) }.with_context(cannot_read)?;
        let mut stream = Peeked::new(file.try_clone()?).with_context(cannot_read)?;
        if kind.is_file() && stream.head.starts_with(MAGIC) {
            return Ok(Self::Recording(Box::new(Recording::of_file(path, file)?)));
        }
        if stream.head.starts_with(GZIP_MAGIC) {
            let unpacked = MultiGzDecoder::new(stream.whole());
            stream = Peeked::new(unpacked).with_context(|| format!("cannot unpack {name}"))?;
        }
        if !stream.head.ends_with(MAGIC) || stream.head.contains(&0) {
            return Ok(Self::Other(stream.whole()));
        }
        stream.head = MAGIC.into();
        // A recording is read in any order, so it needs a file. This one has no name, and goes when it is closed.
        let cannot_copy = || format!("cannot copy {name} to {} (set TMPDIR)", std::env::temp_dir().display());
        let mut copy = tempfile::tempfile().with_context(cannot_copy)?;
        let read_error = copy_readable(&mut stream.whole(), &mut copy).with_context(cannot_copy)?;
        let mut recording = Recording::of_file(path, copy)?;
        if let Some(error) = read_error {
            recording.add_warning(format!("{name} could not be read to its end: {error}"));
        }
        Ok(Self::Recording(Box::new(recording)))
    }
}

impl Recording {
    pub fn open(path: &Path) -> Result<Self> {
        match Input::open(path)? {
            Input::Recording(recording) => Ok(*recording),
            Input::Other(_) => bail!("{} is not a pmctop recording", path.display()),
        }
    }
}

/// A plain open would wait for ever on a named pipe that nobody writes to. This way such a pipe reads as empty.
fn open_pipe(path: &Path) -> io::Result<File> {
    let pipe = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], WRITER_WAIT_MS)?;
    // SAFETY: the descriptor is open, and F_SETFL takes an integer. It makes reads wait for a writer that is slow.
    if unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETFL, 0) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(pipe)
}

/// Copies all that can be read, so that a gzipped file that was cut keeps its start. Returns the error that ended the
/// reading, if one did.
fn copy_readable(from: &mut dyn Read, to: &mut File) -> Result<Option<io::Error>> {
    let mut buffer = vec![0; 64 << 10];
    let mut copied = 0;
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Ok(None),
            Ok(length) => {
                copied += length as u64;
                ensure!(copied <= LARGEST_COPY_GIB << 30, "it is over {LARGEST_COPY_GIB} GiB: unpack it to a file");
                to.write_all(&buffer[..length])?;
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Ok(Some(error)),
        }
    }
}
