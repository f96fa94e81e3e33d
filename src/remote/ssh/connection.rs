//! One ssh process. No read or write waits beyond a deadline, and the process ends with its `Connection`.

use super::{failure, stop::Stop};
use crate::{
    base::units::{nanos, span},
    collect::process,
    remote::{askpass, heartbeat, host::Host},
};
use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::{
    errno::Errno,
    fcntl::{FcntlArg, OFlag, fcntl},
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::{
        prctl,
        signal::{Signal, killpg},
        wait::{Id, WaitPidFlag, WaitStatus, waitid},
    },
    unistd::{Pid, setsid},
};
use std::{
    ffi::OsString,
    fs::File,
    io::{ErrorKind, Read, Write},
    os::{fd::AsFd, unix::process::CommandExt},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Stdio},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

/// All else is left to the user's config.
const OPTIONS: [&str; 10] = [
    "-T",
    "-x",
    "-oBatchMode=yes",
    "-oLogLevel=ERROR",
    "-oCompression=yes",
    "-oServerAliveInterval=15",
    // These are meant for the user's own logins.
    "-oRemoteCommand=none",
    "-oClearAllForwardings=yes",
    "-oPermitLocalCommand=no",
    // A master that is there is used. One of ours would outlive us, or take the user's sessions with it.
    "-oControlMaster=no",
];
/// What ssh exits with when it has failed itself.
const SSH_FAILED: i32 = 255;
const MOST_STDERR: usize = 1 << 20;
const KEPT_STDERR: usize = 4096;
/// The time that ssh gets to exit by itself, once either side has closed.
const TIME_TO_EXIT: Duration = Duration::from_secs(1);

pub struct Connection {
    ssh: Child,
    /// Closing it ends all that runs on the host.
    stdin: Option<ChildStdin>,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    stderr_tail: Vec<u8>,
    stderr_bytes: usize,
    stop: Arc<Stop>,
    waiting_since: Instant,
    patience: Duration,
    is_logged_in: bool,
    /// There is one while pmctop runs on the host.
    next_heartbeat: Option<Instant>,
    /// When the run is stopped, the command gets the time to print what it has.
    pub is_read_after_stop: bool,
}

impl Connection {
    /// Starts a shell on the host. It must be dropped on this thread, since ssh is killed when the thread ends.
    pub fn open(host: &Host, stop: Arc<Stop>) -> Result<Self> {
        // The one word `sh` means the same to every login shell, so all else is said to sh on its standard input.
        let words = ["ssh"].into_iter().chain(OPTIONS).chain(["--", host.name(), "sh"]);
        let mut command = process::command(&Vec::from_iter(words.map(OsString::from)), None);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        askpass::install(&mut command);
        // In a session of its own, ssh can neither read the terminal nor get its Ctrl-C.
        // SAFETY: between fork and exec the closure makes system calls only.
        unsafe { command.pre_exec(|| Ok(setsid().and(prctl::set_pdeathsig(Signal::SIGKILL))?)) };
        let mut ssh = command.spawn().context("cannot run ssh")?;
        let connection = Self {
            stdin: ssh.stdin.take(),
            stdout: ssh.stdout.take(),
            stderr: ssh.stderr.take(),
            ssh,
            stderr_tail: Vec::new(),
            stderr_bytes: 0,
            stop,
            waiting_since: Instant::now(),
            patience: Duration::ZERO,
            is_logged_in: false,
            next_heartbeat: None,
            is_read_after_stop: false,
        };
        if let Some(stdin) = &connection.stdin {
            fcntl(stdin, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        }
        Ok(connection)
    }

    /// Reads and writes fail once this much time has passed.
    pub fn allow(&mut self, time: Duration) {
        (self.waiting_since, self.patience) = (Instant::now(), time);
    }

    /// Moves the deadline, if this gives more time since `allow`.
    pub fn allow_at_least(&mut self, time: Duration) {
        self.patience = self.patience.max(time);
    }

    /// A second handle on the command's standard input. The command ends only when both are dropped.
    pub fn input(&self) -> Option<File> {
        Some(self.stdin.as_ref()?.as_fd().try_clone_to_owned().ok()?.into())
    }

    /// What the login printed is no reason for a later failure.
    pub fn note_login(&mut self) {
        self.is_logged_in = true;
        self.stderr_tail.clear();
    }

    pub fn start_heartbeat(&mut self) {
        self.next_heartbeat = Some(Instant::now() + heartbeat::PERIOD);
    }

    fn beat_if_due(&mut self) {
        if let Some(stdin) = &mut self.stdin
            && self.next_heartbeat.is_some_and(|due| due <= Instant::now())
        {
            // If ssh has ended, the next read says so.
            let _ = stdin.write(b"\n");
            self.start_heartbeat();
        }
    }

    fn read_stderr(&mut self) -> Result<()> {
        let mut bytes = [0; KEPT_STDERR];
        match self.stderr.as_mut().map(|stderr| stderr.read(&mut bytes)) {
            Some(Ok(length @ 1..)) => {
                self.stderr_bytes += length;
                self.stderr_tail.extend(&bytes[..length]);
                self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(KEPT_STDERR));
            }
            _ => self.stderr = None,
        }
        ensure!(self.stderr_bytes <= MOST_STDERR, "it prints more than {} MiB of errors", MOST_STDERR >> 20);
        Ok(())
    }

