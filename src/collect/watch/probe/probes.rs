//! Starts a probe on each watched CPU, reads their measurements, and ends them.

use super::{
    log::{Log, Measurement},
    measuring,
    request::set_priority,
};
use crate::{
    base::{error::unmeasurable, units::Nanos},
    collect::{
        clock,
        perf::ring::RingRecord,
        process,
        watch::{
            rings::{Source, TimedRecord},
            trace_builder::TraceBuilder,
        },
    },
    machine::{CpuId, CpuSet},
    sample::{
        Pid,
        trace::{EventKind, Probe},
    },
};
use anyhow::Result;
use std::{
    ffi::OsStr,
    io::{self, Read, Write},
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::{ffi::OsStrExt, net::UnixStream, process::CommandExt},
    },
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

const TIME_TO_START: Duration = Duration::from_secs(30);
/// A probe's first cycles fault in its code, and must be over when the watch begins.
const TIME_TO_SETTLE: Duration = Duration::from_millis(50);
const TIME_TO_DIE: Nanos = 1_000_000_000;

struct ProbeProcess {
    cpu: CpuId,
    child: Child,
    /// It reads as closed when the probe has died.
    socket: UnixStream,
    log: Log,
}

impl ProbeProcess {
    /// It starts on pmctop's own CPUs, and then waits.
    fn spawn(probe: Probe, cpu: CpuId) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(TIME_TO_START))?;
        let file = Log::create_file()?;
        let log = Log::map(&file)?;
        let child = Command::new("/proc/self/exe")
            .arg0(OsStr::from_bytes(measuring::NAME.to_bytes()))
            .arg(serde_json::to_string(&(probe, cpu))?)
            .stdin(OwnedFd::from(theirs))
            .stdout(file)
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { cpu, child, socket, log })
    }

    /// pmctop does this, since a probe that a hog starves could not say how it went.
    fn place(&mut self, priority: u32) -> io::Result<()> {
        self.socket.read_exact(&mut [0])?;
        // Always, so that no policy is inherited from pmctop.
        set_priority(self.child.id(), priority)?;
        process::pin(self.child.id(), &CpuSet::from_iter([self.cpu])).map_err(|error| match error.raw_os_error() {
            Some(libc::EINVAL) => io::Error::other("it is outside pmctop's cpuset (see /proc/self/cpuset)"),
            _ => error,
        })
    }

    fn has_exited(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }
}

pub struct Probes {
    probe: Probe,
    processes: Vec<ProbeProcess>,
}

impl Probes {
    /// Call it on the main thread, as the kernel kills a probe when the thread that started it ends.
    pub fn start(probe: Probe, cpus: &CpuSet) -> Result<Self> {
        let failed = |cpu, error| unmeasurable(format!("cannot start the probe on cpu{cpu}: {error}"));
        let priority = if let Probe::Tick { priority, .. } = probe { priority } else { 0 };
        let mut probes = Self { probe, processes: Vec::new() };
        for cpu in cpus.iter() {
            probes.processes.push(ProbeProcess::spawn(probe, cpu).map_err(|error| failed(cpu, error))?);
        }
        for own in &mut probes.processes {
            own.place(priority).map_err(|error| failed(own.cpu, error))?;
        }
        for own in &mut probes.processes {
            own.socket.write_all(&clock::now().to_ne_bytes()).map_err(|error| failed(own.cpu, error))?;
        }
        thread::sleep(TIME_TO_SETTLE);
        Ok(probes)
    }

    pub fn pids(&self) -> impl Iterator<Item = Pid> {
        self.processes.iter().map(|own| own.child.id())
    }

    /// One becomes readable when its probe dies.
    pub fn fds(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.processes.iter().map(|own| own.socket.as_fd())
    }

    pub fn has_one_exited(&mut self) -> bool {
        self.processes.iter_mut().any(ProbeProcess::has_exited)
    }

    /// The measurements since the last call, to be put in order among the kernel's records.
    pub fn drain(&mut self, records: &mut Vec<TimedRecord>) {
        for ProbeProcess { cpu, log, .. } in &mut self.processes {
            let timed = |at, record| TimedRecord { at, cpu: *cpu, source: Source::Probe, record };
            let lost = log.drain(|Measurement { at, delay, due_in }| {
                let body = [delay.to_ne_bytes(), due_in.to_ne_bytes()].concat();
                records.push(timed(at, RingRecord::AnonymousSample(body)));
            });
            if lost > 0 {
                records.push(timed(clock::now(), RingRecord::Lost(lost)));
            }
        }
    }

    /// Of a delay that began before the watch's `start`, only the rest counts.
    pub fn add_record(
        &self,
        TimedRecord { at, cpu, record, .. }: TimedRecord,
        start: Nanos,
        builder: &mut TraceBuilder,
    ) {
        if let RingRecord::Lost(records) = record {
            builder.add_event(at, cpu, EventKind::ProbeLost { records });
        } else if let RingRecord::AnonymousSample(body) = record
            && let &[delay, due_in] = body.as_chunks().0
            && let Some(since_start) = at.checked_sub(start)
        {
            let delay = Nanos::from_ne_bytes(delay).min(since_start);
            let what = match self.probe {
                Probe::Tick { .. } => EventKind::Ticked { late: delay, due_in: Nanos::from_ne_bytes(due_in) },
                Probe::Spin { .. } => EventKind::Noise { length: delay },
            };
            builder.add_event(at, cpu, what);
        }
    }
}

impl Drop for Probes {
    fn drop(&mut self) {
        for own in &mut self.processes {
            // A task must run in order to die, which a hog on its CPU would prevent.
            if !own.has_exited() && own.child.kill().is_ok() {
                let _ = process::pin(own.child.id(), &process::affinity());
            }
        }
        let deadline = clock::now() + TIME_TO_DIE;
        while !self.processes.iter_mut().all(ProbeProcess::has_exited) && clock::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
    }
}
