//! From what the user asked of a probe to what this machine allows.

use crate::{
    base::{error::unmeasurable, units::Nanos},
    collect::clock,
    sample::{Pid, trace::Probe},
};
use anyhow::Result;
use nix::errno::Errno;
use std::{io, thread};

/// Above the threads of interrupts, which have 50.
const USUAL_PRIORITY: u32 = 80;
const LEAST_NOISE: Nanos = 1000;
/// Where the clock is slow to read, noise is a step of this many readings.
const LEAST_NOISE_IN_READINGS: Nanos = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProbeRequest {
    Tick { period: Nanos, priority: Option<u32> },
    Spin,
}

/// SCHED_FIFO, or SCHED_OTHER for the priority 0. The id 0 is the calling thread.
pub fn set_priority(tid: Pid, priority: u32) -> io::Result<()> {
    let policy = if priority == 0 { libc::SCHED_OTHER } else { libc::SCHED_FIFO };
    // SAFETY: the kernel's sched_param is one integer, which it only reads. musl's wrapper refuses this call.
    Errno::result(unsafe { libc::syscall(libc::SYS_sched_setscheduler, tid, policy, &priority) })?;
    Ok(())
}

/// On a thread that ends at once.
fn try_priority(priority: u32) -> io::Result<()> {
    let trial = thread::Builder::new().spawn(move || set_priority(0, priority))?;
    trial.join().unwrap_or(Err(io::ErrorKind::Other.into()))
}

fn time_to_read_clock() -> Nanos {
    let times = Vec::from_iter((0..1001).map(|_| clock::now()));
    let mut steps = Vec::from_iter(times.windows(2).map(|pair| pair[1] - pair[0]));
    steps.sort_unstable();
    steps[steps.len() / 2]
}

impl ProbeRequest {
    pub fn resolve(self) -> Result<Probe> {
        Ok(match self {
            Self::Spin => Probe::Spin { threshold: LEAST_NOISE.max(LEAST_NOISE_IN_READINGS * time_to_read_clock()) },
            Self::Tick { period, priority } => {
                let priority = priority.unwrap_or(USUAL_PRIORITY);
                try_priority(priority).map_err(|error| {
                    unmeasurable(format!(
                        "the probe cannot have the priority {priority} ({error}): run with sudo, in a cgroup that \
                         allows real-time tasks, or give --probe-priority 0 for SCHED_OTHER"
                    ))
                })?;
                Probe::Tick { period, priority }
            }
        })
    }
}
