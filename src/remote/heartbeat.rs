//! How a remote pmctop learns that the local one is gone. sshd sends no signal to a command without a terminal, and
//! notices a dead network only after many minutes. Under sudo, nothing but pmctop itself could end it.

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::signal::{Signal, kill},
    unistd::{Pid, read},
};
use std::{io, os::fd::AsFd, thread, time::Duration};

pub const FLAG: &str = "--heartbeat";
/// The local side writes a byte this often.
pub const PERIOD: Duration = Duration::from_secs(10);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// After SIGTERM, a command has this long to print what it has.
pub const TIME_TO_END: Duration = Duration::from_secs(10);

fn wait_for_end(input: impl AsFd, longest_silence: Duration) {
    let timeout = PollTimeout::try_from(longest_silence).unwrap_or(PollTimeout::MAX);
    loop {
        let received = match poll(&mut [PollFd::new(input.as_fd(), PollFlags::POLLIN)], timeout) {
            Ok(0) => return,
            Ok(_) => read(&input, &mut [0; 64]),
            Err(errno) => Err(errno),
        };
        if !matches!(received, Ok(1..) | Err(Errno::EINTR | Errno::EAGAIN)) {
            return;
        }
    }
}

/// Ends this process when its standard input closes or falls silent.
pub fn require() -> io::Result<()> {
    thread::Builder::new().name("pmctop-heartbeat".into()).spawn(|| {
        wait_for_end(io::stdin(), LONGEST_SILENCE);
        let _ = kill(Pid::this(), Signal::SIGTERM);
        thread::sleep(TIME_TO_END);
        kill(Pid::this(), Signal::SIGKILL)
    })?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::{Read, Write};

    #[test]
    fn beats_are_taken_until_a_silence_or_the_end() {
        let (mut input, mut beats) = io::pipe().unwrap();
        beats.write_all(&[b'\n'; 200]).unwrap();
        wait_for_end(&input, Duration::from_millis(1));
        drop(beats);
        assert_eq!(input.read(&mut [0]).unwrap(), 0);
        wait_for_end(&input, Duration::MAX);
    }
}
