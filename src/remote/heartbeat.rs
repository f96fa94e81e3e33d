//! How a remote pmctop learns that the local one is gone. sshd sends no signal to a command without a terminal, and
//! notices a dead network only after many minutes. Under sudo, nothing but pmctop itself could end it.

use super::adjustment::Adjustment;
use crate::collect::clock::Waker;
use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::signal::{Signal, kill},
    unistd::{Pid, read},
};
use std::{
    io,
    os::fd::AsFd,
    sync::{
        Arc, OnceLock,
        mpsc::{self, Receiver},
    },
    thread,
    time::Duration,
};

pub const FLAG: &str = "--heartbeat";
/// The local side writes an empty line this often.
pub const PERIOD: Duration = Duration::from_secs(10);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// After SIGTERM, a command has this long to print what it has.
pub const TIME_TO_END: Duration = Duration::from_secs(10);
const LONGEST_LINE: usize = 128 << 10;

/// The adjustments that come between the beats.
pub struct Heartbeat {
    pub adjustments: Receiver<Adjustment>,
    /// Woken for each of them, once it is set.
    pub waker: Arc<OnceLock<Waker>>,
}

fn read_lines(input: impl AsFd, longest_silence: Duration, mut take: impl FnMut(&[u8])) {
    let timeout = PollTimeout::try_from(longest_silence).unwrap_or(PollTimeout::MAX);
    let (mut bytes, mut line) = ([0; 1024], Vec::new());
    loop {
        let received = match poll(&mut [PollFd::new(input.as_fd(), PollFlags::POLLIN)], timeout) {
            Ok(0) => return,
            Ok(_) => read(&input, &mut bytes),
            Err(errno) => Err(errno),
        };
        let length = match received {
            Ok(length @ 1..) => length,
            Err(Errno::EINTR | Errno::EAGAIN) => continue,
            _ => return,
        };
        for &byte in &bytes[..length] {
            if byte == b'\n' {
                take(&std::mem::take(&mut line));
            } else if line.len() < LONGEST_LINE {
                line.push(byte);
            }
        }
    }
}

impl Heartbeat {
    /// Ends this process when its standard input closes or falls silent.
    pub fn require() -> io::Result<Self> {
        let (sender, adjustments) = mpsc::channel();
        let heartbeat = Self { adjustments, waker: Arc::default() };
        let waker = heartbeat.waker.clone();
        thread::Builder::new().name("pmctop-heartbeat".into()).spawn(move || {
            read_lines(io::stdin(), LONGEST_SILENCE, |line| {
                if let Ok(adjustment) = serde_json::from_slice(line)
                    && sender.send(adjustment).is_ok()
                    && let Some(waker) = waker.get()
                {
                    waker.wake();
                }
            });
            let _ = kill(Pid::this(), Signal::SIGTERM);
            thread::sleep(TIME_TO_END);
            kill(Pid::this(), Signal::SIGKILL)
        })?;
        Ok(heartbeat)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    #[test]
    fn lines_are_taken_until_a_silence_or_the_end() {
        let (input, mut beats) = io::pipe().unwrap();
        let mut lengths = Vec::new();
        beats.write_all(format!("\n{}\n", "x".repeat(3000)).as_bytes()).unwrap();
        read_lines(&input, Duration::from_millis(1), |line| lengths.push(line.len()));
        beats.write_all(b"last\n").unwrap();
        drop(beats);
        read_lines(&input, Duration::MAX, |line| lengths.push(line.len()));
        assert_eq!(lengths, [0, 3000, 4]);
    }
}
