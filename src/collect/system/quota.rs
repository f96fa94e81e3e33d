//! The quotas that cgroups of version 1 or 2 set on CPU time, and how they have throttled.

use super::cgroup::{self, MOUNT, Membership};
use crate::{
    base::units::Nanos,
    machine::SysDir,
    sample::trace::{Quota, Throttled},
};
use std::path::PathBuf;

/// The mounted hierarchy that has the CPU controller.
pub struct Hierarchy {
    root: SysDir,
    /// Below `MOUNT`.
    folder: &'static str,
    version: &'static Version,
}

struct Version {
    quota_file: &'static str,
    /// In `cpu.stat`.
    throttled_key: &'static str,
    throttled_unit: Nanos,
}

const V1: Version = Version { quota_file: "cpu.cfs_quota_us", throttled_key: "throttled_time ", throttled_unit: 1 };
const V2: Version = Version { quota_file: "cpu.max", throttled_key: "throttled_usec ", throttled_unit: 1000 };

impl Hierarchy {
    pub fn find(root: &SysDir) -> Option<Self> {
        let mounts =
            [("", "cgroup.controllers", &V2), ("cpu,cpuacct", V1.quota_file, &V1), ("cpu", V1.quota_file, &V1)];
        let has = |folder, file| root.path().join(MOUNT).join(folder).join(file).exists();
        let (folder, _, version) = mounts.into_iter().find(|&(folder, file, _)| has(folder, file))?;
        Some(Self { root: root.clone(), folder, version })
    }

    pub fn is_version_1(&self) -> bool {
        self.version.quota_file == V1.quota_file
    }

    /// A task's cgroup, from its `cgroup` file. `None` if that lies outside our cgroup namespace.
    pub fn cgroup_in<'a>(&self, memberships: &'a str) -> Option<&'a str> {
        let is_ours = |own: &Membership| own.may_limit_cpu() && own.controllers.is_empty() == self.folder.is_empty();
        Some(cgroup::memberships(memberships).find(is_ours)?.path).filter(|path| !path.starts_with("/.."))
    }

    fn below_root(&self, cgroup: &str) -> PathBuf {
        [MOUNT, self.folder, cgroup.trim_start_matches('/')].iter().collect()
    }

    fn folder(&self, cgroup: &str) -> SysDir {
        self.root.join(self.below_root(cgroup))
    }

    /// No quota is `max` in version 2, and -1 in version 1.
    pub fn quota(&self, cgroup: &str) -> Option<Quota> {
        let folder = self.folder(cgroup);
        let text = folder.text(self.version.quota_file)?;
        let (runtime_us, period_us): (Nanos, Nanos) = match text.split_once(' ') {
            Some((runtime, period)) => (runtime.parse().ok()?, period.parse().ok()?),
            None => (text.parse().ok()?, folder.value("cpu.cfs_period_us")?),
        };
        let file = format!("/{}", self.below_root(cgroup).join(self.version.quota_file).display());
        Some(Quota { file, runtime: runtime_us.saturating_mul(1000), period: period_us.saturating_mul(1000) })
    }

    /// Since the cgroup was made.
    pub fn throttled(&self, cgroup: &str) -> Option<Throttled> {
        let stat = self.folder(cgroup).text("cpu.stat")?;
        let number = |key| stat.lines().find_map(|line| line.strip_prefix(key))?.parse::<u64>().ok();
        let time = number(self.version.throttled_key)?.saturating_mul(self.version.throttled_unit);
        Some(Throttled { count: number("nr_throttled ").unwrap_or(0), time })
    }

    pub fn cgroups_with_quota(&self) -> Vec<String> {
        self.cgroups().into_iter().filter(|cgroup| self.quota(cgroup).is_some()).collect()
    }

    /// Those that can have a quota.
    pub fn cgroups(&self) -> Vec<String> {
        let mut found = Vec::new();
        let mut pending = vec!["/".to_owned()];
        while let Some(cgroup) = pending.pop() {
            // Below a cgroup that lacks the controller, all do. The top has a quota only inside a container.
            if cgroup == "/" || self.folder(&cgroup).path().join(self.version.quota_file).exists() {
                pending.extend(cgroup::children(&self.folder(&cgroup), &cgroup));
                found.push(cgroup);
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{base::units::seconds, testing::FakeRoot};

    /// Each cgroup that has a quota, with that and its throttled time.
    fn quotas(files: &[(&str, &str)]) -> Vec<String> {
        let root = FakeRoot::empty();
        for (path, text) in files {
            root.set(&format!("sys/fs/cgroup/{path}"), text);
        }
        let found = Hierarchy::find(&root.dir()).unwrap();
        let describe = |path: String| {
            assert_eq!(found.is_version_1(), !found.quota(&path).unwrap().file.ends_with("cpu.max"));
            let cpus = found.quota(&path).as_ref().map(Quota::cpus);
            format!("{path} {cpus:?} {:?}", found.throttled(&path).map(|own| seconds(own.time)))
        };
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
}
