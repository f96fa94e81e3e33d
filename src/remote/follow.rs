//! Follows the monitor on one host, and tries again when it is lost.

use super::{
    controls::Controls,
    host::Host,
    ssh::{Connection, Refused, Ssh},
};
use crate::{
    base::units::{Nanos, SHORTEST_DELAY},
    collect::Options,
    recording::{Entry, Reader, Source},
    sample::{Context, Sample},
};
use anyhow::{Result, anyhow, ensure};
use std::{
    cell::RefCell,
    io::{self, Read},
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

/// A host is given up when its next sample is this late.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
/// From one sample to the next. A table of 20,000 processes takes less than half.
const MOST_BYTES: usize = 4 << 20;
/// A host that sends faster than asked, as after a stall, is read at no more than this many times the rate.
const FASTEST: u32 = 4;
const LARGEST_BURST: u32 = 32;
/// The pause before a new attempt doubles from the first of these to the second.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(300);
/// A run that has an end does not wait for a lost host for ever.
const MOST_RETRIES: u32 = 4;

/// What each host is asked for.
#[derive(Debug, Clone)]
pub struct Monitoring {
    /// Those of `pmctop record` that cannot change.
    pub flags: Vec<String>,
    /// The rest, as each host's `Controls` begin.
    pub options: Options,
    pub count: Option<u64>,
    pub duration: Option<Duration>,
}

pub enum News {
    Sample {
        context: Arc<Context>,
        sample: Box<Sample>,
        /// By our clock. On a link that is too slow, it is long before the sample arrives.
        measured_at: Instant,
    },
    /// It says why, without the host's name.
    Failed(String),
}

/// How far one host has come.
#[derive(Default)]
struct Progress {
    samples: u64,
    /// When the time that was asked for is up.
    end: Option<Instant>,
    /// Since the last sample.
    failures: u32,
}

impl Monitoring {
    /// Returns whether the host gave all that was asked for, or was giving it when `ssh` was stopped. An error from
    /// `take` counts as the host's failure.
    pub fn follow(
        &self,
        ssh: &Ssh,
        host: &Host,
        controls: &Arc<Controls>,
        mut take: impl FnMut(News) -> Result<()>,
    ) -> bool {
        let mut progress = Progress::default();
        loop {
            let Err(error) = self.attempt(ssh, host, controls, &mut progress, &mut take) else { return true };
            if ssh.is_stopped_within(Duration::ZERO) {
                return progress.samples > 0 && progress.failures == 0;
            }
            let _ = take(News::Failed(format!("{error:#}")));
            let doubled = SHORTEST_PAUSE.saturating_mul(2_u32.saturating_pow(progress.failures));
            let pause = if error.is::<Refused>() { PAUSE_AFTER_REFUSAL } else { doubled.min(LONGEST_PAUSE) };
            progress.failures += 1;
            if !self.is_worth_retrying(&progress, pause) || ssh.is_stopped_within(pause) {
                return false;
            }
        }
    }

    fn is_worth_retrying(&self, progress: &Progress, pause: Duration) -> bool {
        let may_return = progress.samples > 0 && progress.failures <= MOST_RETRIES && pause <= LONGEST_PAUSE;
        (self.count.is_none() || may_return) && progress.end.is_none_or(|end| Instant::now() + pause < end)
    }

    fn args(&self, controls: &Controls, time_left: Option<Duration>) -> Vec<String> {
        let mut args = vec!["record".into(), "-o".into(), "-".into()];
        args.extend(time_left.map(|time| format!("--for={}ms", time.max(SHORTEST_DELAY).as_millis())));
        args.extend(self.flags.iter().cloned().chain(controls.flags()));
        args
    }

    fn attempt(
        &self,
        ssh: &Ssh,
        host: &Host,
        controls: &Arc<Controls>,
        progress: &mut Progress,
        take: &mut impl FnMut(News) -> Result<()>,
    ) -> Result<()> {
        let time_left = progress.end.map(|end| end.saturating_duration_since(Instant::now())).or(self.duration);
        progress.end = time_left.map(|time| Instant::now() + time);
        let connection = ssh.start(host, &self.args(controls, time_left))?;
        // The wait for a turn to log in is not taken from the host's time.
        progress.end = time_left.map(|time| Instant::now() + time);
        let mut samples = Samples::new(connection, controls.clone());
        let mut lag = Lag::default();
        let mut read_at = Instant::now();
        while let Some((context, sample)) = samples.next()? {
            let now = Instant::now();
            let measured_at = lag.measured_at(&sample, now);
            take(News::Sample { context, sample: Box::new(sample), measured_at })?;
            (progress.samples, progress.failures) = (progress.samples + 1, 0);
            let step = controls.delay() / FASTEST;
            read_at = read_at.max(now) + step;
            let too_early = (read_at - now).saturating_sub(step * LARGEST_BURST);
            let is_overdue = progress.end.is_some_and(|end| now > end + LONGEST_WAIT);
            if Some(progress.samples) == self.count || is_overdue || ssh.is_stopped_within(too_early) {
                return Ok(());
            }
        }
        // The two clocks differ a little, and so does the start.
        let is_time_up = progress.end.is_some_and(|end| Instant::now() + controls.delay().max(SHORTEST_PAUSE) >= end);
        samples.end(is_time_up && progress.samples > 0)
    }
}

/// The connection as the bytes of a recording. A reader takes any failure for the end, so the reason is kept here.
struct Bytes {
    connection: Connection,
    controls: Arc<Controls>,
    has_begun: bool,
    since_sample: usize,
    failure: Option<anyhow::Error>,
}

impl Bytes {
    fn read(&mut self, bytes: &mut [u8]) -> Result<usize> {
        ensure!(self.since_sample <= MOST_BYTES, "it sends more than {} MiB without a sample", MOST_BYTES >> 20);
        // A host that is given a longer delay answers at once, with a new context.
        self.connection.allow_at_least(self.controls.delay() + LONGEST_WAIT);
        let length = self.connection.read(bytes)?;
        // Until pmctop runs, the shell could take what is written.
        if !std::mem::replace(&mut self.has_begun, true) {
            self.controls.connect(self.connection.input());
        }
        self.since_sample += length;
        Ok(length)
    }
}

impl Drop for Bytes {
    fn drop(&mut self) {
        self.controls.connect(None);
    }
}

#[derive(Clone)]
struct SharedBytes(Rc<RefCell<Bytes>>);

impl Read for SharedBytes {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let mut source = self.0.borrow_mut();
        Ok(source.read(bytes).map_err(|failure| source.failure = Some(failure)).unwrap_or(0))
    }
}

