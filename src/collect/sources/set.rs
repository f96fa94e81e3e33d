//! Opens the sources that are needed, and decides at which places each channel is read.

use super::source::{Host, Listed, OpenChannel, Place, Refresh, Source};
use crate::{
    base::units::{Nanos, SECOND},
    machine::CpuSet,
    sample::{Channel, ChannelInfo, ChannelKind, ChannelScope, ReadWhen, Reason, Sample},
};
use std::sync::LazyLock;

/// Every source of channels, in the order in which they are read. The kernel's accounting comes first, since the counts
/// that were just read are held against it.
pub static ALL: LazyLock<Vec<Listed>> = LazyLock::new(|| {
    let mut all: Vec<Listed> = inventory::iter::<Listed>().copied().collect();
    all.sort_by_key(|listed| (listed.channels)().first().map(|first| (first.read != ReadWhen::Always, first.name)));
    all
});

/// For a source that gives nothing but `Wanted::each_second`, however short the delay.
const LEAST_TIME_UNREAD: Nanos = SECOND * 9 / 10;

/// The names of the channels to open, beside those that are always read or read on need.
#[derive(Default)]
pub struct Wanted {
    pub shown: Vec<String>,
    /// Those of the findings, and others for which a read in each second is enough.
    pub each_second: Vec<String>,
}

impl Wanted {
    pub fn contains(&self, name: &str) -> bool {
        self.shown.iter().chain(&self.each_second).any(|wanted| wanted == name)
    }
}

struct OpenSource {
    source: Box<dyn Source>,
    /// Those that are read at each refresh.
    channels: Vec<OpenChannel>,
    /// Those that no shown metric needs, and that are read only on need.
    on_need: Vec<OpenChannel>,
    /// It describes the sample's tasks, so it is read once they are known.
    is_of_tasks: bool,
    /// Only for a source that is read once a second.
    latest: Option<LatestRead>,
}

#[derive(Default)]
struct LatestRead {
    /// Its interval is the time since the read before.
    sample: Sample,
    age: Nanos,
}

impl OpenSource {
    /// Each source of cgroups lists its own, and the sample gets each path once.
    fn read(&mut self, declared: &[Channel], sample: &mut Sample) {
        let of_others = std::mem::take(&mut sample.cgroups);
        self.read_alone(declared, sample);
        let own = std::mem::replace(&mut sample.cgroups, of_others);
        let mut places = Vec::new();
        for path in own {
            let known = sample.cgroups.iter().position(|known| *known == path);
            places.push(known.unwrap_or(sample.cgroups.len()));
            sample.cgroups.extend(known.is_none().then_some(path));
        }
        for open in self.channels.iter().filter(|open| declared[open.index].scope == ChannelScope::Cgroup) {
            let mut values = vec![Err(Reason::OtherScope); sample.cgroups.len()];
            for (&place, &value) in places.iter().zip(&sample.channels[open.index]) {
                values[place] = value;
            }
            sample.channels[open.index] = values;
        }
    }

    fn read_alone(&mut self, declared: &[Channel], sample: &mut Sample) {
        let Some(latest) = &mut self.latest else {
            return read_channels(&mut *self.source, &mut self.channels, sample);
        };
        latest.age += sample.interval;
        if latest.sample.interval == 0 || latest.age >= LEAST_TIME_UNREAD {
            let channels = vec![Vec::new(); declared.len()];
            latest.sample = Sample { interval: std::mem::take(&mut latest.age), channels, ..Sample::default() };
            read_channels(&mut *self.source, &mut self.channels, &mut latest.sample);
        }
        // Until the next read, a gauge keeps its level and a counter its rate.
        let share = sample.interval as f64 / latest.sample.interval.max(1) as f64;
        for &OpenChannel { index, .. } in &self.channels {
            let scale = if declared[index].kind == ChannelKind::Counter { share } else { 1.0 };
            let values = latest.sample.channels[index].iter();
            sample.channels[index] = values.map(|value| value.map(|value| value * scale)).collect();
        }
        sample.cgroups.extend_from_slice(&latest.sample.cgroups);
    }
}

fn read_channels(source: &mut dyn Source, channels: &mut [OpenChannel], sample: &mut Sample) {
    source.read(&mut Refresh { sample, channels });
    // After a refresh that filled nothing, the next change of a total would cover two intervals.
    for open in channels.iter_mut().filter(|open| sample.channels[open.index].is_empty()) {
        open.places.iter_mut().for_each(|place| place.total = None);
    }
}

#[derive(Default)]
pub struct Sources {
    open: Vec<OpenSource>,
    /// What the context declares.
    pub channels: Vec<Channel>,
}

