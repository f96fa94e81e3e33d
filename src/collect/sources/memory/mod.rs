//! The bytes that each package's memory controllers read and wrote.

mod controllers;
#[cfg(test)]
mod tests;

use super::{
    package_counters::{PackageCounters, Rates},
    sensor::why_missing,
    source::{Host, Listed, Refresh, Source},
};
use crate::{
    base::units::seconds,
    machine::{CpuSet, Machine},
    sample::{ChannelInfo, ChannelScope, Reason},
};
use controllers::{DIRECTIONS, EITHER, READ, WRITTEN};

const fn bytes(name: &'static str, about: &'static str) -> ChannelInfo {
    ChannelInfo::counter(name, ChannelScope::Package, "bytes", about)
}

/// A channel's value carries no mark, so counts that were scaled have channels of their own, whose formulas mark them.
struct Direction {
    exact: ChannelInfo,
    scaled: ChannelInfo,
    /// The sums that it adds up.
    sums: &'static [usize],
}

const READS: Direction = Direction {
    exact: bytes("memory_read_bytes", "Bytes read from memory"),
    scaled: bytes("memory_read_bytes_scaled", "Bytes read from memory, by counters that may have taken turns"),
    sums: &[READ],
};
const WRITES: Direction = Direction {
    exact: bytes("memory_written_bytes", "Bytes written to memory"),
    scaled: bytes("memory_written_bytes_scaled", "Bytes written to memory, by counters that may have taken turns"),
    sums: &[WRITTEN],
};
const BOTH: Direction = Direction {
    exact: bytes("memory_bytes", "Bytes read from and written to memory"),
    scaled: bytes("memory_bytes_scaled", "Bytes read and written, by counters that may have taken turns"),
    sums: &[READ, WRITTEN, EITHER],
};

struct Place {
    cpus: CpuSet,
    counters: PackageCounters,
}

pub struct MemoryTraffic {
    places: Vec<Place>,
    tells_direction: bool,
}

/// A client's PMU stays in sysfs, and counts nothing, when its driver could not map the controller's registers. One
/// package may have no traffic, but a running machine has some.
fn withhold_if_silent(places: &mut [Result<Rates<DIRECTIONS>, Reason>]) {
    if places.iter().flatten().all(|rates| rates.per_second == [0.0; DIRECTIONS]) {
        places.iter_mut().filter(|rates| rates.is_ok()).for_each(|rates| *rates = Err(Reason::AbsurdSensor));
    }
}

inventory::submit!(Listed::of::<MemoryTraffic>());

impl Source for MemoryTraffic {
    fn channels() -> &'static [ChannelInfo] {
        &[READS.exact, READS.scaled, WRITES.exact, WRITES.scaled, BOTH.exact, BOTH.scaled]
    }

    fn open(host: &Host) -> Result<Self, Reason> {
        let machine = host.machine;
        let groups = controllers::groups(machine).ok_or(why_missing(machine, Reason::NoUncore))?;
        let mut places = ChannelScope::Package.places(machine);
        // A driver that counts every package's controllers on one CPU does not tell whose they are.
        if !places.iter().all(|cpus| groups.iter().any(|group| cpus.contains(group.cpu))) {
            places = vec![machine.online()];
        }
        let open = |cpus: CpuSet| Place { counters: PackageCounters::open(host, &cpus, &groups), cpus };
        let places: Vec<_> = places.into_iter().map(open).collect();
        if places.iter().any(|place| place.counters.why_closed() == Some(Reason::NoPermission)) {
            return Err(Reason::NoPermission);
        }
        let tells_direction = groups.iter().flat_map(|group| &group.events).all(|event| event.sum != EITHER);
        Ok(Self { places, tells_direction })
    }

    fn places(&self, channel: &ChannelInfo, _: &Machine) -> Result<Vec<CpuSet>, Reason> {
        if self.tells_direction || [BOTH.exact.name, BOTH.scaled.name].contains(&channel.name) {
            Ok(self.places.iter().map(|place| place.cpus.clone()).collect())
        } else {
            Err(Reason::NotSupported)
        }
    }

    fn interrupts(&self, _: &ChannelInfo, cpus: &CpuSet) -> CpuSet {
        self.places.iter().flat_map(|place| place.counters.readers.iter()).filter(|&cpu| cpus.contains(cpu)).collect()
    }

    fn read(&mut self, refresh: &mut Refresh) {
        // One read serves all the channels. The counters of a place that must not be read were never opened.
        let mut rates: Vec<_> = self.places.iter_mut().map(|place| place.counters.read()).collect();
        withhold_if_silent(&mut rates);
        let interval = seconds(refresh.sample.interval);
        for direction in [READS, WRITES, BOTH] {
            let bytes = |place: usize, may_be_scaled: bool| match &rates[place] {
                Err(reason) => Err(*reason),
                Ok(rates) if rates.is_scaled && !may_be_scaled => Err(Reason::NotCounted),
                Ok(rates) => {
                    Ok((direction.sums.iter().map(|&sum| rates.per_second[sum]).sum::<f64>() * interval).round())
                }
            };
            refresh.fill(&direction.exact, |place| bytes(place, false));
            refresh.fill(&direction.scaled, |place| bytes(place, true));
        }
    }

    fn is_stale(&self) -> bool {
        self.places.iter().any(|place| place.counters.is_broken)
    }
}