/// The samples that come over one connection.
struct Samples {
    bytes: SharedBytes,
    reader: Reader,
}

impl Samples {
    fn new(connection: Connection, controls: Arc<Controls>) -> Self {
        let bytes = Bytes { connection, controls, has_begun: false, since_sample: 0, failure: None };
        let bytes = SharedBytes(Rc::new(RefCell::new(bytes)));
        let source = Source { name: "its output".into(), bytes: Box::new(bytes.clone()), offset: 0, file: None };
        Self { bytes, reader: Reader::new(source).without_watches() }
    }

    fn next(&mut self) -> Result<Option<(Arc<Context>, Sample)>> {
        self.bytes.0.borrow_mut().connection.allow(LONGEST_WAIT);
        let entry = self.reader.next();
        let mut bytes = self.bytes.0.borrow_mut();
        let has_sent = std::mem::take(&mut bytes.since_sample) > 0;
        match (entry, bytes.failure.take()) {
            (Ok(Some(Entry::Sample(context, sample))), None) => Ok(Some((context, sample))),
            (Err(unreadable), Some(failure)) if has_sent => Err(anyhow!("{failure}; {unreadable:#}")),
            (_, Some(failure)) => Err(failure),
            // It is still running, or thinks that all went well.
            (Err(unreadable), None) if has_sent && !matches!(bytes.connection.status(), Ok(1..)) => Err(unreadable),
            _ => Ok(None),
        }
    }

    fn end(self, is_expected: bool) -> Result<()> {
        let connection = &mut self.bytes.0.borrow_mut().connection;
        if is_expected && connection.status()? == 0 { Ok(()) } else { Err(connection.why_closed()) }
    }
}

/// How long samples are under way, beyond the quickest of them. It does not need the two clocks to agree.
#[derive(Default)]
struct Lag {
    /// The time of the last sample by the host's clock, and by ours.
    last: Option<(Nanos, Instant)>,
}

impl Lag {
    fn measured_at(&mut self, sample: &Sample, arrival: Instant) -> Instant {
        let expected = self.last.and_then(|(unix_time, measured_at)| {
            // The interval holds if the host's clock was set back, and the clock if a sample was left out.
            let passed = Duration::from_nanos(sample.unix_time.saturating_sub(unix_time).max(sample.interval));
            // A host's clock may run a little slower than ours.
            measured_at.checked_add(passed + passed / 1000)
        });
        let measured_at = expected.map_or(arrival, |expected| expected.min(arrival));
        self.last = Some((sample.unix_time, measured_at));
        measured_at
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::units::SECOND;

    #[test]
    fn a_sample_that_was_long_under_way_is_old_whatever_the_hosts_clock_says() {
        let (start, mut lag) = (Instant::now(), Lag::default());
        let mut age = |host_clock: u64, arrival: u64| {
            let sample = Sample { unix_time: host_clock * SECOND, interval: SECOND, ..Sample::default() };
            let arrival = start + Duration::from_secs(arrival);
            (arrival - lag.measured_at(&sample, arrival)).as_secs_f64().round()
        };
        assert_eq!([age(5000, 0), age(5001, 1), age(5002, 9), age(5003, 9), age(5009, 9)], [0.0, 0.0, 7.0, 6.0, 0.0]);
        assert_eq!([age(100, 10), age(9000, 11)], [0.0, 0.0]);
    }
}
