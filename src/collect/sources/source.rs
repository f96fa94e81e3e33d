//! The trait of a source, and what a source is handed.

use crate::{
    collect::perf::Perf,
    machine::{CpuSet, Machine, SysDir},
    sample::{ChannelInfo, Plan, Reason, Sample, Value},
};

/// What a source is opened on.
pub struct Host<'a> {
    pub perf: &'a dyn Perf,
    /// Every file is read under this, so that a test can make up a machine.
    pub root: &'a SysDir,
    pub machine: &'a Machine,
    pub plan: &'a Plan,
}

impl Host<'_> {
    /// Why the place that covers some CPUs must not be read, given the CPUs that a read of it interrupts.
    pub fn why_never_read(&self, covered: &CpuSet, interrupted: &CpuSet) -> Option<Reason> {
        let plan = self.plan;
        if interrupted.is_empty() {
            None
        } else if interrupted.overlaps(&plan.hands_off) {
            Some(Reason::HandsOff)
        } else if !covered.overlaps(&plan.shown) || interrupted.without(&plan.shown).overlaps(&self.machine.reserved())
        {
            // An isolated CPU that was left out with -C is not disturbed for the sake of its package.
            Some(Reason::NotSelected)
        } else {
            None
        }
    }
}

pub trait Source: Send {
    /// The channels that it can give on some machine.
    fn channels() -> &'static [ChannelInfo]
    where
        Self: Sized;

    /// Finds and opens its files, and interrupts no CPU that is hands-off. The error is why it gives nothing here.
    fn open(host: &Host) -> Result<Self, Reason>
    where
        Self: Sized;

    /// The CPUs that each value of a channel covers on this machine, or why this one channel is absent.
    fn places(&self, channel: &ChannelInfo, machine: &Machine) -> Result<Vec<CpuSet>, Reason> {
        Ok(channel.scope.places(machine))
    }

    /// The CPUs that may be interrupted by reading a channel at the place that covers `cpus`. `Refresh` never asks
    /// for a value whose read may interrupt a CPU that is hands-off.
    fn interrupts(&self, channel: &ChannelInfo, cpus: &CpuSet) -> CpuSet;

    /// Whether a channel that is read on need costs so little here that it is read at each refresh.
    fn is_cheap(&self, _: &ChannelInfo) -> bool {
        false
    }

    /// Fills in its channels. The first call comes at once and only sets the baseline: its values are dropped.
    /// A source with channels that are read on need is called twice in a refresh, the second time for those alone.
    fn read(&mut self, refresh: &mut Refresh);

    /// Whether the machine has changed under it, so that everything must be opened again.
    fn is_stale(&self) -> bool {
        false
    }
}

/// A source that is not open yet. Its file hands it to `inventory::submit!`, so that no list has to name it.
#[derive(Clone, Copy)]
pub struct Listed {
    pub channels: fn() -> &'static [ChannelInfo],
    pub(super) open: fn(&Host) -> Result<Box<dyn Source>, Reason>,
}

impl Listed {
    pub const fn of<S: Source + 'static>() -> Self {
        Self { channels: S::channels, open: |host| Ok(Box::new(S::open(host)?)) }
    }
}

inventory::collect!(Listed);

/// One open channel of a source.
pub struct OpenChannel {
    pub name: &'static str,
    /// Index into `Sample::channels`.
    pub index: usize,
    pub places: Vec<Place>,
}

pub struct Place {
    /// Why it is not read at this refresh.
    pub skipped: Option<Reason>,
    /// A running total, as the refresh before this one read it.
    pub total: Option<f64>,
}

impl Place {
    pub fn new(skipped: Option<Reason>) -> Self {
        Self { skipped, total: None }
    }
}

/// The sample that is being taken, as one source sees it.
pub struct Refresh<'a> {
    /// It already has its interval and the counts of the perf groups.
    pub sample: &'a mut Sample,
    pub(super) channels: &'a mut [OpenChannel],
}

impl Refresh<'_> {
    /// Calls `read` with the index of each place that is to be read now. Every read of a file that interrupts a CPU
    /// belongs inside `read`, which is not called at all for a channel that nobody needs.
    pub fn fill(&mut self, channel: &ChannelInfo, mut read: impl FnMut(usize) -> Value) {
        let Some(open) = self.channels.iter().find(|open| open.name == channel.name) else { return };
        let values = open.places.iter().enumerate().map(|(index, place)| match place.skipped {
            Some(reason) => Err(reason),
            None => read(index).and_then(finite),
        });
        self.sample.channels[open.index] = values.collect();
    }

    /// The same for a counter of which the kernel gives a running total. The sample gets the change.
    pub fn fill_from_totals(&mut self, channel: &ChannelInfo, read: impl FnMut(usize) -> Value) {
        self.fill(channel, read);
        let Some(open) = self.channels.iter_mut().find(|open| open.name == channel.name) else { return };
        for (value, place) in self.sample.channels[open.index].iter_mut().zip(&mut open.places) {
            let earlier = std::mem::replace(&mut place.total, value.ok());
            *value = match (*value, earlier) {
                (Err(reason), _) => Err(reason),
                // The change would cover more than this interval.
                (Ok(_), None) => Err(Reason::NotRead),
                (Ok(total), Some(earlier)) if total < earlier => Err(Reason::Reset),
                (Ok(total), Some(earlier)) => Ok(total - earlier),
            };
        }
    }

    /// Sets a channel of tasks or cgroups, with a value for each that the sample lists. A source of cgroups lists
    /// them in `sample.cgroups` itself, and keeps their running totals by path.
    pub fn set(&mut self, channel: &ChannelInfo, values: impl Iterator<Item = Value>) {
        if let Some(open) = self.channels.iter().find(|open| open.name == channel.name) {
            self.sample.channels[open.index] = values.map(|value| value.and_then(finite)).collect();
        }
    }
}

/// Rust parses "nan" and "inf" as numbers.
fn finite(value: f64) -> Value {
    if value.is_finite() { Ok(value) } else { Err(Reason::Unreadable) }
}
