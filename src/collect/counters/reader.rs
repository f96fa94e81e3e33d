//! An open group, and the change in its counts from one read to the next.

use super::uncore;
use crate::{
    base::units::Nanos,
    collect::perf::{Mode, OpenGroup, Perf, Target, ring::Ring},
    events::Encoding,
    sample::{Counts, Group, Reading, Reason},
};
use std::io;

/// The counters of AMD's memory controllers stop at this value, and kernels before April 2025 never reset them. They
/// start from 0 when they are opened.
const HIGHEST_UMC_COUNT: u64 = (1 << 48) - 1;

/// One group of a plan, open on one CPU or task.
pub struct GroupReader {
    group: Box<dyn OpenGroup>,
    /// The totals at the last read.
    pub totals: Counts,
    /// Whether it counts a whole CPU, whose time never stands still.
    on_cpu: bool,
    /// Whether its counters stop at `HIGHEST_UMC_COUNT`.
    saturates: bool,
    /// The same events on the other like PMUs, such as the other memory controllers.
    like_pmus: Vec<GroupReader>,
}

/// What a read means, given the one before it.
pub fn classify(earlier: &Counts, now: io::Result<&Counts>, on_cpu: bool) -> Reading {
    match now {
        // A pinned group that lost its counters reads as the end of a file.
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(Reason::CountersHeld),
        Err(_) => Err(Reason::Unreadable),
        // Taking a CPU offline dissolves its groups and freezes their times, for good.
        Ok(now) if now.values.len() != earlier.values.len() || (on_cpu && now.enabled == earlier.enabled) => {
            Err(Reason::Offline)
        }
        Ok(now) => now.since(earlier).ok_or(Reason::Reset),
    }
}

/// The counts of two like PMUs as one. They may have run for different shares of the interval, so the sum is stated
/// for the smaller share: scaling it up then gives the sum of the two scaled counts.
pub fn add_like(first: Counts, second: Counts) -> Counts {
    let (mut sum, other) = if first.coverage() <= second.coverage() { (first, second) } else { (second, first) };
    let weight = if other.coverage() > 0.0 { sum.coverage() / other.coverage() } else { 0.0 };
    for (total, &value) in sum.values.iter_mut().zip(&other.values) {
        *total = total.saturating_add((value as f64 * weight).round() as u64);
    }
    sum
}

impl GroupReader {
    pub fn open(perf: &dyn Perf, target: Target, group: &Group, mode: Mode) -> io::Result<Self> {
        let Target::Cpu(cpu) = target else {
            let members = Vec::from_iter(group.counters.iter().map(|counter| &counter.event.encoding));
            return Self::of_events(perf, target, &members, mode);
        };
        let mut on_pmus = Vec::new();
        for members in uncore::members_by_pmu(group, cpu) {
            on_pmus.push(Self::of_events(perf, target, &Vec::from_iter(&members), mode)?);
        }
        let last = on_pmus.pop().ok_or(io::ErrorKind::NotFound)?;
        Ok(Self { like_pmus: on_pmus, ..last })
    }

    pub fn of_events(perf: &dyn Perf, target: Target, members: &[&Encoding], mode: Mode) -> io::Result<Self> {
        Ok(Self {
            group: perf.open(target, members, mode)?,
            totals: Counts { values: vec![0; members.len()], ..Counts::default() },
            on_cpu: matches!(target, Target::Cpu(_)),
            saturates: members.iter().any(|member| member.pmu.starts_with("amd_umc")),
            like_pmus: Vec::new(),
        })
    }

    /// The change since the last read.
    pub fn read(&mut self) -> Reading {
        let now = self.group.read();
        let mut reading = classify(&self.totals, now.as_ref().map_err(|error| error.kind().into()), self.on_cpu);
        if let Ok(now) = now
            && now.values.len() == self.totals.values.len()
        {
            self.totals = now;
        }
        if self.has_reached(HIGHEST_UMC_COUNT) {
            reading = Err(Reason::Saturated);
        }
        for like in &mut self.like_pmus {
            // A sum without one of its PMUs would be a wrong number.
            reading = match (reading, like.read()) {
                (Ok(sum), Ok(more)) => Ok(add_like(sum, more)),
                (Err(reason), _) | (_, Err(reason)) => Err(reason),
            };
        }
        reading
    }

    fn has_reached(&self, count: u64) -> bool {
        self.saturates && self.totals.values.iter().any(|&total| total >= count)
    }

    /// Whether it should be opened again before a counter stops. Half of the range is left then, which takes days.
    pub fn nears_saturation(&self) -> bool {
        self.has_reached(HIGHEST_UMC_COUNT / 2) || self.like_pmus.iter().any(Self::nears_saturation)
    }

    /// Has the kernel move what the hardware holds into its totals. The next `read` gives the same as without this.
    pub fn flush(&mut self) {
        // If the group has failed, that read says so.
        let _totals = self.group.read();
    }

    /// See `OpenGroup::start_sampling`. Returns the totals from which the first slice counts.
    pub fn start_sampling(&mut self, ring_bytes: usize) -> io::Result<Counts> {
        self.group.start_sampling(ring_bytes)?;
        self.group.read()
    }

    /// The next `read` gives the same as without this.
    pub fn read_totals(&mut self) -> io::Result<Counts> {
        self.group.read()
    }

    pub fn write_switches(&mut self, is_on: bool) -> io::Result<()> {
        self.group.write_switches(is_on)
    }

    pub fn start_timer(&mut self, period: Nanos) -> io::Result<()> {
        self.group.start_timer(period)
    }

    pub fn stop_timer(&mut self) {
        self.group.stop_timer();
    }

    pub fn stop_sampling(&mut self) {
        self.group.stop_sampling();
    }

    pub fn close_ring(&mut self) {
        self.group.close_ring();
    }

    pub fn ring(&mut self) -> Option<&mut Ring> {
        self.group.ring()
    }
}
