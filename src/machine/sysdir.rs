//! A folder of sysfs or procfs, where any file may be missing.

use super::cpuset::{CpuId, CpuSet};
use std::{
    fs,
    path::{Path, PathBuf},
    str::FromStr,
};

#[derive(Debug, Clone)]
pub struct SysDir(PathBuf);

impl SysDir {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// The root of the running system.
    pub fn live() -> Self {
        Self::new("/")
    }

    pub fn is_live(&self) -> bool {
        self.0 == Path::new("/")
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        Self(self.0.join(name))
    }

    pub fn cpus_dir(&self) -> Self {
        self.join("sys/devices/system/cpu")
    }

    pub fn cpu_dir(&self, cpu: CpuId) -> Self {
        self.join(format!("sys/devices/system/cpu/cpu{cpu}"))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        let bytes = fs::read(self.0.join(name)).ok()?;
        Some(String::from_utf8_lossy(&bytes).trim_matches(|c: char| c.is_whitespace() || c == '\0').to_owned())
    }

    pub fn value<T: FromStr>(&self, name: &str) -> Option<T> {
        self.text(name)?.parse().ok()
    }

    /// Old kernels offer only the hex mask.
    pub fn list_or_mask(&self, list: &str, mask: &str) -> Option<CpuSet> {
        self.value(list).or_else(|| CpuSet::from_mask(&self.text(mask)?))
    }

    pub fn names(&self) -> Vec<String> {
        let Ok(entries) = fs::read_dir(&self.0) else { return Vec::new() };
        let mut names: Vec<_> = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
        names.sort();
        names
    }

    /// Each N of the entries named `{prefix}N`, ascending.
    pub fn numbered(&self, prefix: &str) -> Vec<u32> {
        let mut numbers: Vec<_> =
            self.names().iter().filter_map(|name| name.strip_prefix(prefix)?.parse().ok()).collect();
        numbers.sort_unstable();
        numbers
    }
}
