//! Finds the CPU quota that holds a task, and what it has done lately. No read here interrupts a CPU.

use crate::{
    base::units::{Nanos, SECOND},
    collect::system::quota::Hierarchy,
    machine::SysDir,
    sample::trace::{Quota, Throttled},
};
use std::collections::HashMap;

/// The kernel counts a stop when it ends, and the next one may be going on for a period after that.
const REMEMBERED_FOR: Nanos = 2 * SECOND;
/// The threads of one cgroup share a read.
const FRESH_FOR: Nanos = SECOND / 100;
/// Cgroups come and go.
const MOST_CGROUPS: usize = 4096;

#[derive(Default)]
struct Cgroup {
    quota: Option<Quota>,
    total: Throttled,
    /// By how much the total last changed, and when.
    change: Option<(Throttled, Nanos)>,
    read_at: Nanos,
}

pub struct Quotas {
    hierarchy: Option<Hierarchy>,
    by_path: HashMap<String, Cgroup>,
}

impl Cgroup {
    fn read(&mut self, hierarchy: &Hierarchy, path: &str, now: Nanos) {
        self.read_at = now;
        self.quota = hierarchy.quota(path);
        let Some(total) = self.quota.as_ref().and_then(|_| hierarchy.throttled(path)) else { return };
        let earlier = std::mem::replace(&mut self.total, total);
        let time = total.time.saturating_sub(earlier.time);
        if time > 0 {
            self.change = Some((Throttled { count: total.count.saturating_sub(earlier.count), time }, now));
        }
        self.change.take_if(|(_, at)| now.saturating_sub(*at) > REMEMBERED_FOR);
    }
}

impl Quotas {
    /// What was throttled before this does not count.
    pub fn new(root: &SysDir) -> Self {
        let hierarchy = Hierarchy::find(root);
        let mut by_path = HashMap::new();
        if let Some(hierarchy) = &hierarchy {
            for path in hierarchy.cgroups_with_quota() {
                let total = hierarchy.throttled(&path).unwrap_or_default();
                by_path.insert(path, Cgroup { total, ..Cgroup::default() });
            }
        }
        Self { hierarchy, by_path }
    }

    /// Of the quotas on a task's cgroup and those above it, the one that has throttled most, or else the tightest.
    /// `memberships` is the task's `cgroup` file.
    pub fn of_task(&mut self, memberships: &str, now: Nanos) -> Option<(Quota, Option<Throttled>)> {
        let hierarchy = self.hierarchy.as_ref()?;
        if self.by_path.len() > MOST_CGROUPS {
            self.by_path.retain(|path, own| own.total.time > 0 && hierarchy.quota(path).is_some());
        }
        let mut found = Vec::new();
        for path in std::path::Path::new(hierarchy.cgroup_in(memberships)?).ancestors().filter_map(|path| path.to_str())
        {
            let own = self.by_path.entry(path.to_owned()).or_default();
            if now.saturating_sub(own.read_at) >= FRESH_FOR {
                own.read(hierarchy, path, now);
            }
            found.extend(own.quota.clone().map(|quota| (quota, own.change.map(|(change, _)| change))));
        }
        found.sort_by(|(a, _), (b, _)| b.cpus().total_cmp(&a.cpus()));
        found.into_iter().max_by_key(|(_, throttled)| throttled.map(|own| own.time))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::FakeRoot;

    #[test]
    fn the_quota_that_throttles_comes_before_the_tightest() {
        let root = FakeRoot::empty();
        let set = |path: &str, text: &str| root.set(&format!("sys/fs/cgroup/{path}"), text);
        set("cgroup.controllers", "cpu");
        set("pod/cpu.max", "80000 100000");
        set("pod/cpu.stat", "nr_throttled 7\nthrottled_usec 900\n");
        set("pod/job/cpu.max", "5000 10000");
        set("pod/job/a/cpu.max", "max 100000");
        let mut quotas = Quotas::new(&root.dir());
        let mut at = |seconds| quotas.of_task("0::/pod/job/a\n", seconds * SECOND).unwrap();
        let tightest = Quota { file: "/sys/fs/cgroup/pod/job/cpu.max".into(), runtime: 5_000_000, period: 10_000_000 };
        assert_eq!(at(1), (tightest.clone(), None));
        set("pod/cpu.stat", "nr_throttled 9\nthrottled_usec 950\n");
        for (quota, throttled) in [at(2), at(3)] {
            assert_eq!((quota.runtime, throttled), (80_000_000, Some(Throttled { count: 2, time: 50_000 })));
        }
        assert_eq!(at(9), (tightest, None));
    }

    #[test]
    fn version_1_has_a_hierarchy_for_the_cpu_controller() {
        let root = FakeRoot::empty();
        for (file, text) in
            [("cpu.cfs_quota_us", "-1"), ("job/cpu.cfs_quota_us", "20000"), ("job/cpu.cfs_period_us", "100000")]
        {
            root.set(&format!("sys/fs/cgroup/cpu,cpuacct/{file}"), text);
        }
        let (quota, _) = Quotas::new(&root.dir()).of_task("5:cpuset:/\n3:cpu,cpuacct:/job\n0::/\n", SECOND).unwrap();
        assert_eq!(quota.file, "/sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us");
    }
}
