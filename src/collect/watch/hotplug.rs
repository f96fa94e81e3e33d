//! Notices that a watched CPU has been offline. The kernel then switches its events off for good, and writes no record.

use crate::machine::{CpuId, SysDir};
use std::os::unix::fs::MetadataExt;

/// A CPU can go and come back between two looks, which the list of online CPUs does not show, and asking its event
/// would interrupt it. But its `topology` folder is removed with it, and comes back with another inode number.
pub struct HotplugCheck {
    topology: SysDir,
    inode: Option<u64>,
}

fn inode(folder: &SysDir) -> Option<u64> {
    folder.path().metadata().ok().map(|metadata| metadata.ino())
}

impl HotplugCheck {
    pub fn new(root: &SysDir, cpu: CpuId) -> Self {
        let topology = root.cpu_dir(cpu).join("topology");
        Self { inode: inode(&topology), topology }
    }

    /// At the last look.
    pub fn was_online(&self) -> bool {
        self.inode.is_some()
    }

    /// Whether the CPU has gone or come back since the last look.
    pub fn has_changed(&mut self) -> bool {
        let before = self.inode;
        self.inode = inode(&self.topology);
        self.inode != before
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn a_cpu_that_went_and_came_back_between_two_looks_is_noticed() {
        let folder = tempfile::tempdir().unwrap();
        let root = SysDir::new(folder.path());
        let topology = root.cpu_dir(3).path().join("topology");
        fs::create_dir_all(&topology).unwrap();
        let mut check = HotplugCheck::new(&root, 3);
        assert!(!check.has_changed());
        // Unlike sysfs, a disk would use the number of a removed folder again.
        fs::rename(&topology, folder.path().join("removed")).unwrap();
        fs::create_dir(&topology).unwrap();
        assert!(check.has_changed());
    }
}
