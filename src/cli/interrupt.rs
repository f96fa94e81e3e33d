//! Drives a collector without a screen, until it ends or a signal asks it to.

use super::console::warn;
use crate::{
    collect::{Collector, Poller, clock::Waker, job},
    remote::Heartbeat,
    sample::{Record, trace::Ending},
};
use anyhow::Result;
use signal_hook::{
    consts::{SIGALRM, SIGHUP, SIGINT, SIGTERM, SIGXFSZ},
    flag,
    iterator::Signals,
    low_level,
};
use std::{
    ops::ControlFlow,
    os::unix::net::UnixStream,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

/// If the stream cannot be ended in this many seconds, as when nobody reads our output, SIGALRM ends the process.
const PATIENCE: u32 = 2;

/// Whether we were started with the signal ignored, as `nohup` does.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: a zeroed sigaction is valid, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// A signal that was ignored must stay so, for us and for a command that we start.
pub fn unless_ignored(signals: &[i32]) -> Vec<i32> {
    signals.iter().copied().filter(|&signal| !is_ignored(signal)).collect()
}

/// The signals that end a run early, with its results so far.
pub fn ending_signals() -> Vec<i32> {
    [vec![SIGINT, SIGTERM], unless_ignored(&[SIGHUP])].concat()
}

pub fn poller_woken_by(signals: &[i32]) -> Result<Poller> {
    let (poller, waker) = Poller::new()?;
    for &signal in signals {
        low_level::pipe::register(signal, waker.0.try_clone()?)?;
    }
    Ok(poller)
}

/// Makes SIGALRM take the running command with it. A handler could not search for the command's processes.
fn kill_job_on_alarm() -> Result<()> {
    let mut alarms = Signals::new([SIGALRM])?;
    thread::Builder::new().name("pmctop-alarm".into()).spawn(move || {
        alarms.forever().next();
        job::kill_running();
        low_level::emulate_default_handler(SIGALRM)
    })?;
    Ok(())
}

/// An ending signal writes a byte to the socket, and the process then has `PATIENCE` to end.
pub fn notify_of_ending(socket: &UnixStream) -> Result<()> {
    for signal in ending_signals() {
        // SAFETY: alarm(2) is async-signal-safe.
        unsafe { low_level::register(signal, || _ = nix::unistd::alarm::set(PATIENCE)) }?;
        low_level::pipe::register(signal, socket.try_clone()?)?;
    }
    Ok(())
}

pub struct Driver {
    poller: Poller,
    waker: Waker,
    is_signalled: Arc<AtomicBool>,
    heartbeat: Option<Heartbeat>,
}

impl Driver {
    pub fn new() -> Result<Self> {
        let (poller, waker) = Poller::new()?;
        let is_signalled = Arc::<AtomicBool>::default();
        // The flag is set first, since handlers run in the order in which they were registered.
        for signal in ending_signals() {
            flag::register(signal, is_signalled.clone())?;
        }
        notify_of_ending(&waker.0)?;
        // SAFETY: the handler does nothing. With it, a file size limit fails the write, which is reported.
        unsafe { low_level::register(SIGXFSZ, || ()) }?;
        Ok(Self { poller, waker, is_signalled, heartbeat: None })
    }

    /// Makes the changes that the local side of `--host` asks for.
    pub fn adjusted_by(self, heartbeat: Option<Heartbeat>) -> Result<Self> {
        if let Some(heartbeat) = &heartbeat {
            let waker = Waker(self.waker.0.try_clone()?);
            heartbeat.waker.get_or_init(|| waker);
        }
        Ok(Self { heartbeat, ..self })
    }

    pub fn has_heartbeat(&self) -> bool {
        self.heartbeat.is_some()
    }

    pub fn drive(
        &self,
        collector: &mut Collector,
        mut take: impl FnMut(Record) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        if job::is_running() {
            kill_job_on_alarm()?;
        }
        while !collector.has_ended() {
            match collector.next(&self.poller)? {
                Some(record) => {
                    if take(record)?.is_break() {
                        break;
                    }
                }
                None if self.is_signalled.load(Ordering::SeqCst) => {
                    nix::unistd::alarm::cancel();
                    collector.stop(Ending::Interrupted);
                }
                None => {
                    for adjustment in self.heartbeat.iter().flat_map(|heartbeat| heartbeat.adjustments.try_iter()) {
                        if let Err(error) = adjustment.apply(collector) {
                            warn(&format!("{error:#}"));
                        }
                    }
                }
            }
        }
        Ok(())
    }
}
