//! The recordings of a folder, in the order in which they were made.

use super::outline::Outline;
use crate::{base::units::Nanos, machine::SysDir, sample::CLOCK_TOLERANCE};
use anyhow::{Context as _, Result};
use std::{
    cmp::Reverse,
    collections::BTreeMap,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// Sorts the files, and stays the same while others come and go.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileKey {
    order: Nanos,
    /// Tells the files of hosts apart that begin at the same moment. A file and its copy are not told apart.
    host_hash: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ListedFile {
    pub path: PathBuf,
    pub key: FileKey,
    pub outline: Outline,
}

impl ListedFile {
    fn overlaps(&self, other: &Self) -> bool {
        let (own, other) = (self.outline.period(), other.outline.period());
        own.to.min(other.to).saturating_sub(own.from.max(other.from)) > CLOCK_TOLERANCE
    }
}

/// Each host's files, in their order.
pub fn by_host(files: impl IntoIterator<Item = ListedFile>) -> BTreeMap<Option<String>, Vec<ListedFile>> {
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        hosts.entry(file.outline.host.clone()).or_default().push(file);
    }
    hosts
}

/// What a file gave when it had this size.
#[derive(Debug, Clone)]
struct Examined {
    size: u64,
    outline: Result<Outline, String>,
}

#[derive(Debug, Clone)]
pub struct Listing {
    pub folder: PathBuf,
    examined: BTreeMap<PathBuf, Examined>,
    /// The files of the hosts that recorded at the same time as a listed one.
    pub of_other_hosts: Vec<ListedFile>,
}

pub fn is_named_as_recording(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    !name.starts_with(b".") && (name.ends_with(b".pmc") || name.ends_with(b".pmc.gz"))
}

impl Listing {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), examined: BTreeMap::new(), of_other_hosts: Vec::new() }
    }

    /// Reads only the files that are new, or whose size has changed.
    pub fn files(&mut self) -> Result<Vec<ListedFile>> {
        let entries = fs::read_dir(&self.folder).with_context(|| format!("cannot read {}", self.folder.display()))?;
        let mut earlier = std::mem::take(&mut self.examined);
        let mut files = Vec::new();
        for path in entries.flatten().map(|entry| entry.path()).filter(|path| is_named_as_recording(path)) {
            let Some(size) = path.metadata().ok().filter(|own| own.is_file()).map(|own| own.len()) else { continue };
            let examine = || Examined { size, outline: Outline::read(&path).map_err(|error| format!("{error:#}")) };
            let examined = earlier.remove(&path).filter(|known| known.size == size).unwrap_or_else(examine);
            match &examined.outline {
                Ok(outline) => {
                    let host_hash = crc32fast::hash(outline.host.as_deref().unwrap_or_default().as_bytes());
                    let key = FileKey { order: outline.order(), host_hash };
                    files.push(ListedFile { path: path.clone(), key, outline: outline.clone() });
                }
                // The recorder has just deleted it.
                Err(_) if !path.exists() => continue,
                Err(_) => {}
            }
            self.examined.insert(path, examined);
        }
        files.sort_by_key(|file| (file.key, Reverse(file.outline.last.to)));
        files.dedup_by_key(|file| file.key);
        Ok(self.of_one_machine(files))
    }

    /// A host may be renamed, so only two names at one time prove two machines. This one comes first, and then the
    /// others by their names.
    fn of_one_machine(&mut self, files: Vec<ListedFile>) -> Vec<ListedFile> {
        let local = SysDir::live().text("proc/sys/kernel/hostname");
        let mut hosts = Vec::from_iter(by_host(files));
        hosts.sort_by_key(|(host, _)| (host.is_none(), *host != local));
        self.of_other_hosts.clear();
        let mut listed = Vec::new();
        for (host, files) in hosts {
            if host.is_some() && listed.iter().any(|known| files.iter().any(|file| file.overlaps(known))) {
                self.of_other_hosts.extend(files);
            } else {
                listed.extend(files);
            }
        }
        listed.sort_by_key(|file| file.key);
        listed
    }

    /// Why each of the other files cannot be used.
    pub fn errors(&self) -> impl Iterator<Item = &String> {
        self.examined.values().filter_map(|examined| examined.outline.as_ref().err())
    }
}
