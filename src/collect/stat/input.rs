//! Gives each run of a repeated command the same standard input.

use anyhow::{Context as _, Result, ensure};
use nix::{
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::{
        signal::SigSet,
        socket::{MsgFlags, recv},
    },
};
use std::{
    fs::File,
    io::{self, PipeReader, PipeWriter, Read, Seek, SeekFrom, Write},
    os::{
        fd::{AsFd, AsRawFd},
        unix::fs::FileTypeExt,
    },
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

pub enum Input {
    /// That of a single run, a terminal, or a device such as `/dev/null`.
    Inherited,
    File {
        file: File,
        start: u64,
    },
    /// A pipe or a socket. Under ssh and in CI there is one that most commands never read, so only a read is an error.
    Pipe(Relay),
}

/// Stands between a pipe and the command, to see whether the command reads. Until then it takes nothing from the pipe,
/// which may hold the rest of the script that started us.
pub struct Relay {
    output: PipeReader,
    progress: Arc<Progress>,
}

#[derive(Default)]
struct Progress {
    has_offered: AtomicBool,
    was_read: AtomicBool,
}

fn is_ready(file: &impl AsFd, event: PollFlags, timeout: PollTimeout) -> io::Result<bool> {
    let mut polled = [PollFd::new(file.as_fd(), event)];
    poll(&mut polled, timeout)?;
    Ok(polled[0].revents().is_some_and(|events| events.contains(event)))
}

/// Copies the first byte and leaves it in `source`. False if that has ended without one.
fn offer_first_byte(source: &File, sink: &mut PipeWriter) -> io::Result<bool> {
    is_ready(source, PollFlags::POLLIN, PollTimeout::NONE)?;
    if source.metadata()?.file_type().is_socket() {
        let mut byte = [0];
        let length = recv(source.as_raw_fd(), &mut byte, MsgFlags::MSG_PEEK)?;
        return Ok(sink.write(&byte[..length])? > 0);
    }
    // SAFETY: it takes integers only.
    Ok(unsafe { libc::tee(source.as_raw_fd(), sink.as_raw_fd(), 1, 0) } > 0)
}

impl Relay {
    fn start(source: File) -> io::Result<Self> {
        let (output, sink) = io::pipe()?;
        // A pipe of one page is writable only when it is empty.
        // SAFETY: this request takes an integer.
        nix::errno::Errno::result(unsafe { libc::fcntl(sink.as_raw_fd(), libc::F_SETPIPE_SZ, 1) })?;
        let progress = Arc::<Progress>::default();
        let shared = progress.clone();
        thread::Builder::new().spawn(move || Self::relay(source, sink, &shared))?;
        Ok(Self { output, progress })
    }

    fn relay(mut source: File, mut sink: PipeWriter, progress: &Progress) -> io::Result<()> {
        // No signal then interrupts a wait.
        SigSet::all().thread_block()?;
        if !offer_first_byte(&source, &mut sink)? {
            return Ok(());
        }
        progress.has_offered.store(true, Ordering::SeqCst);
        // The wait also ends when the runs are over and the pipe is closed.
        if is_ready(&sink, PollFlags::POLLOUT, PollTimeout::NONE)? {
            progress.was_read.store(true, Ordering::SeqCst);
            // The run that reads gets all of its input.
            source.read_exact(&mut [0])?;
            io::copy(&mut source, &mut sink)?;
        }
        Ok(())
    }

    fn was_read(&self) -> io::Result<bool> {
        // The command can exit before the relay has woken.
        let has_offered = self.progress.has_offered.load(Ordering::SeqCst);
        let is_taken = has_offered && !is_ready(&self.output, PollFlags::POLLIN, PollTimeout::ZERO)?;
        Ok(is_taken || self.progress.was_read.load(Ordering::SeqCst))
    }
}

impl Input {
    /// Our own standard input, for more than one run.
    pub fn repeated() -> io::Result<Self> {
        let mut file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let kind = file.metadata()?.file_type();
        if kind.is_fifo() || kind.is_socket() {
            return Relay::start(file).map(Self::Pipe);
        }
        Ok(match file.stream_position() {
            Ok(start) if !kind.is_char_device() => Self::File { file, start },
            _ => Self::Inherited,
        })
    }

    pub(super) fn for_next_run(&mut self) -> Result<Stdio> {
        match self {
            Self::Inherited => {}
            Self::File { file, start } => _ = file.seek(SeekFrom::Start(*start)).context("cannot rewind the input")?,
            Self::Pipe(relay) => return Ok(relay.output.try_clone()?.into()),
        }
        Ok(Stdio::inherit())
    }

    /// Call after each run.
    pub(super) fn require_repeatable(&self) -> Result<()> {
        let Self::Pipe(relay) = self else { return Ok(()) };
        ensure!(
            !relay.was_read()?,
            "the command read its standard input, which is a pipe and cannot be repeated for each run. \
             Save the input in a file, and give it with < FILE"
        );
        Ok(())
    }
}
