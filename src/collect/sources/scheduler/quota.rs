//! The cgroups that have a quota on CPU time, and the time for which it throttled them.

use crate::{
    base::units::{Nanos, SECOND, seconds},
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

/// In an interval this long, a quota can be set, hold its cgroup back for seconds, and be lifted.
const LONG_INTERVAL: Nanos = 2 * SECOND;

/// The throttled time of cgroups, in seconds since each was made.
type Totals = BTreeMap<String, Option<f64>>;

pub struct Quotas {
    hierarchy: Hierarchy,
    /// Of those that have a quota, at the last refresh.
    totals: Totals,
    /// Of all, if they were read at the last refresh.
    all_totals: Option<Totals>,
    pace: SearchPace,
}

impl Quotas {
    fn search_when_due(&mut self) {
        self.all_totals = None;
        for cgroup in self.pace.run_if_due(|| self.hierarchy.cgroups_with_quota()).unwrap_or_default() {
            self.totals.entry(cgroup).or_default();
        }
    }

    /// Also finds a cgroup that was throttled since the last refresh, and had no quota then or has none by now.
    fn read_all_totals(&mut self) {
        let mut all = Totals::new();
        for cgroup in self.hierarchy.cgroups() {
            let total = total_of(&self.hierarchy, &cgroup);
            let earlier = self.all_totals.as_ref().and_then(|all| all.get(&cgroup).copied().unwrap_or(Some(0.0)));
            if has_risen(earlier, total) || self.hierarchy.quota(&cgroup).is_some() {
                self.totals.entry(cgroup.clone()).or_insert(earlier);
            }
            all.insert(cgroup, total);
        }
        self.all_totals = Some(all);
    }
}

fn total_of(hierarchy: &Hierarchy, cgroup: &str) -> Option<f64> {
    hierarchy.throttled(cgroup).map(|own| seconds(own.time))
}

fn has_risen(earlier: Option<f64>, total: Option<f64>) -> bool {
    change_of_total(earlier, total).is_ok_and(|change| change > 0.0)
}

inventory::submit!(Listed::of::<Quotas>());

impl Source for Quotas {
    fn channels() -> &'static [ChannelInfo] {
        &[THROTTLED, QUOTA]
    }

    fn open(host: &Host) -> Result<Self, Reason> {
        let hierarchy = Hierarchy::find(host.root).ok_or(Reason::Unreadable)?;
        Ok(Self { hierarchy, totals: Totals::new(), all_totals: None, pace: SearchPace::default() })
    }

    fn interrupts(&self, _: &ChannelInfo, _: &CpuSet) -> CpuSet {
        CpuSet::default()
    }

    fn read(&mut self, refresh: &mut Refresh) {
        match refresh.sample.interval {
            // The baseline has none, and a long one may follow it.
            0 | LONG_INTERVAL.. => self.read_all_totals(),
            _ => self.search_when_due(),
        }
        let (mut quotas, mut throttled) = (Vec::new(), Vec::new());
        self.totals.retain(|cgroup, total| {
            let quota = self.hierarchy.quota(cgroup);
            let earlier = std::mem::replace(total, total_of(&self.hierarchy, cgroup));
            if quota.is_none() && !has_risen(earlier, *total) {
                return false;
            }
            quotas.push(quota.map(|quota| quota.cpus()).ok_or(Reason::NotRead));
            throttled.push(change_of_total(earlier, *total));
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
    use crate::{collect::sources::testing::Opened, sample::Sample, testing::FakeRoot};

    #[test]
    fn a_quota_that_comes_and_goes_within_a_long_interval_is_seen() {
        let root = FakeRoot::nehalem(1, 1);
        let set = |cgroup: &str, quota: &str, throttled_seconds: u64| {
            root.set(&format!("sys/fs/cgroup/{cgroup}/cpu.max"), &format!("{quota} 100000"));
            root.set(&format!("sys/fs/cgroup/{cgroup}/cpu.stat"), &format!("throttled_usec {throttled_seconds}000000"));
        };
        root.set("sys/fs/cgroup/cgroup.controllers", "cpu");
        set("lifted", "max", 100);
        set("once", "max", 50);
        let mut opened = Opened::of::<Quotas>(&root, "");
        let mut throttled = || {
            let mut sample = Sample { interval: 10 * SECOND, ..Sample::default() };
            opened.sources.read_machine(&mut sample);
            format!("{:?} {:?}", sample.cgroups, sample.channels[0])
        };
        set("lifted", "max", 106);
        set("new", "20000", 3);
        assert_eq!(throttled(), r#"["/lifted", "/new"] [Ok(6.0), Ok(3.0)]"#);
        set("new", "max", 4);
        assert_eq!(throttled(), r#"["/new"] [Ok(1.0)]"#);
        assert_eq!(throttled(), "[] []");
    }
}
