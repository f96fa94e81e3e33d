//! A command that `watch` or `stat` starts, with everything that it starts in turn. None of it outlives us.
//!
//! The command stays in our process group, so it shares the terminal as it would without pmctop: it can read from
//! it, and gets Ctrl-C and Ctrl-Z. Its processes are found by descent instead. pmctop is their subreaper, so an
//! orphan becomes our child and stays in sight.

mod descendants;

use super::{clock, proc::process_tree, process};
use crate::{
    base::{
        error::{Status, with_status},
        units::Nanos,
    },
    machine::SysDir,
    sample::Pid,
};
use anyhow::Result;
use descendants::{Descendants, ResourceUsage};
use nix::sys::{
    prctl,
    signal::{SigSet, Signal, kill},
};
use signal_hook::{consts::SIGCHLD, flag, iterator::Signals};
use std::{
    io,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Child, Command, ExitStatus},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

const TIME_TO_TERMINATE: Duration = Duration::from_secs(1);
/// A task in an uninterruptible wait survives even SIGKILL, and we do not stay for it.
const TIME_TO_DIE: Duration = Duration::from_millis(500);
const LOOK_EVERY: Duration = Duration::from_millis(10);

/// While a job runs, those of our descendants that are no part of it, for `kill_running`.
static RUNNING: Mutex<Option<Vec<Pid>>> = Mutex::new(None);

pub struct Job {
    child: Child,
    descendants: Descendants,
    /// When the command was started, on `clock::now`.
    pub started: Nanos,
}

fn send(pid: Pid, signal: Signal) {
    // It may have exited since we looked, or belong to another user.
    let _ = kill(nix::unistd::Pid::from_raw(pid as i32), signal);
}

impl Job {
    /// Call it on the main thread. It fails with the status that a shell would give.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let descendants = Descendants::adopt(&SysDir::live())?;
        // SAFETY: between fork and exec the closure makes one system call.
        unsafe {
            command.pre_exec(|| {
                // For when we are killed outright.
                let _ = prctl::set_pdeathsig(Signal::SIGTERM);
                Ok(())
            })
        };
        let started = clock::now();
        let child = command.spawn().map_err(|error| spawn_error(command, &error))?;
        *RUNNING.lock().unwrap_or_else(PoisonError::into_inner) = Some(descendants.unrelated().to_vec());
        Ok(Self { child, descendants, started })
    }

    pub fn id(&self) -> Pid {
        self.child.id()
    }

    /// Call once the command has ended.
    pub fn usage(&self) -> io::Result<ResourceUsage> {
        self.descendants.usage()
    }

    /// How the command ended, if it has. Only `wait` and dropping the job send signals, so a signal that this
    /// reports is not ours. It also reaps orphans, so call it now and then.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        let status = self.child.try_wait()?;
        self.descendants.reap_orphans(self.child.id())?;
        Ok(status)
    }

    /// Waits for the command, and ends the job if pmctop is told to terminate first.
    pub fn wait(&mut self, termination: &mut Termination) -> io::Result<ExitStatus> {
        loop {
            // This takes any SIGCHLD too, so it must come before the look at the command.
            let must_end = termination.signal().is_some();
            if let Some(status) = self.try_wait()? {
                return Ok(status);
            }
            if must_end {
                self.end();
                return Ok(self.try_wait()?.unwrap_or(ExitStatus::from_raw(libc::SIGKILL)));
            }
            termination.sleep();
        }
    }

    fn survivors(&mut self) -> Vec<Pid> {
        let is_running = matches!(self.try_wait(), Ok(None));
        let mut survivors = process_tree::in_our_session(self.descendants.unrelated());
        // The command itself is ended even if it has left our session.
        if is_running && !survivors.contains(&self.id()) {
            survivors.push(self.id());
        }
        survivors
    }

    /// SIGTERM, and SIGKILL for what is left a second later.
    fn end(&mut self) {
        let began = Instant::now();
        let mut survivors = self.survivors();
        // Only once: what a process starts after this is its own cleaning up.
        for &pid in &survivors {
            send(pid, Signal::SIGTERM);
            send(pid, Signal::SIGCONT);
        }
        while !survivors.is_empty() && began.elapsed() < TIME_TO_TERMINATE + TIME_TO_DIE {
            thread::sleep(LOOK_EVERY);
            survivors = self.survivors();
            if began.elapsed() >= TIME_TO_TERMINATE {
                for &pid in &survivors {
                    send(pid, Signal::SIGKILL);
                }
            }
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.end();
        *RUNNING.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

fn spawn_error(command: &Command, error: &io::Error) -> anyhow::Error {
    let program = command.get_program().display();
    if error.raw_os_error() == Some(process::OUTSIDE_CPUSET) {
        return with_status(
            Status::UNMEASURABLE,
            format!(
                "cannot run {program} on the watched CPUs: they are outside pmctop's cpuset (see /proc/self/cpuset). \
                 Start pmctop in a cgroup that has them, or start the command in one and name it with -p"
            ),
        );
    }
    let status = Status(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 });
    with_status(status, format!("cannot run {program}: {error}"))
}

pub fn is_running() -> bool {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner).is_some()
}

/// For a thread that is about to end pmctop without dropping the job.
pub fn kill_running() {
    if let Some(unrelated) = &*RUNNING.lock().unwrap_or_else(PoisonError::into_inner) {
        for pid in process_tree::in_our_session(unrelated) {
            send(pid, Signal::SIGKILL);
        }
    }
}

/// Catches the signals that would end pmctop, for as long as it lives, so that a job can be ended first.
pub struct Termination {
    signals: Signals,
    received: Option<i32>,
    is_dropped: Arc<AtomicBool>,
}

impl Termination {
    pub fn by(signals: &[i32]) -> io::Result<Self> {
        let is_dropped = Arc::new(AtomicBool::new(false));
        for &signal in signals {
            flag::register_conditional_default(signal, is_dropped.clone())?;
        }
        // SIGCHLD ends a sleep, and we may have been started with it blocked.
        SigSet::from(Signal::SIGCHLD).thread_unblock()?;
        Ok(Self { signals: Signals::new(signals.iter().chain(&[SIGCHLD]))?, received: None, is_dropped })
    }

    /// The signal that told us to terminate, if one has.
    pub fn signal(&mut self) -> Option<i32> {
        let pending = self.signals.pending();
        self.take(pending);
        self.received
    }

    fn sleep(&mut self) {
        let pending = self.signals.wait();
        self.take(pending);
    }

    fn take(&mut self, signals: impl Iterator<Item = i32>) {
        for signal in signals {
            if signal != SIGCHLD {
                self.received = Some(signal);
            }
        }
    }
}

impl Drop for Termination {
    fn drop(&mut self) {
        self.is_dropped.store(true, Ordering::SeqCst);
    }
}
