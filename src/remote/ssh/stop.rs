//! Tells every connection at once that the run is over.

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::{
    io::{self, Write},
    os::{fd::AsFd, unix::net::UnixStream},
    time::Duration,
};

/// Nothing reads the socket, so one byte leaves it readable for good.
pub struct Stop {
    receiver: UnixStream,
    pub sender: UnixStream,
}

impl Stop {
    pub fn new() -> io::Result<Self> {
        let (receiver, sender) = UnixStream::pair()?;
        sender.set_nonblocking(true)?;
        Ok(Self { receiver, sender })
    }

    pub fn raise(&self) {
        // A full socket is readable already.
        let _ = (&self.sender).write(&[0]);
    }

    pub fn poll_fd(&self) -> PollFd<'_> {
        PollFd::new(self.receiver.as_fd(), PollFlags::POLLIN)
    }

    /// Sleeps for this long at most.
    pub fn is_raised_within(&self, time: Duration) -> bool {
        poll(&mut [self.poll_fd()], PollTimeout::try_from(time).unwrap_or(PollTimeout::MAX)) == Ok(1)
    }
}
