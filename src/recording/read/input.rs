//! Opens what the user named: a file or a pipe, gzipped or not, and a recording or something else.

use crate::recording::format::frame::MAGIC;
use anyhow::{Context, Result, bail, ensure};
use flate2::read::MultiGzDecoder;
use nix::poll::{PollFd, PollFlags, poll};
use std::{
    fs::File,
    io::{self, BufReader, Cursor, Read},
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

pub enum Input {
    Recording(Source),
    /// The contents from their first byte, unpacked.
    Other(Box<dyn Read>),
}

/// The bytes of a recording.
pub struct Source {
    pub name: String,
    /// From the recording's file header on.
    pub bytes: Box<dyn Read>,
    /// The length of the banner that came before them.
    pub offset: u64,
    /// The file that holds them as they are, if there is one.
    pub file: Option<File>,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let cannot_read = || format!("cannot read {name}");
        let kind = path.metadata().with_context(cannot_read)?.file_type();
        ensure!(kind.is_file() || kind.is_fifo(), "{name} is not a pmctop recording: it is no regular file or pipe");
        let file = if kind.is_fifo() { open_pipe(path) } else { File::open(path) }.with_context(cannot_read)?;
        let (mut head, mut rest) = read_head(Box::new(file.try_clone()?)).with_context(cannot_read)?;
        let is_gzipped = head == GZIP_MAGIC;
        if is_gzipped {
            let unpacked = Box::new(MultiGzDecoder::new(GZIP_MAGIC.chain(rest)));
            (head, rest) = read_head(unpacked).with_context(|| format!("cannot unpack {name}"))?;
        }
        ensure!(
            !was_saved_as_text(&head),
            "{name} is a recording that was saved as text, as by PowerShell's > or a transfer in ASCII mode, which \
             destroys it. Record to a file, and copy that with scp"
        );
        let file = (kind.is_file() && !is_gzipped).then_some(file);
        Ok(match head.strip_suffix(MAGIC).filter(|banner| !banner.contains(&0)) {
            Some(banner) => {
                let bytes = Box::new(MAGIC.chain(rest));
                Self::Recording(Source { name, bytes, offset: banner.len() as u64, file })
            }
            None => Self::Other(Box::new(Cursor::new(head).chain(rest))),
        })
    }
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        match Input::open(path)? {
            Input::Recording(source) => Ok(source),
            Input::Other(_) => bail!("{} is not a pmctop recording", path.display()),
        }
    }
}

/// The file header is there, in UTF-16 or with its line end or its first byte changed.
fn was_saved_as_text(head: &[u8]) -> bool {
    let start = Vec::from_iter(head.iter().copied().filter(|&byte| byte != 0).take(16));
    let has_name = start.windows(7).skip(1).any(|name| name == b"PMCTOP\r" || name == b"PMCTOP\n");
    has_name && !head.ends_with(MAGIC) && head.contains(&0)
}

/// Reads just enough to tell what a stream holds, since a pipe may have no more yet. Returns that, and the rest.
fn read_head(stream: Box<dyn Read>) -> io::Result<(Vec<u8>, impl Read + use<>)> {
    let mut rest = BufReader::new(stream);
    let mut head = Vec::new();
    while head.len() < LONGEST_BANNER && !head.ends_with(MAGIC) && head != GZIP_MAGIC {
        if rest.by_ref().take(1).read_to_end(&mut head)? == 0 {
            break;
        }
    }
    Ok((head, rest))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recording_that_became_text_is_told_from_other_files() {
        let utf16 = Vec::from_iter("\u{feff}ëPMCTOP\r\n\u{2}\0".encode_utf16().flat_map(u16::to_le_bytes));
        for changed in [&utf16[..], b"\x89PMCTOP\r\n\x02\0", "\u{fffd}PMCTOP\n\u{2}\0".as_bytes()] {
            assert!(was_saved_as_text(changed), "{changed:?}");
        }
        for other in [&MAGIC[..], b"# PMCTOP\n{}", b"\x89PNG\r\n\0"] {
            assert!(!was_saved_as_text(other), "{other:?}");
        }
    }
}
