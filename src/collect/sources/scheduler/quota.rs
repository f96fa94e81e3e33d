//! The cgroups that have a quota on CPU time, and the time for which it throttled them.

use crate::{
    base::units::seconds,
    collect::{
        sources::source::{Host, Listed, Refresh, Source},
        system::{cgroup::SearchPace, quota::Hierarchy},
    },
    machine::CpuSet,
    sample::{ChannelInfo, ChannelScope::Cgroup, Reason, change_of_total},
};
use std::collections::BTreeMap;

const THROTTLED: ChannelInfo = ChannelInfo::counter(
    "throttled_seconds",
    Cgroup,
    "seconds",
    "Time for which the cgroup's quota kept it off a CPU, added up over the CPUs",
);
const QUOTA: ChannelInfo = ChannelInfo::gauge("quota_cpus", Cgroup, "CPUs", "The cgroup's quota divided by its period");

pub struct Quotas {
    hierarchy: Hierarchy,
    /// Each cgroup that has a quota, with its throttled time at the last refresh.
    totals: BTreeMap<String, Option<f64>>,
    pace: SearchPace,
}

inventory::submit!(Listed::of::<Quotas>());

impl Source for Quotas {
    fn channels() -> &'static [ChannelInfo] {
        &[THROTTLED, QUOTA]
    }

    fn open(host: &Host) -> Result<Self, Reason> {
        let hierarchy = Hierarchy::find(host.root).ok_or(Reason::Unreadable)?;
        Ok(Self { hierarchy, totals: BTreeMap::new(), pace: SearchPace::default() })
    }

    fn interrupts(&self, _: &ChannelInfo, _: &CpuSet) -> CpuSet {
        CpuSet::default()
    }

    fn read(&mut self, refresh: &mut Refresh) {
        for cgroup in self.pace.run_if_due(|| self.hierarchy.cgroups_with_quota()).unwrap_or_default() {
            self.totals.entry(cgroup).or_default();
        }
        let (mut quotas, mut throttled) = (Vec::new(), Vec::new());
        self.totals.retain(|cgroup, total| {
            let Some(quota) = self.hierarchy.quota(cgroup) else { return false };
            let earlier = std::mem::replace(total, self.hierarchy.throttled(cgroup).map(|own| seconds(own.time)));
            quotas.push(Ok(quota.cpus()));
            throttled.push(change_of_total(earlier, *total));
            true
        });
        refresh.sample.cgroups = self.totals.keys().cloned().collect();
        refresh.set(&QUOTA, quotas.into_iter());
        refresh.set(&THROTTLED, throttled.into_iter());
    }
}
