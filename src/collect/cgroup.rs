//! Control groups as `/proc` and `/sys/fs/cgroup` show them, in version 1 or 2.

use crate::{base::units::Nanos, machine::SysDir, sample::trace::Quota};
use std::path::Path;

/// Version 1 has a folder in it for each hierarchy.
pub const MOUNT: &str = "sys/fs/cgroup";

/// One line of `/proc/PID/cgroup`.
pub struct Membership<'a> {
    /// With commas between them. Version 2 lists none.
    pub controllers: &'a str,
    pub path: &'a str,
}

impl Membership<'_> {
    /// Whether its hierarchy can set a quota on CPU time.
    pub fn may_limit_cpu(&self) -> bool {
        self.controllers.is_empty() || self.controllers.split(',').any(|name| name == "cpu")
    }
}

/// A line is `number:controllers:path`.
pub fn memberships(file: &str) -> impl Iterator<Item = Membership<'_>> {
    file.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        Some(Membership { controllers, path })
    })
}

/// The one path that says most about a task. With version 1 it has several: that of the CPU controller comes first,
/// then systemd's own.
pub fn of_task(file: &str) -> Option<&str> {
    let useful = memberships(file).filter(|own| own.may_limit_cpu() || own.controllers == "name=systemd");
    let best = useful.min_by_key(|own| (own.path == "/", !own.may_limit_cpu(), own.controllers.is_empty()))?;
    Some(best.path)
}

/// The quota that one cgroup sets. No quota is `max` in cgroup v2, and -1 in v1.
pub fn quota_in(root: &SysDir, folder: &Path) -> Option<Quota> {
    let dir = root.join(folder);
    let quota = |file: &str, runtime_us: Nanos, period_us: Nanos| Quota {
        file: Path::new("/").join(folder).join(file).display().to_string(),
        runtime: runtime_us.saturating_mul(1000),
        period: period_us.saturating_mul(1000),
    };
    if let Some(text) = dir.text("cpu.max") {
        let (runtime, period) = text.split_once(' ')?;
        return Some(quota("cpu.max", runtime.parse().ok()?, period.parse().ok()?));
    }
    Some(quota("cpu.cfs_quota_us", dir.value("cpu.cfs_quota_us")?, dir.value("cpu.cfs_period_us")?))
}

/// How many CPUs a quota can keep busy.
pub fn cpus_of(quota: &Quota) -> f64 {
    quota.runtime as f64 / quota.period as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_has_one_path_in_either_version() {
        assert_eq!(of_task("0::/a:b.scope\n"), Some("/a:b.scope"));
        assert_eq!(of_task("5:cpuset:/x\n3:cpu,cpuacct:/job\n1:name=systemd:/unit\n0::/unit\n"), Some("/job"));
        assert_eq!(of_task("4:memory:/x\n3:cpu:/\n1:name=systemd:/unit\n"), Some("/unit"));
        assert_eq!(of_task("4:memory:/x\n3:cpu:/\n0::/\n"), Some("/"));
        assert_eq!(of_task(""), None);
    }
}
