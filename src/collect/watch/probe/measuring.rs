//! What runs in a probe's process. Its standard output is the log, and its standard input a socket to pmctop.

use super::log::{Log, Measurement};
use crate::{
    base::units::{Nanos, nanos},
    collect::{clock, process},
    machine::CpuId,
    sample::trace::Probe,
};
use nix::{
    errno::Errno,
    sys::{
        prctl,
        resource::{Resource, setrlimit},
        signal::Signal,
        time::TimeSpec,
    },
    time::{ClockId, ClockNanosleepFlags, clock_gettime, clock_nanosleep},
};
use std::{
    ffi::CStr,
    io::{self, Read, Write},
    os::{
        fd::AsFd,
        unix::{ffi::OsStrExt, net::UnixStream},
    },
    time::Duration,
};

/// pmctop becomes a probe when it is started under this name.
pub const NAME: &CStr = c"pmctop-probe";
/// The kernel kills a probe that runs this long under a real-time policy without a sleep, as a spinner would that
/// someone gave such a policy.
const LONGEST_REAL_TIME_RUN_US: u64 = 2_000_000;

pub fn is_this_process() -> bool {
    std::env::args_os().next().is_some_and(|name| name.as_bytes() == NAME.to_bytes())
}

/// The first multiple of the period that leaves the CPU to others for as long as the last cycle `used` it. However
/// short the period and slow the machine, the probe then takes half of the CPU at most.
fn next_due(due: Nanos, period: Nanos, now: Nanos, used: Nanos) -> Nanos {
    due + ((now + 2 * used).saturating_sub(due) / period + 1) * period
}

fn own_cpu_time() -> io::Result<Nanos> {
    Ok(nanos(clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID)?.into()))
}

fn has_left(cpu: CpuId) -> bool {
    process::current_cpu().is_some_and(|current| current != cpu)
}

fn tick(cpu: CpuId, period: Nanos, start: Nanos, log: &mut Log) -> io::Result<()> {
    let mut cpu_time = own_cpu_time()?;
    let mut due = start + period;
    loop {
        let until = TimeSpec::from(Duration::from_nanos(due));
        match clock_nanosleep(ClockId::CLOCK_MONOTONIC, ClockNanosleepFlags::TIMER_ABSTIME, &until) {
            Err(Errno::EINTR) => continue,
            slept => slept?,
        };
        let at = clock::now();
        if has_left(cpu) {
            return Ok(());
        }
        let delay = at.saturating_sub(due);
        let earlier = std::mem::replace(&mut cpu_time, own_cpu_time()?);
        due = next_due(due, period, at, cpu_time - earlier);
        log.write(Measurement { at, delay, due_in: due - at });
    }
}

fn spin(cpu: CpuId, threshold: Nanos, log: &mut Log) -> io::Result<()> {
    let mut before = clock::now();
    let mut was_noise = false;
    loop {
        let at = clock::now();
        let delay = at.saturating_sub(before);
        // The write can miss the cache, and that step must not cause the next write, and so on for ever.
        was_noise = delay >= if was_noise { 2 * threshold } else { threshold };
        if was_noise {
            if has_left(cpu) {
                return Ok(());
            }
            log.write(Measurement { at, delay, due_in: 0 });
        }
        before = at;
    }
}

/// Returns if it cannot measure, or is moved to a CPU that nobody asked it to load, as when its own goes offline.
/// Otherwise it ends by SIGKILL, from pmctop or from the kernel when pmctop is gone.
pub fn serve() -> io::Result<()> {
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    prctl::set_name(NAME)?;
    // This fails if the limit is lower already.
    let _ = setrlimit(Resource::RLIMIT_RTTIME, LONGEST_REAL_TIME_RUN_US, LONGEST_REAL_TIME_RUN_US);
    let (probe, cpu): (Probe, CpuId) = serde_json::from_str(&std::env::args().nth(1).unwrap_or_default())?;
    let mut log = Log::map(io::stdout())?;
    log.touch_every_page();
    // SAFETY: it takes flags only. Without the right to lock memory, the probe measures all the same.
    unsafe { libc::mlockall(libc::MCL_CURRENT | libc::MCL_ONFAULT) };
    // If pmctop ended before the signal was asked for, this exchange fails.
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.write_all(&[0])?;
    // The periods count from a time that pmctop sends, so a probe that is starved from the outset is late.
    let mut start = [0; 8];
    socket.read_exact(&mut start)?;
    match probe {
        Probe::Tick { period, .. } => tick(cpu, period, Nanos::from_ne_bytes(start), &mut log),
        Probe::Spin { threshold } => spin(cpu, threshold, &mut log),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tick_keeps_its_phase_and_skips_what_it_missed() {
        assert_eq!([5010, 5900, 7300].map(|now| next_due(5000, 1000, now, 5)), [6000, 6000, 8000]);
    }

    #[test]
    fn a_period_shorter_than_a_cycle_leaves_half_of_the_cpu() {
        let (period, used) = (50, 400);
        let mut due = 0;
        for _ in 0..100 {
            due = next_due(due, period, due, used);
        }
        assert!(due >= 2 * 100 * used && due % period == 0);
    }
}