impl Sources {
    pub fn open(listed: &[Listed], host: &Host, wanted: &Wanted) -> Self {
        let mut sources = Self::default();
        for entry in listed {
            sources.add(entry, host, wanted);
        }
        sources
    }

    /// The first read, from which the changes of the first sample count.
    pub fn read_baseline(&mut self) {
        let mut dropped = Sample::default();
        self.read_machine(&mut dropped);
        // So that a run of one interval can say why a CPU was slow.
        self.read_on_need(&mut dropped, |channel, _| channel.kind == ChannelKind::Counter);
        self.read_tasks(&mut dropped);
    }

    fn add(&mut self, entry: &Listed, host: &Host, wanted: &Wanted) {
        let is_shown = |info: &ChannelInfo| wanted.shown.iter().any(|name| name == info.name);
        let is_needed = |info: &&ChannelInfo| match info.read {
            ReadWhen::Shown => wanted.contains(info.name),
            // They explain the clocks of CPUs, which are not known when only a process is counted.
            ReadWhen::OnNeed => is_shown(info) || host.plan.subject.counts_cpus(),
            ReadWhen::Always => true,
        };
        let needed: Vec<_> = (entry.channels)().iter().filter(is_needed).collect();
        if needed.is_empty() {
            return;
        }
        let source = match (entry.open)(host) {
            Ok(source) => source,
            Err(reason) => return self.channels.extend(needed.iter().map(|info| info.declare(Err(reason)))),
        };
        let mut channels = Vec::new();
        let mut on_need = Vec::new();
        for info in &needed {
            let channel = info.declare(source.places(info, host.machine));
            let index = self.channels.len();
            if channel.absent.is_none() {
                let place = |cpus| Place::new(host.why_never_read(cpus, &source.interrupts(info, cpus)));
                let is_on_need = info.read == ReadWhen::OnNeed && !is_shown(info) && !source.is_cheap(info);
                let list = if is_on_need { &mut on_need } else { &mut channels };
                list.push(OpenChannel { name: info.name, index, places: channel.places.iter().map(place).collect() });
            }
            self.channels.push(channel);
        }
        let is_of_tasks = needed.iter().any(|info| info.scope == ChannelScope::Task);
        let is_unshown = needed.iter().all(|info| info.read == ReadWhen::Shown && !is_shown(info));
        let latest = is_unshown.then(LatestRead::default);
        self.open.push(OpenSource { source, channels, on_need, is_of_tasks, latest });
    }

    /// Whether the machine has any channel that is read on need.
    pub fn can_explain(&self) -> bool {
        self.open.iter().any(|open| !open.on_need.is_empty())
    }

    /// Follows `read_machine`, and reads the channels that are read on need where they cover one of `cpus`.
    pub fn explain(&mut self, cpus: &CpuSet, sample: &mut Sample) {
        self.read_on_need(sample, |_, covered| !cpus.is_empty() && covered.overlaps(cpus));
    }

    fn read_on_need(&mut self, sample: &mut Sample, is_wanted: impl Fn(&Channel, &CpuSet) -> bool) {
        for source in self.open.iter_mut().filter(|source| !source.on_need.is_empty()) {
            for open in &mut source.on_need {
                let channel = &self.channels[open.index];
                for (place, covered) in open.places.iter_mut().zip(&channel.places) {
                    if matches!(place.skipped, None | Some(Reason::NotRead)) {
                        place.skipped = if is_wanted(channel, covered) { None } else { Some(Reason::NotRead) };
                    }
                }
            }
            read_channels(&mut *source.source, &mut source.on_need, sample);
        }
    }

    /// Reads every source but those of tasks.
    pub fn read_machine(&mut self, sample: &mut Sample) {
        sample.channels = vec![Vec::new(); self.channels.len()];
        for open in self.open.iter_mut().filter(|open| !open.is_of_tasks) {
            open.read(&self.channels, sample);
        }
    }

    /// Reads the rest, and completes the sample's channels.
    pub fn read_tasks(&mut self, sample: &mut Sample) {
        for open in self.open.iter_mut().filter(|open| open.is_of_tasks) {
            open.read(&self.channels, sample);
        }
        // A source that could not read its file may simply return.
        for (index, channel) in self.channels.iter().enumerate() {
            let places = sample.places_of(channel);
            let reason = if channel.scope == ChannelScope::Cgroup { Reason::OtherScope } else { Reason::Unreadable };
            sample.channels[index].resize(places, Err(reason));
        }
    }

    pub fn is_stale(&self) -> bool {
        self.open.iter().any(|open| open.source.is_stale())
    }
}
