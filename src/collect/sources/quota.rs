//! The cgroups that have a quota on CPU time, and the time for which it throttled them.

use super::source::{Host, Refresh, Source};
use crate::{
    base::units::{Nanos, SECOND},
    collect::{cgroup::{MOUNT, cpus_of, quota_in}, clock},
    machine::{CpuSet, SysDir},
    sample::{
        ChannelInfo, Reason, Value,
        saturation::{QUOTA, THROTTLED},
    },
};
use std::{collections::BTreeMap, fs, os::unix::fs::MetadataExt, path::PathBuf};

/// A search for new quotas is followed by a pause this many times as long, within these bounds.
const PAUSE_FACTOR: Nanos = 500;
const SHORTEST_PAUSE: Nanos = SECOND;
const LONGEST_PAUSE: Nanos = 10 * SECOND;

/// The mounted hierarchy that has the CPU controller.
struct Hierarchy {
    root: SysDir,
    version: &'static Version,
}

struct Version {
    /// Below `MOUNT`, as is the file that tells that it is there.
    folder: &'static str,
    telltale: &'static str,
    quota_file: &'static str,
    /// In `cpu.stat`.
    throttled_key: &'static str,
    units_per_second: f64,
}

const VERSIONS: [Version; 2] = [
    Version { folder: "", telltale: "cgroup.controllers", quota_file: "cpu.max", throttled_key: "throttled_usec ", units_per_second: 1e6 },
    Version { folder: "cpu", telltale: "cpu/cpu.cfs_quota_us", quota_file: "cpu.cfs_quota_us", throttled_key: "throttled_time ", units_per_second: 1e9 },
];

impl Hierarchy {
    fn find(root: &SysDir) -> Option<Self> {
        let version = VERSIONS.iter().find(|version| root.path().join(MOUNT).join(version.telltale).exists())?;
        Some(Self { root: root.clone(), version })
    }

    fn below_root(&self, cgroup: &str) -> PathBuf {
        [MOUNT, self.version.folder, cgroup.trim_start_matches('/')].iter().collect()
    }

    fn folder(&self, cgroup: &str) -> SysDir {
        self.root.join(self.below_root(cgroup))
    }

    fn quota_cpus(&self, cgroup: &str) -> Option<f64> {
        quota_in(&self.root, &self.below_root(cgroup)).as_ref().map(cpus_of)
    }

    fn throttled_seconds(&self, cgroup: &str) -> Option<f64> {
        let stat = self.folder(cgroup).text("cpu.stat")?;
        let total: u64 = stat.lines().find_map(|line| line.strip_prefix(self.version.throttled_key))?.parse().ok()?;
        Some(total as f64 / self.version.units_per_second)
    }

    fn children(&self, cgroup: &str) -> Vec<String> {
        let folder = self.folder(cgroup);
        // A folder has a link for each folder in it, and two of its own. Most have none, and dozens of files.
        if folder.path().metadata().is_ok_and(|folder| folder.nlink() == 2) {
            return Vec::new();
        }
        let entries = fs::read_dir(folder.path()).into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        folders.map(|entry| format!("{}/{}", cgroup.trim_end_matches('/'), entry.file_name().display())).collect()
    }

    fn cgroups_with_quota(&self) -> Vec<String> {
        let mut found = Vec::new();
        let mut pending = vec!["/".to_owned()];
        while let Some(cgroup) = pending.pop() {
            // Below a cgroup that lacks the controller, all do. The top has a quota only inside a container.
            if cgroup == "/" || self.folder(&cgroup).path().join(self.version.quota_file).exists() {
                pending.extend(self.children(&cgroup));
            }
            if self.quota_cpus(&cgroup).is_some() {
                found.push(cgroup);
            }
        }
        found
    }
}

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
            let Some(quota) = self.hierarchy.quota_cpus(cgroup) else { return false };
            let earlier = std::mem::replace(total, self.hierarchy.throttled_seconds(cgroup));
            quotas.push(Ok(quota));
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
    use crate::testing::FakeRoot;

    /// Each cgroup that has a quota, with that and its throttled time.
    fn quotas(files: &[(&str, &str)]) -> Vec<String> {
        let root = FakeRoot::empty();
        for (path, text) in files {
            root.set(&format!("sys/fs/cgroup/{path}"), text);
        }
        let found = Hierarchy::find(&root.dir()).unwrap();
        let describe = |path: String| format!("{path} {:?} {:?}", found.quota_cpus(&path), found.throttled_seconds(&path));
        found.cgroups_with_quota().into_iter().map(describe).collect()
    }

    #[test]
    fn version_2_is_searched_from_the_top() {
        let found = quotas(&[
            ("cgroup.controllers", "cpu"),
            ("a.slice/cpu.max", "max 100000\n"),
            ("a.slice/db/cpu.max", "150000 100000\n"),
            ("a.slice/db/cpu.stat", "usage_usec 9\nnr_throttled 4\nthrottled_usec 2500000\n"),
        ]);
        assert_eq!(found, ["/a.slice/db Some(1.5) Some(2.5)"]);
        assert_eq!(quotas(&[("cgroup.controllers", "cpu"), ("cpu.max", "20000 100000")]), ["/ Some(0.2) None"]);
    }

    #[test]
    fn version_1_has_other_files_and_units() {
        let found = quotas(&[
            ("cpu/cpu.cfs_quota_us", "-1\n"),
            ("cpu/job/cpu.cfs_quota_us", "25000\n"),
            ("cpu/job/cpu.cfs_period_us", "50000\n"),
            ("cpu/job/cpu.stat", "nr_periods 9\nthrottled_time 2500000\n"),
        ]);
        assert_eq!(found, ["/job Some(0.5) Some(0.0025)"]);
    }

    #[test]
    fn a_new_or_remade_cgroup_has_no_change_yet() {
        let changes = [(Some(1.0), 1.5), (None, 1.5), (Some(2.0), 1.5)].map(|(then, now)| change(then, Some(now)));
        assert_eq!(changes, [Ok(0.5), Err(Reason::NotRead), Err(Reason::Reset)]);
    }
}
