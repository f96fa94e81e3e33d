//! Opens the file that a process mapped, and nothing else: no device, no pipe, and no other file of the same name.

use super::{mapping::Mapping, messages::Owner};
use crate::{base::units::Nanos, sample::Pid};
use nix::{
    errno::Errno,
    fcntl::{OFlag, OpenHow, ResolveFlag, openat2},
    sys::statfs::{self, FsType},
};
use std::{
    fs::{File, Metadata},
    os::{
        fd::AsRawFd,
        unix::fs::{MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
};

/// These call their files regular, though reading one can change the machine.
const KERNEL_FILE_SYSTEMS: [FsType; 4] =
    [statfs::PROC_SUPER_MAGIC, statfs::SYSFS_MAGIC, statfs::DEBUGFS_MAGIC, statfs::TRACEFS_MAGIC];
/// On these, `stat` and a mapping give different devices for one file.
const LAYERED_FILE_SYSTEMS: [FsType; 2] = [statfs::OVERLAYFS_SUPER_MAGIC, statfs::BTRFS_SUPER_MAGIC];

/// Names exactly this open file, whatever has become of its path.
pub fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

pub fn changed_at(metadata: &Metadata) -> Nanos {
    (metadata.ctime() as Nanos).saturating_mul(1_000_000_000).saturating_add(metadata.ctime_nsec() as Nanos)
}

/// A handle that can only be looked at. Taking one wakes no driver and waits for no writer.
fn handle(path: &Path) -> Option<File> {
    File::options().read(true).custom_flags(libc::O_PATH).open(path).ok()
}

fn is_on(file: &File, file_systems: &[FsType]) -> bool {
    statfs::fstatfs(file).is_ok_and(|found| file_systems.contains(&found.filesystem_type()))
}

fn open_regular(handle: File) -> Option<File> {
    let is_regular = handle.metadata().ok()?.is_file() && !is_on(&handle, &KERNEL_FILE_SYSTEMS);
    // Without the flag, a lease that the file's owner holds would make this wait.
    is_regular.then(|| File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path_of(&handle)).ok())?
}

/// The top folder of a process, which differs from ours in a container.
pub struct Root(PathBuf);

impl Root {
    pub fn of(pid: Pid) -> Self {
        Self(format!("/proc/{pid}/root").into())
    }

    pub fn ours() -> Self {
        Self("/".into())
    }

    /// Where the owner's files may be, the likeliest first.
    pub fn all_for(owner: Owner) -> Vec<Self> {
        [owner.tid].into_iter().chain(owner.parent).map(Self::of).chain([Self::ours()]).collect()
    }

    /// A regular file. No link leads out of this root.
    pub fn open(&self, path: &Path) -> Option<File> {
        let how = OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC).resolve(ResolveFlag::RESOLVE_IN_ROOT);
        open_regular(match openat2(handle(&self.0)?, path, how) {
            Ok(found) => found.into(),
            // Before Linux 5.6, or under an older seccomp filter. Every caller checks what it has opened.
            Err(Errno::ENOSYS | Errno::EPERM) => handle(&self.0.join(path.strip_prefix("/").ok()?))?,
            Err(_) => return None,
        })
    }
}

fn has_inode_of(file: &File, mapping: &Mapping) -> bool {
    let Ok(found) = file.metadata() else { return false };
    if is_on(file, &LAYERED_FILE_SYSTEMS) {
        // An overlay may keep its layer's number in the upper bits.
        return found.ino() as u32 == mapping.file.inode as u32;
    }
    found.ino() == mapping.file.inode && found.dev() == mapping.file.device
}

/// A file system gives the number of a deleted inode to its next new file, but not while a process has it mapped.
fn is_same_file(file: &File, owner: Owner, mapping: &Mapping) -> bool {
    let is_unchanged = || file.metadata().is_ok_and(|found| changed_at(&found) <= mapping.seen_at);
    let is_this = |now: &Mapping| now.path == mapping.path && now.addresses.contains(&mapping.addresses.start);
    let is_still_mapped = || Mapping::of_task(owner.tid).iter().any(|now| is_this(now) && has_inode_of(file, now));
    has_inode_of(file, mapping) && (is_unchanged() || is_still_mapped())
}

pub fn open_mapped(owner: Owner, mapping: &Mapping) -> Option<File> {
    let (tid, addresses) = (owner.tid, &mapping.addresses);
    let roots = Root::all_for(owner);
    let by_path = roots.iter().filter_map(|root| root.open(Path::new(&mapping.path)));
    // These reach a deleted file too. The first needs privilege, and waits for a process that is stuck.
    let links =
        [format!("/proc/{tid}/map_files/{:x}-{:x}", addresses.start, addresses.end), format!("/proc/{tid}/exe")];
    let by_link = links.iter().filter_map(|link| open_regular(handle(Path::new(link))?));
    by_path.chain(by_link).find(|file| is_same_file(file, owner, mapping))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collect::{clock, symbols::mapping::FileId};
    use std::{fs, os::unix::fs::symlink};

    #[test]
    fn only_regular_files_open_and_no_link_leaves_the_root() {
        let folder = tempfile::tempdir().unwrap();
        let inside = |name| folder.path().join(name);
        fs::write(inside("file"), "").unwrap();
        nix::unistd::mkfifo(&inside("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        symlink("/file", inside("inward")).unwrap();
        symlink(inside("file"), inside("outward")).unwrap();
        let opens = |path: &str| Root(folder.path().into()).open(Path::new(path)).is_some();
        assert_eq!(["/file", "/inward", "/outward", "/pipe", "/"].map(opens), [true, true, false, false, false]);
        for path in ["/dev/null", "/proc/version"] {
            assert!(Root::ours().open(Path::new(path)).is_none(), "{path}");
        }
    }

    #[test]
    fn a_file_that_was_replaced_or_rewritten_is_not_the_mapped_one() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let metadata = file.as_file().metadata().unwrap();
        let mapping = Mapping {
            file: FileId { device: metadata.dev(), inode: metadata.ino() },
            path: file.path().into(),
            seen_at: clock::unix_time(),
            ..Mapping::default()
        };
        let opens = |mapping: &Mapping| open_mapped(Owner::default(), mapping).is_some();
        assert!(opens(&mapping));
        assert!(!opens(&Mapping { seen_at: changed_at(&metadata) - 1, ..mapping.clone() }));
        assert!(!opens(&Mapping { file: FileId { inode: metadata.ino() + 1, ..mapping.file }, ..mapping }));
    }
}
