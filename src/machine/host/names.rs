//! The host's name and kernel. sysinfo knows only the running system, so a copied tree is read from its files.

use crate::machine::sysdir::SysDir;
use sysinfo::System;

pub fn name(root: &SysDir) -> String {
    let name = if root.is_live() { System::host_name() } else { root.text("proc/sys/kernel/hostname") };
    name.unwrap_or_default()
}

pub fn kernel_release(root: &SysDir) -> String {
    let release = if root.is_live() { System::kernel_version() } else { root.text("proc/sys/kernel/osrelease") };
    release.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sysinfo_and_the_files_agree() {
        // The same tree, under a path that is not taken for the live one.
        let as_files = SysDir::new("/proc/..");
        assert!(!as_files.is_live() && !kernel_release(&as_files).is_empty());
        assert_eq!(name(&SysDir::live()), name(&as_files));
        assert_eq!(kernel_release(&SysDir::live()), kernel_release(&as_files));
    }
}
