//! The cgroups that have a quota on CPU time, and the time for which it throttled them.

use crate::{
    base::units::{Nanos, SECOND, seconds},
    collect::{
        clock,
        sources::source::{Host, Listed, Refresh, Source},
        system::quota::Hierarchy,
    },
    machine::CpuSet,
    sample::{ChannelInfo, ChannelScope::Cgroup, Reason, Value},
};
use std::collections::BTreeMap;

const THROTTLED: ChannelInfo = ChannelInfo::counter(
    "throttled_seconds",
    Cgroup,
    "seconds",
    "Time for which the cgroup's quota kept it off a CPU, added up over the CPUs",
);
const QUOTA: ChannelInfo = ChannelInfo::gauge("quota_cpus", Cgroup, "CPUs", "The cgroup's quota divided by its period");

/// A search for new quotas is followed by a pause this many times as long, within these bounds.
const PAUSE_FACTOR: Nanos = 500;
const SHORTEST_PAUSE: Nanos = SECOND;
const LONGEST_PAUSE: Nanos = 10 * SECOND;

pub struct Quotas {
    hierarchy: Hierarchy,
    /// Each cgroup that has a quota, with its throttled time at the last refresh.
    totals: BTreeMap<String, Option<f64>>,
    next_search: Nanos,
}

impl Quotas {
    fn search_if_due(&mut self) {
        let start = clock::now();
        if start < self.next_search {
            return;
        }
        for cgroup in self.hierarchy.cgroups_with_quota() {
            self.totals.entry(cgroup).or_default();
        }
        self.next_search = start + ((clock::now() - start) * PAUSE_FACTOR).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    }
}

fn change(earlier: Option<f64>, total: Option<f64>) -> Value {
    let change = total.ok_or(Reason::Unreadable)? - earlier.ok_or(Reason::NotRead)?;
    if change < 0.0 { Err(Reason::Reset) } else { Ok(change) }
}

inventory::submit!(Listed::of::<Quotas>());

impl Source for Quotas {
    fn channels() -> &'static [ChannelInfo] {
        &[THROTTLED, QUOTA]
    }

    fn open(host: &Host) -> Result<Self, Reason> {
        let hierarchy = Hierarchy::find(host.root).ok_or(Reason::Unreadable)?;
        Ok(Self { hierarchy, totals: BTreeMap::new(), next_search: 0 })
    }

    fn interrupts(&self, _: &ChannelInfo, _: &CpuSet) -> CpuSet {
        CpuSet::default()
    }

    fn read(&mut self, refresh: &mut Refresh) {
        self.search_if_due();
        let (mut quotas, mut throttled) = (Vec::new(), Vec::new());
        self.totals.retain(|cgroup, total| {
            let Some(quota) = self.hierarchy.quota(cgroup) else { return false };
            let earlier = std::mem::replace(total, self.hierarchy.throttled(cgroup).map(|own| seconds(own.time)));
            quotas.push(Ok(quota.cpus()));
            throttled.push(change(earlier, *total));
            true
        });
        refresh.sample.cgroups = self.totals.keys().cloned().collect();
        refresh.set(&QUOTA, quotas.into_iter());
        refresh.set(&THROTTLED, throttled.into_iter());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_or_remade_cgroup_has_no_change_yet() {
        let changes = [(Some(1.0), 1.5), (None, 1.5), (Some(2.0), 1.5)].map(|(then, now)| change(then, Some(now)));
        assert_eq!(changes, [Ok(0.5), Err(Reason::NotRead), Err(Reason::Reset)]);
    }
}
