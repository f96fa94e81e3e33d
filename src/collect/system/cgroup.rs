//! Control groups as `/proc` and `/sys/fs/cgroup` show them, in version 1 or 2.

use crate::{
    base::units::{Nanos, SECOND},
    collect::clock,
    machine::SysDir,
};
use std::{fs, os::unix::fs::MetadataExt, path::Path};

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

/// The paths of the cgroups right below `cgroup`, whose files are in `folder`.
pub fn children(folder: &SysDir, cgroup: &str) -> Vec<String> {
    // A folder has a link for each folder in it, and two of its own. Most have none, and dozens of files.
    if folder.path().metadata().is_ok_and(|folder| folder.nlink() == 2) {
        return Vec::new();
    }
    let entries = fs::read_dir(folder.path()).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders.map(|entry| format!("{}/{}", cgroup.trim_end_matches('/'), entry.file_name().display())).collect()
}

/// Keeps searches through the cgroups apart, the more so the longer they take.
#[derive(Debug, Clone, Copy, Default)]
pub struct SearchPace {
    next: Nanos,
}

impl SearchPace {
    /// A search is followed by a pause this many times as long, within these bounds.
    const PAUSE_FACTOR: Nanos = 500;
    const SHORTEST_PAUSE: Nanos = SECOND;
    const LONGEST_PAUSE: Nanos = 10 * SECOND;

    pub fn run_if_due<T>(&mut self, search: impl FnOnce() -> T) -> Option<T> {
        let start = clock::now();
        if start < self.next {
            return None;
        }
        let found = search();
        let pause = (clock::now() - start) * Self::PAUSE_FACTOR;
        self.next = start + pause.clamp(Self::SHORTEST_PAUSE, Self::LONGEST_PAUSE);
        Some(found)
    }
}

/// The bytes that one cgroup has left below its lowest limit. Above `memory.high` it would be stalled and not killed.
fn memory_left_in(dir: &SysDir) -> Option<u64> {
    let stat = dir.text("memory.stat").unwrap_or_default();
    let counted = |key: &str| stat.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' ')?.parse().ok());
    let limits = ["memory.max", "memory.high", "memory.limit_in_bytes"].map(|file| dir.value::<u64>(file));
    // Version 1 also states the limit of the ancestors that a container does not see.
    let limit = limits.into_iter().chain([counted("hierarchical_memory_limit")]).flatten().min()?;
    let used: u64 = dir.value("memory.current").or_else(|| dir.value("memory.usage_in_bytes")).unwrap_or(0);
    let reclaimable = counted("total_inactive_file").or_else(|| counted("inactive_file")).unwrap_or(0);
    Some(limit.saturating_sub(used.saturating_sub(reclaimable)))
}

/// The least that our own cgroup or one above it has left. `None` if none has a limit.
pub fn memory_left(root: &SysDir) -> Option<u64> {
    let file = root.text("proc/self/cgroup")?;
    let limit_memory = |own: &Membership| own.controllers.split(',').any(|name| name.is_empty() || name == "memory");
    let mut left = Vec::new();
    for own in memberships(&file).filter(limit_memory) {
        let hierarchy = root.join(MOUNT).join(own.controllers);
        let folders = Path::new(own.path.trim_start_matches('/')).ancestors();
        left.extend(folders.filter_map(|folder| memory_left_in(&hierarchy.join(folder))));
    }
    left.into_iter().min()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::FakeRoot;

    #[test]
    fn the_tightest_memory_limit_of_any_ancestor_holds() {
        let left = |own: &str, files: &[(&str, &str)]| {
            let root = FakeRoot::empty();
            root.set("proc/self/cgroup", own);
            files.iter().for_each(|(file, text)| root.set(&format!("{MOUNT}/{file}"), text));
            memory_left(&root.dir())
        };
        assert_eq!(left("0::/a/b", &[("a/b/memory.max", "max"), ("a/b/memory.current", "5")]), None);
        assert_eq!(left("0::/a/b", &[("a/b/memory.max", "90"), ("a/b/memory.high", "40")]), Some(40));
        let parent = [("a/memory.max", "100"), ("a/memory.current", "80"), ("a/memory.stat", "inactive_file 10")];
        assert_eq!(left("0::/a/b", &[&parent[..], &[("a/b/memory.max", "90")]].concat()), Some(30));
        assert_eq!(left("0::/", &[("memory.high", "10"), ("memory.current", "12")]), Some(0));
        let version_1 = [("memory/a/memory.limit_in_bytes", "64"), ("memory/a/memory.usage_in_bytes", "4")];
        assert_eq!(left("4:memory:/a/b\n0::/", &version_1), Some(60));
        assert_eq!(left("4:memory:/docker/x", &[("memory/memory.stat", "hierarchical_memory_limit 32")]), Some(32));
    }

    #[test]
    fn a_task_has_one_path_in_either_version() {
        assert_eq!(of_task("0::/a:b.scope\n"), Some("/a:b.scope"));
        assert_eq!(of_task("5:cpuset:/x\n3:cpu,cpuacct:/job\n1:name=systemd:/unit\n0::/unit\n"), Some("/job"));
        assert_eq!(of_task("4:memory:/x\n3:cpu:/\n1:name=systemd:/unit\n"), Some("/unit"));
        assert_eq!(of_task("4:memory:/x\n3:cpu:/\n0::/\n"), Some("/"));
        assert_eq!(of_task(""), None);
    }
}