    fn begin_to_stop(&mut self) -> Result<()> {
        ensure!(self.is_read_after_stop, "it was interrupted before it began");
        (self.stdin, self.next_heartbeat) = (None, None);
        self.allow(heartbeat::TIME_TO_END);
        Ok(())
    }

    /// Until standard output can be read, for `POLLIN`, or standard input written, for `POLLOUT`.
    fn wait_for(&mut self, wanted: PollFlags) -> Result<()> {
        loop {
            self.beat_if_due();
            let Some(mut time) = self.patience.checked_sub(self.waiting_since.elapsed()) else {
                bail!("no answer within {}", span(nanos(self.patience)).replace(".0 ", " "));
            };
            if let Some(due) = self.next_heartbeat {
                time = time.min(due.saturating_duration_since(Instant::now()));
            }
            let pipe = match wanted {
                PollFlags::POLLIN => self.stdout.as_ref().map(AsFd::as_fd),
                _ => self.stdin.as_ref().map(AsFd::as_fd),
            };
            let watched = [
                Some(PollFd::new(pipe.context("the connection is closed")?, wanted)),
                self.stderr.as_ref().map(|stderr| PollFd::new(stderr.as_fd(), PollFlags::POLLIN)),
                self.stdin.as_ref().map(|_| self.stop.poll_fd()),
            ];
            let [is_ready, has_errors, must_stop] = poll_some(watched, time)?;
            if has_errors {
                self.read_stderr()?;
            } else if must_stop {
                self.begin_to_stop()?;
            } else if is_ready {
                return Ok(());
            }
        }
    }

    /// Returns 0 at the end.
    pub fn read(&mut self, bytes: &mut [u8]) -> Result<usize> {
        self.wait_for(PollFlags::POLLIN)?;
        Ok(self.stdout.as_mut().map_or(Ok(0), |stdout| stdout.read(bytes))?)
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            self.wait_for(PollFlags::POLLOUT)?;
            match self.stdin.as_mut().map(|stdin| stdin.write(bytes)) {
                Some(Ok(length)) => bytes = &bytes[length..],
                Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
                _ => return Err(self.why_closed()),
            }
        }
        Ok(())
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.ssh.id() as i32)
    }

    /// It leaves ssh a zombie, so that the id of its process group cannot go to another.
    fn wait_for_exit(&mut self) -> Option<i32> {
        const STEP: Duration = Duration::from_millis(10);
        let began = Instant::now();
        while began.elapsed() < TIME_TO_EXIT {
            let status =
                waitid(Id::Pid(self.pid()), WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT);
            let stderr = self.stderr.as_ref().map(|stderr| PollFd::new(stderr.as_fd(), PollFlags::POLLIN));
            match status {
                _ if poll_some([stderr], Duration::ZERO).ok()? == [true] => self.read_stderr().ok()?,
                Ok(WaitStatus::StillAlive) => thread::sleep(STEP),
                Ok(WaitStatus::Exited(_, code)) => return Some(code),
                _ => break,
            }
        }
        None
    }

    /// The last line on standard error.
    pub fn complaint(&self) -> String {
        failure::last_line(&String::from_utf8_lossy(&self.stderr_tail))
    }

    /// That of the remote command, once its output has ended.
    pub fn status(&mut self) -> Result<u8> {
        let code = self.wait_for_exit().filter(|&code| code != SSH_FAILED);
        Ok(code.context("the connection was lost")? as u8)
    }

    /// For output that ended when more was due.
    pub fn why_closed(&mut self) -> anyhow::Error {
        match self.status() {
            _ if !self.is_logged_in => failure::of_login(&String::from_utf8_lossy(&self.stderr_tail)),
            Err(error) => error,
            Ok(signal @ 129..) => anyhow!("pmctop was ended there by signal {}", signal - 128),
            Ok(status) if status == 0 || self.complaint().is_empty() => {
                anyhow!("pmctop ended there with status {status}")
            }
            Ok(_) => anyhow!(self.complaint()),
        }
    }
}

/// Which of those that are there have an event within the time.
fn poll_some<const N: usize>(watched: [Option<PollFd>; N], time: Duration) -> Result<[bool; N]> {
    let are_there = watched.each_ref().map(Option::is_some);
    let mut fds = Vec::from_iter(watched.into_iter().flatten());
    let millis = time.as_micros().div_ceil(1000);
    match poll(&mut fds, PollTimeout::try_from(millis).unwrap_or(PollTimeout::MAX)) {
        Ok(_) | Err(Errno::EINTR) => {}
        Err(errno) => return Err(errno.into()),
    }
    let mut events = fds.iter().map(|fd| fd.any() != Some(false));
    Ok(are_there.map(|is_there| is_there && events.next() == Some(true)))
}

impl Drop for Connection {
    fn drop(&mut self) {
        (self.stdin, self.stdout) = (None, None);
        // The host cleans up in any case. This way it has usually done so when pmctop exits.
        if self.is_logged_in {
            self.wait_for_exit();
        }
        // The group holds the ssh for a jump host too.
        let _ = (killpg(self.pid(), Signal::SIGKILL), self.ssh.wait());
    }
}
